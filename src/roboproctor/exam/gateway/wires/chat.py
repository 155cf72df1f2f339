"""OpenAI's chat completions, which most other servers speak too."""

from collections.abc import Iterator
from typing import Any

from roboproctor.exam.gateway.wires.wire import (
    SAMPLE_TOOL,
    Item,
    ParsedReply,
    Route,
    Sample,
    ToolCall,
    Wire,
    keep_tools,
    openai_content,
    sum_of,
)
from roboproctor.json_types import Json
from roboproctor.llm.prices import Usage, reported_charge


class Chat(Wire):
    """Reads and confines calls to `/v1/chat/completions`."""

    server_side = (
        "web_search_options",
        "search_parameters",
        "enable_search",
        "plugins",
        "models",
        "service_tier",
    )

    def route(self, path: str, query: str, model: str) -> Route | None:
        return Route("/chat/completions") if path == "/v1/chat/completions" else None

    def authorise(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def confine(self, body: Json, model: str, effort: str | None) -> list[str]:
        body["model"] = model
        if effort:
            body["reasoning_effort"] = effort
        if body.get("stream"):  # Or the stream would carry no token counts.
            body["stream_options"] = (body.get("stream_options") or {}) | {"include_usage": True}
        return keep_tools(body, lambda tool: tool.get("type") in ("function", "custom"))

    def sample(self, sample: Sample, model: str) -> tuple[Route, Json]:
        picture = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{sample.picture}"}}
        content = [{"type": "text", "text": sample.text}, picture] if sample.png else sample.text
        body: Json = {"messages": [{"role": "user", "content": content}], "stream": sample.stream}
        if sample.tool:
            body["tools"] = [
                {"type": "function", "function": {"name": SAMPLE_TOOL, "parameters": sample.tool}}
            ]
        if sample.schema:
            schema = {"name": "answer", "strict": True, "schema": sample.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return Route("/chat/completions"), body

    def effort(self, body: Json) -> Any:
        return body.get("reasoning_effort")

    def items(self, body: Json) -> Iterator[Item]:
        for message in body["messages"]:
            if message["role"] == "tool":
                yield Item("tool", openai_content(message["content"]), message.get("tool_call_id"))
            elif message["role"] != "assistant":
                yield Item(
                    "user" if message["role"] == "user" else "system", openai_content(message["content"])
                )

    def read_usage(self, event: Json, parsed: ParsedReply) -> None:
        if usage := event.get("usage"):
            details = usage.get("prompt_tokens_details")
            cache = sum_of(details, "cached_tokens"), sum_of(details, "cache_write_tokens")
            parsed.usage = Usage(
                sum_of(usage, "prompt_tokens"),
                sum_of(usage, "completion_tokens"),
                *cache,
                charged_usd=reported_charge(usage),
            )
        parsed.complete |= any(c.get("finish_reason") or "message" in c for c in event.get("choices") or [])
        if any(choice.get("finish_reason") == "content_filter" for choice in event.get("choices") or []):
            parsed.ending = "safety_filter"

    def read_content(self, event: Json, parsed: ParsedReply) -> None:
        for choice in (event.get("choices") or [])[:1]:
            part = choice.get("delta") or choice.get("message") or {}
            parsed.text += part.get("content") or part.get("refusal") or ""
            parsed.reasoning += part.get("reasoning_content") or part.get("reasoning") or ""
            for position, piece in enumerate(part.get("tool_calls") or []):
                call = parsed.calls.setdefault(piece.get("index", position), ToolCall("", "", ""))
                function = piece.get("function") or piece.get("custom") or {}
                call.id, call.name = piece.get("id") or call.id, function.get("name") or call.name
                call.arguments += function.get("arguments") or function.get("input") or ""
