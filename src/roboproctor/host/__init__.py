"""This machine: its cores, processes, files and Python environments."""
