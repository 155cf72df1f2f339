"""What the gateway needs to know of a wire format."""

import base64
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from roboproctor.json_types import Json
from roboproctor.llm.prices import Usage

# Free-form data of the agent's own, in which a "url" means nothing to the provider.
_OPAQUE = {"args", "parameters", "input_schema", "schema", "parametersjsonschema", "responsejsonschema"}
_FETCHED = {"image_url", "file_url", "video_url", "audio_url", "url", "uri", "fileuri", "file_uri", "file_id"}


class Route(NamedTuple):
    """Where at the provider a request goes."""

    path: str
    """At the provider, after its base address, with any query."""
    generates: bool = True
    """False for counting tokens, which is free."""
    for_helper: bool = False
    """Whether it is a harness's side call, with limits that were chosen for a smaller model."""


class Sample(NamedTuple):
    """A request of our own, in no format yet.

    Attributes:
        text: The one message.
        png: A picture that goes with it.
        tool: The JSON schema of the arguments of a tool called `SAMPLE_TOOL`.
        schema: The JSON schema that the reply must follow.
    """

    text: str
    png: bytes | None = None
    tool: Json | None = None
    schema: Json | None = None
    stream: bool = False

    @property
    def picture(self) -> str:
        """`png` in base64."""
        return base64.b64encode(self.png or b"").decode()


SAMPLE_TOOL = "report"


class InlineImage(NamedTuple):
    """A picture that a request holds inline."""

    media_type: str
    base64: str


class Item(NamedTuple):
    """A piece of a request that the model did not write itself."""

    role: Literal["system", "user", "tool"]
    content: tuple[str | InlineImage, ...]
    call: str | None = None
    """The id, or else the name, of the tool call that this answers."""


@dataclass
class ToolCall:
    """A call of a tool, as the model made it."""

    id: str
    name: str
    arguments: Any
    """An object, or text that may be the JSON of one."""
    item_id: str = ""
    """A second id, by which some clients answer where a provider's call ids repeat."""


@dataclass
class ParsedReply:
    """A reply, as far as it has come."""

    text: str = ""
    reasoning: str = ""
    calls: dict[Any, ToolCall] = field(default_factory=dict)
    usage: Usage | None = None
    counts: Json = field(default_factory=dict)
    """Usage in the provider's terms, for formats that send it in pieces."""
    complete: bool = False
    error: Any = None
    model: str | None = None
    """The model that the reply says it is from."""
    ending: Literal["safety_filter", "context"] | None = None
    """What stopped the model, if it was one of these."""


class Wire(ABC):
    """One provider's format for requests and replies."""

    server_side: tuple[str, ...] = ()
    """Fields of a request through which a provider could search, fetch or bill more than is metered."""
    headers: ClassVar[Mapping[str, str]] = {}
    """Those that every request needs, and gets if its sender leaves them out."""

    @abstractmethod
    def route(self, path: str, query: str, model: str) -> Route | None:
        """Return where a request goes, or None if it is not for a model endpoint of this format."""

    @abstractmethod
    def authorise(self, key: str) -> dict[str, str]:
        """Return the headers that carry the key."""

    @abstractmethod
    def confine(self, body: Json, model: str, effort: str | None) -> list[str]:
        """Set the model and effort in `body`, and remove all tools but those that the agent runs itself.

        Returns the kinds of tool that were removed.
        """

    @abstractmethod
    def sample(self, sample: Sample, model: str) -> tuple[Route, Json]:
        """Write a request of our own in this format, and return where it goes and its body."""

    def drop_helper_limits(self, body: Json) -> None:  # noqa: B027 (only Gemini CLI has such calls)
        """Remove the limits on thinking and output from a request whose route is `for_helper`."""

    @abstractmethod
    def effort(self, body: Json) -> Any:
        """Return the reasoning effort that a request asks for, in the provider's terms."""

    @abstractmethod
    def items(self, body: Json) -> Iterator[Item]:
        """Yield the pieces of a request that the model did not write itself."""

    @abstractmethod
    def read_usage(self, event: Json, parsed: ParsedReply) -> None:
        """Read usage, completion and its reason into `parsed`, from a streamed event or a whole reply."""

    @abstractmethod
    def read_content(self, event: Json, parsed: ParsedReply) -> None:
        """Read text, reasoning and tool calls into `parsed`, from a streamed event or a whole reply."""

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
    """Remove the tools that `keep` rejects from `holder["tools"]`, at any depth, and return their types.

    A `tool_choice` that could name a removed tool goes too.
    """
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
    """Refuse pictures and files given by address: a provider would fetch them, opening a way to the web."""
    if isinstance(value, list):
        for item in value:
            _refuse_addresses(item)
    elif isinstance(value, dict) and value.get("type") not in ("tool_use", "mcp", "url_citation"):
        for key, item in value.items():
            if key.lower() in _FETCHED and isinstance(item, str) and not item.startswith("data:"):
                raise ValueError("pictures and files must be sent inline, and not by address")
            if key.lower() not in _OPAQUE and key not in ("tools", "mcp_servers"):
                _refuse_addresses(item)


def openai_content(content: Any) -> tuple[str | InlineImage, ...]:
    """Read a message's content, which is text or a list of parts, in either of OpenAI's formats."""
    if not isinstance(content, list):
        return (str(content or ""),)
    found: list[str | InlineImage] = []
    for part in content:
        url = part.get("image_url") or ""
        inline = re.match(r"data:([\w/+.-]+);base64,", url := url if isinstance(url, str) else url["url"])
        found.append(
            InlineImage(inline[1], url[inline.end() :]) if inline else part.get("text") or f"[{part['type']}]"
        )
    return tuple(found)


def sum_of(counts: Json | None, *names: str) -> int:
    """Add up those of the named token counts that are present."""
    return sum(max(0, int((counts or {}).get(name) or 0)) for name in names)
