"""The sandbox: an empty machine with the system's programs, a Python, a workspace and one socket."""

import shutil
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

from roboproctor.exam.attempt.agent import AttemptContext
from roboproctor.exam.sandbox import sharing
from roboproctor.exam.sandbox.isolation import Isolation, Needs, SandboxPaths
from roboproctor.host import environments

_WALLS = (
    *("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--hostname", "robot"),
    *("--cap-drop", "ALL", "--die-with-parent", "--new-session", "--proc", "/proc", "--dev", "/dev"),
)
_PAPERS, _HOME_PAPERS = "/opt/robot/papers", "/opt/robot/home"
_ACCOUNTS = {
    "passwd": "examinee:x:1000:1000::/home/examinee:/bin/sh\n",
    "group": "examinee:x:1000:\n",
    "hosts": "127.0.0.1 localhost robot\n",
}


class Bubblewrap(Isolation):
    name = "bwrap"
    note = "There is no network."
    own_network = True

    def problem(self) -> str | None:
        if not (bwrap := shutil.which("bwrap")):
            return "The full sandbox needs bubblewrap: apt install bubblewrap."
        trial = subprocess.run(
            [bwrap, *_WALLS, *_mounts(sharing.shared()), environments.BASE_PYTHON, "-I", "-S", "-c", "pass"],
            env={},
            capture_output=True,
            text=True,
        )
        if trial.returncode == 0:
            return None
        return (
            f"Bubblewrap cannot start ({trial.stderr.strip()}). It needs user namespaces. On Ubuntu 24.04 "
            "and later, allow them with `sysctl kernel.apparmor_restrict_unprivileged_userns=0` or an "
            f"AppArmor profile for bwrap; in a container, its security options must allow them."
        )

    def set_up(self, context: AttemptContext, needs: Needs) -> SandboxPaths:
        bwrap = shutil.which("bwrap") or "bwrap"
        room = SandboxPaths(
            python=Path("/opt/robot/python"),
            home=Path("/home/examinee"),
            temporary=Path("/tmp"),
            socket=Path("/opt/robot/robot.sock"),
            practice=context.practice and Path("/opt/robot/practice"),
            copies=[(_PAPERS, "/workspace"), (_HOME_PAPERS, "/home/examinee")],
        )
        words = [bwrap, *_WALLS, *(["--disable-userns"] if "--disable-userns" in _help(bwrap) else [])]
        # All that is writable is in memory and capped, so an examinee cannot fill the host's disk.
        size = ["--size", str(needs.limits.disk_mb << 20)] if "--size" in _help(bwrap) else []
        in_memory = (Path("/workspace"), room.home, room.temporary, Path("/dev/shm"))
        for writable in in_memory:
            words += [*size, "--tmpfs", str(writable)]
        words += _mounts(
            visible := sharing.shared([*needs.programs, *([Path("/sys")] if needs.devices else [])])
        )
        for device in needs.devices:
            words += ["--dev-bind", str(device), str(device)]
        for secret in sharing.secrets(context, visible):
            words += ["--tmpfs", str(secret), "--remount-ro", str(secret)]

        given = {needs.python: room.python, context.socket: room.socket}
        given |= {context.workspace: Path(_PAPERS), needs.home: Path(_HOME_PAPERS)}
        if context.practice and room.practice:
            given[context.practice] = room.practice
        for name, text in _ACCOUNTS.items():
            (file := context.workspace.with_name(name)).write_text(text)
            given[file] = Path("/etc", name)
        for outside, inside in given.items():
            words += ["--ro-bind", str(outside), str(inside)]
        words += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/workspace"]
        return replace(room, entrance=tuple(words), in_memory=in_memory, own_user=True)


@cache
def _help(bwrap: str) -> str:
    """Bubblewrap 0.6, which Ubuntu 22.04 has, lacks two options."""
    return subprocess.run([bwrap, "--help"], capture_output=True, text=True).stdout


def _mounts(paths: Iterable[Path]) -> Iterator[str]:
    for path in paths:
        if path.is_symlink():
            yield from ("--symlink", str(path.readlink()), str(path))
        else:
            yield from ("--ro-bind", str(path), str(path))
