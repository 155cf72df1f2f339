"""Forward one attempt's model calls, from a thread of its own."""

import asyncio
import logging
import secrets
import socket
import threading
import time
import urllib.request
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp
import msgspec
from aiohttp import web
from yarl import URL

from roboproctor.exam.gateway.listening import MALFORMED, ReplyParser
from roboproctor.exam.gateway.meter import Meter
from roboproctor.exam.gateway.transcript import Transcript
from roboproctor.exam.gateway.wires import BY_MAKER
from roboproctor.exam.gateway.wires.wire import Route, Wire
from roboproctor.json_types import Json
from roboproctor.llm.errors import ProviderError, read_error
from roboproctor.llm.prices import Usage
from roboproctor.llm.providers import Endpoint

MAX_REQUEST_BYTES = 64 * 2**20
MAX_ERROR_BYTES = 2**20
MAX_IN_FLIGHT, MAX_CONNECTIONS = 16, 64
SILENCE = 600.0
"""Seconds without a byte after which a provider has hung."""
DRAIN = 30.0
"""Seconds for which replies are followed after the agent has gone, to learn what they cost."""

_TYPICAL_REPLY_BYTES = 4000
_SENT_ON = ("accept", "user-agent", "originator", "openai-beta", "x-goog-api-client", "x-client-request-id")
_SENT_ON_PREFIXES = (
    "anthropic-version",
    "anthropic-beta",
    "x-codex-",
    "x-openai-internal-",
    "session",
    "thread",
)
_SENT_BACK_PREFIXES = ("content-type", "retry-after", "x-should-retry", "x-codex-")
_QUIET = logging.Logger("gateway", logging.CRITICAL)
"""An agent's malformed HTTP must not fill the user's terminal."""


@dataclass
class _Exchange:
    """One call on its way through the gateway."""

    wire: Wire
    route: Route
    body: Json
    size: int
    removed: list[str]
    began: float
    asked_at: float
    last_heard: float


