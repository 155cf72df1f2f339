"""UR5e arms with the maker's limit of speed, and the force and torque sensor in each one's flange."""

import math
from collections.abc import Iterable
from functools import partial

import mujoco
import numpy as np

from roboproctor.sim.robots.ur5e import ArmScene, DualArmScene, MobileArmScene, UR5eWorld
from roboproctor.sim.sensor_model import SenseError
from roboproctor.sim.world import Column, Floats
from roboproctor.suites.frontier.robots.scene import RealScene
from roboproctor.suites.frontier.robots.world import RealWorld

JOINT_SPEED = math.pi
"""In rad/s."""
OVERSPEED = 1.1
"""The multiple of its top speed at which a joint's servo has no effort left."""
GRIPPER_SPEED = 1.25
"""In openings a second: each of the Franka Hand's fingers travels its 4 cm at 5 cm/s."""
BASE_SPEED, BASE_TURN = 1.0, 1.5
"""In m/s along each of the world's axes, and in rad/s."""


class RealArmWorld(RealWorld, UR5eWorld):
    """The world of UR5e arms that have drivetrains."""


class RealArmScene(RealScene, ArmScene):
    """A scene for one UR5e. As with `ArmScene`, the task adds the table, the cameras and the arm."""

    world_type = RealArmWorld
    backlash, delay = (0.0002, 0.001), (0.004, 0.016)

    def equip(self) -> Iterable[str]:
        self.errors |= {"joint_pos": SenseError(0.00005, 0.0003), "joint_vel": SenseError(0.003)}
        for name, arm in self._arms.items():
            prefix = f"{name}_" * (len(self._arms) > 1)
            self._add_wrist_sensor(name, prefix)
            for joint in arm.home:
                self._limit_speed(joint, JOINT_SPEED)
            self.errors[f"{prefix}tip"] = SenseError(0.0001, 0.0005)
            if arm.fingers:
                pads = (g for finger in arm.fingers for g in self.spec.body(finger).geoms if g.priority)
                self.set_friction(pads, "the fingers' pads", 0.9, 1.3)
        self.notes.append(f"An arm joint's target moves no faster than {JOINT_SPEED:.3g} rad/s.")
        if any(arm.fingers for arm in self._arms.values()):
            self.notes.append(f"A gripper takes {1 / GRIPPER_SPEED:g} s to open or shut fully.")
        for joint, speed in zip(self.base_joints, (BASE_SPEED, BASE_SPEED, BASE_TURN), strict=False):
            self._limit_speed(joint, speed)
        if self.base_joints:
            self.notes.append(
                f"The base's targets move no faster than {BASE_SPEED:g} m/s along each axis, and "
                f"{BASE_TURN:g} rad/s."
            )
        return [self.mount.name] if self.mount else self._roots

    def _limit_speed(self, joint: str, speed: float) -> None:
        """Add a drag that takes all of a servo's effort just above `speed`.

        The limit on targets is not enough: a joint that was held back would race to catch up.
        """
        self.spec.joint(joint).damping[2] = self.spec.actuator(joint).forcerange[1] / (OVERSPEED * speed) ** 3

    def _add_wrist_sensor(self, arm: str, prefix: str) -> None:
        site = self.spec.body(f"{arm}_right_hand").add_site(name=f"{arm}_flange", group=5)
        for kind, unit, error in (
            ("force", "newtons", (0.3, 1.0)),
            ("torque", "newton metres", (0.01, 0.05)),
        ):
            self.spec.add_sensor(
                name=f"{arm}_{kind}",
                type=getattr(mujoco.mjtSensor, f"mjSENS_{kind.upper()}"),
                objtype=mujoco.mjtObj.mjOBJ_SITE,
                objname=site.name,
            )
            about = ", about the flange's middle" * (kind == "torque")
            meaning = (
                f"The {kind} that all beyond the flange exerts on the arm{about}, in {unit} along the tip's "
                "axes. It includes the weight of the gripper or the tool."
            )
            self.add_sensor(prefix + kind, meaning, partial(_wrist_load, arm, kind), noise=error[0])
            self.errors[prefix + kind] = SenseError(*error)

    def target_speed(self, column: Column) -> float:
        if column.name.startswith("base_"):
            return BASE_SPEED if column.unit == "m" else BASE_TURN
        return JOINT_SPEED if column.unit == "rad" else GRIPPER_SPEED

    def mount_of(self, camera: str) -> tuple[str, str]:
        if camera == "wrist":
            return "tip", "arm_tip"
        if camera.endswith("_wrist"):
            return (camera.replace("_wrist", "_tip"),) * 2
        body = self.cameras[camera].body
        return "base" if body == "rover" else body, body


class RealDualArmScene(RealArmScene, DualArmScene):
    """A scene with a table and two arms with grippers, as `DualArmScene` has them."""


class RealMobileArmScene(RealArmScene, MobileArmScene):
    """A scene with the base of `MobileArmScene`. The task puts the arm on it."""


def _wrist_load(arm: str, kind: str, world: RealWorld) -> Floats:
    """Return the force or the torque that the tool exerts on the flange, (3,) along the tip's axes."""
    flange, tip = (world.data.site(f"{arm}_{site}").xmat.reshape(3, 3) for site in ("flange", "tip"))
    return np.asarray(-(flange @ world.data.sensor(f"{arm}_{kind}").data) @ tip)
