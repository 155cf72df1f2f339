"""UR5e arms with a gripper or a tool: one at a table, two at a table, or one on a base that drives.

A row holds six joint targets in radians for each arm, and an opening from 0 to 1 for each gripper.
"""

import math
from dataclasses import replace
from functools import cache
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.errors import BadInput
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import downward
from roboproctor.sim.mujoco.arms import Arm, ArmWorld
from roboproctor.sim.mujoco.chains import MujocoChain
from roboproctor.sim.mujoco.scene import Scene
from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.sim.mujoco.scenery import Camera, wrist_camera
from roboproctor.sim.mujoco.servos import add_servo
from roboproctor.sim.mujoco.shapes import Body
from roboproctor.sim.robots.models import load_model

_ASSETS = "robosuite/models/assets"
_JOINTS = {
    "shoulder_pan_joint": (150, -0.3),
    "shoulder_lift_joint": (150, -1.7),
    "elbow_joint": (150, 1.9),
    "wrist_1_joint": (28, -2.2),
    "wrist_2_joint": (28, -1.57),
    "wrist_3_joint": (28, -0.3),
}
"""Each joint's torque limit in newton metres, and an angle from which to search for the starting pose."""
_CAPSULES = [
    ("shoulder_link", (0, 0, -0.08), (0, 0, 0.01), 0.06),
    ("upper_arm_link", (0, 0, 0), (0, 0, 0.425), 0.054),
    ("forearm_link", (0, 0, 0), (0, 0, 0.392), 0.042),
    ("wrist_1_link", (0, 0.06, 0), (0, 0.127, 0), 0.04),
    ("wrist_2_link", (0, 0, -0.01), (0, 0, 0.1), 0.04),
    ("wrist_3_link", (0, -0.01, 0), (0, 0.06, 0), 0.039),
]
_GRIP_FORCE = 40


@cache
def _ur5e() -> mujoco.MjSpec:
    return load_model("robosuite", f"{_ASSETS}/robots/ur5e/robot.xml", 0.012)


@cache
def _franka_hand() -> mujoco.MjSpec:
    hand = load_model("robosuite", f"{_ASSETS}/grippers/panda_gripper.xml", 0.004)
    for body in ("finger_joint1_tip", "finger_joint2_tip", "eef"):
        hand.delete(hand.body(body))
    palm = hand.body("right_gripper")
    palm.ipos, palm.mass, palm.inertia = (0, 0, 0.03), 0.6, (0.002, 0.002, 0.001)
    return hand


class UR5eWorld(SceneWorld, ArmWorld):
    """The world of UR5e arms. The robot senses its joints and its tips, and has the `kinematics` call."""


