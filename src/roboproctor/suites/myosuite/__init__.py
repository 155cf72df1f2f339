"""MyoSuite's finger, elbow, hand, arm and legs, with checks and solutions of our own."""

from roboproctor.suites.myosuite import handling, legs, posing
from roboproctor.suites.suite import Origin

ORIGIN = Origin("MyoSuite", "https://github.com/MyoHub/myosuite", "Apache-2.0", ("myosuite", "myo-sim"))
TASKS = [*posing.TASKS, *handling.TASKS, *legs.TASKS]


def warm() -> None:
    """Import the simulator, once for many attempts."""
    import roboproctor.suites.myosuite.world  # noqa: F401
