"""Sit a task from outside: from a shell, or over MCP."""
