"""Solve a few Meta-World tasks from cameras and depth alone. Copy this file to start an agent of your own.

It finds things by colour, turns their pixels into points with the calibration, and moves in straight
lines. It waits for each move, so it works on the paused clock and in real time alike.
"""

import numpy as np
import robot
from numpy.typing import ArrayLike, NDArray

Points = NDArray[np.float64]

OPEN, CLOSED = -1.0, 1.0
RED, GREEN = 0, 1
CYLINDER_HEIGHT = 0.04

r = robot.connect()


def find(channel: int, below: float) -> Points:
    """The (n, 3) world points on the table, under the height `below`, whose colour is mostly `channel`."""
    seen = r.observe(cameras=["left", "right", "front"], depth=True)
    found = []
    for camera, image in seen["images"].items():
        xyz = robot.points(seen, camera)
        others = np.delete(image, channel, axis=2).max(axis=2)
        vivid = image[..., channel] > 3.0 * others + 20
        in_reach = (abs(xyz[..., 0]) < 0.4) & (abs(xyz[..., 1] - 0.7) < 0.28) & (xyz[..., 2] < below)
        found.append(xyz[vivid & in_reach])
    return np.concatenate(found)


def middle(points: Points) -> Points:
    """The middle of the points' bounding box. Their mean would lean towards the cameras."""
    return np.asarray(np.percentile(points, [1, 99], axis=0).mean(axis=0))


def move(goal: ArrayLike, grip: float) -> None:
    """Bring the fingertips to `goal`. A second, small move takes out what the spring left over."""
    for sense in ("tip_target", "tip"):
        centimetres = 100 * (np.asarray(goal) - r.observe(cameras=[])["proprio"][sense])
        steps = int(np.linalg.norm(centimetres) / 0.4) + 1
        r.act([[*centimetres / steps, grip]] * steps + [[0, 0, 0, grip]] * 15, wait=True)


def squeeze(grip: float) -> None:
    r.act([[0, 0, 0, grip]] * 40, wait=True)


def reach() -> None:
    ball = middle(find(GREEN, below=0.4))
    move([*r.observe(cameras=[])["proprio"]["tip"][:2], 0.25], OPEN)  # High enough to clear a wall.
    move([*ball[:2], 0.25], OPEN)
    move(ball, OPEN)


def pick_and_place() -> None:
    cylinder = middle(find(RED, below=0.06))[:2]  # The arm is red too, but higher up.
    disc = middle(find(GREEN, below=0.02))[:2]
    low, high = CYLINDER_HEIGHT / 3, 0.2
    move([*cylinder, high], OPEN)
    move([*cylinder, low], OPEN)
    squeeze(CLOSED)
    move([*cylinder, high], CLOSED)
    move([*disc, high], CLOSED)
    move([*disc, low + 0.003], CLOSED)
    squeeze(OPEN)
    move([*disc, high], OPEN)


SKILLS = {
    "metaworld/reach": reach,
    "metaworld/reach-wall": reach,
    "metaworld/pick-place": pick_and_place,
    "metaworld/pick-place-wall": pick_and_place,
}

if skill := SKILLS.get(r.spec()["task"]):
    skill()
    r.finish(claim="done")
else:
    r.finish(claim="failed")
