"""Format numbers for people, the same way in the terminal and on pages."""


def percent(share: float | None) -> str:
    """Format a share from 0 to 1, such as "66.7%". None gives "-"."""
    return "-" if share is None else f"{share:.1%}"


def interval(low: float | None, high: float | None) -> str:
    """Format an interval of shares, such as "20.8–93.9%". None for either end gives "-"."""
    return "-" if low is None or high is None else f"{100 * low:.1f}–{high:.1%}"


def dollars(cost: float | None) -> str:
    """Format a cost, with four decimals if it is under a dollar. None gives "unknown"."""
    return "unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 1 else f"${cost:.2f}"
