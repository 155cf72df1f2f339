"""Stack pieces at a shared bench from the cameras alone. Lengths are in metres, in the world frame."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from roboproctor.client.robot import Message, Robot, points
from roboproctor.sim import rotations
from roboproctor.sim.geometry import Vector, bearing, wrap_angle
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.outlines import clusters, rectangle
from roboproctor.suites.frontier.controllers.stacker import Bench, Piece, Stacker

_STEP, _AGE = 0.02, 3
"""The seconds in a step, and the usual age of a picture in steps."""
_OWN_REACH = 0.67
"""The arm stays short of this x, so whatever is high up beyond it is a person."""


@dataclass(frozen=True)
class BenchMeasures:
    """What is the same in every scene of a level.

    Attributes:
        line: The x beyond which people work.
        widest: The greatest side of a piece.
    """

    line: float
    turntable_radius: float
    turntable_top: float
    plinth_top: float
    pieces: int
    widest: float


def stack_by_sight(measures: BenchMeasures, robot: Robot) -> None:
    """Survey the bench from overhead, and then stack the pieces while watching the far side."""
    senses = SeenSenses(measures, robot)
    bench = senses.survey()
    hold = np.array(robot.spec()["action"]["hold"])
    for row in Stacker(senses, bench, hold, robot.kinematics(hold[:-1])["position"]).rows(measures.pieces):
        senses.act(row)


class SeenSenses:
    """The `BenchSenses` of one who has the overhead camera, the wrist camera and the joints."""

    def __init__(self, measures: BenchMeasures, robot: Robot) -> None:
        self._measures, self._robot = measures, robot
        self._step, self._front, self._depth_scale = 0, np.inf, 1.0
        self._past_joints: deque[Floats] = deque(maxlen=_AGE + 1)
        self._turntable = np.zeros(3)

    def act(self, row: Floats) -> None:
        """Play one row, and remember where the joints are."""
        self._step = self._robot.act([row], wait=True)["step"]
        self._past_joints.append(self._robot.observe(cameras=[])["proprio"]["joint_pos"][:-1])

    def survey(self) -> Bench:
        """Hold still for a moment, to find the turntable, its rate and the plinth."""
        measures, hold = self._measures, np.array(self._robot.spec()["action"]["hold"])
        for _ in range(_AGE + 1):
            self.act(hold)
        seen = self._robot.observe(["overhead"], depth=True, size=320)
        height = seen["calibration"]["overhead"]["world_from_camera"][2, 3]
        table = _within(_cloud(seen, "overhead"), (0.55, -0.45, -0.03), (0.72, 0.45, 0.03))
        self._depth_scale = height / (height - np.median(table[:, 2]))

        raised = _within(self._overhead(320), (0.15, -0.46, 0.018), (0.6, 0.46, 0.045))
        side = np.sign(np.median(raised[:, 1]))
        disc, plinth = raised[side * raised[:, 1] > 0], raised[side * raised[:, 1] < -0.1]
        edges = np.percentile(disc[:, :2] * (1, side), 99.8, axis=0)  # The arm may hide the other two.
        self._turntable = np.append((edges - measures.turntable_radius) * (1, side), measures.turntable_top)

        before = self.pieces()
        for _ in range(12):
            self.act(hold)
        turns = [
            min((wrap_angle(self._angle(now) - self._angle(then)) for then in before), key=abs)
            for now in self.pieces()
        ]
        plinth_top = np.append(np.median(plinth[:, :2], axis=0), measures.plinth_top)
        return Bench(measures.line, self._turntable, float(np.median(turns)) / (12 * _STEP), plinth_top)

    def time(self) -> float:
        return self._step * _STEP

    def fronts(self) -> Floats:
        if self._step % 2 == 0 or np.isinf(self._front):
            people = _within(self._overhead(128), (_OWN_REACH, -0.6, 0.08), (1.3, 0.6, 0.6))
            self._front = np.sort(people[:, 0])[:4].mean() if len(people) else 1.3
        return np.array([self._front])

    def pieces(self) -> list[Piece]:
        reach, widest = self._measures.turntable_radius, self._measures.widest
        tops = _within(
            self._overhead(400),
            self._turntable + (-reach, -reach, 0.024),
            self._turntable + (reach, reach, 0.07),
        )
        return [
            Piece(
                self._pictured(),
                group[:, :2].mean(axis=0),
                rectangle(group)[1],
                np.array([widest, widest, 0]),
            )
            for group in clusters(tops, 1.3 * widest, least=25)
        ]

    def look_down(self, piece: Piece) -> Piece:
        tip = self._robot.kinematics(self._past_joints[0])
        cloud = _cloud(self._robot.observe(["wrist"], depth=True, size=200), "wrist")
        cloud = cloud @ rotations.as_matrix(tip["quaternion"]).T + tip["position"]
        beneath = np.append(tip["position"][:2], self._turntable[2])
        cloud[:, 2] -= np.median(_within(cloud - beneath, (-0.06, -0.06, -0.012), (0.06, 0.06, 0.012))[:, 2])
        reach = 0.02 + 0.7 * self._measures.widest
        upper = _within(cloud - beneath, (-reach, -reach, 0.03), (reach, reach, 0.056))
        if len(upper) < 50:
            return piece
        height = np.median(upper[upper[:, 2] > np.percentile(upper[:, 2], 90) - 0.003, 2])
        middle, heading, sides = rectangle(upper[upper[:, 2] > height - 0.004])
        return Piece(self._pictured(), beneath[:2] + middle, heading, np.append(sides, height))

    def off_centre(self) -> Floats:
        return np.zeros(3)

    def joints_for(self, position: Floats, quaternion: Floats, joints: Floats) -> Floats:
        return np.asarray(self._robot.kinematics(joints, position, quaternion)["joints"])

    def _pictured(self) -> float:
        return self.time() - _AGE * _STEP

    def _angle(self, piece: Piece) -> float:
        return bearing(piece.middle - self._turntable[:2])

    def _overhead(self, size: int) -> Floats:
        seen = self._robot.observe(["overhead"], depth=True, size=size)
        seen["depth"]["overhead"] = seen["depth"]["overhead"] * self._depth_scale
        return _cloud(seen, "overhead")


def _cloud(seen: Message, camera: str) -> Floats:
    return np.asarray(points(seen, camera)[seen["depth"][camera] > 0])


def _within(cloud: Floats, low: Vector, high: Vector) -> Floats:
    return np.asarray(cloud[((cloud > low) & (cloud < high)).all(axis=1)])
