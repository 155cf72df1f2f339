"""Programs keep working: every name, argument and flag in public_api.txt must still be there.

What is new must be listed too. To write the file again: python tests/test_public_api.py
"""

import dataclasses
import importlib
import inspect
import re
from operator import attrgetter
from pathlib import Path

import pytest
import typer

import roboproctor
import roboproctor.critic
import roboproctor.gym
from media import episode
from roboproctor import _aliases
from roboproctor.cli import app
from roboproctor.exam.sandbox.isolation import SandboxPaths

PINNED = Path(__file__).with_name("public_api.txt")
MODULES = Path(__file__).with_name("released_modules.txt")
"""What release 0.1.0 had in the modules that its manual sent users to. It is never edited."""
REFERENCE = "".join(page.read_text() for page in Path(__file__).parents[1].glob("docs/api/*.md"))
EXTENSIONS = re.findall(r"^::: (roboproctor\.(?:sim|exam\.agents)\S*)$", REFERENCE, re.MULTILINE)
"""The modules for writing tasks and agents. The API reference documents them, which makes them a promise."""


def of_function(name, function):
    """With an argument's place, where it can be given by that, and whether it must be given."""
    yield name
    for at, one in enumerate(p for p in inspect.signature(function).parameters.values() if p.name != "self"):
        place = f" {at}" if one.kind is one.POSITIONAL_OR_KEYWORD else ""
        required = one.default is one.empty and one.kind not in (one.VAR_POSITIONAL, one.VAR_KEYWORD)
        yield f"{name}({one.name}){place}{' required' * required}"


def of_class(name, kind):
    yield name
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("roboproctor")]
    members = {member: value for base in ours for member, value in vars(base).items()}
    if inspect.isfunction(members.get("__init__")):
        yield from of_function(name, kind.__init__)
    fields = [field.name for field in dataclasses.fields(kind)] if dataclasses.is_dataclass(kind) else []
    for member in {*members, *fields}:
        if not member.startswith("_"):
            value = getattr(kind, member, None)
            yield from (
                of_function(f"{name}.{member}", value)
                if inspect.isroutine(value) and hasattr(value, "__code__")
                else [f"{name}.{member}"]
            )


def of_anything(name, thing):
    if inspect.isclass(thing):
        return of_class(name, thing)
    return of_function(name, thing) if inspect.isfunction(inspect.unwrap(thing)) else [name]


def of_command(name, command):
    yield name
    yield from (
        f"{name} {flag}"
        for one in command.params
        for flag in (*one.opts, *one.secondary_opts)
        if flag[0] == "-"
    )
    for word, below in getattr(command, "commands", {}).items():
        yield from of_command(f"{name} {word}", below)


def present():
    found = set(of_command("roboproctor", typer.main.get_command(app)))
    for module in (
        roboproctor,
        roboproctor.critic,
        roboproctor.gym,
        *map(importlib.import_module, EXTENSIONS),
    ):
        own = (
            name for name, thing in vars(module).items() if getattr(thing, "__module__", 0) == module.__name__
        )
        for name in getattr(module, "__all__", None) or [name for name in own if name[0] != "_"]:
            found.update(of_anything(f"{module.__name__}.{name}", getattr(module, name)))
    return found


def test_nothing_public_has_gone_and_nothing_new_is_unlisted():
    pinned, found = set(PINNED.read_text().splitlines()), present()
    assert not pinned - found, "These were released, so they must stay."
    assert not found - pinned, "List these in public_api.txt, which makes them a promise."


@pytest.mark.parametrize(
    "name", ["agents.harnesses", "sim.mujoco_arms", "sim.mover", "sim.handling", "sim.planner"]
)
def test_a_module_that_the_first_manual_named_keeps_its_names(name):
    module, found = importlib.import_module(name := f"roboproctor.{name}"), set()
    pinned = {line for line in MODULES.read_text().splitlines() if line.startswith(f"{name}.")}
    for member in {line.removeprefix(f"{name}.") for line in pinned} & vars(module).keys():
        found.update(of_anything(f"{name}.{member}", getattr(module, member)))
    assert pinned and not pinned - found


def test_an_earlier_name_gives_the_very_same_thing():
    for earlier, today in _aliases.MOVED.items():
        modules = [importlib.import_module(f"roboproctor.{name}") for name in (earlier, today)]
        assert modules[0] is modules[1]
    for name, renamed in _aliases.RENAMED.items():
        module = importlib.import_module(f"roboproctor.{name}")
        assert all(
            getattr(module, earlier) is attrgetter(today)(module) for earlier, today in renamed.items()
        )
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module("roboproctor.agents.missing")


def test_a_subclass_may_override_a_member_under_its_earlier_name(provider):
    callers = []

    class Mine(roboproctor.Critic):
        tariff = property(lambda self: lambda used: 1.0)

        def caller(self, *arguments, **options):
            callers.append(super().caller(*arguments, **options))
            return callers[-1]

    (verdict,) = Mine("openai-chat:mine", base_url=provider.url()).score(episode(0))
    assert (verdict.cost_usd, len(callers)) == (1.0, 1)
    assert SandboxPaths(*[Path()] * 5, command_prefix=("a",)).entrance == ("a",)


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(present())))
