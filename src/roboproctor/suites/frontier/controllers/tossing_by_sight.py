"""A solution to toss-catch's quarter turns from the sensors alone: look at the block, then toss it blind."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from roboproctor.client.robot import Message, Robot, points
from roboproctor.sim.geometry import polar
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers import tossing
from roboproctor.suites.frontier.controllers.colours import coloured
from roboproctor.suites.frontier.controllers.outlines import rectangle

_SIZE, _STEPS_TO_SETTLE, _FEWEST_PIXELS = 320, 12, 12
_ABOUT_THE_PAN = np.array([0.14, 0.14, 0.1])


def toss_and_serve(route: Sequence[tuple[str, str]], counter: float, robot: Robot) -> None:
    """Make each toss, and carry the block over the plate. It gives up if a toss lands on a wrong face.

    Args:
        route: The colours of the lower face and of the upper one, at the start and after each toss.
        counter: The height of what the plate stands on, in metres.
    """
    inverse = partial(_inverse, robot)
    start = np.array(robot.spec()["action"]["hold"])
    stance = inverse(tossing.STANCE, tossing.LEVEL, start)
    _play(robot, tossing.glide(start, stance, 1.0))
    for count, (_, upper) in enumerate(route, 1):
        seen = robot.observe(["top", "side", "front"], depth=True, size=_SIZE)
        if len(top := _patch(seen, "top", upper)) < _FEWEST_PIXELS:
            return
        middle, heading, _ = rectangle(top)
        place = (np.append(middle, np.median(top[:, 2])) - tossing.STANCE) * (1, 1, 0.5)
        if count < len(route):
            normals = np.array([polar(1, heading + turn * np.pi / 2) for turn in range(4)])
            towards = normals[(normals @ _rough_normal(seen, *route[count], upper)).argmax()]
            _play(robot, tossing.Toss(inverse, stance, place, towards).rows(tossing.quarter_turn(towards)))
    serving = np.append((_plate(robot, counter) - place)[:2], tossing.STANCE[2])
    _play(robot, tossing.glide(stance, inverse(serving, tossing.LEVEL, stance), 1.1))


def _inverse(robot: Robot, position: Floats, quaternion: Floats, joints: Floats) -> Floats:
    return np.array(robot.kinematics(joints, position, quaternion)["joints"])


def _play(robot: Robot, rows: Floats) -> None:
    robot.act([*rows, *[rows[-1]] * _STEPS_TO_SETTLE], wait=True)


def _patch(seen: Message, camera: str, colour: str) -> Floats:
    """Return the points of a colour in the pan, (n, 3) in the world frame."""
    found = points(seen, camera)[coloured(seen["images"][camera], colour)]
    return np.asarray(found[(np.abs(found - tossing.STANCE) < _ABOUT_THE_PAN).all(axis=1)])


def _rough_normal(seen: Message, face: str, opposite: str, upper: str) -> Floats:
    """Return about where an upright face looks, (3,), from where it or its opposite lies beside the top."""
    normal = np.zeros(3)
    for camera in ("side", "front"):
        if len(top := _patch(seen, camera, upper)):
            for colour, sign in ((face, 1), (opposite, -1)):
                normal += sign * (_patch(seen, camera, colour) - top.mean(axis=0)).sum(axis=0)
    return normal


def _plate(robot: Robot, counter: float) -> Floats:
    seen = robot.observe(["counter"], depth=True, size=_SIZE)
    white = points(seen, "counter")[coloured(seen["images"]["counter"], "white")]
    return np.asarray(np.median(white[np.abs(white[:, 2] - counter) < 0.015], axis=0))
