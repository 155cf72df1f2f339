"""PyFlyt's Crazyflie, on PyBullet, with checks and solutions of our own."""

from roboproctor.suites.pyflyt import flying
from roboproctor.suites.suite import Origin

ORIGIN = Origin("PyFlyt", "https://github.com/jjshoots/PyFlyt", "MIT", ("pyflyt",))
TASKS = flying.TASKS


def warm() -> None:
    """Import the simulator and let numba compile its parts, once for many attempts."""
    TASKS[0].scene(0)
