"""A gait that carries the G1 along +x over slabs, by steering its capture point."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from roboproctor.sim.geometry import smoothstep
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.humanoid.slabs import Slab, footholds, slab_at
from roboproctor.suites.frontier.controllers.humanoid.whole_body import (
    FEET,
    FREQUENCY,
    LEFT,
    PERIOD,
    PRESSURE,
    RIGHT,
    Planted,
    Swinging,
    WholeBody,
)

_GAIN = 2.5
"""Metres that the centre of pressure moves for each metre of the capture point's error."""
_FIRST_SHIFT, _SHIFT, _REST = 0.9, 0.08, 1.8
"""Seconds on both feet: before the first step, between two steps, and after the last."""
_NARROWEST, _WIDEST, _SIDESTEP, _LEEWAY = 0.1, 0.38, 0.03, 0.02
"""In metres: the limits of the feet's spacing, the most drift sideways in a step, and a foothold's play."""
_OVERSHOOT = 0.04
"""How far past the goal the feet stop, since a load keeps the pelvis behind them, in metres."""
_PREVIEW = 4
"""How many footfalls ahead the capture point is planned from."""


@dataclass
class WalkingRoute:
    """The way ahead. It may be revised during a walk, but for the next few steps.

    Attributes:
        slabs: Those to cross, in order.
        goal: The x and y at which to stop.
        middle: The y along which to cross the slabs.
    """

    slabs: Sequence[Slab]
    goal: Floats
    middle: float = 0.0


@dataclass(frozen=True)
class StepStyle:
    """How one step is taken. Lengths are in metres.

    Attributes:
        swing: The seconds that the foot is in the air.
        lift: How far it rises above the higher ground.
        width: The spacing of the feet.
        height: Of the pelvis above the lower foot.
        reach: How far past its foothold the foot lands.
    """

    swing: float = 0.36
    lift: float = 0.045
    width: float = 0.22
    height: float = 0.715
    reach: float = 0.0


@dataclass(frozen=True)
class Footing:
    """All that the gait remembers between two steps.

    Attributes:
        steps: How many have been taken. The left foot takes the first.
        pressure: The x and y of the planned centre of pressure.
        height: The planned height of the pelvis above the foot that landed last.
        drift: How far to the left the next step was planned to go, beyond the feet's spacing.
    """

    steps: int
    pressure: Floats
    height: float
    drift: float


class Gait:
    """A walk from a stand to a stand that the servos can hold alone.

    Args:
        body: Its state must be brought up to date before each row is asked for.
        stride: The longest step on one slab, in metres.

    Attributes:
        footing: Setting it takes the gait back to an earlier step.
    """

    def __init__(self, body: WholeBody, route: WalkingRoute, stride: float) -> None:
        middle = (body.sole(LEFT) + body.sole(RIGHT)) / 2
        self.footing = Footing(0, middle[:2], body.data.qpos[2] - middle[2], 0)
        self._body, self._route, self._stride, self._start = body, route, stride, middle[0]

    def ahead(self) -> list[float]:
        """Return the x of each footfall that is left. The last two are on the spot."""
        places = footholds(self._route.slabs, self._start, self._route.goal[0] + _OVERSHOOT, self._stride)
        return [*places, places[-1], places[-1]][self.footing.steps + 1 :]

    def rows(self) -> Iterator[Floats]:
        """Take every step in the usual style, and come to rest."""
        while self.ahead():
            yield from self.step(StepStyle())
        yield from self.rest()

    def step(self, style: StepStyle) -> Iterator[Floats]:
        """Take the next step."""
        route, footing, ahead = self._route, self.footing, self.ahead()
        foot = footing.steps % 2
        stance, side = self._body.sole(1 - foot), 1 - 2 * foot
        line = route.middle if route.slabs and ahead[0] < route.slabs[-1].near else route.goal[1]
        astray = line - (stance[1] + side * style.width / 2 + footing.drift)
        drift = float(np.clip(0.4 * astray, -_SIDESTEP, _SIDESTEP))
        places = [footing.pressure, stance[:2]]
        for index, x in enumerate(ahead[:_PREVIEW]):
            across = side * (-1) ** index * style.width + (drift if index else footing.drift)
            places.append(np.array([x + style.reach, places[-1][1] + across]))
        step = _Footstep(self._body, route.slabs, footing, style, places)
        yield from step.rows()
        self.footing = Footing(footing.steps + 1, stance[:2], step.last_height - step.rise, drift)

    def rest(self) -> Iterator[Floats]:
        """Stand, after the last step."""
        body = self._body
        middle = (body.sole(LEFT) + body.sole(RIGHT)) / 2
        ground = slab_at(self._route.slabs, middle[0]).orientation
        plan = _PressurePlan(np.array([0, _SHIFT]), np.array([self.footing.pressure, middle[:2]]))
        height = np.array([middle[2] + self.footing.height, 0, 0])
        for time in np.arange(0, _REST, PERIOD):
            wanted, _ = plan.steer(time, body.capture_point())
            yield body.row(_on_both_feet(body, wanted, [ground] * 2), wanted, height)


@dataclass(frozen=True)
class _PressurePlan:
    """A centre of pressure that goes straight between `places`, (n, 2), at `times`, and stays at the last."""

    times: Floats
    places: Floats

    def steer(self, time: float, capture_point: Floats) -> tuple[Floats, Floats]:
        """Return the centre of pressure that brings the capture point onto the plan, and that one's error."""
        velocities = np.diff(self.places, axis=0) / np.diff(self.times)[:, None]
        pressure = self.places[0] + np.diff(np.minimum(self.times, time)) @ velocities
        weights = -np.diff(np.exp(-FREQUENCY * np.maximum(self.times - time, 0))) / FREQUENCY
        error = capture_point - (pressure + weights @ velocities)
        return pressure + _GAIN * error, error


