"""Task suites, and how tasks are found."""
