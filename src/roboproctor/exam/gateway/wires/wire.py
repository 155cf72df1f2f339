"""What the gateway needs to know of a wire format."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from roboproctor.llm.prices import Usage

Json = dict[str, Any]

# Free-form data of the agent's own, in which a "url" means nothing to the provider.
_OPAQUE = {"args", "parameters", "input_schema", "schema", "parametersjsonschema", "responsejsonschema"}
_FETCHED = {"image_url", "file_url", "video_url", "audio_url", "url", "uri", "fileuri", "file_uri", "file_id"}


class Route(NamedTuple):
    path: str
    """At the provider, after its base address, with any query."""
    generates: bool = True
    """False for counting tokens, which is free."""


class Image(NamedTuple):
    media_type: str
    base64: str


class Item(NamedTuple):
    """A piece of a request that the model did not write itself."""

    role: Literal["system", "user", "tool"]
    content: tuple[str | Image, ...]
    call: str | None = None
    """The id, or else the name, of the tool call that this answers."""


@dataclass
class ToolCall:
    id: str
    name: str
    arguments: Any
    """An object, or text that may be the JSON of one."""
    item_id: str = ""
    """A second id, by which some clients answer where a provider's call ids repeat."""


@dataclass
class Said:
    """A reply, as far as it has come."""

    text: str = ""
    reasoning: str = ""
    calls: dict[Any, ToolCall] = field(default_factory=dict)
    usage: Usage | None = None
    counts: Json = field(default_factory=dict)
    """Usage in the provider's terms, for formats that send it in pieces."""
    complete: bool = False
    error: Any = None


class Wire(ABC):
    server_side: tuple[str, ...] = ()
    """Fields of a request through which a provider could search, fetch or bill more than is metered."""

    @abstractmethod
    def route(self, path: str, query: str, model: str) -> Route | None:
        """Where a request goes, or None if it is not for a model endpoint of this format."""

    @abstractmethod
    def authorise(self, key: str) -> dict[str, str]: ...

    @abstractmethod
    def confine(self, body: Json, model: str, effort: str | None) -> list[str]:
        """Set the model and effort, and drop all tools but those that the agent runs. Returns their kinds."""

    @abstractmethod
    def effort(self, body: Json) -> Any: ...

    @abstractmethod
    def items(self, body: Json) -> Iterator[Item]: ...

    @abstractmethod
    def count(self, event: Json, said: Said) -> None:
        """Take usage, completion and errors from a streamed event or a whole reply."""

    @abstractmethod
    def hear(self, event: Json, said: Said) -> None:
        """Take text, reasoning and tool calls from the same."""

    def clean(self, body: Json, model: str, effort: str | None) -> list[str]:
        """Make `body` safe to forward, and return what was removed. Raises ValueError if it cannot be."""
        _refuse_addresses(body)
        # Some servers read keys in any case.
        twins = [key for key in body if key.lower() in ("tools", "model", "input") and key != key.lower()]
        removed = [key for key in body if key.lower() in self.server_side or key in twins]
        for key in removed:
            del body[key]
        return removed + self.confine(body, model, effort)


def keep_tools(holder: Json, keep: Callable[[Json], bool]) -> list[str]:
    """Filter `holder["tools"]`, nested lists too, and a choice that would name one that has gone."""
    tools = holder.get("tools") or []
    removed = [str(tool.get("type")) for tool in tools if not keep(tool)]
    if removed:
        holder["tools"] = [tool for tool in tools if keep(tool)]
        if isinstance(holder.get("tool_choice"), dict) or not holder["tools"]:
            holder.pop("tool_choice", None)
    for tool in holder.get("tools") or []:
        removed += keep_tools(tool, keep)
    if removed and holder.get("tools") == [] and "type" not in holder:
        del holder["tools"]
    return removed


def _refuse_addresses(value: Any) -> None:
    """A provider fetches pictures and files that are given by address, which would be a way to the web."""
    if isinstance(value, list):
        for item in value:
            _refuse_addresses(item)
    elif isinstance(value, dict) and value.get("type") not in ("tool_use", "mcp", "url_citation"):
        for key, item in value.items():
            if key.lower() in _FETCHED and isinstance(item, str) and not item.startswith("data:"):
                raise ValueError("pictures and files must be sent inline, and not by address")
            if key.lower() not in _OPAQUE and key not in ("tools", "mcp_servers"):
                _refuse_addresses(item)


def openai_content(content: Any) -> tuple[str | Image, ...]:
    """Text, or a list of parts, in either of OpenAI's formats."""
    if not isinstance(content, list):
        return (str(content or ""),)
    found: list[str | Image] = []
    for part in content:
        url = part.get("image_url") or ""
        inline = re.match(r"data:([\w/+.-]+);base64,", url := url if isinstance(url, str) else url["url"])
        found.append(
            Image(inline[1], url[inline.end() :]) if inline else part.get("text") or f"[{part['type']}]"
        )
    return tuple(found)


def whole(counts: Json | None, *names: str) -> int:
    """The sum of those counts that are there."""
    return sum(max(0, int((counts or {}).get(name) or 0)) for name in names)
