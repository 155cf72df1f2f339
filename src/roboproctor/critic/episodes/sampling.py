"""Which frames to show. The rounding is Robometer's, so that benchmark inputs match frame for frame."""

import numpy as np


def evenly_spaced(length: int, count: int) -> list[int]:
    """Up to `count` indices into `length` frames, both ends included. A single one is the last."""
    if length <= count:
        return list(range(length))
    return [length - 1] if count == 1 else np.linspace(0, length - 1, count).round().astype(int).tolist()


def prefix_ends(length: int, steps: int) -> list[int]:
    """The first frame, then the last frame of each of `steps` growing prefixes."""
    return [step * (length - 1) // steps for step in range(steps + 1)]
