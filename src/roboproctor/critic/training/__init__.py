"""A small local reward model: a frozen image encoder, and a light head that is fitted on a CPU.

Only `encoder`, `head` and `training` import torch, and they are imported when they are needed.
"""
