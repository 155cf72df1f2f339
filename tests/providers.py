"""A stand-in for hosted models, on loopback, in each provider's wire format. Its answers are scripted."""

import base64
import io
import json
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import chain

from PIL import Image

MODELS = {
    "openai": "gpt-6-astra",
    "openai-chat": "gpt-6-astra",
    "anthropic": "claude-sonnet-5",
    "google": "gemini-3.5-flash",
}
KEY = "dummy-key-for-tests"
INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 1000, 400, 50


@dataclass
class Heard:
    """One request, whatever its format."""

    wire: str
    path: str
    headers: dict
    body: dict

    @property
    def parts(self):
        """Of its one message: text, and the bytes of images."""
        return _READERS[self.wire](self.body)[0]

    @property
    def schema(self):
        return _READERS[self.wire](self.body)[1]

    @property
    def text(self):
        return "\n".join(part for part in self.parts if isinstance(part, str))

    @property
    def images(self):
        return [Image.open(io.BytesIO(part)) for part in self.parts if isinstance(part, bytes)]


@dataclass
class Say:
    text: str
    ending: str = "stop"
    """Or "length", or "refusal"."""


@dataclass
class Raw:
    status: int
    body: str | dict | Iterable[bytes] = "Trouble."
    """Chunks are sent as a stream of events."""
    headers: dict = field(default_factory=dict)


HANG = object()


def valid(heard):
    """An answer of the form that is asked for."""
    answers = {"score": 0.5, "progress": 0.5, "winner": "A", "success": True, "met": True}
    name = next(name for name in answers if f'"{name}"' in heard.parts[-1])
    return {"reason": "Scripted.", name: answers[name]}


