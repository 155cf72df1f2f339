"""The examinee's socket: read requests within limits, pass them to the session, and log each call.

One thread serves every connection, so a flood of calls can take at most half of the
interpreter from the real-time clock.
"""

import asyncio
import contextlib
import itertools
import json
import socket
import threading
import time
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from roboproctor.client.robot import LENGTHS, Ended, Message, Refused, pack, unpack
from roboproctor.exam.session.session import VERBS, Session

MAX_JSON_BYTES = 128 * 2**10
MAX_ARRAY_BYTES = 8 * 2**20
MAX_CONNECTIONS = 32
MAX_PICTURE_REPLIES = 2
"""How many replies with pictures may wait to be read. Each can take tens of megabytes."""
SEND_BUFFER_BYTES = 2**20
"""Enough for a 480x480 picture to be sent in one write. Linux may grant less."""
MAX_LOGGED_CALLS = 500_000
PATIENCE = 10.0
"""Seconds within which a message that has begun must be complete."""


class _FramingError(Refused):
    """A message cannot be read to its end, so the start of the next is unknown, and the connection closes."""


class Server:
    """Serves a session from a thread of its own, until the process ends.

    Args:
        session: What answers the calls.
        path: Where to make the Unix socket.
        log: An open file, which gets a line of JSON for each of the first MAX_LOGGED_CALLS calls.

    Attributes:
        calls: How many calls there have been.
        refusals: How many of them were refused.
    """

    def __init__(self, session: Session, path: Path, log: TextIO) -> None:
        self.calls = 0
        self.refusals = 0
        self._session, self._log = session, log
        self._connections = 0
        self._numbers = itertools.count(1)
        self._logging = threading.Lock()
        self._epoch = time.monotonic()
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(str(path))
        self._listener.listen()
        self._loop: Future[asyncio.AbstractEventLoop] = Future()
        self._pictures = asyncio.Semaphore(MAX_PICTURE_REPLIES)
        thread = threading.Thread(target=lambda: asyncio.run(self._accept()), name="server", daemon=True)
        thread.start()
        session.clock.serving_time = partial(
            time.clock_gettime, time.pthread_getcpuclockid(thread.ident or 0)
        )

    def start_timing(self, epoch: float) -> None:
        """Count the log's times from `epoch`, when the agent starts, on the machine's monotonic clock."""
        self._epoch = epoch

    def close_log(self) -> None:
        """Close the log of an attempt that has ended, once the calls that moved the robot are in it."""
        asyncio.run_coroutine_threadsafe(_let_replies_finish(), self._loop.result()).result()
        with self._logging:
            self._log.close()

    async def _accept(self) -> None:
        self._loop.set_result(asyncio.get_running_loop())
        server = await asyncio.start_unix_server(self._serve_connection, sock=self._listener)
        await server.serve_forever()

    async def _serve_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        number = next(self._numbers)
        self._connections += 1
        writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
        try:
            with contextlib.suppress(OSError):  # The examinee left, or was too slow to read or send.
                try:
                    if self._connections > MAX_CONNECTIONS:
                        raise _FramingError(f"{MAX_CONNECTIONS} connections are open already; close one")
                    while parts := await _read(reader):
                        async with contextlib.AsyncExitStack() as until_read:
                            writer.write(await self._answer(number, *parts, until_read))
                            await _deliver(writer)
                        await asyncio.sleep(0)  # Requests sent in bulk must not shut out other connections.
                except _FramingError as refusal:
                    self._log_call(
                        {"connection": number, "verb": None, "refused": str(refusal)}, time.monotonic()
                    )
                    writer.write(pack({"refused": str(refusal), "closing": True}))
                    writer.write_eof()
                    if self._connections <= 2 * MAX_CONNECTIONS:
                        await _discard_input(reader)
        finally:
            self._connections -= 1
            writer.close()

    async def _answer(
        self, connection: int, text: bytes, blob: bytes, until_read: contextlib.AsyncExitStack
    ) -> bytes:
        """Carry out and log one request, and return the packed reply. `until_read` ends once that is sent."""
        began = time.monotonic()
        call: Message = {"connection": connection, "verb": None, "step": self._session.timeline.step}
        try:
            request = _decode(text, blob)
            if isinstance(request, dict) and isinstance(verb := request.get("verb"), str) and verb in VERBS:
                call["verb"] = verb
            cameras = request.get("cameras") if call["verb"] == "observe" else []
            if not isinstance(cameras, list) or cameras:
                await until_read.enter_async_context(self._pictures)
            reply = self._session.handle(request)
            if call["verb"] == "act":
                call["checksum"] = self._session.checksum
            elif call["verb"] == "finish":
                call["claim"] = self._session.claim
            if isinstance(reply, Future):
                reply = reply.result() if reply.done() else await asyncio.wrap_future(reply)
            call |= _summary(request, reply)
            packed = pack(reply)
        except Refused as refusal:
            call["refused"] = str(refusal)
            packed = pack({"refused": str(refusal), "ended": isinstance(refusal, Ended)})
        except Exception as fault:
            self._session.fail(fault)
            packed = pack({"refused": "the simulator failed, through no fault of yours", "ended": True})
        self._log_call(call, began)
        return packed

    def _log_call(self, call: Message, began: float) -> None:
        with self._logging:
            if self._log.closed:
                return
            self.calls += 1
            self.refusals += "refused" in call
            if self.calls <= MAX_LOGGED_CALLS:
                times = {"time": round(began - self._epoch, 4), "seconds": round(time.monotonic() - began, 5)}
                try:
                    self._log.write(json.dumps(times | call) + "\n")
                except OSError as fault:  # Uncaught, it would be taken for the examinee hanging up.
                    self._session.fail(fault)


