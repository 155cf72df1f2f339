"""Catch a ball in a sheet that two arms hold by bars, and toss it to a point by snapping the sheet taut."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.handling import downward
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.geometry import GRAVITY, bearing, smoothstep
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.planner import interpolation
from roboproctor.suites.frontier.controllers.shooting import Shooting

_SHOOTING = Shooting(probe=0.004, reach=0.06, rounds=4, steps=5)
_KNOTS = (0, 12, 22)
"""The control steps of a toss's poses: at rest, leaning into it, and taut."""
_STEPS = 29
"""By this step of a toss the ball has left the sheet."""
_SLACK = 0.33
"""Half of the distance between the bars while the ball is held, as a share of the sheet's length."""
_READY_HEIGHT = 0.1
_SETTLING = 1.8
"""Seconds from a ball's drop to its toss."""
_SHORT, _SHORT_RANGE = np.array([(0.05, 0, 0.36, 0.15), (0.12, 0.1, 0.49, 0.2)]), 0.3
_LONG, _LONG_RANGE = np.array([(0.07, -0.075, 0.34, 0.5), (0.235, 0.095, 0.64, 0.2)]), 1.4
"""Two tosses, and how far each goes. A pose is its advance, its rise, its `_SLACK` and its lean."""
_SEARCHED = np.array(
    [
        [[0, 1, 0, 0, 0, 0], [0, 2, 0, 0, 0, 0]],
        [[0, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0]],
        [[0, 0, -0.5, 0, 3, 0], [0, 0, 0, 0, 0, 0]],
        [[0, 0, 0, 0, 0, 0], [0, 0, 0, 1, 0, 0]],
        [[0, 0, 0, 0, 0, 2], [0, 0, 0, 0, 0, 2]],
    ]
)
"""How each parameter of the search changes the stances of the two later poses."""


@dataclass(frozen=True)
class SheetTosser:
    """Moves the two bars as one, and plans tosses on rollouts.

    A *stance*, (6,), places both bars: x, y and z of the point midway between them in the world frame, half
    of the distance between them, how far they lean forwards, and their heading. Lengths are in metres.

    Attributes:
        world: The world that the rows are played on.
        inwards: How far a bar's middle is from its tip, towards the other arm.
        below: How far it is beyond the tip.
        length: That of the sheet's middle line, from bar to bar.
    """

    world: Any
    inwards: float
    below: float
    length: float

    def catch_and_toss(self, ball: str, drop: float, mouth: Floats, within: float, seed: int) -> Rows:
        """Catch a ball that drops at the time `drop`, and toss it to come down `within` metres of `mouth`.

        Args:
            seed: Varies the timing and the first guess, so that a second try finds another toss.
        """
        world, random, slack = self.world, np.random.default_rng(seed), _SLACK * self.length
        x, y, _ = world.position(ball)
        yield from self._move(np.array([x, y, 0.42, slack, 0, 0]), 0.5)
        yield from wait(world, drop + random.uniform(0.18, 0.26) - world.time)
        # Giving way as the ball lands keeps it from bouncing out.
        yield from self._move(np.array([x, y, _READY_HEIGHT, slack, 0, 0]), 0.5)
        side = np.clip(0.55 * mouth[1], -0.3, 0.3)
        heading = np.clip(bearing(mouth - (0.4, side, 0)), -0.3, 0.3)
        ready = np.array([0.4, side, _READY_HEIGHT, slack, 0, heading])
        yield from self._move(ready, random.uniform(0.8, 1))
        yield from wait(world, drop + _SETTLING + random.uniform(0, 0.2) - world.time)

        guess = self._first_guess(ready, float(np.linalg.norm((mouth - ready[:3])[:2])))
        blend = interpolation(np.arange(1, _STEPS + 1), _KNOTS)

        def rows_of(tried: Floats) -> Floats:
            stances = guess + np.tensordot(tried, _SEARCHED, 1)
            return np.asarray(blend @ [[world.hold(), *map(self._row, poses)] for poses in stances])

        found = _SHOOTING.solve(
            lambda tried: _misses(ball, mouth, world.rollouts(rows_of(tried))),
            random.normal(0, 0.005, len(_SEARCHED)),
            within,
        )
        yield from rows_of(found[None])[0]
        # The sheet drops back first, or a gentle toss would come down on it.
        yield from self._move(ready - (0.06, 0, 0, 0, 0, 0), 0.35)
        yield from self._move(np.array([0.35, 0, 0.35, slack, 0, 0]), 0.5)
        yield from wait(world, 1)

    def _first_guess(self, ready: Floats, distance: float) -> Floats:
        """Return the two later stances, (2, 6), of a toss that goes about `distance` metres."""
        share = (distance - _SHORT_RANGE) / (_LONG_RANGE - _SHORT_RANGE)
        ahead, rise, half, lean = (_SHORT + share * (_LONG - _SHORT)).T
        x, y, z, _, _, heading = ready
        place = (x + ahead * np.cos(heading), y + ahead * np.sin(heading), z + rise)
        return np.column_stack([*place, half * self.length, lean, [heading] * 2])

    def _row(self, stance: Floats) -> Floats:
        """Return the row that puts the bars in a stance."""
        *middle, half, lean, heading = stance
        turn = rotations.compose(rotations.from_rotvec((0, 0, heading)), rotations.from_rotvec((0, lean, 0)))
        row = held = self.world.hold()
        for arm, side in (("left", 1), ("right", -1)):
            tip = middle + rotations.as_matrix(turn) @ (0, side * (half + self.inwards), self.below)
            facing = rotations.compose(turn, downward(np.pi / 2))
            row = row + ArmController(self.world, arm).aim(tip, facing) - held
        return np.asarray(row)

    def _move(self, stance: Floats, seconds: float) -> Rows:
        start, end, steps = self.world.hold(), self._row(stance), round(seconds * self.world.control_hz)
        for step in range(1, steps + 1):
            yield start + smoothstep(step / steps) * (end - start)


def _misses(ball: str, mouth: Floats, rollouts: Any) -> Floats:
    """Return by how much each toss comes down beside `mouth`, in metres, and how much too flat it is."""
    place, velocity = (rollouts.sensor(f"{ball} {kind}")[:, -1] for kind in ("subtreecom", "subtreelinvel"))
    # MuJoCo applies gravity before each move, which amounts to half a time step more of it.
    velocity = velocity - (0, 0, GRAVITY * rollouts.model.opt.timestep / 2)
    descent = np.sqrt(np.maximum(velocity[:, 2] ** 2 + 2 * GRAVITY * (place[:, 2] - mouth[2]), 0))
    landing = place[:, :2] + velocity[:, :2] * ((velocity[:, 2] + descent) / GRAVITY)[:, None]
    too_flat = np.maximum(1.4 * np.linalg.norm(velocity[:, :2], axis=1) - descent, 0)
    return np.column_stack([landing - mouth[:2], 0.05 * too_flat])
