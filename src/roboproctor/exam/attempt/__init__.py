"""One attempt, from starting its agent to its record."""
