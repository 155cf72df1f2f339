"""The robots as version 1 of the tasks had them, so that its stored attempts can be drawn and replayed."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from roboproctor.sim.robots.car import CarScene
    from roboproctor.sim.robots.drone import DroneScene
    from roboproctor.sim.robots.unitree import HumanoidScene


def keep_version_1_g1(scene: "HumanoidScene") -> None:
    """In version 1, give the G1 the maker's ankles, and servos whose torque does not fall with speed."""
    if scene.version == 1:
        scene.ankle_inertia = scene.top_speed = None


def keep_version_1_start(scene: "CarScene | DroneScene") -> None:
    """In version 1, start the car or the drone without letting it settle."""
    if scene.version == 1:
        scene.rest_seconds = 0
