"""The planner, and the controllers that references are made of."""
