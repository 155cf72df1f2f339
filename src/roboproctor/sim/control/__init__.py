"""Controllers and planners for reference solutions."""
