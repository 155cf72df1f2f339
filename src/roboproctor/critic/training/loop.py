"""Fit the head, and calibrate it on episodes that it has not seen."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits as cross_entropy

from roboproctor.critic.callbacks import OnProgress
from roboproctor.critic.episodes.episode import Episode, Unreadable
from roboproctor.critic.episodes.view import Picture, View
from roboproctor.critic.training.encoder import Encoder
from roboproctor.critic.training.head import COMPONENTS, Head, Logits
from roboproctor.critic.training.targets import Dataset

log = logging.getLogger(__name__)

EPOCHS, LEAST_STEPS, BATCH = 25, 200, 16
FRAMES_FOR_BASIS = 256


def resample(pictures: Sequence[Picture], count: int) -> list[Picture]:
    """Exactly `count`, evenly spaced and ending on the last. Of a short episode, some come twice."""
    return [pictures[round(at)] for at in np.linspace(len(pictures) - 1, 0, count)[::-1]]


def encode(
    episodes: Sequence[Episode], view: View, encoder: Encoder, head: Head, progress: OnProgress
) -> dict[str, Tensor]:
    """By episode, (frames, grid, grid, COMPONENTS). One that cannot be read is named, and left out."""
    pictures = {}
    for done, episode in enumerate(episodes, 1):
        try:
            pictures[episode.id] = resample(view.sample(episode), view.frames)
        except Unreadable as error:
            log.warning("%s is left out, since it cannot be read: %s.", episode.id, error)
        progress("Reading", done, len(episodes))
    if frames := [picture for some in pictures.values() for picture in some]:
        sample = torch.randperm(len(frames))[:FRAMES_FOR_BASIS].split(BATCH)
        head.learn_basis(torch.cat([encoder([frames[at] for at in some]) for some in sample]))
    # One block, since thousands of small ones between the encoder's large ones would never be given back.
    block = torch.empty(len(pictures), view.frames, encoder.grid, encoder.grid, COMPONENTS, dtype=torch.half)
    for done, some in enumerate(pictures.values(), 1):
        block[done - 1] = head.compress(encoder(some))
        progress("Encoding", done, len(pictures))
    return dict(zip(pictures, block, strict=True))


@dataclass
class Tensors:
    """A syllabus as tensors, with one row for each episode. An unknown target is NaN, or -1 for a stage."""

    features: list[Tensor]
    tasks: Tensor
    success: Tensor
    quality: Tensor
    progress: Tensor
    stage: Tensor
    pairs: Tensor
    won: Tensor

    @classmethod
    def of(
        cls, syllabus: Dataset, features: Mapping[str, Tensor], tasks: Mapping[str, list[str]]
    ) -> "Tensors":
        lessons = list(syllabus.lessons.values())
        rows, numbers = ({name: at for at, name in enumerate(names)} for names in (syllabus.lessons, tasks))
        times = np.linspace(1, 0, len(next(iter(features.values()))))[::-1]
        curves = [
            np.interp(times, *np.transpose(o.progress)) if o.progress else times * np.nan for o in lessons
        ]
        return cls(
            features=[features[name] for name in rows],
            tasks=torch.tensor([numbers[one.episode.task] for one in lessons]),
            success=torch.tensor(np.array([one.success for one in lessons], np.float32)),
            quality=torch.tensor(np.array([one.quality for one in lessons], np.float32)),
            progress=torch.tensor(np.array(curves, np.float32)),
            stage=torch.tensor([tasks[o.episode.task].index(o.stage) if o.stage else -1 for o in lessons]),
            pairs=torch.tensor([(rows[a], rows[b]) for a, b, _ in syllabus.pairs], dtype=torch.long).reshape(
                -1, 2
            ),
            won=torch.tensor([won for *_, won in syllabus.pairs]),
        )

    def logits(self, head: Head, rows: Tensor) -> Logits:
        found: Logits = head(torch.stack([self.features[row] for row in rows]), self.tasks[rows])
        return found

    def endings(self, head: Head) -> tuple[Tensor, Tensor]:
        """The logits of success and of quality for each whole episode."""
        with torch.no_grad():
            parts = [self.logits(head, rows) for rows in torch.arange(len(self.tasks)).split(BATCH)]
        return torch.cat([p.success[:, -1] for p in parts]), torch.cat([p.quality[:, -1] for p in parts])


def _loss(logits: Tensor, targets: Tensor) -> Tensor:
    known = ~targets.isnan()
    return cross_entropy(logits[known], targets[known], reduction="sum") / targets.numel()


def train(head: Head, course: Tensors, progress: OnProgress) -> None:
    steps = max(LEAST_STEPS, EPOCHS * len(course.tasks) // BATCH)
    optimiser = torch.optim.AdamW(head.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, steps, pct_start=0.1)
    head.train()
    for step in range(1, steps + 1):
        drawn = torch.randint(len(course.pairs), (BATCH // 2,)) if len(course.pairs) else None
        rows = torch.randint(len(course.tasks), (BATCH,))
        if drawn is not None:  # Lone episodes come too, if anything is known of them.
            rows = torch.cat(
                [
                    course.pairs[drawn].flatten(),
                    rows[~course.quality[rows].isnan() | ~course.success[rows].isnan()],
                ]
            )
        out, stages = course.logits(head, rows), course.stage[rows]
        loss = _loss(out.success[:, -1], course.success[rows]) + _loss(
            out.quality[:, -1], course.quality[rows]
        )
        loss += _loss(out.progress, course.progress[rows])
        loss += (
            torch.nn.functional.cross_entropy(out.stage[:, -1], stages, ignore_index=-1, reduction="sum")
            / BATCH
            / 2
        )
        if drawn is not None:  # Bradley and Terry's model.
            loss += _loss(out.quality[:BATCH:2, -1] - out.quality[1:BATCH:2, -1], course.won[drawn])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        progress("Fitting", step, steps)
    head.eval()


def calibrate(head: Head, held_out: Tensors) -> None:
    """Platt's scaling. With preferences alone, a score is the chance of beating a typical episode."""
    success, quality = held_out.endings(head)
    head.calibration[0] = _scale_and_shift(success, held_out.success)
    if held_out.quality.isnan().all() and len(held_out.pairs):
        leads = quality[held_out.pairs[:, 0]] - quality[held_out.pairs[:, 1]]
        scale, _ = _scale_and_shift(torch.cat([leads, -leads]), torch.cat([held_out.won, 1 - held_out.won]))
        head.calibration[1] = torch.stack([scale, -scale * quality.mean()])
    else:
        head.calibration[1] = _scale_and_shift(quality, held_out.quality)


def _scale_and_shift(logits: Tensor, targets: Tensor) -> Tensor:
    """A prior holds them near 1 and 0, so that a few episodes, all judged right, cannot make it certain."""
    change = torch.zeros(2, requires_grad=True)
    optimiser = torch.optim.LBFGS([change], max_iter=100, line_search_fn="strong_wolfe")

    def cost() -> Tensor:
        optimiser.zero_grad()
        total = _loss(change[0].exp() * logits + change[1], targets) * len(targets) + change @ change
        total.backward()
        return total

    optimiser.step(cost)
    return torch.stack([change[0].exp(), change[1]]).detach()