class Gateway:
    """An HTTP server that forwards one attempt's model calls, with the real key, and meters them.

    Attributes:
        prefix: The start of all its paths. It is random, since a host's loopback is open to all its users.
        meter: The attempt's tokens, cost and outages.
        fault: An error of our own, such as a full disk, after which the attempt has no verdict.
    """

    def __init__(self, endpoint: Endpoint, meter: Meter, transcript: Transcript) -> None:
        self.prefix = f"/{secrets.token_hex(8)}"
        self.efforts: Counter[str | None] = Counter()
        """How many calls went out with each reasoning effort."""
        self.fault: Exception | None = None
        self._endpoint, self.meter, self._transcript = endpoint, meter, transcript
        self._key, self._secrets = endpoint.key, [secret.encode() for secret in endpoint.secrets]
        self._base = URL(endpoint.base_url or endpoint.provider.url)
        direct = urllib.request.proxy_bypass(self._base.host or "") or self._base.host in (
            "localhost",
            "127.0.0.1",
        )
        self._proxy = None if direct else urllib.request.getproxies().get(self._base.scheme)
        self._closing: Future[float] = Future()
        self._handlers: set[asyncio.Task[Any]] = set()
        self._thread: threading.Thread | None = None

    def serve(self, listener: socket.socket, on_halt: Callable[[], None]) -> None:
        """Start serving on `listener`, in a thread.

        `on_halt` is called, perhaps more than once, when the attempt must end.
        """
        self._on_halt = on_halt
        self._thread = threading.Thread(
            target=lambda: asyncio.run(self._run(listener)), name="gateway", daemon=True
        )
        self._thread.start()

    def close(self, *, patient: bool) -> None:
        """Stop serving. If `patient`, first follow the replies in flight for up to `DRAIN` seconds."""
        self._closed_at = time.monotonic()
        self._closing.set_result(DRAIN if patient else 0)
        if self._thread:
            self._thread.join()

    def write_transcript(self, agent: Json) -> None:
        """Write the transcript, after `close`. `agent` holds its `name` and `version`."""
        agent = agent | {"model_name": self._endpoint.model}
        self._transcript.write(agent, self.meter.totals(), self._endpoint.redacted)

    async def _run(self, listener: socket.socket) -> None:
        self._slots = asyncio.Semaphore(MAX_IN_FLIGHT)
        timeout = aiohttp.ClientTimeout(sock_connect=30, sock_read=SILENCE)
        async with aiohttp.ClientSession(
            timeout=timeout, cookie_jar=aiohttp.DummyCookieJar()
        ) as self._session:
            server = web.Server(self._handle, access_log=None, logger=_QUIET)

            def accept() -> asyncio.Protocol:
                return server() if len(server.connections) < MAX_CONNECTIONS else _HangUp()

            with listener:
                accepting = await asyncio.get_running_loop().create_server(accept, sock=listener)
                drain = await asyncio.wrap_future(self._closing)
                accepting.close()
            if self._handlers:
                await asyncio.wait(self._handlers, timeout=drain)
            for handler in self._handlers:
                handler.cancel()
            await asyncio.gather(*self._handlers, return_exceptions=True)
            await server.shutdown(0.1)

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        path = request.path.removeprefix(self.prefix)
        routes = (
            (wire, route)
            for wire in BY_MAKER[self._endpoint.provider.maker]
            if (route := wire.route(path, request.query_string, self._endpoint.model))
        )
        if request.method != "POST" or path == request.path or not (found := next(routes, None)):
            return _refusal(404, "the gateway forwards only calls to this attempt's model")
        # A task of its own, so that a reply is metered to its end even if the agent hangs up.
        handler = asyncio.create_task(self._admit(request.clone(client_max_size=MAX_REQUEST_BYTES), *found))
        self._handlers.add(handler)
        handler.add_done_callback(self._handlers.discard)
        return await asyncio.shield(handler)

    async def _admit(self, request: web.BaseRequest, wire: Wire, route: Route) -> web.StreamResponse:
        async with self._slots:
            try:
                body = msgspec.json.decode(content := await request.read(), type=Json)
                removed = wire.clean(
                    body, self._endpoint.model, self._endpoint.effort if route.generates else None
                )
            except web.HTTPRequestEntityTooLarge:
                return _refusal(413, f"a request has at most {MAX_REQUEST_BYTES >> 20} MB")
            except (
                *MALFORMED,
                msgspec.DecodeError,
                OSError,
                aiohttp.http.HttpProcessingError,
                web.RequestPayloadError,
            ) as error:
                return _refusal(400, f"the gateway cannot forward this request: {error}")
            try:
                estimate = _guess(len(content), _TYPICAL_REPLY_BYTES)
                async with self.meter.admit(estimate, self._closing.done) as halt:
                    if halt:
                        return _refusal(402, halt.reason)
                    now = time.monotonic()
                    return await self._forward(
                        request, _Exchange(wire, route, body, len(content), removed, now, time.time(), now)
                    )
            except Exception as fault:  # Such as a full disk. It is ours, so the attempt has no verdict.
                self.fault = fault
                return _refusal(500, "the gateway failed")
            finally:
                if self.meter.halt or self.fault:
                    self._on_halt()

    async def _forward(self, request: web.BaseRequest, exchange: _Exchange) -> web.StreamResponse:
        headers = {
            name: value
            for name, value in request.headers.items()
            if (name.lower() in _SENT_ON or name.lower().startswith(_SENT_ON_PREFIXES))
            and value.isascii()
            and value.isprintable()
        }
        headers |= {"Content-Type": "application/json", "Accept-Encoding": "identity"}
        headers |= exchange.wire.authorise(self._key) if self._key and not self._base.user else {}
        url = URL(
            f"{str(self._base.with_query(None)).rstrip('/')}{exchange.route.path}", encoded=True
        ).extend_query(self._base.query)
        sending = self._session.post(
            url,
            data=msgspec.json.encode(exchange.body),
            headers=headers,
            allow_redirects=False,
            proxy=self._proxy,
        )
        try:
            async with sending as upstream:
                back = {
                    n: v for n, v in upstream.headers.items() if n.lower().startswith(_SENT_BACK_PREFIXES)
                }
                if upstream.status < 300:
                    return await self._relay(request, exchange, upstream, web.StreamResponse(headers=back))
                body = self._redacted(await _start_of(upstream))
        except (aiohttp.ClientError, TimeoutError) as error:
            said = self._endpoint.redacted(str(error) or type(error).__name__)
            self._failed(exchange, f"the provider could not be reached ({said})")
            return _refusal(502, "the provider could not be reached")
        except asyncio.CancelledError:
            self._abandon(exchange)
            raise
        reported = read_error(upstream.status, body, model_has_answered=self.meter.calls > 0)
        self._failed(exchange, f"the provider answered HTTP {upstream.status} ({reported.message})", reported)
        return web.Response(
            status=upstream.status if upstream.status >= 400 else 502, body=body, headers=back
        )

    async def _relay(
        self,
        request: web.BaseRequest,
        exchange: _Exchange,
        upstream: aiohttp.ClientResponse,
        reply: web.StreamResponse,
    ) -> web.StreamResponse:
        parser = ReplyParser(exchange.wire, streamed=upstream.content_type == "text/event-stream")
        cut_by_us = broken = False
        try:
            with suppress(ConnectionError):
                await reply.prepare(request)
            async for chunk in upstream.content.iter_any():
                exchange.last_heard = time.monotonic()
                with suppress(ConnectionError):
                    await reply.write(self._redacted(chunk))
                parser.feed(chunk)
        except (aiohttp.ClientError, TimeoutError):
            broken = True
            if request.transport:
                request.transport.close()  # So that the harness sees a broken reply, and not a short one.
        except asyncio.CancelledError:
            cut_by_us = True
        if exchange.route.generates:
            self._account(exchange, parser, cut_by_us, broken)
        return reply

    def _account(self, exchange: _Exchange, parser: ReplyParser, cut_by_us: bool, broken: bool) -> None:
        """Charge for a reply and put it in the transcript.

        If the connection broke after the last event, the reply is paid for, but the agent still met an error.
        """
        parsed, cost = parser.finish(), None
        if parsed.usage or parsed.complete or cut_by_us:
            cost = self.meter.charge(parsed.usage, _guess(exchange.size, parser.size))
        self._write_down(exchange)
        effort = None
        with suppress(*MALFORMED):
            effort = exchange.wire.effort(exchange.body)
        self._transcript.answered(
            parsed,
            exchange.asked_at,
            time.time(),
            effort,
            cost,
            removed=exchange.removed,
            cut_short=not parsed.complete,
        )
        if parsed.error:
            reported = read_error(None, parsed.error, model_has_answered=True)
            reason = self._endpoint.redacted(f"the provider's reply failed ({reported.message})")
            self._failed(exchange, reason, reported)
        elif (parsed.complete and not broken) or (cut_by_us and not self._has_hung(exchange)):
            self.meter.answered(exchange.began)
            self.efforts[effort and str(effort)[:20]] += 1
        else:
            self._failed(exchange, "the provider's reply broke off")

    def _abandon(self, exchange: _Exchange) -> None:
        """Account for a call whose reply had not begun when the attempt ended. It may still be billed."""
        if exchange.route.generates:
            self.meter.charge(None, _guess(exchange.size, 0))
        if self._has_hung(exchange):
            self._failed(exchange, "the provider gave no answer")

    def _has_hung(self, exchange: _Exchange) -> bool:
        """Return whether the provider had been silent for half the time limit when the agent was stopped.

        A shorter silence is the model thinking, which is the agent's own time.
        """
        return self._closed_at - exchange.last_heard > self.meter.time_limit / 2

    def _failed(self, exchange: _Exchange, reason: str, error: ProviderError | None = None) -> None:
        """Record a failed call. With no `error` from the provider, it counts as an outage."""
        if not exchange.route.generates:
            return
        self._write_down(exchange)
        self._transcript.note(reason, time.time())
        if error and error.blames_request:
            self.meter.refused(exchange.began, reason)
        else:  # Counted from the last sign of life, since the time until then was not lost to waiting.
            self.meter.failed(exchange.last_heard, reason, fatal=bool(error and error.fatal))

    def _write_down(self, exchange: _Exchange) -> None:
        """Put the request in the transcript. That is done after the reply, so that it delays nothing."""
        with suppress(*MALFORMED):
            self._transcript.asked(exchange.wire.items(exchange.body), exchange.asked_at)

    def _redacted(self, content: bytes) -> bytes:
        for secret in self._secrets:
            content = content.replace(secret, b"[key]")
        return content


async def _start_of(upstream: aiohttp.ClientResponse) -> bytes:
    try:
        return await upstream.content.readexactly(MAX_ERROR_BYTES)
    except asyncio.IncompleteReadError as shorter:
        return shorter.partial


def _guess(request_bytes: int, reply_bytes: int) -> Usage:
    """Estimate tokens from sizes. Both are capped, since pictures and events take many bytes a token."""
    return Usage(min(request_bytes // 4, 200_000), min(reply_bytes // 4, 8000))


def _refusal(status: int, message: str) -> web.Response:
    """Make an error reply, in a shape that the clients of all four formats can show."""
    error = {"type": "invalid_request_error", "code": status, "message": message}
    return web.json_response({"type": "error", "error": error}, status=status)


class _HangUp(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()
