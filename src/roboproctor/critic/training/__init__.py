"""Fit a small local reward model: a light head, trained on a CPU, on a frozen image encoder.

Only `encoder`, `head` and `loop` import torch, and they are imported when they are needed.
"""