class Provider(ThreadingHTTPServer):
    """`script(heard)` gives a dict to answer with, a `Say`, a `Raw` or `HANG`."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, script=valid, remember=True):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.remember, self.heard, self.count = script, remember, [], 0
        self.busy = self.most_busy = 0
        self.lock, self.closing = threading.Lock(), threading.Event()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def url(self, provider="openai-chat"):
        return f"http://127.0.0.1:{self.server_port}{'/v1' if provider.startswith('openai') else ''}"

    def flags(self, provider="openai-chat"):
        return ["-m", f"{provider}:{MODELS[provider]}", "--base-url", self.url(provider)]

    def critic(self, provider="openai-chat", **options):
        from roboproctor import Critic

        return Critic(f"{provider}:{MODELS[provider]}", base_url=self.url(provider), **options)

    def hear(self, path, headers, body):
        wire = next(name for piece, name in _ROUTES.items() if piece in path)
        return Heard(wire, path, headers, body)

    def word(self, heard, reply):
        return Raw(200, WRITERS[heard.wire](Say(json.dumps(reply)) if isinstance(reply, dict) else reply))

    def handle_error(self, request, address):
        pass  # Clients that time out hang up.

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        heard = server.hear(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        with server.lock:
            server.heard += [heard] * server.remember
            server.count += 1
            server.busy += 1
            server.most_busy = max(server.most_busy, server.busy)
        reply = server.script(heard)
        with server.lock:
            server.busy -= 1
        if reply is HANG:
            server.closing.wait()
            return
        if not isinstance(reply, Raw):
            reply = server.word(heard, reply)
        elif reply.status >= 400 and isinstance(reply.body, str):
            reply = Raw(reply.status, _error(heard.wire, reply.status, reply.body), reply.headers)
        self.send_response(reply.status)
        if isinstance(reply.body, str | dict):
            chunks = [(reply.body if isinstance(reply.body, str) else json.dumps(reply.body)).encode()]
            headers = {"Content-Type": "application/json", "Content-Length": len(chunks[0])}
        else:
            chunks = chain((b"%x\r\n%s\r\n" % (len(chunk), chunk) for chunk in reply.body), [b"0\r\n\r\n"])
            headers = {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"}
        for name, value in (headers | reply.headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)


def _jpeg(url):
    assert url.startswith("data:image/jpeg;base64,")
    return base64.b64decode(url.partition(",")[2])


def _read_chat(body):
    (message,) = body["messages"]
    parts = [p["text"] if p["type"] == "text" else _jpeg(p["image_url"]["url"]) for p in message["content"]]
    return parts, body.get("response_format", {}).get("json_schema", {}).get("schema")


def _read_responses(body):
    (message,) = body["input"]
    parts = [p["text"] if p["type"] == "input_text" else _jpeg(p["image_url"]) for p in message["content"]]
    return parts, body.get("text", {}).get("format", {}).get("schema")


def _read_anthropic(body):
    (message,) = body["messages"]
    parts = [
        p["text"] if p["type"] == "text" else base64.b64decode(p["source"]["data"])
        for p in message["content"]
    ]
    return parts, body.get("output_config", {}).get("format", {}).get("schema")


def _read_google(body):
    (message,) = body["contents"]
    parts = [p.get("text") or base64.urlsafe_b64decode(p["inlineData"]["data"]) for p in message["parts"]]
    return parts, body["generationConfig"].get("responseJsonSchema")


def _write_chat(say):
    refused = say.ending == "refusal"
    message = {
        "role": "assistant",
        "content": None if refused else say.text,
        "refusal": say.text if refused else None,
    }
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "created": 1798000000,
        "model": "served-1",
        "choices": [{"index": 0, "message": message, "finish_reason": "stop" if refused else say.ending}],
        "usage": {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            "prompt_tokens_details": {"cached_tokens": CACHED_TOKENS},
        },
    }


def _write_responses(say):
    content = {"type": "output_text", "text": say.text, "annotations": []}
    if say.ending == "refusal":
        content = {"type": "refusal", "refusal": say.text}
    message = {
        "type": "message",
        "id": "msg_1",
        "role": "assistant",
        "status": "completed",
        "content": [content],
    }
    cut = say.ending == "length"
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1798000000,
        "model": "served-1",
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "output": [{"type": "reasoning", "id": "rs_1", "summary": []}, *([message] if say.text else [])],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "input_tokens_details": {"cached_tokens": CACHED_TOKENS},
            "output_tokens": OUTPUT_TOKENS,
            "output_tokens_details": {"reasoning_tokens": 30},
            "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _write_anthropic(say):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "served-1",
        "content": [{"type": "text", "text": say.text}] if say.text else [],
        "stop_reason": {"stop": "end_turn", "length": "max_tokens", "refusal": "refusal"}[say.ending],
        "stop_sequence": None,
        "usage": {
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
        },
    }


def _write_google(say):
    content = {
        "role": "model",
        **({"parts": [{"text": say.text}]} if say.text and say.ending != "refusal" else {}),
    }
    ending = {"stop": "STOP", "length": "MAX_TOKENS", "refusal": "SAFETY"}[say.ending]
    return {
        "candidates": [{"content": content, "finishReason": ending, "index": 0}],
        "modelVersion": "served-1",
        "responseId": "1",
        "usageMetadata": {
            "promptTokenCount": INPUT_TOKENS,
            "cachedContentTokenCount": CACHED_TOKENS,
            "candidatesTokenCount": OUTPUT_TOKENS - 30,
            "thoughtsTokenCount": 30,
            "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
        },
    }


def _error(wire, status, message):
    if wire == "google":
        name = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}
        return {"error": {"code": status, "message": message, "status": name.get(status, "UNAVAILABLE")}}
    kind = {
        400: "invalid_request_error",
        401: "authentication_error",
        404: "not_found_error",
        429: "rate_limit_error",
    }
    error = {"type": kind.get(status, "api_error"), "message": message}
    return {"type": "error", "error": error} if wire == "anthropic" else {"error": error | {"code": None}}


_ROUTES = {
    "/v1/chat/completions": "openai-chat",
    "/v1/responses": "openai",
    "/v1/messages": "anthropic",
    "/v1beta/models/": "google",
}
_READERS = {
    "openai-chat": _read_chat,
    "openai": _read_responses,
    "anthropic": _read_anthropic,
    "google": _read_google,
}
WRITERS = {
    "openai-chat": _write_chat,
    "openai": _write_responses,
    "anthropic": _write_anthropic,
    "google": _write_google,
}