class ArmScene(Scene):
    """A scene for one UR5e whose base is at the origin, 70 cm above the floor unless told.

    It starts empty. A task usually calls `workbench` and `fixed_cameras`, and adds the arm with one of
    `gripper`, `tool` and `level_tool`. The tip starts up to 2 cm from `start` along x and y, by the seed. The
    arm's root is the body "arm_base", and its tip the site "arm_tip".

    Attributes:
        robot_notes: What the brief says of the robot and the world frame.
        base_joints: The x, y and heading joints of a mobile base, if there is one.
        mount: The body that arms are fixed to, or None for the world.
    """

    robot_notes = "The robot is a UR5e arm, whose base is at the origin. The table top is at z = 0."
    base_joints: tuple[str, ...] = ()
    mount: Body = None
    world_type: type[UR5eWorld] = UR5eWorld

    def __init__(self, seed: int, floor: float = -0.7) -> None:
        super().__init__(seed, floor)
        # Without these, what is gripped creeps out of the fingers.
        self.spec.option.cone, self.spec.option.impratio = mujoco.mjtCone.mjCONE_ELLIPTIC, 10
        self._arms: dict[str, Arm] = {}
        self._starts: dict[str, tuple[ArrayLike, ArrayLike]] = {}
        self._tip_notes: dict[str, Any] = {}
        self._roots: list[str] = []

    def workbench(self, reach: float = 1.0, half_width: float = 0.65) -> None:
        """Add a room, and the body "table", whose top is at z = 0 from behind the base to x = `reach`."""
        self.table("table", (reach / 2 - 0.1, 0, 0), (reach / 2 + 0.1, half_width))
        self.room((1, 0), (3.2, 3.4), 3.6)

    def fixed_cameras(self, middle: ArrayLike, distance: float = 1.0) -> None:
        """Add the cameras "front", "side" and "top", which look at `middle` from about `distance` metres."""

        def camera(shows: str, *offset: float, **rest: Any) -> Camera:
            at = np.add(middle, np.multiply(offset, distance))
            return Camera(f"Fixed, {shows}", tuple(at), tuple(np.asarray(middle)), fovy=50, **rest)

        self.cameras = {
            "front": camera("ahead of the robot and to its right, facing it.", 0.75, -0.45, 0.6),
            "side": camera("on the +y side: +x is left.", 0.1, 0.95, 0.45),
            "top": camera("above, looking down: +y is right.", 0.2, 0, 1.05, up=(-1, 0, 0)),
        } | self.cameras

    def _add_arm(self, name: str, at: ArrayLike) -> Body:
        """Add an arm, and return its flange, whose z axis points outwards."""
        self.attach(_ur5e(), f"{name}_", at, on=self.mount)
        self._roots.append(f"{name}_base")
        for joint, (effort, _) in _JOINTS.items():
            add_servo(self.spec, f"{name}_{joint}", effort)
        # The links collide with other things, and other arms, but not with each other.
        for link, start, end, radius in _CAPSULES:
            bit = 2 ** len(self._roots)
            masks = {"contype": bit, "conaffinity": 0b111 & ~bit, "density": 0}
            self.rod(self.spec.body(f"{name}_{link}"), start, end, radius, None, "capsule", **masks)
        return self.spec.body(f"{name}_right_hand")

    def _register_arm(
        self, name: str, flange: Body, start: ArrayLike, facing: ArrayLike, **gripper: Any
    ) -> None:
        for body in flange.find_all("body"):
            body.gravcomp = 1
            self.spec.add_exclude(bodyname1=body.name, bodyname2=f"{name}_wrist_3_link")
        home = {f"{name}_{joint}": angle for joint, (_, angle) in _JOINTS.items()}
        self._arms[name] = Arm(home, f"{name}_tip", **gripper)
        self._starts[name] = np.add(start, self.random.uniform(-0.02, 0.02, 3) * (1, 1, 0)), facing

    def gripper(
        self,
        start: ArrayLike = (0.42, 0, 0.3),
        facing: ArrayLike | None = None,
        name: str = "arm",
        at: ArrayLike = (0, 0, 0),
    ) -> None:
        """Add an arm with a Franka Hand, which opens 8 cm, and a wrist camera.

        Args:
            start: Where the tip starts, (3,) in the world frame.
            facing: The tip's quaternion at the start. By default it points down, and opens along y.
            name: The start of the names of the arm's bodies, joints and sites.
            at: Where its base is, (3,) in the frame of `mount`.
        """
        flange, spec = self._add_arm(name, at), self.spec
        self.attach(_franka_hand(), f"{name}_", on=flange)
        palm = spec.body(f"{name}_right_gripper")
        palm.add_site(name=f"{name}_tip", pos=(0, 0, 0.097), group=5)
        self.box(palm, (0.1, 0.026, 0.032), None, (0, 0, 0.03))
        fingers, grip = [f"{name}_leftfinger", f"{name}_rightfinger"], {}
        for index, (finger, side) in enumerate(zip(fingers, (1, -1), strict=True), 1):
            pad = {
                "friction": (1.2, 0.01, 0.001),
                "condim": 4,
                "solimp": (0.99, 0.995, 0.001, 0.5, 2),
                "priority": 2,
            }
            self.box(spec.body(finger), (0.009, 0.006, 0.022), None, (0, side * 0.006, 0.032), **pad)
            servo = spec.actuator(f"{name}_gripper_finger_joint{index}")
            servo.set_to_position(kp=3000)
            servo.forcerange, grip[servo.name] = (-_GRIP_FORCE, _GRIP_FORCE), (0.0, side * 0.04)
            spec.joint(f"{name}_finger_joint{index}").frictionloss = 0
        mirror = spec.add_equality(
            type=mujoco.mjtEq.mjEQ_JOINT,
            name1=f"{name}_finger_joint1",
            name2=f"{name}_finger_joint2",
            solref=(0.01, 1),
        )
        mirror.data[:], mirror.data[1] = 0, -1  # Its length depends on MuJoCo's version.
        facing = downward(math.pi / 2) if facing is None else facing
        self._register_arm(name, flange, start, facing, fingers=fingers, grip=grip)
        self.cameras["wrist" if name == "arm" else f"{name}_wrist"] = wrist_camera(spec, f"{name}_tip")

    def tool(
        self,
        name: str,
        length: float,
        start: ArrayLike,
        notes: str,
        travel: float = 0.0,
        stiffness: float = 0.0,
    ) -> Body:
        """Add an arm with a shaft that points down, and return the body at its end, for the tool's shapes.

        That body's origin is the tip, and its z axis points out along the shaft.

        Args:
            name: Of that body, and of its joint if it has one.
            length: From the flange to the tip.
            start: Where the tip starts, (3,) in the world frame.
            notes: A sentence for the brief that says where on the tool the tip is.
            travel: How far the body gives way along the shaft, on a spring.
            stiffness: Of that spring, in N/m.
        """
        flange = self._add_arm("arm", (0, 0, 0))
        self.rod(flange, (0, 0, 0), (0, 0, 0.015), 0.033, "slate", solid=False)
        self.rod(flange, (0, 0, 0), (0, 0, length - 0.02 - travel), 0.011, "steel", density=0)
        flange.add_site(name="arm_tip", pos=(0, 0, length), group=5)
        head = self.body(name, (0, 0, length), on=flange)
        if travel:
            self.joint(
                head,
                "slide",
                (0, 0, -1),
                range=(0, travel),
                stiffness=stiffness,
                damping=stiffness / 40,
                armature=0.05,
            )
        self._register_arm("arm", flange, start, downward(0))
        self._tip_notes = {"tip_notes": f"{notes} Its z axis points out along the tool."}
        return head

    def level_tool(self, name: str, length: float, rim: float, start: ArrayLike, notes: str) -> Body:
        """Add an arm with a level handle, and return the upright body at its end, for a cup or a plate.

        Args:
            name: Of that body, whose origin is the tip.
            length: From the flange to the tip.
            rim: How far short of the tip the handle ends, which is the radius of the cup or the plate.
            start: Where the tip starts, (3,) in the world frame.
            notes: A sentence for the brief that says where on the tool the tip is.
        """
        flange = self._add_arm("arm", (0, 0, 0))
        self.rod(flange, (0, 0, 0), (0, 0, 0.015), 0.033, "slate", solid=False)
        self.rod(flange, (0, 0, 0), (0, 0, length - rim), 0.009, "steel", density=0)
        upright = rotations.compose(
            rotations.from_rotvec((0, 0, math.pi)), rotations.from_rotvec((0, -math.pi / 2, 0))
        )
        head = self.body(name, (0, 0, length), on=flange, quat=upright)
        head.add_site(name="arm_tip", group=5)
        self._register_arm("arm", flange, start, (1, 0, 0, 0))
        self._tip_notes = {
            "tip_notes": f"{notes} Its z axis starts upwards, and its x axis points away from the wrist."
        }
        return head

    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        if not self._arms:
            raise BadInput("The scene has no arm. Call `gripper`, `tool` or `level_tool` on it.")
        arms = {}
        for name, arm in self._arms.items():
            chain = MujocoChain(model, data, {joint: joint for joint in arm.home}, arm.tip, "")
            position, facing = map(np.asarray, self._starts[name])
            joints, reached = chain.inverse(position, facing, np.array(list(arm.home.values())))
            if not reached:
                raise BadInput(f"The {name} cannot start at {position.round(3)}. Give a `start` in reach.")
            arms[name] = replace(arm, home=dict(zip(arm.home, joints.tolist(), strict=True)))
            for actuator, (_, opened) in arm.grip.items():
                data.joint(model.actuator(actuator).trnid[0]).qpos = opened
        fingers = " A gripper is a Franka Hand, which opens 8 cm." * (not self._tip_notes)
        roots = [self.mount.name] if self.mount else self._roots
        return self.world_type(
            model,
            data,
            arms,
            notes=self.robot_notes + fingers,
            base=self.base_joints,
            robot=roots,
            **self._tip_notes,
            **common,
        )


