"""Unitree's Go1 and G1. A row holds a target in radians for each joint's PD servo."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim.mujoco.scene import Scene
from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.sim.mujoco.scenery import Camera
from roboproctor.sim.mujoco.sensors import add_imu
from roboproctor.sim.mujoco.servos import Drive, ServoWorld
from roboproctor.sim.robots.models import load_model
from roboproctor.sim.world import Floats

_ASSETS = "mjlab/asset_zoo/robots"
_STEPS_TO_REST = 50


@dataclass(frozen=True)
class Motor:
    """A joint's PD servo. The torque limits and rotor inertias used here are the maker's.

    Attributes:
        stiffness: In N m per radian.
        damping: In N m per rad/s.
        torque: The most that it exerts, in N m.
        rotor: The rotor's inertia as the joint sees it, in kg m².
    """

    stiffness: float
    damping: float
    torque: float
    rotor: float


@dataclass(frozen=True, eq=False)
class UnitreeModel:
    """A legged robot from mjlab's files, and how it is driven.

    Attributes:
        path: Its MJCF file, under mjlab's folder of robots.
        root: The body that has the free joint.
        height: Of that body above the floor as it stands, in metres.
        motors: By regular expression. A joint takes the first entry that is found in its name.
        stance: The joints' angles as it stands, by regular expression in the same way.
        notes: What the brief says of the robot.
    """

    path: str
    root: str
    height: float
    motors: Mapping[str, Motor]
    stance: Mapping[str, float]
    notes: str


GO1_MODEL = UnitreeModel(
    "unitree_go1/xmls/go1.xml",
    "trunk",
    0.29,
    {"calf": Motor(100, 2.5, 35.55, 0.009), "": Motor(100, 2.5, 23.7, 0.004)},
    {"thigh": 0.9, "calf": -1.8, "": 0},
    "The robot is a Unitree Go1, a quadruped of 13 kg. Each thigh and calf is 21.3 cm long.",
)
G1_MODEL = UnitreeModel(
    "unitree_g1/xmls/g1.xml",
    "pelvis",
    0.758,
    {
        "hip_roll|knee": Motor(500, 10, 139, 0.025),
        "hip|waist_yaw": Motor(500, 10, 88, 0.01),
        "ankle|waist": Motor(400, 6, 50, 0.007),
        "wrist_[py]": Motor(20, 1, 5, 0.004),
        "": Motor(60, 3, 25, 0.004),
    },
    {
        "hip_pitch": -0.312,
        "knee": 0.669,
        "ankle_pitch": -0.357,
        "shoulder_pitch": 0.2,
        "left_shoulder_roll": 0.3,
        "right_shoulder_roll": -0.3,
        "elbow": 0.8,
        "": 0,
    },
    "The robot is a Unitree G1, a humanoid of 33 kg and 1.3 m.",
)


_Value = TypeVar("_Value")


def _by_pattern(table: Mapping[str, _Value], joint: str) -> _Value:
    return next(value for pattern, value in table.items() if re.search(pattern, joint))


@cache
def _model(robot_model: UnitreeModel) -> mujoco.MjSpec:
    spec = load_model("mjlab", f"{_ASSETS}/{robot_model.path}", 0.014)
    if paint := spec.material("dark"):  # Upstream's Go1 is as dark as the floor.
        paint.rgba = (0.72, 0.74, 0.78, 1)
    for joint in spec.joints[1:]:
        motor = _by_pattern(robot_model.motors, joint.name)
        joint.name, joint.armature = joint.name.removesuffix("_joint"), motor.rotor
        spec.add_actuator(
            name=joint.name,
            target=joint.name,
            trntype=mujoco.mjtTrn.mjTRN_JOINT,
            ctrlrange=joint.range + (-0.5, 0.5),  # A target beyond a stop is how a servo pushes hard near it.
            forcerange=(-motor.torque, motor.torque),
        ).set_to_position(kp=motor.stiffness, kv=motor.damping)
    for geom in list(spec.geoms):
        geom.solref = (0.01, 1)
        if "foot" not in geom.name:
            geom.friction[0] = 0.5
        # Three capsules span the sole nearly as well as seven, and are quicker.
        if re.search("foot[1357]_", geom.name):
            spec.delete(geom)
    return spec


class UnitreeWorld(SceneWorld, ServoWorld):
    """The world of a legged robot, which senses its joints and has an IMU."""

    hold_notes = (
        "It repeats the last targets. That keeps a steady stance, but nothing balances the robot, "
        "so be standing steadily before you finish."
    )
    stance: Floats
    """The row with which the robot stands."""

    def stand_up(self, prefix: str, pose: Floats) -> None:
        """Put a robot at rest in its stance, as a referee's hook does for a fallen player.

        Args:
            prefix: Of its names in the model, which is "" for the examinee's.
            pose: Its root's position and quaternion, (7,).
        """
        root = self.model.joint(f"{prefix}floating_base_joint")
        self.data.qpos[root.qposadr[0] :][: 7 + len(self.stance)] = np.append(pose, self.stance)
        self.data.qvel[root.dofadr[0] :][: 6 + len(self.stance)] = 0
        first = self.model.actuator(prefix + self.columns[0].name).id
        self.data.ctrl[first:][: len(self.stance)] = self.stance

    def apply(self, row: Floats) -> None:
        """Set the servos of the examinee's robot, which come first. Any other robot keeps its targets."""
        self.data.ctrl[: len(row)] = row


