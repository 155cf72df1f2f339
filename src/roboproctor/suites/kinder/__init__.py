"""KinDER's scenes for the TidyBot, with checks and solutions of our own."""

from roboproctor.suites.kinder import fetching, reasoning
from roboproctor.suites.suite import Origin

ORIGIN = Origin(
    "KinDER",
    "https://github.com/Princeton-Robot-Planning-and-Learning/kindergarden",
    "MIT",
    ("kindergarden",),
)
TASKS = [*fetching.TASKS, *reasoning.TASKS]


def warm() -> None:
    """Import the simulator, once for many attempts."""
    import roboproctor.suites.kinder.world  # noqa: F401
