"""Tables and charts, shared by the terminal, the viewer and papers."""
