"""Anthropic's Messages API."""

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from roboproctor.exam.gateway.wires.wire import (
    SAMPLE_TOOL,
    InlineImage,
    Item,
    ParsedReply,
    Route,
    Sample,
    ToolCall,
    Wire,
    keep_tools,
    sum_of,
)
from roboproctor.json_types import Json
from roboproctor.llm.prices import Usage, reported_charge

# The last only looks among the agent's own tools.
_RUN_BY_THE_AGENT = ("custom", "bash_2", "text_editor_", "computer_", "memory_", "tool_search_tool_")
_COUNTS = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class Anthropic(Wire):
    """Reads and confines calls to `/v1/messages`."""

    server_side = ("mcp_servers", "container", "service_tier", "speed", "fallbacks")
    headers: ClassVar[Mapping[str, str]] = {"anthropic-version": "2023-06-01"}

    def route(self, path: str, query: str, model: str) -> Route | None:
        if path not in ("/v1/messages", "/v1/messages/count_tokens"):
            return None
        return Route(f"{path}?beta=true" if query == "beta=true" else path, path == "/v1/messages")

    def authorise(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def confine(self, body: Json, model: str, effort: str | None) -> list[str]:
        body["model"] = model
        if effort == "none":  # It is no level here.
            body["thinking"] = {"type": "disabled"}
            (body.get("output_config") or {}).pop("effort", None)
        elif effort:
            body["output_config"] = (body.get("output_config") or {}) | {"effort": effort}
        return keep_tools(body, lambda tool: (tool.get("type") or "custom").startswith(_RUN_BY_THE_AGENT))

    def sample(self, sample: Sample, model: str) -> tuple[Route, Json]:
        content: list[Json] = [{"type": "text", "text": sample.text}]
        if sample.png:
            source = {"type": "base64", "media_type": "image/png", "data": sample.picture}
            content.append({"type": "image", "source": source})
        body: Json = {
            "messages": [{"role": "user", "content": content}],
            "max_tokens": 2048,
            "stream": sample.stream,
        }
        if sample.tool:
            body["tools"] = [{"name": SAMPLE_TOOL, "input_schema": sample.tool}]
        if sample.schema:
            body["output_config"] = {"format": {"type": "json_schema", "schema": sample.schema}}
        return Route("/v1/messages"), body

    def effort(self, body: Json) -> Any:
        off = (body.get("thinking") or {}).get("type") == "disabled"
        return (body.get("output_config") or {}).get("effort") or ("none" if off else None)

    def items(self, body: Json) -> Iterator[Item]:
        yield from (Item("system", (part,)) for part in _content(body.get("system") or []))
        for message in body["messages"]:
            blocks = message["content"] if isinstance(message["content"], list) else [message["content"]]
            for block in blocks if message["role"] != "assistant" else ():
                if isinstance(block, dict) and block["type"] == "tool_result":
                    yield Item("tool", _content(block.get("content") or ""), block["tool_use_id"])
                else:
                    yield Item("user" if message["role"] == "user" else "system", _content([block]))

    def read_usage(self, event: Json, parsed: ParsedReply) -> None:
        """A stream gives the input's counts at its start, and the output's at its end."""
        if usage := (event.get("message") or event).get("usage"):
            counts = parsed.counts = parsed.counts | {name: n for name, n in usage.items() if n is not None}
            # The top-level counts leave out the provider's own compaction.
            parts = [counts, *(one for one in counts.get("iterations") or [] if one["type"] == "compaction")]
            fresh, output, read, written = (sum(sum_of(part, name) for part in parts) for name in _COUNTS)
            hour = sum(sum_of(part.get("cache_creation"), "ephemeral_1h_input_tokens") for part in parts)
            parsed.usage = Usage(fresh + read + written, output, read, written, hour, reported_charge(counts))
        parsed.complete |= event.get("type") in ("message_stop", "message")
        match (event.get("delta") or event).get("stop_reason"):
            case "refusal":
                parsed.ending = "safety_filter"
            case "model_context_window_exceeded":
                parsed.ending = "context"

    def read_content(self, event: Json, parsed: ParsedReply) -> None:
        piece = event.get("content_block") or event.get("delta") or {}
        for index, block in (
            enumerate(event["content"]) if "content" in event else [(event.get("index"), piece)]
        ):
            parsed.text += block.get("text") or ""
            parsed.reasoning += block.get("thinking") or ""
            if block.get("type") == "tool_use":
                parsed.calls[index] = ToolCall(block["id"], block["name"], block.get("input") or "")
            elif "partial_json" in block and index in parsed.calls:
                parsed.calls[index].arguments += block["partial_json"]


def _content(content: Any) -> tuple[str | InlineImage, ...]:
    found: list[str | InlineImage] = []
    for block in content if isinstance(content, list) else [content]:
        if isinstance(block, str):
            found.append(block)
        elif block["type"] == "image":
            found.append(InlineImage(block["source"]["media_type"], block["source"]["data"]))
        else:
            found.append(block.get("text") or f"[{block['type']}]")
    return tuple(found)
