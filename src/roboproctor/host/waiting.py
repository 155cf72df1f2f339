"""Wait for the first of several sockets, pipes or processes to become readable."""

import selectors
from collections.abc import Iterable
from typing import Protocol


class Waitable(Protocol):
    """Anything with a file descriptor that becomes readable when there is news."""

    def fileno(self) -> int: ...


def first_ready(watched: Iterable[Waitable], seconds: float) -> Waitable | None:
    """Wait until one of `watched` can be read, and return it. Return None after `seconds`."""
    with selectors.DefaultSelector() as selector:
        for one in watched:
            selector.register(one, selectors.EVENT_READ, one)
        return next((key.data for key, _ in selector.select(seconds)), None)
