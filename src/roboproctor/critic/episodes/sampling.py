"""Choose which frames to show. The rounding is Robometer's, so benchmark inputs match frame for frame."""

import numpy as np


def evenly_spaced(length: int, count: int) -> list[int]:
    """Return up to `count` indices into `length` frames, both ends included. A count of 1 gives the last."""
    if length <= count:
        return list(range(length))
    return [length - 1] if count == 1 else np.linspace(0, length - 1, count).round().astype(int).tolist()


def prefix_ends(length: int, steps: int) -> list[int]:
    """Return index 0, and then the last index of each of `steps` growing prefixes of `length` frames."""
    return [step * (length - 1) // steps for step in range(steps + 1)]
