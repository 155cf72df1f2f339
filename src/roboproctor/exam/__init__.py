"""One attempt: the rules, the session that enforces them, and the worker that hosts it."""
