"""A model that `critic fit` made. It reads the task's name and the frames, and no other text."""

import asyncio
import json
import logging
import threading
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from roboproctor.critic.backends.model import Model, Reply, Send
from roboproctor.critic.episodes.view import Part, Picture, TaskLine, VideoLine, View
from roboproctor.critic.questions import forms
from roboproctor.critic.questions.forms import Form, NoVerdict
from roboproctor.critic.training.stored import needing_torch, read_about
from roboproctor.errors import BadInput
from roboproctor.host.paths import user_path

if TYPE_CHECKING:
    from roboproctor.critic.training.head import Logits

log = logging.getLogger(__name__)

REMEMBERED_FRAMES = 1024


class FittedModel(Model):
    max_jobs, max_tokens, reads_text = 1, 0, False

    def __init__(self, name: str, view: View) -> None:
        self.name, self._folder = name, user_path(name.partition(":")[2]).resolve()
        self._about = about = read_about(self._folder)
        self.identity = {"model": f"fit:{about.weights.removesuffix('.safetensors')}"}
        if view.layout != "frames":
            raise BadInput("A fitted model reads separate frames. Leave out --layout.")
        if list(view.cameras) != (fitted := about.view.get("cameras", [])):
            log.warning(
                "%s was fitted on %s, and may not know other views.",
                name,
                ", ".join(fitted) or "the main camera",
            )
        self._head: Any = None
        self._turn = threading.Lock()

    def vet(self, parts: Sequence[Part], form: Form) -> None:
        taught, task = set(self._about.taught), _task(parts)
        if task not in self._about.tasks:
            known = "; ".join(repr(one[:60]) for one in list(self._about.tasks)[:3])
            raise NoVerdict(
                f"{self.name} was not fitted for this task. It knows {len(self._about.tasks)}, such as "
                f"{known}"
            )
        if form.field == forms.SUCCESS.field and "success" not in taught:
            raise NoVerdict(
                f"{self.name} was fitted with no labels of success. Use score, and `critic calibrate`"
            )

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Send]:
        if self._head is None:
            await asyncio.to_thread(self._load)
        yield lambda parts, form: asyncio.to_thread(self._answer, parts, form)

    def _load(self) -> None:
        with needing_torch():
            from safetensors import SafetensorError
            from safetensors.torch import load_file

            from roboproctor.critic.training.encoder import Encoder
            from roboproctor.critic.training.head import Head

        about = self._about
        encoder = Encoder(about.encoder, about.layers, about.revision)
        head = Head(encoder.grid, encoder.width, len(about.tasks), max(1, *map(len, about.tasks.values())))
        try:
            head.load_state_dict(load_file(self._folder / about.weights))
        except (OSError, RuntimeError, SafetensorError) as error:
            raise BadInput(f"The weights of {self.name} cannot be read ({error}). Fit it again.") from None
        # Pairs and progress show the same frames again and again.
        self._features = lru_cache(REMEMBERED_FRAMES)(lambda picture: head.compress(encoder([picture]))[0])
        self._head = head.eval()

    def _watch(self, task: str, pictures: Sequence[Picture]) -> "Logits":
        import torch

        from roboproctor.critic.training.head import Logits
        from roboproctor.critic.training.loop import spread_over

        with self._turn, torch.no_grad():
            features = torch.stack(
                [self._features(p) for p in spread_over(pictures, self._about.view["frames"])]
            )
            found = self._head(features[None], torch.tensor([list(self._about.tasks).index(task)]))
        return Logits(*(logits[0, -1] for logits in found))

    def _answer(self, parts: Sequence[Part], form: Form) -> Reply:
        task, taught = _task(parts), self._about.taught
        first, *others = (self._watch(task, video) for video in _videos(parts))
        # Each question falls back on the nearest thing that was taught.
        score = (
            "quality"
            if {"quality", "preference"} & set(taught)
            else "success"
            if "success" in taught
            else "progress"
        )
        output = {"success": "success", "progress": "progress" if "progress" in taught else score}.get(
            form.field, score
        )
        logit = getattr(first, output) - (getattr(others[0], output) if others else 0)
        chance = round(float(logit.double().sigmoid()), 9)
        answer: dict[str, Any] = {form.field: chance, "reason": f"The fitted model gives {chance:.2f}."}
        if form.kind == "letter":
            answer = {
                form.field: "AB"[chance < 0.5],
                "reason": f"The chance that A is better is {chance:.2f}.",
            }
        elif form.kind == "flag":
            answer = {form.field: chance >= 0.5, "reason": f"The chance of success is {chance:.2f}."}
            if chance < 0.5 and "stage" in taught and (stages := self._about.tasks[task]):
                answer["stage"] = stages[int(first.stage[: len(stages)].argmax())]
        return Reply(json.dumps(answer))


def _task(parts: Sequence[Part]) -> str:
    return next(part.task for part in parts if isinstance(part, TaskLine))


def _videos(parts: Sequence[Part]) -> list[list[Picture]]:
    videos: list[list[Picture]] = []
    for part in parts:
        if isinstance(part, VideoLine):
            videos.append([])
        elif isinstance(part, Picture):
            videos[-1].append(part)
    return videos