class DualArmScene(ArmScene):
    """A scene with a table and two arms with grippers, "left" at y = 0.45 and "right" at y = -0.45."""

    robot_notes = (
        "The robot is two UR5e arms that face +x, with their bases at y = 0.45 (left) and y = -0.45 (right). "
        "The table top is at z = 0."
    )

    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.workbench(1.0, 1.0)
        for name, side in (("left", 1), ("right", -1)):
            self.gripper((0.42, side * 0.45, 0.3), name=name, at=(0, side * 0.45, 0))


class MobileArmScene(ArmScene):
    """A scene with a base, the body "rover", that drives in any direction and carries a camera.

    The task puts the arm on it, with `gripper(start, at=(0, 0, 0.45))`. A row starts with the base's x, y and
    heading.
    """

    robot_notes = (
        "The robot is a UR5e arm, 45 cm above the floor on a base 56 cm square that drives in any direction. "
        "It starts at the origin, and the floor is at z = 0."
    )
    base_joints = ("base_x", "base_y", "base_heading")

    def __init__(self, seed: int) -> None:
        super().__init__(seed, floor=0)
        self.mount = body = self.body("rover")
        self.block(body, (0.28, 0.28, 0.09), "white", (0, 0, 0.06), mass=50)
        self.block(body, (0.13, 0.13, 0.105), "slate", (0, 0, 0.24), mass=10)
        for x, y in np.multiply([(1, 1), (1, -1), (-1, 1), (-1, -1)], (0.18, 0.26)):
            self.rod(body, (x, y - 0.03, 0.08), (x, y + 0.03, 0.08), 0.08, "black", solid=False)
        for name, kind, axis in zip(self.base_joints, ("slide", "slide", "hinge"), np.eye(3), strict=True):
            self.joint(body, kind, axis, name)
            add_servo(self.spec, name, 600, 2 * math.pi if kind == "hinge" else 4)
        self.cameras["base"] = Camera(
            "On the base's front edge, looking ahead.", (0.29, 0, 0.25), (1.29, 0, 0.55), 80, "rover"
        )
