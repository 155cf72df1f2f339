"""Swing a rope that hangs from a UR5e's tool, so that the bead at its end strikes the middle of a board."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.handling import downward
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import bearing, clip_norm, smoothstep
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.planner import interpolation
from roboproctor.suites.frontier.controllers.shooting import Shooting

_SHOOTING = Shooting(probe=0.01, reach=0.35, rounds=4)
_KNOTS, _JOINTS = 4, 3
"""A cast is this many rows joined by straight lines. The first `_JOINTS` of each are searched for."""
_STEPS, _FOLLOW_THROUGH = 76, 4
"""Control steps: of a cast, and of waiting for its strike."""
_FOLLOWING, _RETURNING = 4.0, 2.0
"""Per second: the rates at which the tip follows a swinging rope, and goes back to its path."""
_LAST_MOMENT = 6
"""For how many steps before its strike the rope may be near the board."""
_SPEED = 0.8
"""The least speed of the bead towards the board, in m/s."""
_GLANCE = 1.5
"""The greatest ratio of its speed along the board to that towards it."""
_CLEARANCE, _LAST_CLEARANCE, _FROM_BASE = 0.05, 0.02, 0.22
"""Metres: of the rope from the boards, from the next one at the last moment, and from the base's axis."""


@dataclass(frozen=True)
class Caster:
    """Plans casts on rollouts. A board's origin is the middle of its face, whose normal is its +z.

    Attributes:
        world: The world that the rows are played on. It tracks the positions of `links` and of "bead".
        links: Bodies along the rope, which are kept clear of the boards.
        bead_radius: In metres.
        board_radius: In metres.
    """

    world: Any
    links: Sequence[str]
    bead_radius: float
    board_radius: float

    def cast(self, boards: Sequence[str], within: float, seed: int) -> Rows:
        """Strike the first of `boards` `within` metres of its middle, and touch none of the others.

        Args:
            seed: Varies the first guess, so that a second try finds another cast.
        """
        world, random = self.world, np.random.default_rng(seed)
        target = world.position(boards[0])
        height, pan = 0.35 + target[2] / 2, bearing(target) - 0.15
        yield from self._calm(self._reaching(0.6, height, 0, pan), random.uniform(0.9, 1.2))
        back, out = self._reaching(0.42, height, 0, pan), self._reaching(0.85, height + 0.1, 1, pan)
        guess = np.array([world.hold(), back, back, out, out])
        steps = _STEPS + int(random.integers(-6, 7))
        rows_of = partial(
            _rows, guess, interpolation(np.linspace(0, _KNOTS, steps + 1)[1:], range(_KNOTS + 1))
        )
        frames = [(world.position(board), rotations.as_matrix(world.orientation(board))) for board in boards]
        now = world.save()
        # With the boards out of the way, a miss changes smoothly with the cast.
        with world.displaced(dict.fromkeys(boards, np.array([0, 0, 10.0]))):
            offsets = _SHOOTING.solve(
                lambda tried: self._misses(frames, world.rollouts(rows_of(tried))),
                random.normal(0, 0.03, _KNOTS * _JOINTS),
                enough=min(within / 2, 0.025),
            )
        world.load(now)
        yield from rows_of(offsets[None])[0]
        for _ in range(_FOLLOW_THROUGH):
            yield world.hold()

    def _reaching(self, radius: float, height: float, lean: float, pan: float) -> Floats:
        """Return the row that puts the tip at a radius and a height, with its first joint at `pan`.

        Args:
            lean: How far the tool points outwards from straight down, in radians.
        """
        chain = self.world.chains["arm"]
        facing = rotations.compose(rotations.from_rotvec((0, -lean, 0)), downward(0))
        return np.append(pan, chain.inverse(np.array([radius, 0, height]), facing, chain.start)[0][1:])

    def _calm(self, goal: Floats, seconds: float) -> Rows:
        """Go to the row `goal`, and damp the rope's swing on the way by moving the tip after it.

        Args:
            seconds: How long this takes, besides the time to turn the first joint.
        """
        world, start, shift = self.world, self.world.hold(), np.zeros(3)
        steps = round((seconds + 0.25 * abs(goal[0] - start[0])) * world.control_hz)
        for step in range(1, steps + 1):
            swing = (world.position(self.links[-3]) - world.site("arm_tip")) * (1, 1, 0)
            shift = clip_norm(shift + (_FOLLOWING * swing - _RETURNING * shift) / world.control_hz, 0.17)
            row = start + smoothstep(1.5 * step / steps) * (goal - start)
            jacobian = world.chains["arm"].forward(np.append(row[0], goal[1:])).jacobian
            row[:3] += np.linalg.solve(jacobian[:3, :3], shift)
            yield row

    def _misses(self, boards: Sequence[tuple[Floats, Floats]], rollouts: Any) -> Floats:
        """Return the residuals of casts that should end with the bead on the first board, in metres.

        Args:
            boards: The origin, (3,), and the axes, (3, 3), of each board that may not be touched.
        """
        path = np.stack([rollouts.sensor(f"{body} pos") for body in (*self.links, "bead")], axis=2)
        local = np.array([(path - origin) @ axes for origin, axes in boards])
        bead = local[0, :, :, -1] - (0, 0, self.bead_radius)
        place, velocity = bead[:, -1], (bead[:, -1] - bead[:, -2]) * self.world.control_hz
        delay = np.clip(place[:, 2:] / np.maximum(-velocity[:, 2:], _SPEED), -0.03, 0.03)
        glancing = np.linalg.norm(velocity[:, :2], axis=1) + _GLANCE * velocity[:, 2]

        beside = np.maximum(np.linalg.norm(local[..., :2], axis=-1) - self.board_radius, 0)
        too_near = _CLEARANCE - np.where(beside > 0, np.hypot(beside, local[..., 2].clip(0)), local[..., 2])
        too_near[0, :, -_LAST_MOMENT:] -= _CLEARANCE - _LAST_CLEARANCE
        too_near[0, :, -_LAST_MOMENT:, -1] = 0
        drawn_in = _FROM_BASE - np.linalg.norm(path[..., :2], axis=-1)
        return np.column_stack(
            [
                place[:, :2] + velocity[:, :2] * delay,
                place[:, 2],
                0.05 * np.maximum(_SPEED + velocity[:, 2], 0),
                0.01 * np.maximum(glancing, 0),
                too_near.max(axis=(0, 2, 3), initial=0),
                0.1 * drawn_in.max(axis=(1, 2), initial=0),
            ]
        )


def _rows(guess: Floats, blend: Floats, offsets: Floats) -> Floats:
    """Return the rows, (plans, steps, 6), of the knots `guess` with offsets to all but the first."""
    knots = np.tile(guess, (len(offsets), 1, 1))
    knots[:, 1:, :_JOINTS] += offsets.reshape(-1, _KNOTS, _JOINTS)
    return np.asarray(blend @ knots)
