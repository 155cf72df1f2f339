"""Stepping and jumping for the Go1, from exact state or from its own sensors."""
