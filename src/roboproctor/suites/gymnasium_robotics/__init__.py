"""Gymnasium-Robotics' Fetch, Shadow Hand, Adroit and Franka Kitchen, with checks and solutions of our own."""

from roboproctor.suites.gymnasium_robotics import adroit, fetch, kitchen, shadow
from roboproctor.suites.suite import Origin

ORIGIN = Origin(
    "Gymnasium-Robotics",
    "https://github.com/Farama-Foundation/Gymnasium-Robotics",
    "MIT; the Adroit and Kitchen models Apache-2.0",
    ("gymnasium-robotics",),
)
TASKS = [task for family in (fetch, kitchen, shadow, adroit) for task in family.TASKS]


def warm() -> None:
    """Import the simulator, once for many attempts."""
    import roboproctor.sim.mujoco.arms  # noqa: F401
