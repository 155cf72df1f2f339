"""Controllers for the G1, which work from its exact state or from its sensors."""
