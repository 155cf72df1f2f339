"""Put many questions, a few at a time, so that only the frames of those in flight are in memory."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Any

from msgspec.structs import replace

from roboproctor.critic.backends.caller import Caller
from roboproctor.critic.callbacks import OnProgress
from roboproctor.critic.questions.forms import NoVerdict
from roboproctor.critic.questions.questions import Question, V
from roboproctor.critic.store.folder import ModelCall


async def put_all(
    questions: Sequence[Question[V]],
    caller: Caller,
    jobs: int,
    verdicts: list[V],
    progress: OnProgress | None,
) -> None:
    """Fill `verdicts` in place, so that what was answered is there even if this is interrupted."""
    waiting, done = iter(enumerate(questions)), 0

    async def work() -> None:
        nonlocal done
        for index, question in waiting:
            verdicts[index] = await _put(question, caller)
            done += 1
            if progress:
                progress("Questions", done, len(questions))

    # Replies come in waves, so each slot has its next question decoded while it waits.
    workers = [asyncio.create_task(work()) for _ in range(min(2 * jobs, len(questions)))]
    try:
        await asyncio.gather(*workers)
    finally:
        for worker in workers:
            worker.cancel()
        await asyncio.gather(*workers, return_exceptions=True)


async def _put(question: Question[V], caller: Caller) -> V:
    blank = question.blank
    if caller.stopped and blank.episode not in caller.episodes_in_cache:
        return replace(blank, reason=f"not asked: {caller.stopped}")
    used: list[ModelCall] = []
    try:
        fields = await question.put(partial(caller.ask, blank.episode, used=used)) | {"outcome": "answered"}
    except NoVerdict as error:
        fields = {"reason": str(error)}
    return replace(blank, **fields, **spending(used), requests=tuple(call.request for call in used))


def spending(calls: Sequence[ModelCall]) -> dict[str, Any]:
    """Tokens and dollars in all. A total is None if any reply's share of it is unknown."""
    replies = [call for call in calls if call.text is not None]
    columns = {
        name: [getattr(c, name) for c in replies] for name in ("input_tokens", "output_tokens", "cost_usd")
    }
    return {name: None if None in values else sum(values) for name, values in columns.items()}
