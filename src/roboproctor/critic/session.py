"""A critic that stays connected, for questions that come one at a time from blocking code."""

from concurrent.futures import Future
from contextlib import ExitStack, aclosing
from dataclasses import asdict, replace

from anyio.from_thread import start_blocking_portal

from roboproctor.critic.critic import Critic
from roboproctor.critic.episodes.episode import Episode
from roboproctor.critic.questions import forms
from roboproctor.critic.questions.prompts import load_prompt
from roboproctor.critic.questions.questions import Framing
from roboproctor.critic.store.folder import CriticFolder, Terms
from roboproctor.errors import BadInput

_FORMS = {"score": forms.SCORE, "progress": forms.PROGRESS}


class CriticSession:
    """Asks `question`, "score" or "progress", about whole clips. With a folder, replies are cached there.

    No answer depends on an earlier one, so they can be asked in any order and still share one scale.
    """

    def __init__(self, critic: Critic, question: str, folder: CriticFolder | None) -> None:
        if critic.dry_run:
            raise BadInput("A dry run gives no answers. Leave out dry_run.")
        view = replace(critic.view, cameras=())  # A clip has one.
        self._question, self._framing = question, Framing(load_prompt(question, None), view, lambda *_: None)
        terms = Terms(
            command="reward",
            source=None,
            source_kind="memory",
            model=critic.judge.identity,
            view=asdict(view),
            options={"question": question},
        )
        with ExitStack() as held:
            store = held.enter_context(folder.claim(terms)) if folder else None
            self.caller = critic.caller(folder, store, gives_up=False)
            self._portal = held.enter_context(start_blocking_portal())
            held.enter_context(self._portal.wrap_async_context_manager(aclosing(self.caller)))
            self.close = held.pop_all().close

    def ask(self, clip: Episode) -> "Future[forms.Answer]":
        """The future raises `NoVerdict` where there is no answer."""
        return self._portal.start_task_soon(self._ask, clip)

    async def _ask(self, clip: Episode) -> forms.Answer:
        parts = await self._framing.presented(clip.task, {"": await self._framing.frames(clip, None)})
        if self._question == "progress":
            parts.append("Your earlier estimates, oldest first: 0.")
        return await self.caller.ask(clip.id, parts, _FORMS[self._question], [])
