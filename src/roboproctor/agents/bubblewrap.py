"""The sandbox: an empty machine with the system's programs, a Python, a workspace and one socket."""

import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import roboproctor
from roboproctor.agents.isolation import Isolation, Limits, Room
from roboproctor.exam.agent import Desk
from roboproctor.suites import environments

_WALLS = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--hostname", "robot"),
    *("--cap-drop", "ALL", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"),
)
# Not all of /usr: container images keep projects in /usr/src and /usr/local.
_SYSTEM = (
    *(f"/usr/{name}" for name in ("bin", "sbin", "lib", "lib64", "libexec", "include", "share")),
    *("/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"),
)
_PACKAGE_FOLDERS = ("python*/*-packages", "pypy*/*-packages")
_ACCOUNTS = {
    "passwd": "examinee:x:1000:1000::/home/examinee:/bin/sh\n",
    "group": "examinee:x:1000:\n",
    "hosts": "127.0.0.1 localhost robot\n",
}
_OPT_OUT = "To run without a sandbox, and with your own rights, pass --isolation none."


class Bubblewrap(Isolation):
    name = "bwrap"
    note = "There is no network."

    def problem(self) -> str | None:
        if not (bwrap := shutil.which("bwrap")):
            return f"The sandbox needs bubblewrap: apt install bubblewrap. {_OPT_OUT}"
        trial = subprocess.run(
            [bwrap, *_WALLS, *_mounts(_shared()), environments.BASE_PYTHON, "-I", "-S", "-c", "pass"],
            env={},
            capture_output=True,
            text=True,
        )
        if trial.returncode == 0:
            return None
        return (
            f"The sandbox cannot start ({trial.stderr.strip()}). It needs user namespaces. On Ubuntu 24.04 "
            "and later, allow them with `sysctl kernel.apparmor_restrict_unprivileged_userns=0` or an "
            f"AppArmor profile for bwrap; in a container, its security options must allow them. {_OPT_OUT}"
        )

    def furnish(self, desk: Desk, python: Path, limits: Limits) -> Room:
        bwrap = shutil.which("bwrap") or "bwrap"
        room = Room(
            python=Path("/opt/robot/python"),
            home=Path("/home/examinee"),
            temporary=Path("/tmp"),
            socket=Path("/opt/robot/robot.sock"),
            practice=desk.practice and Path("/opt/robot/practice"),
            papers=Path("/opt/robot/papers"),
        )
        words = [bwrap, *_WALLS, *(["--disable-userns"] if "--disable-userns" in _help(bwrap) else [])]
        # All that is writable is in memory and capped, so an examinee cannot fill the host's disk.
        size = ["--size", str(limits.disk_mb << 20)] if "--size" in _help(bwrap) else []
        for writable in ("/workspace", room.home, room.temporary, "/dev/shm"):
            words += [*size, "--tmpfs", str(writable)]
        words += _mounts(_shared())
        for secret in _secrets(desk):
            words += ["--tmpfs", str(secret), "--remount-ro", str(secret)]

        given = {python: room.python, desk.socket: room.socket, desk.workspace: room.papers}
        if desk.practice:
            given[desk.practice] = room.practice
        for name, text in _ACCOUNTS.items():
            (file := desk.workspace.with_name(name)).write_text(text)
            given[file] = Path("/etc", name)
        for outside, inside in given.items():
            words += ["--ro-bind", str(outside), str(inside)]
        words += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/workspace"]
        return replace(room, entrance=tuple(words), own_user=True)


@cache
def _help(bwrap: str) -> str:
    """Bubblewrap 0.6, which Ubuntu 22.04 has, lacks two options."""
    return subprocess.run([bwrap, "--help"], capture_output=True, text=True).stdout


@cache
def _shared() -> tuple[Path, ...]:
    """What the agent sees of the host: the system's programs, and the Python behind its own."""
    base = Path(sys.base_prefix).resolve()
    paths = [*map(Path, _SYSTEM), base / "lib", base / sys.platlibdir, environments.BASE_PYTHON]
    return tuple(path for path in dict.fromkeys(paths) if path.exists())


def _mounts(paths: tuple[Path, ...]) -> Iterator[str]:
    for path in paths:
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), str(path))
        else:
            yield from ("--ro-bind", str(path), str(path))


def _secrets(desk: Desk) -> list[Path]:
    """Folders inside what is shared that could hold a suite, this package, a task or other attempts."""
    shared = [path for path in _shared() if path.is_dir() and not path.is_symlink()]
    suspects = [folder for path in shared for pattern in _PACKAGE_FOLDERS for folder in path.glob(pattern)]
    suspects += [Path(roboproctor.__file__).parent, Path(sys.prefix), environments.cache_folder()]
    suspects += [Path(tempfile.gettempdir()), Path.home(), desk.run]
    if not desk.entry.suite.shipped:
        suspects.append(Path(desk.entry.suite.source).parent)
    found = {suspect.resolve() for suspect in suspects if suspect.is_dir()}
    found = {folder for folder in found if any(path in folder.parents for path in shared)}
    return sorted(folder for folder in found if found.isdisjoint(folder.parents))
