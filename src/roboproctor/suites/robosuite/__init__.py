"""robosuite's scenes on eight robots, driven by joint targets, with checks and solutions of our own."""

from roboproctor.suites.robosuite import bins, cubes, door, hammer, nuts, peg, pot, wiping
from roboproctor.suites.suite import Origin

ORIGIN = Origin("robosuite", "https://github.com/ARISE-Initiative/robosuite", "MIT", ("robosuite",))
TASKS = [task for family in (cubes, bins, nuts, door, wiping, pot, hammer, peg) for task in family.TASKS]


def warm() -> None:
    """Import the simulator, once for many attempts."""
    import roboproctor.suites.robosuite.world  # noqa: F401
