"""Get one request answered: from the cache, or else from the model, patiently and within limits."""

import asyncio
import hashlib
import json
import random
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import AsyncExitStack, nullcontext, suppress
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

from msgspec.structs import replace

from roboproctor.critic.backends.model import Model, Reply, Send
from roboproctor.critic.episodes.view import Part
from roboproctor.critic.questions.forms import Answer, Form, NoVerdict
from roboproctor.critic.store.folder import ModelCall
from roboproctor.llm.budget import Budget
from roboproctor.llm.errors import FatalModelError, Outage, Rejected
from roboproctor.llm.prices import Price, Usage

ERRORS_IN_A_ROW = 5
UNUSABLE_REPLIES_IN_A_ROW = 12
FIRST_WAIT, LONGEST_WAIT, LONGEST_WAIT_ASKED = 0.5, 30.0, 300.0
TYPICAL_OUTPUT_TOKENS = 150
MAX_REPLY_LENGTH = 200_000


@dataclass(frozen=True)
class Request:
    episode: str
    parts: Sequence[Part]
    form: Form
    key: str
    """A hash of all that the model is sent, and of every setting that could change its answer."""


class Caller:
    """Serves one command. `made` holds the calls that it made, and `stopped` why it gave up, if it did.

    Args:
        own: Calls that the output folder holds already.
        borrowed: Calls from other folders. Those that are used are stored again, as free.
        make_room: Called before each call. It raises OSError if the reply could not be stored.
        gives_up: Whether many failures in a row stop it. A training run must outlast an outage.
    """

    def __init__(
        self,
        model: Model,
        *,
        jobs: int,
        retries: int,
        price: Price | None,
        budget: float | None,
        own: Iterable[ModelCall],
        borrowed: Iterable[ModelCall],
        store: Callable[[ModelCall], None],
        make_room: Callable[[], None],
        gives_up: bool = True,
    ) -> None:
        self.model, self.price, self._gives_up = model, price, gives_up
        self.made: list[ModelCall] = []
        self.reused = 0
        self.stopped: str | None = None
        self._retries, self._store, self._make_room = retries, store, make_room
        self._borrowed = {call.request: call for call in borrowed if not call.problem}
        self._answered: dict[str, ModelCall] = {}
        self._known_bad: set[str] = set()
        costs: list[float] = []
        for call in own:
            if price and call.cost_usd is None and call.input_tokens is not None:  # Made before it was known.
                used = Usage(call.input_tokens, call.output_tokens or 0, call.cached_tokens or 0)
                call = replace(call, cost_usd=price(used))
            costs += filter(None, [call.cost_usd or call.estimated_usd])
            if not call.problem:
                self._answered[call.request] = call
            elif not call.outage:
                self._known_bad.add(call.request)
        self.episodes_in_cache = {
            call.episode for call in (*self._answered.values(), *self._borrowed.values())
        }
        self._budget = None if budget is None else Budget(budget, costs)
        self._slots = asyncio.Semaphore(jobs)
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._connection, self._connecting = AsyncExitStack(), asyncio.Lock()
        self._send: Send | None = None
        self._halt = asyncio.Event()
        self._quiet_until = 0.0
        self._errors = self._unusable = 0

    async def aclose(self) -> None:
        await self._connection.aclose()

    async def ask(self, episode: str, parts: Sequence[Part], form: Form, used: list[ModelCall]) -> Answer:
        """Raises `NoVerdict` if there is no answer. Appends the call that it rests on to `used`."""
        self.model.vet(parts, form)
        parts = [*parts, self.model.closing(form)]
        content = [
            part if isinstance(part, str) else [hashlib.sha256(part.jpeg).hexdigest()] for part in parts
        ]
        key = hashlib.sha256(json.dumps([self.model.identity, form.schema, content]).encode()).hexdigest()
        # A twin of a request in flight waits for its answer, so that a repeat finds the same one.
        async with self._turns.setdefault(key, asyncio.Lock()):
            if key not in self._answered and key in self._borrowed:
                self._answered[key] = replace(
                    self._borrowed[key], episode=episode, cost_usd=0.0, estimated_usd=None
                )
                self._store(self._answered[key])
            if call := self._answered.get(key):
                self.reused += 1
                used.append(call)
                return form.read(call.text or "")
            async with self._slots:
                return await self._fetch(Request(episode, parts, form, key), used)

    def estimate(self, request: Request) -> Usage:
        size = self.model.picture_tokens
        tokens = sum(
            len(p) // 4 + 1 if isinstance(p, str) else size(p.width, p.height) for p in request.parts
        )
        return Usage(tokens, min(TYPICAL_OUTPUT_TOKENS, self.model.max_tokens))

    async def _fetch(self, request: Request, used: list[ModelCall]) -> Answer:
        # A request that failed on its own merits before must not stop every resume at the same place.
        fresh = request.key not in self._known_bad
        try:
            call = await self._with_retries(request)
        except FatalModelError as error:
            self._stop(str(error))
            raise NoVerdict(str(error)) from None
        except (Outage, Rejected) as error:
            self._errors += fresh or isinstance(error, Outage)
            if self._gives_up and self._errors >= ERRORS_IN_A_ROW:
                self._stop(f"{self._errors} requests in a row failed, the last because {error}")
            raise NoVerdict(str(error)) from None
        used.append(call)
        self._errors = 0
        if call.problem:
            self._unusable += fresh
            if self._gives_up and self._unusable >= UNUSABLE_REPLIES_IN_A_ROW:
                self._stop(
                    f"{self._unusable} replies in a row were unusable, the last because {call.problem}"
                )
            raise NoVerdict(call.problem)
        self._unusable = 0
        self._answered[request.key] = call
        return request.form.read(call.text or "")

    async def _with_retries(self, request: Request) -> ModelCall:
        await self._pause(0)
        if self.stopped:
            raise NoVerdict(f"not asked: {self.stopped}")
        for retry in range(self._retries):
            try:
                return await self._try(request)
            except Outage as outage:
                # Rate limits are mostly by the minute, so waits for those grow faster.
                wait = min(FIRST_WAIT * (4 if outage.rate_limit else 2) ** retry, LONGEST_WAIT)
                wait = min(outage.wait, LONGEST_WAIT_ASKED) if outage.wait is not None else wait
                if outage.rate_limit:
                    self._quiet_until = max(self._quiet_until, time.monotonic() + wait)
                await self._pause(wait * random.uniform(1, 1.3))
                if self.stopped:
                    raise
        return await self._try(request)

    async def _pause(self, seconds: float) -> None:
        """At least until a rate limit that any request met is over, unless the command stops."""
        if (seconds := max(seconds, self._quiet_until - time.monotonic())) > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._halt.wait(), seconds)

    async def _try(self, request: Request) -> ModelCall:
        async with self._connecting:
            self._send = self._send or await self._connection.enter_async_context(self.model.connect())
        guess = self.price(self.estimate(request)) if self._budget and self.price else 0.0
        async with self._budget.room_for(guess) if self._budget else nullcontext():
            if self.stopped:
                raise NoVerdict(f"not asked: {self.stopped}")
            try:
                self._make_room()
            except OSError as error:
                raise FatalModelError(f"a reply could not be stored ({error})") from None
            began = time.time()
            try:
                reply = await self._send(request.parts, request.form)
            except (Outage, Rejected, FatalModelError) as error:
                self._log(request, began, problem=str(error), outage=not isinstance(error, Rejected))
                raise
            cost = self.price(reply.usage) if self.price and reply.usage else None
            if self._budget:
                self._budget.charge(guess if cost is None else cost)
        return self._log(
            request,
            began,
            text=reply.text[:MAX_REPLY_LENGTH],
            problem=_problem(reply, request.form),
            served_by=reply.served_by,
            cost_usd=cost,
            estimated_usd=guess if cost is None and guess else None,
            **(reply.usage._asdict() if reply.usage else {}),
        )

    def _log(self, request: Request, began: float, **facts: object) -> ModelCall:
        seconds = round(time.time() - began, 3)
        call = replace(
            ModelCall(request=request.key, episode=request.episode, at=began, seconds=seconds), **facts
        )
        self._store(call)
        self.made.append(call)
        return call

    def _stop(self, cause: str) -> None:
        self.stopped = self.stopped or cause
        self._halt.set()


class DryCaller(Caller):
    """Counts the calls that would be made, and makes none."""

    @cached_property
    def planned(self) -> dict[str, Usage]:
        return {}

    async def _fetch(self, request: Request, used: list[ModelCall]) -> Answer:
        self.planned[request.key] = self.estimate(request)
        return request.form.stand_in


def _problem(reply: Reply, form: Form) -> str | None:
    if reply.problem:
        return reply.problem
    try:
        form.read(reply.text[:MAX_REPLY_LENGTH])
    except NoVerdict as error:
        return str(error)
    return None
