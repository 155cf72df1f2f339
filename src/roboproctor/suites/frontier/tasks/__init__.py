"""One module for each family. It defines `FAMILY`, and does not import the simulator."""
