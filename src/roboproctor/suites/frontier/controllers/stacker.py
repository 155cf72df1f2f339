"""Pick pieces off a turntable and stack them, and give way to any hand that comes towards the arm.

It works from whatever senses it is given. Lengths are in metres, in the world frame. A pose is (5,): the
tip's position, the heading along which the fingers open, and how far the gripper leans about the y axis.
"""

import math
from collections import deque
from collections.abc import Callable, Generator
from typing import NamedTuple, Protocol

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.handling import downward, nearest
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.geometry import smoothstep
from roboproctor.sim.world import Floats

_STEP, _STROKE = 0.02, 0.08
_LEAD = 0.07
"""Seconds by which targets run ahead of a moving piece, for the servos' lag and the drivetrain's delay."""
_JOINT_SPEED, _CREEP = 2.9, 0.06
"""The most that a move asks of a joint, in rad/s, and the mean speed of a rise beside a hand, in m/s."""
_HOVER, _BITE = 0.08, 0.008
"""How far above the turntable the tip clears every piece, and how far below a piece's top it grips."""
_CLEARANCE, _SQUEEZE = 0.022, 0.012
"""By how much the fingers open wider than a piece, and by how much their target is narrower."""
_SIDEWAYS = math.pi / 2
"""The heading at which the gripper, which is wide, is furthest from the people."""
_LEVEL = 0.05
"""The slant of the tower that may be left as it is, in radians."""
_FORESIGHT, _MARGIN = 0.35, 0.13
"""It gives way if a hand, at its present speed, would be within this distance after this many seconds."""

Move = Generator[Floats, None, bool]
"""Rows, and then whether the move was finished."""


class Piece(NamedTuple):
    """A piece on the turntable, as it was at `time` seconds.

    Attributes:
        middle: (2,).
        heading: That of its first side, in radians.
        size: Its two sides and its height.
        slant: How far its top is turned about its first side, in radians.
    """

    time: float
    middle: Floats
    heading: float
    size: Floats
    slant: float = 0.0


class Bench(NamedTuple):
    """What does not change.

    Attributes:
        line: The x beyond which people work.
        turntable: The middle of its top, (3,).
        rate: The turntable's, in rad/s anticlockwise.
        plinth: The middle of its top, (3,).
    """

    line: float
    turntable: Floats
    rate: float
    plinth: Floats

    def carried(self, piece: Piece, time: float) -> Piece:
        """Return the piece as the turntable will have carried it by `time`."""
        angle = self.rate * (time - piece.time)
        turn = np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])
        middle = self.turntable[:2] + turn @ (piece.middle - self.turntable[:2])
        return piece._replace(time=time, middle=middle, heading=piece.heading + angle)


class BenchSenses(Protocol):
    """What a `Stacker` must be able to find out."""

    def time(self) -> float:
        """Return the seconds since the start."""

    def fronts(self) -> Floats:
        """Return the least x that each person reaches. It is asked once in each step."""

    def pieces(self) -> list[Piece]:
        """Return the pieces that are on the turntable. They may be rough."""

    def look_down(self, piece: Piece) -> Piece:
        """Return a better estimate of the piece that the tip is following."""

    def off_centre(self) -> Floats:
        """Return the offset, (3,), from the tip to the nearest point on the held piece's axis."""

    def joints_for(self, position: Floats, quaternion: Floats, joints: Floats) -> Floats:
        """Return the joints, near to `joints`, that put the tip at a pose."""