class _Footstep:
    """A shift of the weight onto one foot, and a swing of the other.

    Args:
        places: The x and y of the pressure now, of the planted foot, and of each footfall to come.

    Attributes:
        rise: How much higher the footfall is than the planted foot, in metres.
        last_height: Of the pelvis above the planted foot, as the step ends.
    """

    def __init__(
        self, body: WholeBody, slabs: Sequence[Slab], footing: Footing, style: StepStyle, places: list[Floats]
    ) -> None:
        self._body, self._foot, self._style = body, footing.steps % 2, style
        self._shift, self._swing = _SHIFT if footing.steps else _FIRST_SHIFT, style.swing
        self._stance, self._planned, self._height = body.sole(1 - self._foot), places[2], footing.height
        self._behind, self._under, self._onto = (
            slab_at(slabs, place[0]) for place in (body.sole(self._foot), self._stance, self._planned)
        )
        self.rise = self._onto.height(self._planned) - self._under.height(self._stance)
        self.last_height = style.height + min(0.1 * self.rise, self.rise)
        *trodden, last = places[1:]
        knots = [places[0], *np.repeat(trodden, 2, axis=0), (trodden[-1] + last) / 2]
        times = np.cumsum([0, self._shift, *[style.swing, _SHIFT] * len(trodden)])
        self._plan = _PressurePlan(times, np.array(knots))

    def rows(self) -> Iterator[Floats]:
        body, foot = self._body, self._foot
        grounds = [(self._behind if one == foot else self._under).orientation for one in FEET]
        for time in np.arange(0, self._shift - PERIOD / 2, PERIOD):
            pressure, _ = self._plan.steer(time + PERIOD / 2, body.capture_point())
            yield body.row(_on_both_feet(body, pressure, grounds), pressure, _motion(self._pelvis, time))
        start, landing, onto = body.sole(foot), self._planned, self._onto.orientation
        time, pace = 0.0, 1.0
        while time < self._swing - PERIOD / 2:
            pressure, error = self._plan.steer(self._shift + time, body.capture_point())
            if time < 0.8 * self._swing:
                landing = landing + 0.4 * (self._landing(error, self._swing - time) - landing)
                # A step that would be narrow is put off, and one that would be wide is hurried.
                wider = abs(landing[1] - self._stance[1]) - self._style.width
                pace = float(np.interp(wider, (-0.12, -0.03, 0.04, 0.15), (0.75, 1, 1, 1.2)))
            turned = grounds[foot] + smoothstep(1.5 * time / self._swing) * (onto - grounds[foot])
            swinging = Swinging(
                _motion(self._path(start, landing), time, pace), turned / np.linalg.norm(turned)
            )
            feet: dict[int, Planted | Swinging] = {1 - foot: Planted(1, grounds[1 - foot]), foot: swinging}
            yield body.row(feet, pressure, _motion(self._pelvis, self._shift + time, pace))
            time += pace * PERIOD

    def _pelvis(self, time: float) -> float:
        blend = smoothstep(time / (self._shift + self._swing))
        return float(self._stance[2] + self._height + blend * (self.last_height - self._height))

    def _landing(self, error: Floats, left: float) -> Floats:
        """Return where to land in `left` seconds, to take up the error that the planted foot cannot."""
        reach = PRESSURE * (0.7, 1)
        excess = np.maximum((np.abs(error) - reach) * math.exp(FREQUENCY * left) + reach, 0) * np.sign(error)
        side = 1 - 2 * self._foot
        width = np.clip(side * (self._planned[1] + excess[1] - self._stance[1]), _NARROWEST, _WIDEST)
        return np.array(
            [self._planned[0] + np.clip(excess[0], -_LEEWAY, _LEEWAY), self._stance[1] + side * width]
        )

    def _path(self, start: Floats, landing: Floats) -> Callable[[float], Floats]:
        """Return the sole's position as a function of the time since it left the ground at `start`."""
        # Heights are taken from the planted foot's, so that only the map's differences matter.
        end = self._stance[2] + self._onto.height(landing) - self._under.height(self._stance)
        top = max(start[2], end, self._stance[2]) + self._style.lift

        def position(time: float) -> Floats:
            at = time / self._swing
            over = start[:2] + smoothstep((at - 0.05) / 0.9) * (landing - start[:2])
            up, down = smoothstep(at / 0.45), smoothstep((at - 0.55) / 0.48)
            return np.append(over, start[2] + up * (top - start[2]) + down * (end - top))

        return position


def _motion(position: Callable[[float], Floats | float], time: float, pace: float = 1) -> Floats:
    """Return the position, velocity and acceleration from `time` on, of a path whose clock runs at `pace`."""
    now, soon, later = (np.asarray(position(time + share * pace * PERIOD)) for share in (0, 0.5, 1))
    return np.array([now, (4 * soon - 3 * now - later) / PERIOD, 4 * (now - 2 * soon + later) / PERIOD**2])


def _on_both_feet(body: WholeBody, pressure: Floats, grounds: Sequence[Floats]) -> dict[int, Planted]:
    """Share the weight so that the centre of pressure has its y, which the narrow soles alone cannot give."""
    left, right = (body.sole(foot)[1] for foot in FEET)
    share = float(np.clip((left - pressure[1]) / (left - right), 0.03, 0.97))
    return {LEFT: Planted(1 - share, grounds[LEFT]), RIGHT: Planted(share, grounds[RIGHT])}
