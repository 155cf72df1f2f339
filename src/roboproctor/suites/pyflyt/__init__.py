"""PyFlyt's Crazyflie, on PyBullet, with checks and solutions of our own."""

import os

from roboproctor.suites.pyflyt import flying
from roboproctor.suites.suite import Origin

ORIGIN = Origin("PyFlyt", "https://github.com/jjshoots/PyFlyt", "MIT", ("pyflyt",))
TASKS = flying.TASKS


def warm() -> None:
    """Import the simulator, once for many attempts."""
    os.environ["NUMBA_DISABLE_JIT"] = "1"  # Compiling takes ten seconds, and saves a fifth of each step.
    import roboproctor.suites.pyflyt.world  # noqa: F401
