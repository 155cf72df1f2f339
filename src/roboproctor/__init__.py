"""Examine coding agents on simulated robots."""

__version__ = "0.1.0"
