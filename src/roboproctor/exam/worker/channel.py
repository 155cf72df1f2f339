"""Typed messages between the runner and its workers, and the socket that carries them.

Each kind of message is a frozen dataclass. It travels in the wire format of `client.robot`, as the name of
its class and its fields, so arrays are sent as raw bytes and nothing is unpickled. The receiver names the
classes that it expects, and gets an instance of one of them or a `HostError`.
"""

import socket
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, TypeVar, get_args, get_origin

from roboproctor.client.robot import pack, receive
from roboproctor.errors import HostError

_KIND = "$kind"


class WorkerMessage:
    """The base of every message. Each subclass is a frozen dataclass.

    A field may be a JSON value, a numpy array, a `Path` or another dataclass, or a list, a tuple of numbers
    or an optional one of those. Arrays arrive as arrays only if they are uint8, float32 or float64. The
    values of a dict must be JSON or arrays. Annotations must be real types, and not strings.
    """


M = TypeVar("M", bound=WorkerMessage)


@dataclass(frozen=True)
class Done(WorkerMessage):
    """The last message of a job that has sent all its results already."""


@dataclass(frozen=True)
class JobError(WorkerMessage):
    """What a worker sends, in place of its next reply, when its job raises an error."""

    description: str


class JobFailed(HostError):
    """The worker ran, and its job raised an error."""


class Channel:
    """One end of a socket that carries `WorkerMessage`s. Any thread may send, but only one may receive."""

    def __init__(self, connection: socket.socket) -> None:
        self.socket = connection
        self._sending = threading.Lock()

    def send(self, message: WorkerMessage) -> None:
        """Send one message."""
        packed = _pack(message)
        with self._sending:
            self.socket.sendall(packed)

    def receive(self, *kinds: type[M]) -> M:
        """Wait for the next message, which must be of one of the classes `kinds`.

        Raises:
            JobFailed: The other end sent a `JobError`.
            HostError: It sent a message of another kind.
            EOFError: It closed the socket.
        """
        received = receive(self.socket)
        name = received.pop(_KIND, "a message of no kind")
        for kind in kinds:
            if name == kind.__name__:
                message: M = _from_fields(kind, received)
                return message
        if name == JobError.__name__:
            raise JobFailed(f"the simulator's worker failed: {_from_fields(JobError, received).description}")
        expected = " or ".join(kind.__name__ for kind in kinds)
        raise HostError(f"the runner and its worker are out of step: {name} came where {expected} was due")

    def send_with_descriptors(self, message: WorkerMessage, descriptors: Sequence[int]) -> None:
        """Send a short message together with open file descriptors, for `receive_with_descriptors`."""
        with self._sending:
            # The descriptors belong to a first byte of their own, which the receiver can read alone.
            socket.send_fds(self.socket, [b"\0" + _pack(message)], descriptors)

    def receive_with_descriptors(self, kind: type[M], count: int) -> tuple[M, list[int]]:
        """Wait for a message and its `count` file descriptors. It raises what `receive` does."""
        _, descriptors, _, _ = socket.recv_fds(self.socket, 1, count)
        return self.receive(kind), descriptors


def _pack(message: WorkerMessage) -> bytes:
    values = _to_fields(message)
    values[_KIND] = type(message).__name__
    return pack(values)


def _to_fields(instance: object) -> dict[str, Any]:
    """Return the fields of a dataclass as `pack` takes them. Arrays are not copied."""
    kind: type = type(instance)
    values = vars(instance).copy()
    for name in _decoders(kind):
        values[name] = _to_plain(values[name])
    return values


def _to_plain(value: object) -> object:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, list):
        return [_to_plain(item) for item in value]
    return _to_fields(value) if is_dataclass(value) else value


def _from_fields(kind: Any, values: dict[str, Any]) -> Any:
    try:
        for name, decode in _decoders(kind).items():
            values[name] = decode(values[name])
        return kind(**values)
    except (KeyError, TypeError) as error:
        raise HostError(
            f"the runner and its worker disagree on the fields of {kind.__name__} ({error}). "
            "If roboproctor was upgraded while it ran, repeat the command"
        ) from None


@cache
def _decoders(kind: Any) -> dict[str, Callable[[Any], Any]]:
    """Return a decoder for each field of a dataclass that the wire format does not carry as it is."""
    return {field.name: decode for field in fields(kind) if (decode := _decoder(field.type))}


def _decoder(annotation: Any) -> Callable[[Any], Any] | None:
    """Return the function that rebuilds a value of this type from the wire, or None if it needs none."""
    origin, arguments = get_origin(annotation), get_args(annotation)
    if annotation is Path:
        return Path
    if origin is tuple:
        return tuple
    if is_dataclass(annotation):
        return lambda values: _from_fields(annotation, values)
    if origin is list and (decode_item := _decoder(arguments[0])):
        return lambda items: [decode_item(item) for item in items]
    if origin is UnionType and arguments[1:] == (NoneType,) and (decode := _decoder(arguments[0])):
        return lambda value: None if value is None else decode(value)
    return None
