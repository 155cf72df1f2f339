"""Examinees: the ones that we ship, users' programs, and the sandbox that holds them."""
