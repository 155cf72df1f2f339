"""The Python that an examinee gets: numpy, scipy, Pillow and `robot`, with no suite and no more of ours."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from importlib import metadata
from pathlib import Path

from roboproctor.client import robot
from roboproctor.errors import BadInput
from roboproctor.exam.sandbox import local_packages
from roboproctor.host.environments import SITE_PACKAGES, Environment, installed_in
from roboproctor.suites.suite import Suite, answer_packages

# Found from its own place, since the sandbox mounts the environment elsewhere.
_COMMAND = '#!/bin/sh\nexec "$(dirname "$0")/python" -P -m robot "$@"\n'


def examinee_python(
    suite: Suite, practice: bool, packages: Sequence[str] = (), sources: Mapping[str, str] | None = None
) -> Environment:
    """With `practice`, it also has the very engine that the suite runs on.

    Args:
        packages: The user's own.
        sources: What `local_sources` gave for them.
    """
    pins = _pins("requirements.txt")
    if practice and suite.on_mujoco:
        version = suite.pins.get("mujoco") or metadata.version("mujoco")
        pins += [*_pins("requirements-mujoco.txt"), f"mujoco=={version}"]
    if practice and "pybullet" in suite.pins:
        pins.append(f"pybullet=={suite.pins['pybullet']}")
    return _environment("practice" if practice else "examinee", pins, packages, sources)


def _environment(
    name: str, pins: Sequence[str], packages: Sequence[str], sources: Mapping[str, str] | None
) -> Environment:
    files = {str(SITE_PACKAGES / "robot.py"): Path(robot.__file__).read_text(), "bin/robot": _COMMAND}
    if sources:
        files[local_packages.SOURCES] = json.dumps(sources, sort_keys=True)
    kind = local_packages.LocalEnvironment if sources else Environment
    return kind(name, [*pins, *sorted(packages)], files, resolve=bool(packages))


def local_sources(packages: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Build the local ones among `packages` as their files now stand.

    Returns the hash of their files by address, and the hash of what was installed by name. Both cover the
    local packages that they depend on, which show only once they are built.
    """
    sources: dict[str, str] = {}
    due = list(filter(None, map(local_packages.address_of, packages)))
    while due:
        sources |= {address: local_packages.source_hash(address) for address in due}
        root = _environment("examinee", _pins("requirements.txt"), packages, sources).build()
        due = [
            a for a in local_packages.local_addresses(root) if not local_packages.is_among(a, list(sources))
        ]
    return sources, package_hashes(root) if sources else {}


@cache
def package_hashes(root: Path) -> dict[str, str]:
    """`installed_hashes`, read once for each environment."""
    return local_packages.installed_hashes(root)


def added_packages(environment: Environment) -> dict[str, str]:
    """Build it, and give the version of all that `--with` brought in. A suite is refused."""
    root = environment.build()
    if not environment.resolve:
        return {}
    # Whether the suite needs an engine is no part of the agent.
    ours = {
        pin.partition("==")[0]
        for name in ("requirements.txt", "requirements-mujoco.txt")
        for pin in _pins(name)
    }
    ours |= {"pybullet"} if environment.name == "practice" else set()
    added = {name: version for name, version in installed_in(root).items() if name not in ours}
    if answers := answer_packages() & set(added):
        raise BadInput(f"--with would give the agent {min(answers)}, which holds the answers. Leave it out.")
    return added


def _pins(name: str) -> list[str]:
    return Path(__file__).with_name(name).read_text().split()
