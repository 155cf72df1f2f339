"""Runs: folders of attempts, and the commands that fill and replay them."""
