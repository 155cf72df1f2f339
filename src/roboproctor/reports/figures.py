"""Numbers as people read them, in the terminal and on pages alike."""


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def dollars(cost: float | None) -> str:
    return "unknown" if cost is None else f"${cost:.4f}" if 0 < cost < 1 else f"${cost:.2f}"