class UnitreeScene(Scene):
    """A scene with a legged robot that stands at the origin, facing +x, on an open floor at z = 0.

    Attributes:
        start_angles: By name, the angles of joints that do not start in the usual stance.
    """

    robot_model: UnitreeModel
    world_type: type[UnitreeWorld] = UnitreeWorld

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._places: dict[str, ArrayLike] = {}
        self.start_angles: dict[str, float] = {}
        self.place_robot("", (0, 0, self.robot_model.height, 1, 0, 0, 0))
        add_imu(self, self.robot_model.root)

    def place_robot(self, prefix: str, pose: ArrayLike) -> None:
        """Move a robot's starting pose, or add another robot of the same model.

        Args:
            prefix: Of its names in the model. "" is the examinee's, and a new one adds a robot
                for a hook to drive.
            pose: Its root's position and quaternion, (7,).
        """
        if prefix not in self._places:
            self.attach(_model(self.robot_model), prefix)
        self._places[prefix] = pose

    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        robot_model = self.robot_model
        joints = [actuator.name for actuator in _model(robot_model).actuators]
        for prefix, pose in self._places.items():
            data.joint(f"{prefix}floating_base_joint").qpos = pose
            for joint in joints:
                angle = self.start_angles.get(joint, _by_pattern(robot_model.stance, joint))
                data.joint(prefix + joint).qpos = data.actuator(prefix + joint).ctrl = angle
        drives = [Drive.of_joint(model, joint, joint, self._meaning(model, joint)) for joint in joints]
        notes = (
            f"{robot_model.notes} It starts at the origin, facing +x, on a floor at z = 0 whose squares are "
            "50 cm wide. Its own x axis is ahead, y left and z up. A row holds targets for PD servos, which "
            "do not make up for gravity, and there is no gait or balance controller. A joint stops 0.5 rad "
            "short of each end of its column's range."
        )
        world = self.world_type(model, data, drives, robot=robot_model.root, notes=notes, **common)
        world.come_to_rest(_STEPS_TO_REST)
        world.stance = np.array([_by_pattern(robot_model.stance, joint) for joint in joints], float)
        world.practice_notes = f"An action row is `data.ctrl[:{len(joints)}]`."
        world.mobile_bodies = [robot_model.root]
        return world

    def _meaning(self, model: mujoco.MjModel, joint: str) -> str:
        motor, axis = (
            _by_pattern(self.robot_model.motors, joint),
            "xyz"[int(np.argmax(model.joint(joint).axis))],
        )
        return f"About +{axis}. Kp {motor.stiffness:g}, Kd {motor.damping:g}, up to {motor.torque:g} N m."


class QuadrupedScene(UnitreeScene):
    """A scene with a Go1, whose root is the body "trunk". The cameras are "chase" and "head"."""

    robot_model = GO1_MODEL

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.cameras = {
            "chase": Camera(
                "Goes along with the robot without turning, from -x and -y.",
                (-0.75, -1.05, 0.55),
                (0.35, 0, -0.25),
                55,
                "trunk",
                follows=True,
            ),
            "head": Camera(
                "On its face, looking ahead and a little down.",
                (0.31, 0, 0.01),
                (1.31, 0, -0.25),
                85,
                "trunk",
            ),
        }


class HumanoidScene(UnitreeScene):
    """A scene with a G1, whose root is the body "pelvis". The cameras are "chase" and "head".

    Attributes:
        ankle_inertia: The ankles' rotor inertia, in kg m². None gives the maker's, which is half of this, and
            with which the ankle's damping makes a standing foot chatter.
        top_speed: Where a servo's torque has fallen to nothing, in rad/s. With None it never falls, and limbs
            that flail can blow up the physics.
    """

    robot_model = G1_MODEL
    ankle_inertia: float | None = 0.014
    top_speed: float | None = 40.0

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.cameras = {
            "chase": Camera(
                "Goes along with the robot without turning, from -x and -y.",
                (-1.0, -1.9, 0.6),
                (0.35, 0, -0.2),
                52,
                "pelvis",
                follows=True,
            ),
            "head": Camera(
                "In its head, looking ahead and 30 degrees down.",
                (0.085, 0, 0.43),
                (1.085, 0, -0.147),
                90,
                "torso_link",
            ),
        }

    def build(self) -> SceneWorld:
        if self.ankle_inertia:
            for joint in self.spec.joints:
                if "ankle" in joint.name:
                    joint.armature = self.ankle_inertia
        if self.top_speed:
            for servo in self.spec.actuators:
                # Part of its damping acts outside the torque limit. Short of that limit, nothing changes.
                if drag := servo.forcerange[1] / self.top_speed:
                    self.spec.joint(servo.target).damping[0] += drag
                    servo.biasprm[2] += drag
            self.notes.append(
                f"A servo's top torque falls with speed, to nothing at {self.top_speed:g} rad/s."
            )
        return super().build()
