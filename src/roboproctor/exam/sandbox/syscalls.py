"""Learn whether an agent stops or slows its own processes, since a signal does not say who sent it.

A seccomp filter reports each system call that could do so, and the call then goes ahead unchanged.
"""

import errno
import fcntl
import math
import os
import platform
import re
import select
import signal
import struct
import threading
import time
from contextlib import suppress
from functools import cache
from typing import NamedTuple


class Syscall(NamedTuple):
    """A system call, by its number on each processor.

    With no `argument`, every call is reported. Otherwise, it is reported only if its argument at that index,
    masked by `mask`, equals `value`.
    """

    x86_64: int
    aarch64: int
    argument: int | None = None
    value: int = signal.SIGSTOP
    mask: int = 0xFFFFFFFF


CAN_STOP = {
    "kill": Syscall(62, 129, 1),
    "tkill": Syscall(200, 130, 1),
    "tgkill": Syscall(234, 131, 2),
    "rt_sigqueueinfo": Syscall(129, 138, 1),
    "rt_tgsigqueueinfo": Syscall(297, 240, 2),
    "pidfd_send_signal": Syscall(424, 424, 1),
    "prctl": Syscall(157, 167, 1),  # The signal for a parent's death.
    "clone": Syscall(56, 220, 0, mask=0xFF),  # The signal for a child's.
    "fcntl": Syscall(72, 25, 1, value=10),  # F_SETSIG.
    # These keep their signal in memory, which a filter cannot read.
    "ptrace": Syscall(101, 117),
    "timer_create": Syscall(222, 107),
    "mq_notify": Syscall(244, 184),
}
CAN_SLOW = {
    "setpriority": Syscall(141, 140),
    "sched_setscheduler": Syscall(144, 119),
    "sched_setaffinity": Syscall(203, 122),
    "sched_setattr": Syscall(314, 274),
}
SECCOMP = Syscall(317, 277)
CLONE3 = Syscall(435, 435)
"""It too keeps a signal in memory, but is too common to report. When it fails, libraries use `clone`."""

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_X32_CALLS = 0x40000000
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, _REPORT, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_RECEIVE, _ANSWER, _GO_AHEAD = 0xC0502100, 0xC0182101, 1


@cache
def syscall_filter() -> tuple[int, str] | None:
    """Return the number of the call `seccomp`, and the filter's BPF program in hex, for the launcher.

    Returns None where this kernel or processor cannot run the filter.
    """
    machine = platform.machine()
    release = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    if machine not in _ARCHITECTURES or release < (5, 5):  # Before, a reported call could not go ahead.
        return None
    report, allow = (_RETURN, 0, 0, _REPORT), (_RETURN, 0, 0, _ALLOW)
    program = [(_LOAD, 0, 0, 4), (_IF_EQUAL, 1, 0, _ARCHITECTURES[machine]), report]
    program += [(_LOAD, 0, 0, 0), (_IF_AT_LEAST, 0, 1, _X32_CALLS), report]
    program += [(_IF_EQUAL, 0, 1, getattr(CLONE3, machine)), (_RETURN, 0, 0, _FAIL | errno.ENOSYS)]
    for call in (*CAN_STOP.values(), *CAN_SLOW.values()):
        body = [report]
        if call.argument is not None:
            load = (_LOAD, 0, 0, 16 + 8 * call.argument)
            body = [load, (_AND, 0, 0, call.mask), (_IF_EQUAL, 0, 1, call.value), report, allow]
        program += [(_IF_EQUAL, 0, len(body), getattr(call, machine)), *body]
    code = b"".join(struct.pack("HBBI", *instruction) for instruction in [*program, allow])
    return getattr(SECCOMP, machine), code.hex()


class SyscallWatch:
    """Takes over the filter's `listener`, and answers it from a thread until closed.

    Attributes:
        may_stop_from: When, on the monotonic clock, the agent first made a call that can stop a process.
        gave_way_at: When it first changed the priority or the cores of one.
    """

    def __init__(self, listener: int) -> None:
        self.may_stop_from = self.reprioritised_at = math.inf
        self._closed = False
        threading.Thread(target=self._answer, args=[listener], name="syscalls", daemon=True).start()

    def close(self) -> None:
        """Have the thread stop answering and close the listener, within half a second."""
        self._closed = True

    def _answer(self, listener: int) -> None:
        machine, poller = platform.machine(), select.poll()
        slowing = {(getattr(call, machine), _ARCHITECTURES[machine]) for call in CAN_SLOW.values()}
        poller.register(listener, select.POLLIN)
        while not self._closed:
            if not (events := poller.poll(500)):
                continue
            if events[0][1] & select.POLLHUP:
                break
            with suppress(OSError):  # The caller was killed meanwhile.
                fcntl.ioctl(listener, _RECEIVE, request := bytearray(80))
                notification, _, _, number, architecture = struct.unpack_from("QIIiI", request)
                if (number, architecture) in slowing:
                    self.reprioritised_at = min(self.reprioritised_at, time.monotonic())
                else:
                    self.may_stop_from = min(self.may_stop_from, time.monotonic())
                fcntl.ioctl(listener, _ANSWER, struct.pack("QqiI", notification, 0, 0, _GO_AHEAD))
            time.sleep(0.0005)  # A flood of such calls must not take the runner's time.
        os.close(listener)
