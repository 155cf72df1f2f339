"""The Go1 and the G1, with their motors' limits of speed, and no camera but the one that they carry."""

import re
from collections.abc import Iterable, Mapping

import mujoco
import numpy as np

from roboproctor.sim.robots.unitree import HumanoidScene, QuadrupedScene, UnitreeScene, UnitreeWorld
from roboproctor.sim.sensor_model import SenseError
from roboproctor.suites.frontier.robots.scene import RealScene
from roboproctor.suites.frontier.robots.world import RealWorld

LEGS = ("FR", "FL", "RR", "RL")


class RealUnitreeWorld(RealWorld, UnitreeWorld):
    """The world of a legged robot that has a drivetrain."""

    hold_notes = UnitreeWorld.hold_notes


class RealUnitreeScene(RealScene, UnitreeScene):
    """A scene with a legged robot. Its camera "chase" is for videos alone, and "head" for the examinee.

    Attributes:
        top_speeds: Where a servo's torque has fallen to nothing, in rad/s. A joint takes the first regular
            expression that is found in its name.
    """

    world_type = RealUnitreeWorld
    backlash, delay = (0.001, 0.005), (0.004, 0.012)
    video_cameras = ("chase",)
    top_speeds: Mapping[str, float]

    def equip(self) -> Iterable[str]:
        root = self.spec.body(self.robot_model.root)
        speeds = {}
        for joint in root.find_all("joint")[1:]:
            speeds[joint.name] = next(
                top for name, top in self.top_speeds.items() if re.search(name, joint.name)
            )
            # Part of its damping acts outside the torque limit. Short of that limit, nothing changes.
            servo = self.spec.actuator(joint.name)
            drag = servo.forcerange[1] / speeds[joint.name]
            joint.damping[0] += drag
            servo.biasprm[2] += drag
        self.notes.append(
            "A servo's top torque falls with speed, to nothing at these rad/s, in the order of the columns: "
            f"{', '.join(f'{speed:g}' for speed in speeds.values())}."
        )
        self.set_friction(
            (geom for geom in root.find_all("geom") if "foot" in geom.name), "the feet", 0.7, 1.1
        )
        self.add_sensor(
            "joint_torque",
            "The torque that each servo exerts, in newton metres.",
            lambda world: (world.data.qfrc_actuator + world.data.qfrc_damper)[world._qvel_index],
            noise=0.5,
        )
        self.errors |= {
            "joint_pos": SenseError(0.0003, 0.002),
            "joint_vel": SenseError(0.05),
            "joint_torque": SenseError(0.2, 0.2),
            "orientation": SenseError(0.001, 0.005),
            "gyro": SenseError(0.01, 0.003),
            "acceleration": SenseError(0.1, 0.05),
        }
        return [root.name]


class RealQuadrupedScene(RealUnitreeScene, QuadrupedScene):
    """A scene with a Go1, which has a force sensor in each foot."""

    top_speeds = {"calf": 20.06, "": 30.1}  # noqa: RUF012 (it is never changed)

    def equip(self) -> Iterable[str]:
        for leg in LEGS:
            foot = self.spec.geom(f"{leg}_foot_collision")
            foot.parent.add_site(name=f"{leg} touch", pos=foot.pos, size=1.2 * foot.size, group=5)
            self.spec.add_sensor(
                name=f"{leg} touch",
                type=mujoco.mjtSensor.mjSENS_TOUCH,
                objtype=mujoco.mjtObj.mjOBJ_SITE,
                objname=f"{leg} touch",
            )
        self.add_sensor(
            "foot_force",
            f"The force with which each foot is pressed, in newtons: {', '.join(LEGS)}.",
            lambda world: np.concatenate([world.data.sensor(f"{leg} touch").data for leg in LEGS]),
            noise=3.0,
        )
        self.errors["foot_force"] = SenseError(2.0, 2.0)
        return super().equip()


class RealHumanoidScene(RealUnitreeScene, HumanoidScene):
    """A scene with a G1, whose feet, like the real one's, sense nothing."""

    top_speed = None  # One for all joints, which `top_speeds` replaces.
    top_speeds = {"hip_roll|knee": 20.0, "hip|waist_yaw": 32.0, "wrist_[py]": 22.0, "": 37.0}  # noqa: RUF012
