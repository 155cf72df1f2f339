"""An attempt's conversation in ATIF, Harbor's trajectory format.

It is made from what crossed the gateway, so it has one form for every harness, its times are the host's,
and the agent cannot edit it.
"""

import base64
import hashlib
import json
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from roboproctor.exam.gateway.wires.wire import InlineImage, Item, ParsedReply, ToolCall
from roboproctor.json_types import Json

FILE, IMAGES = "transcript.json", "images"
MAX_BYTES = 256 * 2**20
_SUFFIXES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}


class Transcript:
    """Collects an attempt's model calls, and writes them as `transcript.json`. Times are Unix times.

    Args:
        folder: The attempt's folder.
        epoch: When the agent started. Robot calls are timed from then too.
    """

    def __init__(self, folder: Path, epoch: float) -> None:
        self._folder, self._epoch = folder, epoch
        self._steps: list[Json] = []
        self._seen: Counter[bytes] = Counter()
        self._waiting: list[tuple[ToolCall, Json]] = []
        self._size = 0

    def asked(self, items: Iterable[Item], at: float) -> None:
        """Add what is new in a request, since each request repeats the conversation so far."""
        here: Counter[bytes] = Counter()
        for item in items:
            mark = hashlib.sha256(repr(item).encode(errors="replace")).digest()
            here[mark] += 1
            if here[mark] <= self._seen[mark] or not any(item.content) or self._size > MAX_BYTES:
                continue
            self._seen[mark] += 1
            content = self._content(item.content)
            match = next(((c, s) for c, s in self._waiting if item.call in (c.id, c.item_id, c.name)), None)
            if item.role == "tool" and match:
                self._waiting.remove(match)
                call, step = match
                result = {"source_call_id": call.id, "content": content, "extra": self._time(at)}
                step.setdefault("observation", {"results": []})["results"].append(result)
            else:  # A result with no call waiting for it is an old one, shortened by the harness.
                self._add("system" if item.role == "system" else "user", content, at)

    def answered(
        self, parsed: ParsedReply, asked_at: float, at: float, effort: Any, cost: float | None, **extra: Any
    ) -> None:
        """Add a model's reply, with its tool calls, tokens and cost."""
        keep = self._size <= MAX_BYTES
        step = self._add(
            "agent", parsed.text if keep else "", at, asked_at=round(asked_at - self._epoch, 4), **extra
        )
        step |= {"llm_call_count": 1, "reasoning_effort": effort and str(effort), "model_name": parsed.model}
        if keep:
            self._size += len(parsed.text) + len(parsed.reasoning)
            step["reasoning_content"] = parsed.reasoning or None
            for number, call in enumerate(parsed.calls.values()):
                call.id = str(call.id or f"call-{step['step_id']}-{number}")
                arguments = _as_object(call.arguments)
                made = {"tool_call_id": call.id, "function_name": str(call.name), "arguments": arguments}
                step.setdefault("tool_calls", []).append(made)
                self._waiting.append((call, step))
        if used := parsed.usage:
            step["metrics"] = {
                "prompt_tokens": used.input_tokens,
                "completion_tokens": used.output_tokens,
                "cached_tokens": used.cached_tokens,
                "cost_usd": cost,
                "extra": {"cache_creation_input_tokens": used.cache_write_tokens},
            }

    def note(self, text: str, at: float, *, voids_reply: bool = False) -> None:
        """Add a remark of the gateway's own. `voids_reply` means that a reply before it counts as no call."""
        if self._size <= MAX_BYTES:
            self._size += len(text) + 200
            self._add("system", text, at, gateway=True, voids_reply=voids_reply)

    def write(self, agent: Json, totals: Json, redacted: Callable[[str], str]) -> None:
        """Write the file. `totals` come from the meter, and `redacted` strikes secrets from the text."""
        if not self._steps:
            self.note("The agent made no model call.", self._epoch)
        trajectory = {
            "schema_version": "ATIF-v1.8",
            "agent": agent,
            "steps": [
                {key: value for key, value in step.items() if value is not None} for step in self._steps
            ],
            "notes": f"Content past {MAX_BYTES >> 20} MB is left out." if self._size > MAX_BYTES else None,
            "final_metrics": {
                "total_prompt_tokens": totals["input_tokens"],
                "total_completion_tokens": totals["output_tokens"],
                "total_cached_tokens": totals["cached_tokens"],
                "total_cost_usd": totals["cost_usd"],
                "total_steps": len(self._steps),
            },
        }
        (self._folder / FILE).write_text(
            redacted(json.dumps(trajectory, indent=1, ensure_ascii=False)), "utf-8"
        )

    def _time(self, at: float) -> Json:
        return {"time": round(at - self._epoch, 4)}

    def _add(self, source: str, message: Any, at: float, **extra: Any) -> Json:
        step = {
            "step_id": len(self._steps) + 1,
            "timestamp": datetime.fromtimestamp(at, UTC).isoformat(),
            "source": source,
            "message": message,
            "extra": self._time(at) | {name: value for name, value in extra.items() if value},
        }
        self._steps.append(step)
        return step

    def _content(self, content: Sequence[str | InlineImage]) -> str | list[Json]:
        self._size += 200 + sum(
            len(part.base64 if isinstance(part, InlineImage) else str(part)) for part in content
        )
        if not any(isinstance(part, InlineImage) for part in content):
            return "\n".join(map(str, content))
        return [
            self._image(p) if isinstance(p, InlineImage) else {"type": "text", "text": str(p)}
            for p in content
        ]

    def _image(self, image: InlineImage) -> Json:
        with suppress(ValueError, KeyError, TypeError):
            content = base64.b64decode(image.base64)
            path = f"{IMAGES}/{hashlib.sha256(content).hexdigest()[:16]}.{_SUFFIXES[image.media_type]}"
            (self._folder / IMAGES).mkdir(exist_ok=True)
            (self._folder / path).write_bytes(content)
            return {"type": "image", "source": {"media_type": image.media_type, "path": path}}
        return {"type": "text", "text": "[a file that is not a picture]"}


def _as_object(arguments: Any) -> Json:
    """Return a tool's arguments as an object, which ATIF wants even of a tool that takes text."""
    if isinstance(arguments, str):
        with suppress(ValueError, RecursionError):
            if isinstance(parsed := json.loads(arguments or "{}"), dict):
                return parsed
    return arguments if isinstance(arguments, dict) else {"input": arguments}
