"""Readers that turn videos and datasets into episodes: frames and an instruction."""
