"""Ways to spoil a solution, whatever the robot's action space.

Each makes rows from the clean take, or None where the scene has no room for it, and has a test of whether
what then happened is what was meant. A label never depends on either: only on the stages.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from roboproctor.exam.worker.rollouts import Rollout, RolloutRunner, Rows
from roboproctor.sim.world import Floats

SPAN = 2.0
"""Every episode lasts this many times as long as the reference, and then the settling time."""
LATE = 1.25
"""A success is suboptimal if it comes this many times as late as the reference's."""
TRIES = 3
CARRIED = 0.02
"""Metres that an object must go between the fingers to have been carried."""


class PerturbedRollout(NamedTuple):
    disturbance: str
    kind: str
    """The disturbance, if that is what happened; or else "other success" or "other failure"."""
    label: str
    take: Rollout


class Perturber:
    """`usable` is whether the reference passes the scene."""

    def __init__(self, studio: RolloutRunner, seed: int) -> None:
        self._studio, self._random = studio, np.random.default_rng(seed)
        self._rows = studio.solve()
        self._clean = studio.play(self._rows)
        self.usable = bool(self._rows) and self._clean.met_at is not None
        self._longest = round(SPAN * len(self._rows))
        self.steps = self._longest + round(studio.task.settle * studio.world.control_hz)
        self._done = min(self._clean.met_at or 0, len(self._rows))
        self._touch = min(self._clean.touched_at or 0, self._done)
        self._carrying = [step for step in _carrying(self._clean) if step < len(self._rows)]

    def episodes(self) -> Iterator[PerturbedRollout]:
        yield PerturbedRollout("clean success", "clean success", "successful", self._clean)
        for name, (make, happened) in self._ways().items():
            found = None
            for _ in range(TRIES):
                if (rows := make()) is None:
                    break
                rows = rows[: self._longest]
                take = self._studio.play(rows if "success" in name else self._at_any_pace(rows))
                if not take.diverged:
                    label = self._label(take)
                    meant = label == ("suboptimal" if "success" in name else "failure") and happened(take)
                    other = "other failure" if label == "failure" else "other success"
                    found = PerturbedRollout(name, name if meant else other, label, take)
                    if meant or make == self._undone:  # Which draws nothing that would change its end.
                        break
            if found:
                yield found

    def _label(self, take: Rollout) -> str:
        if take.met_at is None:
            return "failure"
        return "suboptimal" if take.met_at > LATE * (self._clean.met_at or 0) else "successful"

    def _ways(self) -> dict[str, tuple[Callable[[], Rows | None], Callable[[Rollout], bool]]]:
        return {
            "slow success": (self._slow, lambda take: True),
            "success after a retry": (self._retry, lambda take: True),
            "missed grasp": (self._missed_grasp, lambda take: not _carrying(take)),
            "slip": (self._slip, lambda take: bool(_carrying(take)) and not take.gripped[-1]),
            "wrong object": (self._wrong_object, lambda take: take.decoy_first),
            "stopped short": (self._stopped_short, lambda take: max(take.progress) < 1),
            "held above the goal": (self._held_above, lambda take: take.gripped[-1]),
            "done and then undone": (self._undone, lambda take: max(take.progress) == 1),
            "motion without contact": (self._no_contact, lambda take: take.touched_at is None),
        }

    def _slow(self) -> Rows:
        return _paced(self._rows, self._random.uniform(1.5, SPAN))

    def _at_any_pace(self, rows: Rows) -> Rows:
        """So that how long the robot moves does not tell a failure from a success."""
        slowest = self._longest / max(1, len(rows))
        return _paced(rows, self._random.uniform(1, slowest)) if self._random.random() < 0.5 else rows

    def _aimed_off(self, least: float, most: float) -> list[Floats] | None:
        """What the reference would do if the object stood that many metres away."""
        studio, heading = self._studio, self._random.uniform(0, 2 * np.pi)
        if not studio.handled:
            return None
        direction = np.array([np.cos(heading), np.sin(heading), 0 if studio.loose else 1.5])
        shift = direction / np.linalg.norm(direction) * self._random.uniform(least, most)
        return studio.solve(shifts={studio.handled: shift}, most=self._longest) or None

    def _missed_grasp(self) -> Rows | None:
        return self._aimed_off(0.04, 0.07) if self._carrying else None

    def _no_contact(self) -> Rows | None:
        return self._aimed_off(0.12, 0.2)

    def _retry(self) -> Rows | None:
        """Miss, back off, and let the reference start again from there."""
        if not (missed := self._aimed_off(*((0.05, 0.08) if self._studio.loose else (0.12, 0.2)))):
            return None
        noticed = self._carrying[0] if self._carrying else self._touch
        tried = missed[: min(noticed, round(0.7 * len(self._rows)))]
        back = _backwards(tried, self._studio.play(tried))[: len(self._rows) // 4]
        return [*tried, *back, *self._studio.solve([*tried, *back], most=self._longest)]

    def _slip(self) -> Rows | None:
        """The fingers open for a moment on the way, and the arm goes on as if they had not."""
        world = self._studio.world
        fingers = np.array(["grip" in column.name for column in world.columns])
        if not (self._carrying and fingers.any()):
            return None
        start = self._carrying[int(self._random.uniform(0.05, 0.5) * len(self._carrying))]
        moment = range(start, start + round(0.8 * world.control_hz))
        opened = self._clean.holds[0]
        return [np.where(fingers, opened, row) if at in moment else row for at, row in enumerate(self._rows)]

    def _wrong_object(self) -> Rows | None:
        """What the reference would do if the object and another had changed places."""
        studio = self._studio
        if not (studio.handled and studio.decoys):
            return None
        decoy = studio.decoys[self._random.integers(len(studio.decoys))]
        between = (studio.start_of(decoy) - studio.start_of(studio.handled)) * (1, 1, 0)
        return studio.solve(shifts={studio.handled: between, decoy: -between}, most=self._longest) or None

    def _stopped_short(self) -> Rows:
        return self._rows[: round(self._touch + self._random.uniform(0.1, 0.8) * (self._done - self._touch))]

    def _held_above(self) -> Rows | None:
        offsets = {step: self._clean.places[step] - self._clean.places[-1] for step in self._carrying}
        above = [step for step, (x, y, z) in offsets.items() if np.hypot(x, y) < 0.03 and z > 0.03]
        return self._rows[: self._random.choice(above)] if above else None

    def _undone(self) -> Rows | None:
        """All in reverse, back to before the first touch."""
        if all(stage.kind == "event" for stage in self._studio.task.stages):
            return None
        return [*self._rows, *_backwards(self._rows, self._clean)[: len(self._rows) - self._touch // 2]]


def _carrying(take: Rollout) -> list[int]:
    """The steps at which the object is between the fingers, and has been moved there."""
    held = [step for step, gripped in enumerate(take.gripped) if gripped]
    return [step for step in held if np.linalg.norm(take.places[step] - take.places[held[0]]) > CARRIED]


def _backwards(rows: list[Floats], take: Rollout) -> list[Floats]:
    """A column that is a speed holds at 0, and so changes sign. A set point holds at itself, and stays."""
    return [2 * hold - row for row, hold in zip(rows, take.holds[1:], strict=False)][::-1]


def _paced(rows: Rows, factor: float) -> Rows:
    """`factor` times as long, by holding still between rows."""
    paced: list[Floats | None] = [None] * int(len(rows) * factor)
    for at, row in enumerate(rows):
        paced[int(at * factor)] = row
    return paced
