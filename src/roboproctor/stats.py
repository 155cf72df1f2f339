"""Intervals, for both the exam and the critic."""

import math

Z_95 = 1.959963984540054


def wilson(hits: float, total: float) -> tuple[float, float] | tuple[None, None]:
    """The 95% Wilson score interval of a share. Unlike the normal one, it has width at 0% and 100%."""
    if not total:
        return None, None
    centre = (hits + Z_95**2 / 2) / (total + Z_95**2)
    spread = Z_95 * math.sqrt(hits * (total - hits) / total + Z_95**2 / 4) / (total + Z_95**2)
    return 0.0 if hits == 0 else centre - spread, 1.0 if hits == total else centre + spread


def share(hits: int, total: int) -> dict[str, float | None]:
    """A rate with its counts and Wilson interval, as JSON."""
    low, high = wilson(hits, total)
    return {"count": hits, "of": total, "rate": hits / total if total else None, "low": low, "high": high}
