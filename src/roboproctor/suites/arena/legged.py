"""Unitree's Go1 and G1, driven by joint targets, with the sensors that they really have."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeVar

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim.mujoco.scenery import Camera
from roboproctor.sim.mujoco.servos import Drive, ServoWorld
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.live import LiveWorld
from roboproctor.suites.arena.models import stripped
from roboproctor.suites.arena.scene import Scene

_ZOO = "mjlab/asset_zoo/robots"
_STEPS_TO_REST = 50
_ANKLE_INERTIA = 0.014
"""The G1's from version 2, in kg m². With the maker's, the ankle's damping makes a standing foot chatter."""
_TOP_SPEED = 40.0
"""Where the torque of a G1's motor has fallen to nothing, in rad/s. Limbs that flail faster blow up."""


@dataclass(frozen=True)
class Motor:
    """In newton metres, radians and seconds. Torque limits and rotor inertias are the maker's."""

    stiffness: float
    damping: float
    torque: float
    rotor: float


@dataclass(frozen=True, eq=False)
class RobotModel:
    """`motors` and `stance` go by the first pattern that is found in a joint's name."""

    path: str
    root: str
    height: float
    motors: Mapping[str, Motor]
    stance: Mapping[str, float]
    about: str


GO1 = RobotModel(
    "unitree_go1/xmls/go1.xml",
    "trunk",
    0.29,
    {"calf": Motor(100, 2.5, 35.55, 0.009), "": Motor(100, 2.5, 23.7, 0.004)},
    {"thigh": 0.9, "calf": -1.8, "": 0},
    "The robot is a Unitree Go1, a quadruped of 13 kg. Each thigh and calf is 21.3 cm long.",
)
G1 = RobotModel(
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


def _first(table: Mapping[str, _Value], joint: str) -> _Value:
    return next(value for pattern, value in table.items() if re.search(pattern, joint))


@cache
def _model(breed: RobotModel) -> mujoco.MjSpec:
    spec = stripped("mjlab", f"{_ZOO}/{breed.path}", 0.014)
    if paint := spec.material("dark"):  # Upstream's Go1 is as dark as the floor.
        paint.rgba = (0.72, 0.74, 0.78, 1)
    for joint in spec.joints[1:]:
        motor = _first(breed.motors, joint.name)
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
        if re.search(
            "foot[1357]_", geom.name
        ):  # Three capsules span the sole nearly as well as seven, and are quicker.
            spec.delete(geom)
    return spec


class LeggedWorld(LiveWorld, ServoWorld):
    hold_notes = (
        "It repeats the last targets. That keeps a steady stance, but nothing balances the robot, "
        "so be standing steadily before you finish."
    )
    stance: Floats
    """The row that it stands with."""

    def stand_up(self, prefix: str, pose: Floats) -> None:
        """What a referee does for a fallen player. `pose` is its root's position and quaternion."""
        root = self.model.joint(f"{prefix}floating_base_joint")
        self.data.qpos[root.qposadr[0] :][: 7 + len(self.stance)] = np.append(pose, self.stance)
        self.data.qvel[root.dofadr[0] :][: 6 + len(self.stance)] = 0
        first = self.model.actuator(prefix + self.columns[0].name).id
        self.data.ctrl[first:][: len(self.stance)] = self.stance

    def apply(self, row: Floats) -> None:
        """The robot's servos come first. Those of any other robot keep their targets."""
        self.data.ctrl[: len(row)] = row


class LeggedScene(Scene):
    """A robot that stands at the origin, facing +x."""

    breed: RobotModel

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self._places: dict[str, ArrayLike] = {}
        self.posture: dict[str, float] = {}
        """Joints that do not start in the usual stance."""
        self.enter("", (0, 0, self.breed.height, 1, 0, 0, 0))
        self.inertial_unit(self.breed.root)

    def enter(self, prefix: str, pose: ArrayLike) -> None:
        """Add a robot, or move it. `pose` is its root's position and quaternion."""
        if prefix not in self._places:
            self.attach(_model(self.breed), prefix)
        self._places[prefix] = pose

    def _inhabit(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> LiveWorld:
        breed = self.breed
        joints = [actuator.name for actuator in _model(breed).actuators]
        for prefix, pose in self._places.items():
            data.joint(f"{prefix}floating_base_joint").qpos = pose
            for joint in joints:
                angle = self.posture.get(joint, _first(breed.stance, joint))
                data.joint(prefix + joint).qpos = data.actuator(prefix + joint).ctrl = angle
        drives = [Drive.of_joint(model, joint, joint, self._meaning(model, joint)) for joint in joints]
        notes = (
            f"{breed.about} It starts at the origin, facing +x, on a floor at z = 0 whose squares are 50 cm "
            "wide. Its own x axis is ahead, y left and z up. A row holds targets for PD servos, which do "
            "not make up for gravity, and there is no gait or balance controller. A joint stops 0.5 rad "
            "short of each end of its column's range."
        )
        world = LeggedWorld(model, data, drives, robot=breed.root, notes=notes, **common)
        world.come_to_rest(_STEPS_TO_REST)
        world.stance = np.array([_first(breed.stance, joint) for joint in joints], float)
        world.practice_notes = f"An action row is `data.ctrl[:{len(joints)}]`."
        world.roaming = [breed.root]
        return world

    def _meaning(self, model: mujoco.MjModel, joint: str) -> str:
        motor, axis = _first(self.breed.motors, joint), "xyz"[int(np.argmax(model.joint(joint).axis))]
        return f"About +{axis}. Kp {motor.stiffness:g}, Kd {motor.damping:g}, up to {motor.torque:g} N m."


class QuadrupedScene(LeggedScene):
    breed = GO1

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


class HumanoidScene(LeggedScene):
    breed = G1

    def world(self) -> LiveWorld:
        if self.version > 1:
            for joint in self.spec.joints:
                if "ankle" in joint.name:
                    joint.armature = _ANKLE_INERTIA
            for servo in self.spec.actuators:
                # Part of its damping acts outside the torque limit. Short of that limit, nothing changes.
                drag = servo.forcerange[1] / _TOP_SPEED
                self.spec.joint(servo.target).damping[0] += drag
                servo.biasprm[2] += drag
            self.notes.append(f"A servo's top torque falls with speed, to nothing at {_TOP_SPEED:g} rad/s.")
        return super().world()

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
