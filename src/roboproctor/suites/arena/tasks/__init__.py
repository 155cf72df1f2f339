"""The arena's tasks. Each module with a list `TASKS` holds those of one kind."""
