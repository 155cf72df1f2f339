"""The Python that an examinee gets: numpy, scipy, Pillow and `robot`, with no suite and no more of ours."""

from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from roboproctor.client import robot
from roboproctor.errors import BadInput
from roboproctor.suites.environments import SITE_PACKAGES, Environment, installed_in
from roboproctor.suites.suite import Suite, answer_packages

# Found from its own place, since the sandbox mounts the environment elsewhere.
_COMMAND = '#!/bin/sh\nexec "$(dirname "$0")/python" -P -m robot "$@"\n'


def examinee_python(suite: Suite, practice: bool, packages: Sequence[str] = ()) -> Environment:
    """With `practice`, it also has the very engine that the suite runs on. `packages` are the user's own."""
    pins = _pins("requirements.txt")
    if practice and suite.on_mujoco:
        version = suite.pins.get("mujoco") or metadata.version("mujoco")
        pins += [*_pins("requirements-mujoco.txt"), f"mujoco=={version}"]
    if practice and "pybullet" in suite.pins:
        pins.append(f"pybullet=={suite.pins['pybullet']}")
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
    if answers := answer_packages() & set(added):
        raise BadInput(f"--with would give the agent {min(answers)}, which holds the answers. Leave it out.")
    return added


def _pins(name: str) -> list[str]:
    return Path(__file__).with_name(name).read_text().split()
