"""`doctor -m`: make one cheap call of each kind that a run will need, as the gateway would send it."""

import asyncio
import io
import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from PIL import Image

from roboproctor.errors import BadInput
from roboproctor.exam.agents.conditions import Conditions, ModelConnection
from roboproctor.exam.agents.harness_agent import connect_harness
from roboproctor.exam.agents.harnesses import find_harness
from roboproctor.exam.doctor import HostCheck
from roboproctor.exam.gateway.forwarding import TEST_REQUEST
from roboproctor.exam.gateway.run_budget import RunBudget
from roboproctor.exam.gateway.upstream import Upstream
from roboproctor.exam.gateway.wires import BY_NAME
from roboproctor.exam.gateway.wires.wire import SAMPLE_TOOL, ParsedReply, Sample
from roboproctor.llm.prices import Usage, cost_of
from roboproctor.llm.warnings import is_same_model

TIMEOUT = 120.0
"""Seconds without a byte after which a call has failed."""

_SCHEMA = {
    "type": "object",
    "properties": {"word": {"type": "string"}},
    "required": ["word"],
    "additionalProperties": False,
}
_LONG_WORDS = 6000
_FIXES = {
    "text": "Check the model's name, and --base-url.",
    "effort": "Choose another --effort, or leave it out.",
    "pictures": "Choose a model that takes pictures. The critic needs them, and so do the robot's cameras.",
    "tools": "Every harness needs them. vLLM needs --enable-auto-tool-choice and --tool-call-parser.",
    "streaming": "Use -a basic, which does not stream, or check that no proxy holds replies back.",
    "schema": "Give the critic --no-structured. The exam does not need a schema.",
    "context": "Raise the server's context size: OLLAMA_CONTEXT_LENGTH, or vLLM's --max-model-len.",
}


class _Problem(Exception):
    """What is wrong with a reply that came."""


def check_model(
    model: str | None, harness: str | None = None, base_url: str | None = None, effort: str | None = None
) -> list[HostCheck]:
    """Check a harness, if one is named, and then call its model. After a failed plain call, none follows.

    Args:
        model: As `run -m` takes it.
        harness: HARNESS[:MODEL], as `run -a` takes it.

    Raises:
        BadInput: If `run` would refuse these arguments.
    """
    conditions = Conditions(model=model, base_url=base_url, effort=effort, run_budget=RunBudget(Path(), None))
    found = []
    if harness:
        name, _, own_model = harness.partition(":")
        program = find_harness(name)
        connection = connect_harness(program, own_model, conditions)
        row = program.describe()
        lacks = [lack for lack in row["lacks"] if lack not in program.missing_key()]
        found.append(HostCheck("harness", not lacks, " ".join(lacks) or f"{name} {row['version']}"))
    elif model:
        connection = conditions.connect(model)
    else:
        raise BadInput("--base-url and --effort need a model. Add -m MODEL.")
    try:
        connection.require_access()
    except BadInput as error:
        return [*found, HostCheck("key", False, str(error))]
    return [*found, *asyncio.run(_ModelChecks(connection).run())]


