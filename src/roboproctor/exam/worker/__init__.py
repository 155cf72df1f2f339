"""Worker processes, which run a suite's simulator in the suite's own environment."""