async def _let_replies_finish() -> None:
    """Let a call whose reply is ready get to its end, which takes the loop a few turns."""
    for _ in range(4):
        await asyncio.sleep(0)


async def _deliver(writer: asyncio.StreamWriter) -> None:
    try:
        async with asyncio.timeout(PATIENCE):
            await writer.drain()
    except TimeoutError:
        writer.transport.abort()  # Closing would keep the reply in memory until it is read.
        raise


async def _read(reader: asyncio.StreamReader) -> tuple[bytes, bytes] | None:
    """Read the JSON and the array bytes of the next request. Return None if the examinee has left."""
    first = await reader.read(1)
    if not first:
        return None
    try:
        async with asyncio.timeout(PATIENCE):
            text_length, blob_length = LENGTHS.unpack(first + await reader.readexactly(LENGTHS.size - 1))
            if text_length > MAX_JSON_BYTES or blob_length > MAX_ARRAY_BYTES:
                raise _FramingError(
                    f"the message is too large: the limits are {MAX_JSON_BYTES} bytes of JSON "
                    f"and {MAX_ARRAY_BYTES} bytes of arrays"
                )
            return await reader.readexactly(text_length), await reader.readexactly(blob_length)
    except (asyncio.IncompleteReadError, TimeoutError):
        raise _FramingError("the message was cut off before its stated length") from None


async def _discard_input(reader: asyncio.StreamReader) -> None:
    """Discard what is still on its way. Closing on a sender would cost it the refusal."""
    async with asyncio.timeout(PATIENCE):
        while await reader.read(2**16):
            pass


def _decode(text: bytes, blob: bytes) -> Any:
    try:
        return unpack(text, blob)
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        raise Refused(f"the message is not valid JSON with arrays: {str(error)[:200]}") from None


def _summary(request: Message, reply: Message) -> Message:
    """Return what the call log keeps of a call that was carried out."""
    match request["verb"]:
        case "act":
            return {
                "rows": len(request["rows"]),
                **{key: reply[key] for key in ("until", "clipped", "dropped")},
            }
        case "observe":
            return {"cameras": list(reply["images"]), "depth": bool(reply["depth"])}
        case "save":
            return {"handle": reply["handle"]}
        case "load":
            return {"handle": request["handle"]}
        case "verdict":
            return {"met": reply["met"]}
        case "finish":
            return {"ended": reply["ended"]}
    return {}
