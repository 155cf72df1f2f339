"""Confidence intervals for shares, used by both the exam and the critic."""

import math

Z_95 = 1.959963984540054
"""The standard normal quantile for a two-sided 95% interval."""


def wilson(hits: float, total: float) -> tuple[float, float] | tuple[None, None]:
    """Return the 95% Wilson score interval of `hits / total`, or two Nones if `total` is 0.

    Unlike the normal approximation, it has a width at 0% and 100%. The counts need not be whole, so an
    effective sample size may be given.
    """
    if not total:
        return None, None
    centre = (hits + Z_95**2 / 2) / (total + Z_95**2)
    spread = Z_95 * math.sqrt(hits * (total - hits) / total + Z_95**2 / 4) / (total + Z_95**2)
    return 0.0 if hits == 0 else centre - spread, 1.0 if hits == total else centre + spread


def share(hits: int, total: int) -> dict[str, float | None]:
    """Return a share as JSON: `count`, `of`, `rate`, and the `low` and `high` of its Wilson interval."""
    low, high = wilson(hits, total)
    return {"count": hits, "of": total, "rate": hits / total if total else None, "low": low, "high": high}