class _ModelChecks:
    """The calls to one model, in turn."""

    def __init__(self, connection: ModelConnection) -> None:
        self._endpoint, self._price = connection.endpoint, connection.price
        self._wire = BY_NAME[self._endpoint.provider.wire]
        self._usage: list[Usage | None] = []

    async def run(self) -> list[HostCheck]:
        endpoint = self._endpoint
        picture = io.BytesIO()
        Image.new("RGB", (64, 64), "red").save(picture, "PNG")
        # The effort has a call to itself, so that a wrong one does not make every check fail.
        plain = partial(self._check, Upstream(replace(endpoint, effort=None)))
        found = [await plain("text", TEST_REQUEST, self._answered)]
        if not found[0].ok:
            return found
        if endpoint.effort:
            taken = f"{endpoint.effort} is accepted"
            found.append(await self._check(Upstream(endpoint), "effort", TEST_REQUEST, lambda reply: taken))
        colour = Sample("What colour is this picture? Reply with one word.", png=picture.getvalue())
        found += [
            await plain("pictures", colour, _saw_red),
            await plain("tools", Sample(f"Call {SAMPLE_TOOL} with the word OK.", tool=_SCHEMA), _called),
            await plain("streaming", TEST_REQUEST._replace(stream=True), lambda reply: "a whole stream came"),
            await plain("schema", Sample("Give the word OK.", schema=_SCHEMA), _followed_schema),
        ]
        if not (self._price or endpoint.is_makers_own):  # Only here is a long request cheap, and in doubt.
            words = " ".join(["robot", "arm", "table"] * (_LONG_WORDS // 3))
            found.append(await plain("context", Sample(f"{words}\n{TEST_REQUEST.text}"), _kept_whole))
        return [*found, self._spending()]

    async def _check(
        self, upstream: Upstream, name: str, sample: Sample, read: Callable[[ParsedReply], str]
    ) -> HostCheck:
        async with upstream.open(TIMEOUT):
            reply, failure = await upstream.ask(
                self._wire, *self._wire.sample(sample, self._endpoint.model_id)
            )
        if failure:
            error = failure.error
            fix = _FIXES[name] if error.blames_request or not (error.certain or name == "text") else ""
            if not (error.fatal or error.blames_request):
                fix = "Check the address, or try again later."
            return HostCheck(name, False, f"{failure.describe(self._endpoint)}. {fix}".strip())
        self._usage.append(reply.usage)
        try:
            return HostCheck(name, True, self._endpoint.redacted(read(reply)))
        except _Problem as problem:
            return HostCheck(name, False, f"{problem}. {_FIXES[name]}")

    def _answered(self, reply: ParsedReply) -> str:
        asked = self._endpoint.model_id
        if reply.model and not is_same_model(asked, reply.model):
            return f"{reply.model} answered, though {asked} was asked for"
        return f"{reply.model or asked} answered"

    def _spending(self) -> HostCheck:
        counted = [usage for usage in self._usage if usage]
        if uncounted := len(self._usage) - len(counted):
            problem = f"{uncounted} of {len(self._usage)} replies had no token counts, so costs will be null"
            return HostCheck(
                "usage", False, f"{problem}, and budgets will go by estimates. Update the server."
            )
        tokens = sum(usage.input_tokens + usage.output_tokens for usage in counted)
        costs = [cost_of(usage, self._price) for usage in counted]
        spent = "" if None in costs else f" and ${sum(filter(None, costs)):.4f}"
        advice = "" if self._price else ". No price is listed, so a budget needs --price"
        return HostCheck("usage", True, f"these calls took {tokens} tokens{spent}{advice}")


def _saw_red(reply: ParsedReply) -> str:
    if "red" in reply.text.lower():
        return "it named a picture's colour"
    return f"one is accepted, but it called a red picture {reply.text.strip()[:60]!r}"


def _called(reply: ParsedReply) -> str:
    if not reply.calls:
        raise _Problem("it was asked to call a tool, and did not")
    return "it called one"


def _followed_schema(reply: ParsedReply) -> str:
    try:
        json.loads(reply.text)["word"]
    except (ValueError, LookupError, TypeError, RecursionError):
        return "one is accepted, but the reply did not follow it, so the critic may lose answers"
    return "the reply followed it"


def _kept_whole(reply: ParsedReply) -> str:
    counted = reply.usage.input_tokens if reply.usage else 0
    if 2000 <= counted < 0.9 * _LONG_WORDS:  # No window is smaller, so a lower count is no true count.
        raise _Problem(f"it read only {counted} tokens of a request of {_LONG_WORDS} words")
    return f"it counted {counted} tokens in a request of {_LONG_WORDS} words"
