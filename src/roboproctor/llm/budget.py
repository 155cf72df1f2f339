"""A limit on dollars that holds with many calls in flight."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

from roboproctor.llm.errors import FatalModelError


class Budget:
    """Lets a call start only if it, and all in flight, could cost as much as the dearest so far.

    The first call goes alone, since nothing is known before it. The limit is passed only by calls that
    turn out dearer than any before them.
    """

    def __init__(self, limit: float, earlier: Sequence[float]) -> None:
        self._limit, self._spent = limit, sum(earlier)
        self._dearest = max(earlier, default=None)
        self._in_flight = 0
        self._changed = asyncio.Condition()

    @asynccontextmanager
    async def room_for(self, estimate: float) -> AsyncIterator[None]:
        def fits() -> bool:
            expected = estimate if self._dearest is None else self._dearest
            return self._spent + (self._in_flight + 1) * expected <= self._limit

        async with self._changed:
            await self._changed.wait_for(
                lambda: not self._in_flight or (self._dearest is not None and fits())
            )
            if not fits():
                raise FatalModelError(
                    f"the budget of ${self._limit:g} is used up (${self._spent:.4g} spent). Raise --budget"
                )
            self._in_flight += 1
        try:
            yield
        finally:
            async with self._changed:
                self._in_flight -= 1
                self._changed.notify_all()

    def charge(self, cost: float) -> None:
        self._spent += cost
        self._dearest = max(self._dearest or 0.0, cost)
