"""The Shadow Hand, palm up, with a limit of speed and a touch sensor on each fingertip and the palm."""

import math
from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.sim.robots.shadow_hand import PALM, ShadowHandScene, ShadowHandWorld
from roboproctor.sim.sensor_model import SenseError
from roboproctor.sim.world import Column, Floats
from roboproctor.suites.frontier.robots.scene import RealScene
from roboproctor.suites.frontier.robots.world import RealWorld

TOP_SPEED = math.pi
"""In rad/s: a finger joint's whole range, there and back, in one second."""
_CUP = {
    "WRJ0": -0.04,
    "THJ4": 0.3,
    "THJ3": 0.9,
    **{f"{finger}J{joint}": 0.5 for finger in ("FF", "MF", "RF", "LF") for joint in (1, 2)},
}
_PADS = ("ffdistal", "mfdistal", "rfdistal", "lfdistal", "thdistal", "palm")


class RealHandWorld(RealWorld, ShadowHandWorld):
    """The world of a Shadow Hand that has a drivetrain."""


class RealHandScene(RealScene, ShadowHandScene):
    """A scene with the hand palm up, over a cluttered table.

    Attributes:
        cupped: Whether the hand starts with its fingers curled, so that round things stay on the palm.
    """

    world_type = RealHandWorld
    cupped = False
    backlash, delay = (0.005, 0.03), (0.008, 0.02)

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.turn_palm_up()
        self.clutter(12, (-0.4, -0.2, 0), (0.4, 0.36, 0), (0.012, 0.035))

    def roll(self, angle: float) -> Floats:
        """Roll the hand about the forearm, which its wrist cannot undo. Return that rotation's quaternion.

        The axis runs along +y through `PALM`, and a positive angle, in radians, lowers the thumb.
        """
        mount, turn = self.spec.body("hand"), rotations.from_rotvec((0, angle, 0))
        mount.pos = PALM + rotations.as_matrix(turn) @ (mount.pos - PALM)
        mount.quat = rotations.compose(turn, mount.quat)
        return turn

    def equip(self) -> Iterable[str]:
        solid = [geom for geom in self.spec.geoms if geom.name.startswith("robot0:C_")]
        self.set_friction(solid, "the hand's skin", 0.8, 1.2)
        for geom in solid:
            geom.condim = 4  # Soft skin resists twisting too.
        for pad in _PADS:
            self.spec.body(f"robot0:{pad}").add_site(name=f"{pad} touch", size=(0.15, 0, 0), group=5)
            self.spec.add_sensor(
                name=f"{pad} touch",
                type=mujoco.mjtSensor.mjSENS_TOUCH,
                objtype=mujoco.mjtObj.mjOBJ_SITE,
                objname=f"{pad} touch",
            )
        self.add_sensor(
            "touch",
            "The force with which each of these is pressed, in newtons: the tips of the first, middle, ring "
            "and little finger, the tip of the thumb, and the palm.",
            lambda world: np.concatenate([world.data.sensor(f"{pad} touch").data for pad in _PADS]),
            noise=0.05,
        )
        self.errors |= {
            "joint_pos": SenseError(0.002, 0.005),
            "joint_vel": SenseError(0.03),
            "touch": SenseError(0.02, 0.02),
        }
        self.notes.append(f"A joint's target moves no faster than {TOP_SPEED:.3g} rad/s.")
        return ["hand"]

    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        for joint, angle in _CUP.items() if self.cupped else ():
            data.actuator(f"robot0:A_{joint}").ctrl = angle
        return super().make_world(model, data, **common)

    def target_speed(self, column: Column) -> float:
        return TOP_SPEED
