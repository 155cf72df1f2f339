"""The sandbox that needs no privilege and no program: the kernel's Landlock, with a seccomp filter."""

import importlib.util
import json
import mimetypes
import subprocess
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from roboproctor.exam.attempt.agent import AttemptContext
from roboproctor.exam.sandbox import sharing
from roboproctor.exam.sandbox.isolation import Isolation, Needs, SandboxPaths

_READ = (
    # Libraries load these unasked, and fail on a file that they can see but not read.
    *(f"/etc/{name}" for name in ("passwd", "group", "hosts", "nsswitch.conf", "localtime", "timezone")),
    *(f"/etc/{name}" for name in ("os-release", "protocols", "services")),
    *mimetypes.knownfiles,
    *(f"/etc/{name}" for name in ("ssl/openssl.cnf", "ssl/certs", "pki/tls/certs", "pki/ca-trust")),
    *("/proc", "/sys/devices/system/cpu", "/dev/random", "/dev/urandom"),
)
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full")


class Landlock(Isolation):
    name = "landlock"
    note = "There is no network. Write only in this folder, $HOME and $TMPDIR."

    def problem(self) -> str | None:
        trial = subprocess.run(
            [*_gate(read=sharing.shared()), "/bin/true"], env={}, capture_output=True, text=True
        )
        if trial.returncode == 0:
            return None
        cause = trial.stderr.strip().rpartition("\n")[2]
        return f"Landlock cannot be used ({cause}). It needs Linux 6.7 or later, and libseccomp."

    def set_up(self, context: AttemptContext, needs: Needs) -> SandboxPaths:
        (temporary := needs.home.with_name("tmp")).mkdir()
        visible = sharing.shared(needs.programs)
        hidden = sharing.secrets(context, visible)
        system = [path for path in map(Path, [*_READ, *(["/sys"] if needs.devices else [])]) if path.exists()]
        entrance = _gate(
            read=[*_around(visible, hidden), *system, needs.python, *filter(None, [context.practice])],
            names=visible,
            write=[context.workspace, needs.home, temporary, *map(Path, _DEVICES), *needs.devices],
            sockets=[context.socket],
            port=needs.port,
        )
        return SandboxPaths(
            needs.python, needs.home, temporary, context.socket, context.practice, entrance=entrance
        )


def _around(paths: Sequence[Path], hidden: Sequence[Path]) -> Iterator[Path]:
    """A rule can only grant, so a folder that holds a hidden one is granted entry by entry."""
    for path in paths:
        if any(path in folder.parents for folder in hidden):
            yield from _around([entry for entry in path.iterdir() if not entry.is_symlink()], hidden)
        elif path not in hidden and not path.is_symlink():
            yield path


def _gate(**rules: Any) -> tuple[str, ...]:
    """The gate starts with an empty environment, so it is told where its two libraries are."""
    found = (importlib.util.find_spec(name) for name in ("py_landlock", "pyseccomp"))
    files = [Path(spec.origin) for spec in found if spec and spec.origin]
    places = [file.parents[file.stem == "__init__"] for file in files]
    order = json.dumps(rules | {"libraries": places}, default=str)
    return sys.executable, "-I", "-S", str(Path(__file__).with_name("landlock_gate.py")), order
