"""OGBench's UR5e scenes and mazes, with checks and solutions of our own."""

from roboproctor.suites.ogbench import cubes, mazes, puzzles, scene
from roboproctor.suites.suite import Origin

ORIGIN = Origin("OGBench", "https://github.com/seohongpark/ogbench", "MIT", ("ogbench",))
TASKS = [task for family in (cubes, scene, puzzles, mazes) for task in family.TASKS]


def warm() -> None:
    """Import the simulator, once for many attempts."""
    import roboproctor.sim.mujoco.arms  # noqa: F401
