"""Worlds on MuJoCo. Most modules here import the simulator, and this one does not."""
