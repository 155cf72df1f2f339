"""A Shadow Hand, fixed above a table. A row holds 20 joint targets in radians."""

import math
from functools import cache
from typing import Any

import mujoco

from roboproctor.sim import rotations
from roboproctor.sim.mujoco.scene import Scene
from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.sim.mujoco.scenery import Camera
from roboproctor.sim.mujoco.servos import Drive, ServoWorld
from roboproctor.sim.robots.models import load_model

PALM = (0.0, 0.07, 0.205)
"""Where an object lies in the hand after `turn_palm_up`, in metres in the world frame."""
_HEIGHT, _HEIGHT_PALM_UP = 0.09, 0.2
_PARTS = {
    "WR": "wrist",
    "FF": "first finger",
    "MF": "middle finger",
    "RF": "ring finger",
    "LF": "little finger",
    "TH": "thumb",
}


@cache
def _shadow() -> mujoco.MjSpec:
    spec = load_model("gymnasium-robotics", "gymnasium_robotics/envs/assets/hand/reach.xml", 0.003)
    spec.delete(spec.body("floor0"))
    mount = spec.body("robot0:hand mount")
    mount.name, mount.pos, mount.alt.type = (
        "hand",
        (0, -0.29, _HEIGHT),
        mujoco.mjtOrientation.mjORIENTATION_QUAT,
    )
    mount.quat = rotations.compose((0, 1, 0, 0), (0, 0, -(0.5**0.5), 0.5**0.5))
    spec.material("robot0:MatViz").rgba = (0.45, 0.48, 0.54, 1)
    return spec


class ShadowHandWorld(SceneWorld, ServoWorld):
    """The world of a Shadow Hand, which senses its joints."""


class ShadowHandScene(Scene):
    """A scene with the hand palm down and its fingers along +y, above a table whose top is at z = 0.

    The hand's root is the body "hand", and its other parts have upstream's names, such as "robot0:palm". The
    cameras are "front", "side" and "top".
    """

    world_type: type[ShadowHandWorld] = ShadowHandWorld

    def __init__(self, seed: int) -> None:
        super().__init__(seed, floor=-0.7)
        self.room((0, 0), (3, 3), 3)
        self.table("table", (0, -0.05, 0), (0.45, 0.45))
        self._stand = self.block(self.body("stand", (0, -0.27, 0)), (0.07, 0.05, 0.02), "slate")
        self.attach(_shadow())
        self._palm = "down"
        self.cameras = {
            "front": Camera(
                "Fixed, beyond the fingers and above them: +x is left.", (0.1, 0.45, 0.27), (0, 0.14, 0.04)
            ),
            "side": Camera("Fixed, on the +x side, level with the hand.", (0.42, 0.2, 0.13), (0, 0.12, 0.05)),
            "top": Camera(
                "Fixed, looking down, with the fingers pointing up.",
                (0, 0.17, 0.42),
                (0, 0.15, 0),
                up=(0, 1, 0),
            ),
        }

    def turn_palm_up(self) -> None:
        """Mount the hand palm up and higher, for work in the hand, and aim the cameras at the palm.

        The middle of the palm's face is then at about `PALM`, and the thumb is on the +x side.
        """
        mount, self._palm = self.spec.body("hand"), "up"
        mount.pos[2] = _HEIGHT_PALM_UP
        mount.quat = rotations.compose(rotations.from_rotvec((0, math.pi, 0)), mount.quat)
        self._stand.pos[2] = self._stand.size[2] = (_HEIGHT_PALM_UP - 0.06) / 2
        x, y, z = PALM
        self.cameras = {
            "front": Camera(
                "Fixed, beyond the fingers and above them: +x is left.", (0.1, 0.36, z + 0.26), PALM
            ),
            "side": Camera(
                "Fixed, on the +x side, a little above the hand.", (0.38, y + 0.05, z + 0.12), PALM
            ),
            "top": Camera(
                "Fixed, looking down, with the fingers pointing up.", (x, y, z + 0.38), PALM, up=(0, 1, 0)
            ),
        }

    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        mujoco.mj_kinematics(model, data)
        drives = []
        for index in range(model.nu):
            joint = data.joint(model.actuator_trnid[index, 0])
            name, axis = joint.name.removeprefix("robot0:"), (joint.xaxis.round(2) + 0).tolist()
            meaning = f"Joint {name[-1]} of the {_PARTS[name[:2]]}. It starts right-handed about {axis}."
            drives.append(Drive.of_joint(model, name, model.actuator(index).name, meaning))
        notes = (
            f"The robot is a Shadow Hand, fixed palm {self._palm} with its fingers along +y. The table top "
            "is at z = 0. A row holds targets for soft position servos, so to press, aim past the surface."
        )
        world = self.world_type(model, data, drives, robot="hand", notes=notes, **common)
        world.come_to_rest(50)
        return world
