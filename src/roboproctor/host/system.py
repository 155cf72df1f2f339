"""Whether this operating system can run the exam. The critic, reports and the viewer need none of this."""

import os
import sys
from pathlib import Path

from roboproctor.errors import HostError


def require_linux() -> None:
    """Raise `HostError`, saying what to do, unless this system has what simulators and sandboxes need."""
    has_calls = all(hasattr(os, name) for name in ("sched_getaffinity", "pidfd_open", "fork"))
    if not (sys.platform == "linux" and has_calls and Path("/proc/thread-self/children").exists()):
        raise HostError(
            "The exam needs Linux 5.3 or later, with /proc/PID/task/TID/children. On macOS use a container, "
            "and on Windows WSL 2: see docs/hosts.md. The critic, `report` and `view` need no Linux."
        )
