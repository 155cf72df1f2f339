"""OpenAI's Responses API."""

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

_RUN_BY_THE_AGENT = ("function", "custom", "namespace", "local_shell", "apply_patch", "tool_search")


def _runs_locally(tool: Json) -> bool:
    local_shell = tool.get("type") == "shell" and (tool.get("environment") or {}).get("type") == "local"
    return local_shell or tool.get("type") in _RUN_BY_THE_AGENT


class Responses(Wire):
    """Reads and confines calls to `/v1/responses`."""

    server_side = ("prompt", "conversation", "background", "service_tier", "plugins", "models")

    def route(self, path: str, query: str, model: str) -> Route | None:
        return Route(path.removeprefix("/v1")) if path in ("/v1/responses", "/v1/responses/compact") else None

    def authorise(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"}

    def confine(self, body: Json, model: str, effort: str | None) -> list[str]:
        body["model"] = model
        if effort:
            body["reasoning"] = (body.get("reasoning") or {}) | {"effort": effort}
        # Codex declares its tools in an item of the input.
        holders = [body, *(body["input"] if isinstance(body.get("input"), list) else [])]
        return [kind for holder in holders for kind in keep_tools(holder, _runs_locally)]

    def sample(self, sample: Sample, model: str) -> tuple[Route, Json]:
        content = [{"type": "input_text", "text": sample.text}]
        if sample.png:
            content.append({"type": "input_image", "image_url": f"data:image/png;base64,{sample.picture}"})
        body: Json = {
            "input": [{"role": "user", "content": content}],
            "stream": sample.stream,
            "store": False,
        }
        if sample.tool:
            body["tools"] = [{"type": "function", "name": SAMPLE_TOOL, "parameters": sample.tool}]
        if sample.schema:
            form = {"type": "json_schema", "name": "answer", "strict": True, "schema": sample.schema}
            body["text"] = {"format": form}
        return Route("/responses"), body

    def effort(self, body: Json) -> Any:
        return (body.get("reasoning") or {}).get("effort")

    def items(self, body: Json) -> Iterator[Item]:
        if body.get("instructions"):
            yield Item("system", (body["instructions"],))
        given = body.get("input") or []
        for item in given if isinstance(given, list) else [{"role": "user", "content": given}]:
            if "output" in item:
                yield Item("tool", openai_content(item["output"]), item.get("call_id"))
            elif "content" in item and item.get("role") in ("system", "developer", "user"):
                yield Item("user" if item["role"] == "user" else "system", openai_content(item["content"]))

    def read_usage(self, event: Json, parsed: ParsedReply) -> None:
        response = event.get("response") or event
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details")
            cache = sum_of(details, "cached_tokens"), sum_of(details, "cache_write_tokens")
            parsed.usage = Usage(
                sum_of(usage, "input_tokens"),
                sum_of(usage, "output_tokens"),
                *cache,
                charged_usd=reported_charge(usage),
            )
        parsed.complete |= (
            event.get("type") in ("response.completed", "response.incomplete") or "output" in event
        )
        if (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            parsed.ending = "safety_filter"

    def read_content(self, event: Json, parsed: ParsedReply) -> None:
        if event.get("type") == "response.output_item.done":
            items = [event["item"]]
        else:  # A stream's last event may repeat its items, or be the only one to have them.
            heard = parsed.text or parsed.calls or parsed.reasoning
            items = (
                [] if heard or not parsed.complete else (event.get("response") or event).get("output") or []
            )
        for item in items:
            if item["type"] == "message":
                parsed.text += "".join(
                    part.get("text") or part.get("refusal", "") for part in item["content"]
                )
            elif item["type"] == "reasoning":
                parsed.reasoning += "\n".join(part["text"] for part in item.get("summary") or [])
            elif call := item.get("call_id"):
                given: Any = next(
                    (item[key] for key in ("arguments", "input", "action", "operation") if key in item), {}
                )
                parsed.calls[call] = ToolCall(
                    call, item.get("name") or item["type"], given, item.get("id", "")
                )
