"""Anthropic's Messages API."""

from collections.abc import Iterator
from typing import Any

from roboproctor.exam.gateway.wires.wire import (
    InlineImage,
    Item,
    ParsedReply,
    Route,
    ToolCall,
    Wire,
    keep_tools,
    sum_of,
)
from roboproctor.json_types import Json
from roboproctor.llm.prices import Usage

# The last only looks among the agent's own tools.
_RUN_BY_THE_AGENT = ("custom", "bash_2", "text_editor_", "computer_", "memory_", "tool_search_tool_")


class Anthropic(Wire):
    """Reads and confines calls to `/v1/messages`."""

    server_side = ("mcp_servers", "container", "service_tier", "speed", "fallbacks")

    def route(self, path: str, query: str, model: str) -> Route | None:
        if path not in ("/v1/messages", "/v1/messages/count_tokens"):
            return None
        return Route(f"{path}?beta=true" if query == "beta=true" else path, path == "/v1/messages")

    def authorise(self, key: str) -> dict[str, str]:
        return {"x-api-key": key}

    def confine(self, body: Json, model: str, effort: str | None) -> list[str]:
        body["model"] = model
        if effort:
            body["output_config"] = (body.get("output_config") or {}) | {"effort": effort}
        return keep_tools(body, lambda tool: (tool.get("type") or "custom").startswith(_RUN_BY_THE_AGENT))

    def effort(self, body: Json) -> Any:
        return (body.get("output_config") or {}).get("effort")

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
            cache = sum_of(counts, "cache_read_input_tokens"), sum_of(counts, "cache_creation_input_tokens")
            parsed.usage = Usage(
                sum_of(counts, "input_tokens") + sum(cache), sum_of(counts, "output_tokens"), *cache
            )
        parsed.complete |= event.get("type") in ("message_stop", "message")
        parsed.error = parsed.error or event.get("error")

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
