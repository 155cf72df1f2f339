"""Keep an agent's program from the host, and within its limits."""
