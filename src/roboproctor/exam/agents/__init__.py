"""Examinees: users' programs, coding agents' harnesses, and those that we ship."""
