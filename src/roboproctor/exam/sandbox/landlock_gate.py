"""A script that gives up rights, and then becomes a command: `landlock_gate.py ORDER COMMAND...`."""

import ctypes
import errno
import json
import os
import socket
import sys
from pathlib import Path
from typing import Any, TypedDict

TCP_ABI = 4
"""The first version of Landlock that can restrict TCP."""
UNIX_ABI, RESOLVE_UNIX = 9, 1 << 16
"""The first version that can restrict sockets with a path, and that right, which the binding lacks."""


class LandlockOrder(TypedDict):
    """The rights that the command keeps. A folder's rights cover all below it.

    Attributes:
        read: Paths that it may read and execute.
        list_only: Folders whose entries it may list.
        write: Paths with which it may do anything but make devices.
        sockets: Unix sockets that it may connect to.
        port: The one TCP port that it may connect to, if any.
        libraries: The folders from which this script imports py_landlock and pyseccomp.
    """

    read: list[str]
    list_only: list[str]
    write: list[str]
    sockets: list[str]
    port: int | None
    libraries: list[str]


def restrict_files_and_ports(order: LandlockOrder) -> None:
    """Apply the order's Landlock rules to this process, and to all that it starts."""
    import py_landlock as landlock
    from py_landlock import AccessFs, abi, prctl

    if (version := landlock.get_abi_version()) < TCP_ABI:
        sys.exit(f"this kernel has version {version} of it, which cannot restrict the network")
    unix = RESOLVE_UNIX if version >= UNIX_ABI else 0
    everything = abi.get_supported_fs(version) | unix
    read = AccessFs.READ_FILE | AccessFs.READ_DIR | AccessFs.EXECUTE
    for_a_file = (
        AccessFs.READ_FILE
        | AccessFs.EXECUTE
        | AccessFs.WRITE_FILE
        | AccessFs.TRUNCATE
        | AccessFs.IOCTL_DEV
        | unix
    )
    grants = [
        (order["read"], read),
        (order["list_only"], AccessFs.READ_DIR),
        (order["write"], everything & ~int(AccessFs.MAKE_CHAR | AccessFs.MAKE_BLOCK)),
        (order["sockets"], unix),
    ]
    ruleset = landlock.create_ruleset(
        landlock.RulesetAttr(everything, abi.get_supported_net(version), abi.get_supported_scope(version))
    )
    for paths, rights in grants:
        for path in paths:
            if allowed := rights if Path(path).is_dir() else rights & for_a_file:
                opened = os.open(path, os.O_PATH)
                landlock.add_rule(ruleset, landlock.PathBeneathAttr(allowed, opened))
                os.close(opened)
    if order["port"]:
        landlock.add_rule(ruleset, landlock.NetPortAttr(landlock.AccessNet.CONNECT_TCP, order["port"]))
    prctl.set_no_new_privs()
    landlock.restrict_self(ruleset, None)
    os.close(ruleset)


def socket_filter() -> Any:
    """Build a seccomp filter that refuses every way onto a network but a plain TCP connection.

    That is the only way that Landlock can restrict.
    """
    import pyseccomp as seccomp
    from pyseccomp import EQ, GT, MASKED_EQ, Arg

    rules, refuse = seccomp.SyscallFilter(seccomp.ALLOW), seccomp.ERRNO(errno.EACCES)
    internet = (socket.AF_INET, socket.AF_INET6)
    rules.add_rule(refuse, "socket", Arg(0, GT, socket.AF_INET6))
    for family in set(range(socket.AF_INET6)) - {socket.AF_UNIX, *internet}:
        rules.add_rule(refuse, "socket", Arg(0, EQ, family))
    for family in internet:
        rules.add_rule(refuse, "socket", Arg(0, EQ, family), Arg(2, GT, socket.IPPROTO_TCP))
        for kind in set(range(16)) - {socket.SOCK_STREAM}:
            rules.add_rule(refuse, "socket", Arg(0, EQ, family), Arg(1, MASKED_EQ, 0xF, kind))
    for call, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):  # These connect without `connect`.
        rules.add_rule(refuse, call, Arg(flags, MASKED_EQ, socket.MSG_FASTOPEN, socket.MSG_FASTOPEN))
    for call in ("io_uring_setup", "keyctl", "add_key", "request_key"):
        rules.add_rule(seccomp.ERRNO(errno.ENOSYS), call)
    return rules


def drop_capabilities() -> None:
    """Drop root's capabilities. With no new privileges allowed, they cannot be regained."""
    version_3 = (ctypes.c_uint32 * 2)(0x20080522, 0)
    if ctypes.CDLL(None).capset(version_3, (ctypes.c_uint32 * 6)()):
        sys.exit("capabilities could not be dropped")


if __name__ == "__main__":
    order: LandlockOrder = json.loads(sys.argv[1])
    sys.path += order["libraries"]
    order["write"].append("/proc/self/oom_score_adj")  # For the launcher.
    network = socket_filter()  # Built while its library can still be found.
    restrict_files_and_ports(order)
    network.load()
    drop_capabilities()
    os.execv(sys.argv[2], sys.argv[2:])