class Stacker:
    """Yields the rows that build a tower. Each must be played before the next is asked for.

    Args:
        row: The row that holds the arm still, with the fingers opening along y.
        tip: Where that puts the tip, (3,).
    """

    def __init__(self, senses: BenchSenses, bench: Bench, row: Floats, tip: Floats) -> None:
        self._senses, self._bench = senses, bench
        self._joints, self._gap = row[:-1], row[-1] * _STROKE
        self._pose = np.append(tip, (_SIDEWAYS, 0))
        self._top, self._lean = bench.plinth, 0.0  # Of the tower: its top on its axis, and that top's slant.
        self._fronts: deque[Floats] = deque(maxlen=7)
        self._alarmed = self._wary = False

    def rows(self, count: int) -> Rows:
        """Stack `count` pieces on the plinth."""
        for _ in range(count):
            while (piece := (yield from self._pick())) is None:
                yield from self._give_way()
            yield from self._place(piece)

    def _pick(self) -> Generator[Floats, None, Piece | None]:
        """Take the piece that is quickest to get, and return it, or None if a hand came first."""
        arrival = self._senses.time() + 1.2
        coming = [self._bench.carried(piece, arrival) for piece in self._senses.pieces()]
        if not coming:
            return None
        piece = min(map(self._as_gripped, coming), key=self._effort)
        above = self._following(piece, _HOVER)
        self._gap = max(piece.size[:2]) + _CLEARANCE
        if not ((yield from self._travel(above)) and (yield from self._move(above, 0.12))):
            return None

        piece = self._as_gripped(self._senses.look_down(piece), self._pose[3])
        self._gap = piece.size[0] + _CLEARANCE
        above, around = self._following(piece, _HOVER), self._following(piece, piece.size[2] - _BITE)
        turn = abs(above()[3] - self._pose[3])
        if turn > 0.2:
            yield from self._move(above, 0.1 + turn / 2)
        while self._wary and not self._alarmed:
            yield from self._move(above, 2 * _STEP)
        if self._alarmed:
            return None
        # To stop among the moving pieces would knock them over, so from here the pick is seen through.
        yield from self._move(around, 0.3, gives_way=False)
        self._gap = piece.size[0] - _SQUEEZE
        yield from self._move(around, 0.32, gives_way=False)
        rise = 0.055
        lifted = self._pose + (0, 0, rise, 0, 0)
        if not (yield from self._move(lambda: lifted, 0.22)):
            seconds = (lifted[2] - self._pose[2]) / _CREEP + _STEP
            yield from self._move(lambda: lifted, seconds, gives_way=False)
        return piece

    def _place(self, piece: Piece) -> Rows:
        """Stand the held piece flat on the tower, with its own middle on the tower's axis, and rise clear."""
        height, lean = piece.size[2], self._lean
        up, slope = np.array([math.sin(lean), 0, math.cos(lean)]), np.array([1, 0, -math.tan(lean)])
        underside = self._top - up[0] * height / 2 * slope
        top = underside + height * up

        def raised(by: float) -> Floats:
            return np.append(underside + (height - _BITE + by) * up, (_SIDEWAYS, lean))

        while not (yield from self._travel(lambda: raised(0.02))):
            yield from self._give_way()
        underside -= self._senses.off_centre()
        yield from self._reach(raised(0.0005), 0.25)
        yield from self._reach(raised(0.0005), 0.08)
        self._gap += _SQUEEZE + _CLEARANCE
        yield from self._reach(raised(0.0005), 0.2)
        yield from self._reach(raised(0.035), 0.18)
        self._lean += piece.slant
        self._top = top - (top[0] - self._top[0]) * np.array([1, 0, -math.tan(self._lean)])

    def _as_gripped(self, piece: Piece, heading: float = _SIDEWAYS) -> Piece:
        """Return the same piece, described from the side along which the fingers are to open.

        That is the nearest to `heading` among those that will do. A slanted piece is gripped across its
        slope, and the way round that undoes any slant of the tower.
        """
        period = (
            math.tau if piece.slant and abs(self._lean) > _LEVEL else math.pi if piece.slant else math.pi / 2
        )
        turned = nearest(piece.heading + math.pi * (piece.slant * self._lean > 0), heading, period)
        quarters = round((turned - piece.heading) / (math.pi / 2)) % 4
        return piece._replace(
            heading=turned,
            size=piece.size[[1, 0, 2]] if quarters % 2 else piece.size,
            slant=-piece.slant if quarters else piece.slant,
        )

    def _effort(self, piece: Piece) -> float:
        """Return about how many seconds it takes to get to a piece."""
        return max(2 * math.dist(piece.middle, self._pose[:2]), 0.2 + abs(piece.heading - _SIDEWAYS) / 2)

    def _following(self, piece: Piece, height: float) -> Callable[[], Floats]:
        """Return a function for the pose that keeps the tip on a piece, `height` above the turntable."""

        def pose() -> Floats:
            now = self._bench.carried(piece, self._senses.time() + _LEAD)
            return np.array([*now.middle, self._bench.turntable[2] + height, now.heading, 0])

        return pose

    def _reach(self, pose: Floats, seconds: float) -> Rows:
        """Move to a pose, however often it has to give way."""
        while not (yield from self._move(lambda: pose, seconds)):
            yield from self._give_way()

    def _travel(self, goal: Callable[[], Floats]) -> Move:
        """Cross the bench as fast as the joints allow, climbing early or coming down late."""
        turns = np.abs(self._solve(goal()) - self._joints)
        return (yield from self._move(goal, max(0.4, 0.06 + 1.5 * turns.max() / _JOINT_SPEED), arch=0.25))

    def _move(
        self, goal: Callable[[], Floats], seconds: float, gives_way: bool = True, arch: float = 0.0
    ) -> Move:
        """Ease on to a pose that may itself be moving. A hand's coming ends the move where it is.

        Args:
            arch: The share of the time by which a climb ends early, or a descent starts late.
        """
        offset, steps = self._pose - goal(), math.ceil(seconds / _STEP)
        for step in range(1, steps + 1):
            if gives_way and self._alarmed:
                return False
            done = np.full(5, smoothstep(step / steps))
            done[2] = smoothstep((step / steps - arch * (offset[2] > 0)) / (1 - arch))
            self._pose = goal() + (1 - done) * offset
            self._joints = self._solve(self._pose)
            yield from self._step()
        return True

    def _give_way(self) -> Rows:
        """Stand still until no hand is near or coming."""
        yield from self._step()
        while self._alarmed:
            yield from self._step()

    def _solve(self, pose: Floats) -> Floats:
        facing = rotations.compose(rotations.from_rotvec((0, pose[4], 0)), downward(pose[3]))
        return self._senses.joints_for(pose[:3], facing, self._joints)

    def _step(self) -> Rows:
        """Yield the row for the present targets, and then see where the people are."""
        yield np.append(self._joints, min(self._gap / _STROKE, 1))
        self._fronts.append(fronts := self._senses.fronts())
        closing = np.maximum(self._fronts[0] - fronts, 0) / (_STEP * 6)
        soon = (fronts - _FORESIGHT * closing).min()
        own_front = self._pose[0] + 0.03 + 0.09 * abs(math.cos(self._pose[3]))
        self._wary = soon < self._bench.line
        self._alarmed = self._wary and (fronts.min() < self._bench.line or soon < own_front + _MARGIN)
