"""The Python that an examinee gets: numpy, scipy, Pillow and `robot`, with no suite and no more of ours."""

from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from roboproctor.client import robot
from roboproctor.errors import BadInput
from roboproctor.suites.environments import SITE_PACKAGES, Environment, installed_in
from roboproctor.suites.suite import SHIPPED, Suite

# Found from its own place, since the sandbox mounts the environment elsewhere.
_COMMAND = '#!/bin/sh\nexec "$(dirname "$0")/python" -P -m robot "$@"\n'


def examinee_python(suite: Suite, practice: bool, packages: Sequence[str] = ()) -> Environment:
    """With `practice`, it also has the very MuJoCo that the suite runs on. `packages` are the user's own."""
    pins = _pins("requirements.txt")
    if practice:
        pinned = [pin for pin in suite.requirements if pin.startswith("mujoco==")]
        pins += _pins("requirements-mujoco.txt") + (pinned or [f"mujoco=={metadata.version('mujoco')}"])
    files = {str(SITE_PACKAGES / "robot.py"): Path(robot.__file__).read_text(), "bin/robot": _COMMAND}
    name = "practice" if practice else "examinee"
    return Environment(name, [*pins, *sorted(packages)], files, resolve=bool(packages))


def added_packages(environment: Environment) -> dict[str, str]:
    """Build it, and give the version of all that `--with` brought in. A suite is refused."""
    root = environment.build()
    if not environment.resolve:
        return {}
    ours = {
        pin.partition("==")[0]
        for name in ("requirements.txt", "requirements-mujoco.txt")
        for pin in _pins(name)
    }
    added = {name: version for name, version in installed_in(root).items() if name not in ours}
    if answers := {"roboproctor", *SHIPPED} & set(added):
        raise BadInput(f"--with would give the agent {min(answers)}, which holds the answers. Leave it out.")
    return added


def _pins(name: str) -> list[str]:
    return Path(__file__).with_name(name).read_text().split()
