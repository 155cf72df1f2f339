"""Blind programs, which never look at the scene, and how far each gets.

A task that they pass tests no perception.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.task import Task
from roboproctor.sim.world import Floats

SHORTEST = 5.0
"""Seconds for which a generated program plays, unless the reference takes longer."""
SCREENING_SCENES = 2
"""A generated program goes on to the other scenes only if it gets past half of the stages on one of these."""

RowGenerator = Callable[[np.random.Generator, Floats, Floats, Floats, int], Floats]
"""Makes rows, (steps, columns), from the lowest, highest and holding rows and a number of steps."""


def _corners(rng: np.random.Generator, low: Floats, high: Floats, count: int) -> Floats:
    return np.asarray(np.where(rng.random((count, len(low))) < 0.5, low, high))


def _walk(rng: np.random.Generator, low: Floats, high: Floats, hold: Floats, steps: int) -> Floats:
    strides = rng.normal(0, (high - low) / 2 / np.sqrt(steps), (steps, len(low)))
    return np.asarray(np.clip(hold + strides.cumsum(axis=0), low, high))


GENERATED: Mapping[str, RowGenerator] = {
    "constant-low": lambda rng, low, high, hold, steps: np.tile(low, (steps, 1)),
    "constant-high": lambda rng, low, high, hold, steps: np.tile(high, (steps, 1)),
    "constant-middle": lambda rng, low, high, hold, steps: np.tile((low + high) / 2, (steps, 1)),
    "constant-corner": lambda rng, low, high, hold, steps: _corners(rng, low, high, 1).repeat(steps, axis=0),
    "random-extremes": lambda rng, low, high, hold, steps: _corners(rng, low, high, steps).repeat(5, axis=0),
    "random-walk": _walk,
}


@dataclass(frozen=True)
class Recording:
    """The rows with which the reference passed one scene. On any other scene they are a blind program.

    Attributes:
        seed: The scene that they were made on.
        rows: (steps, columns).
        stage_steps: The steps at which they first met its stages, in rising order.
    """

    seed: int
    rows: Floats
    stage_steps: Sequence[int]

    @property
    def name(self) -> str:
        return f"reference-of-seed-{self.seed}"


def play_all(task: Task, seeds: Sequence[int], recordings: Sequence[Recording]) -> Iterator[dict[str, str]]:
    """Play the `GENERATED` programs and the recordings on each scene.

    Yields:
        For each seed, by the name of each program that was played: "passed", "failed" or "blew up".
    """
    promising: set[str] = set()
    for count, seed in enumerate(seeds):
        timeline, outcomes = Timeline(task, seed), {}
        for recording in recordings:
            if recording.seed != seed:
                outcomes[recording.name] = _play(timeline, recording.rows, recording.stage_steps)
        longest = max(recordings, key=lambda recording: len(recording.rows), default=None)
        for name in GENERATED:
            if count < SCREENING_SCENES or name in promising:
                rows = _generate(timeline, name, len(longest.rows) if longest else 0)
                outcomes[name] = _play(timeline, rows, longest.stage_steps if longest else ())
                if 2 * _reached(timeline) > len(task.stages):
                    promising.add(name)
        yield outcomes


def _generate(timeline: Timeline, name: str, at_least: int) -> Floats:
    """Return the rows of a generated program for the timeline's scene: `at_least` that many."""
    timeline.rewind(timeline.start)
    world, hold = timeline.world, timeline.world.hold()
    low, high = np.array([(column.low, column.high) for column in world.columns], float).T
    # A column without a limit gets a range around its holding value.
    low, high = np.where(np.isfinite(low), low, hold - 1), np.where(np.isfinite(high), high, hold + 1)
    dwell = sum(stage.dwell for stage in timeline.task.stages)
    steps = max(at_least, round((SHORTEST + dwell) * world.control_hz))
    rng = np.random.default_rng([timeline.seed, list(GENERATED).index(name)])
    return GENERATED[name](rng, low, high, hold, steps)[:steps]


def _play(timeline: Timeline, rows: Floats, stage_steps: Sequence[int]) -> str:
    """Play `rows` from the start, and judge them as an attempt is judged.

    To save time, a program is given up if it has not met a stage by 1.5 times its step in `stage_steps`
    and 2 s more.
    """
    timeline.rewind(timeline.start)
    deadlines = [1.5 * step + 2 * timeline.world.control_hz for step in stage_steps]
    for row in rows[: timeline.horizon]:
        timeline.advance(row)
        behind = _reached(timeline) < sum(timeline.step > deadline for deadline in deadlines)
        if timeline.diverged or timeline.broken_rule or behind:
            break
    else:
        if _reached(timeline) + sum(s.while_settling for s in timeline.task.stages) >= len(timeline.progress):
            timeline.settle()
    return "blew up" if timeline.diverged else "passed" if timeline.met else "failed"


def _reached(timeline: Timeline) -> int:
    """Count the stages that have been met at any time."""
    return sum(standing.first_step is not None for standing in timeline.progress)
