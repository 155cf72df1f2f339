"""The Python that an examinee gets: numpy, scipy, Pillow and `robot`, but no suite and no roboproctor."""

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

# The `robot` command finds Python beside itself, since the sandbox mounts the environment elsewhere.
_COMMAND = '#!/bin/sh\nexec "$(dirname "$0")/python" -P -m robot "$@"\n'


def examinee_python(
    suite: Suite, practice: bool, packages: Sequence[str] = (), sources: Mapping[str, str] | None = None
) -> Environment:
    """Describe the examinee's environment for a task of `suite`, without building it.

    Args:
        practice: Whether to add the physics engine, at the version that the suite runs on.
        packages: Further requirements, as `--with` gives them.
        sources: The first of the two results of `local_sources` for those packages.
    """
    pins = _pins("requirements.txt")
    if practice and suite.on_mujoco:
        version = suite.pins.get("mujoco") or metadata.version("mujoco")
        pins += [*_pins("requirements-mujoco.txt"), f"mujoco=={version}"]
    if practice and "pybullet" in suite.pins:
        pins.append(f"pybullet=={suite.pins['pybullet']}")
    return _environment("practice" if practice else "examinee", pins, packages, sources)


def standard_python(packages: Sequence[str], sources: Mapping[str, str]) -> Environment:
    """Describe the environment that `examinee_python` gives for any suite when there is no practice."""
    return _environment("examinee", _pins("requirements.txt"), packages, sources)


def _environment(
    name: str, pins: Sequence[str], packages: Sequence[str], sources: Mapping[str, str] | None
) -> Environment:
    files = {str(SITE_PACKAGES / "robot.py"): Path(robot.__file__).read_text(), "bin/robot": _COMMAND}
    if sources:
        files[local_packages.SOURCES] = json.dumps(sources, sort_keys=True)
    kind = local_packages.LocalEnvironment if sources else Environment
    return kind(name, [*pins, *sorted(packages)], files, resolve=bool(packages))


def local_sources(packages: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Build the local ones among `packages`, from their files as they are at this moment.

    Returns:
        The hash of each one's source files by its address, and the hash of its installed files by its name.
        Both also cover the local packages that they depend on, which show only once they are built.
    """
    sources: dict[str, str] = {}
    unbuilt = list(filter(None, map(local_packages.address_of, packages)))
    while unbuilt:
        sources |= {address: local_packages.source_hash(address) for address in unbuilt}
        root = standard_python(packages, sources).build()
        installed = local_packages.local_addresses(root)
        unbuilt = [address for address in installed if not local_packages.is_among(address, list(sources))]
    return sources, package_hashes(root) if sources else {}


@cache
def package_hashes(root: Path) -> dict[str, str]:
    """Return `local_packages.installed_hashes`, reading each environment only once."""
    return local_packages.installed_hashes(root)


def added_packages(environment: Environment) -> dict[str, str]:
    """Build the environment, and return the version of each package in it beyond the standard ones.

    Raises:
        BadInput: If one of them is a suite or roboproctor, which hold the answers.
    """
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
