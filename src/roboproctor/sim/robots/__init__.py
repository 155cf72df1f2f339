"""The robots that tasks can be written for, each with the scene that it stands in.

Call `task` on one of them, such as `GO1.task(...)`. Each imports its module, and with it the simulator, only
when a scene is built, so that listing tasks stays quick. Those that need a package read only model files from
it, and the task file must name that package.
"""

from typing import TYPE_CHECKING

from roboproctor.sim.robots.platform import RobotPlatform

if TYPE_CHECKING:
    from roboproctor.sim.robots.car import CarScene
    from roboproctor.sim.robots.drone import DroneScene
    from roboproctor.sim.robots.shadow_hand import ShadowHandScene
    from roboproctor.sim.robots.unitree import HumanoidScene, QuadrupedScene
    from roboproctor.sim.robots.ur5e import ArmScene, DualArmScene, MobileArmScene

__all__ = ["CAR", "DRONE", "DUAL_UR5E", "G1", "GO1", "MOBILE_UR5E", "SHADOW_HAND", "UR5E", "RobotPlatform"]


def _arm_scene(seed: int) -> "ArmScene":
    from roboproctor.sim.robots.ur5e import ArmScene

    return ArmScene(seed)


def _dual_arm_scene(seed: int) -> "DualArmScene":
    from roboproctor.sim.robots.ur5e import DualArmScene

    return DualArmScene(seed)


def _mobile_arm_scene(seed: int) -> "MobileArmScene":
    from roboproctor.sim.robots.ur5e import MobileArmScene

    return MobileArmScene(seed)


def _shadow_hand_scene(seed: int) -> "ShadowHandScene":
    from roboproctor.sim.robots.shadow_hand import ShadowHandScene

    return ShadowHandScene(seed)


def _quadruped_scene(seed: int) -> "QuadrupedScene":
    from roboproctor.sim.robots.unitree import QuadrupedScene

    return QuadrupedScene(seed)


def _humanoid_scene(seed: int) -> "HumanoidScene":
    from roboproctor.sim.robots.unitree import HumanoidScene

    return HumanoidScene(seed)


def _car_scene(seed: int) -> "CarScene":
    from roboproctor.sim.robots.car import CarScene

    return CarScene(seed)


def _drone_scene(seed: int) -> "DroneScene":
    from roboproctor.sim.robots.drone import DroneScene

    return DroneScene(seed)


UR5E = RobotPlatform("UR5e", "arm", _arm_scene)
"""One arm at the origin. The task adds a table, cameras, and a gripper or a tool. Needs robosuite."""
DUAL_UR5E = RobotPlatform("Two UR5e", "dual-arm", _dual_arm_scene)
"""Two arms with grippers at a table. The task adds cameras. Needs robosuite."""
MOBILE_UR5E = RobotPlatform("UR5e on a base", "mobile", _mobile_arm_scene)
"""A base that drives in any direction. The task adds the arm with `gripper`. Needs robosuite."""
SHADOW_HAND = RobotPlatform("Shadow Hand", "hand", _shadow_hand_scene)
"""A five-fingered hand, fixed above a table. Needs gymnasium-robotics."""
GO1 = RobotPlatform("Unitree Go1", "quadruped", _quadruped_scene)
"""A quadruped with 12 joints and no gait of its own. Needs mjlab."""
G1 = RobotPlatform("Unitree G1", "humanoid", _humanoid_scene)
"""A humanoid with 29 joints and no balance controller of its own. Needs mjlab."""
CAR = RobotPlatform("Model car", "vehicle", _car_scene)
"""A small car that is driven by speed and steering angle."""
DRONE = RobotPlatform("Quadrotor", "aerial", _drone_scene)
"""A quadrotor that is flown by attitude and vertical speed."""
