"""The Python that an examinee gets: numpy, scipy, Pillow and `robot`, with no suite and no more of ours."""

from importlib import metadata
from pathlib import Path

from roboproctor.client import robot
from roboproctor.suites.environments import SITE_PACKAGES, Environment
from roboproctor.suites.suite import Suite

# Found from its own place, since the sandbox mounts the environment elsewhere.
_COMMAND = '#!/bin/sh\nexec "$(dirname "$0")/python" -P -m robot "$@"\n'


def examinee_python(suite: Suite, practice: bool) -> Environment:
    """With `practice`, it also has the very MuJoCo that the suite runs on."""
    pins = _pins("requirements.txt")
    if practice:
        pinned = [pin for pin in suite.requirements if pin.startswith("mujoco==")]
        pins += _pins("requirements-mujoco.txt") + (pinned or [f"mujoco=={metadata.version('mujoco')}"])
    files = {str(SITE_PACKAGES / "robot.py"): Path(robot.__file__).read_text(), "bin/robot": _COMMAND}
    return Environment("practice" if practice else "examinee", pins, files)


def _pins(name: str) -> list[str]:
    return Path(__file__).with_name(name).read_text().split()
