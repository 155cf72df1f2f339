"""The calling process's lifetime and memory. Workers import this, so it needs only the standard library."""

import ctypes
import os
import resource
import signal

_PR_SET_PDEATHSIG = 1


def die_with_parent(parent: int) -> bool:
    """Have the kernel kill this process when its parent dies.

    Args:
        parent: The parent's process id, as it was before the fork.

    Returns:
        False if the parent has died already. No signal comes then, so the caller must exit by itself.
    """
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    return os.getppid() == parent


def peak_memory_mb() -> int:
    """Return the largest resident size that this process has had, in megabytes."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
