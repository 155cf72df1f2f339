"""Read which packages a suite or a task file needs, without running any of its code."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from roboproctor.errors import BadInput

ENGINE = ("mujoco", "numpy")
"""What every task file has without naming it."""
MAX_PACKAGES = 500

_PIN = re.compile(r"(\w[\w.-]*) *== *([\w.+!]+)")
_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*) *([\[(<>=!~@;][ -~]*)?")
_HEADER = re.compile(r"^# /// script *\n((?:#(?: .*)?\n)*?)# /// *$", re.MULTILINE)
_EXAMPLE = '# dependencies = ["scipy==1.16.2"]'


@dataclass(frozen=True)
class Needs:
    """The packages that tasks need in the Python of their workers.

    Attributes:
        requirements: By each package's normalised name, its requirement as pip takes it.
        with_dependencies: Whether the packages that they depend on are installed too.
        names_roboproctor: Whether roboproctor is named too, as `uv run` needs it. That stands for its
            dependencies, and is not in `requirements`, since workers load the running copy.
    """

    requirements: Mapping[str, str] = field(default_factory=dict)
    with_dependencies: bool = False
    names_roboproctor: bool = False

    @property
    def pins(self) -> dict[str, str]:
        """The exact version of each package whose requirement gives one."""
        return {name: pin[2] for name, one in self.requirements.items() if (pin := _PIN.fullmatch(one))}


def needs_of_pins(file: Path) -> Needs:
    """Read a suite's `requirements.txt`, which pins every package, indirect ones included."""
    lines = (line.partition("#")[0].strip() for line in file.read_text("utf-8-sig").splitlines())
    requirements = {}
    for line in filter(None, lines):
        if not (pin := _PIN.fullmatch(line)):
            raise BadInput(f"{file}: {line!r} is not NAME==VERSION. Make the file with `uv pip compile`.")
        requirements[_normalised(pin[1])] = f"{_normalised(pin[1])}=={pin[2]}"
    return Needs(requirements)


def needs_of_script(file: Path) -> Needs:
    """Read a task file's `# /// script` header, whose format is that of PEP 723."""
    text = file.read_text("utf-8-sig", errors="replace")
    if not (header := _HEADER.search(text)):
        if re.search(r"^# /// script *$", text, re.MULTILINE):
            raise BadInput(f"{file}: each line of the header must start with '# ', and the last be '# ///'.")
        return Needs()
    try:
        fields = tomllib.loads("\n".join(line[2:] for line in header[1].splitlines()))
        named = fields.get("dependencies", [])
        options = dict(fields.get("tool", {}).get("roboproctor", {}))
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise BadInput(f"{file}: its header cannot be read ({error}). Write it as: {_EXAMPLE}") from None
    if not isinstance(named, list) or len(named) > MAX_PACKAGES:
        raise BadInput(f"{file}: dependencies must be a list of up to {MAX_PACKAGES}, such as: {_EXAMPLE}")
    if not isinstance(no_deps := options.pop("no-deps", False), bool) or options:
        raise BadInput(f"{file}: [tool.roboproctor] takes only no-deps, which is true or false.")
    requirements = {}
    for one in (str(one).strip() for one in named):
        if not (requirement := _REQUIREMENT.fullmatch(one)):
            raise BadInput(f"{file}: {one[:80]!r} must be a package's name and version, as in: {_EXAMPLE}")
        requirements[_normalised(requirement[1])] = one
    names_roboproctor = requirements.pop("roboproctor", None) is not None
    return Needs(requirements, not no_deps, names_roboproctor)


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower())
