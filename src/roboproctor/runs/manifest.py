"""The conditions that all attempts of a run share, so that resuming it cannot mix unlike results."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from roboproctor.errors import BadInput
from roboproctor.exam.record import FORMAT, Record
from roboproctor.runs.planned import Grid


class AgentTerms(Struct, frozen=True):
    fingerprint: str
    isolation: str | None
    """None for agents that we ship, whose results do not depend on it."""
    model: str | None = None
    effort: str | None = None


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    options: dict[str, float | str]
    """By flag, without its dashes."""
    agents: dict[str, AgentTerms]
    tasks: dict[str, str]
    """The fingerprint of each task's suite."""
    planned: list[Grid] | None = None
    """All that its commands asked for. None in a run of a release that did not store it."""

    def behind(self, judged: Sequence[Record]) -> "Manifest":
        """The part that binds. What has no verdict yet may change, since that is how it gets mended."""
        return Manifest(
            options=self.options if judged else {},
            agents={
                record.agent: self.agents[record.agent] for record in judged if record.agent in self.agents
            },
            tasks={record.task: record.fingerprint for record in judged},
            planned=self.planned,
        )

    def extended(self, new: "Manifest", folder: Path) -> "Manifest":
        """This manifest with what `new` adds. Raises, naming each conflict, if the two disagree."""
        if conflicts := list(self._conflicts(new)):
            raise BadInput(
                f"{folder} holds attempts made under other conditions: {'; '.join(conflicts)}. "
                "Use the same ones, or give -o a new folder."
            )
        return Manifest(
            options=self.options | new.options,
            agents=self.agents | new.agents,
            tasks=self.tasks | new.tasks,
            planned=self.planned,
        )

    def _conflicts(self, new: "Manifest") -> Iterator[str]:
        for flag, value in new.options.items():
            if self.options.get(flag, value) != value:
                was, now = (
                    f"{one:g}" if isinstance(one, float) else one for one in (self.options[flag], value)
                )
                yield f"--{flag} was {was} and is now {now}"
        for name, terms in new.agents.items():
            before = self.agents.get(name, terms)
            if before.isolation != terms.isolation:
                yield f"--isolation was {before.isolation} for {name} and is now {terms.isolation}"
            if before.fingerprint != terms.fingerprint:
                yield f"the agent {name} has changed (from {before.fingerprint} to {terms.fingerprint})"
            for flag, old, current in (
                ("-m", before.model, terms.model),
                ("--effort", before.effort, terms.effort),
            ):
                if old != current:
                    yield f"{flag} was {old or 'not given'} for {name} and is now {current or 'not given'}"
        if changed := [task for task, now in new.tasks.items() if self.tasks.get(task, now) != now]:
            more = f" and {len(changed) - 1} more" if changed[1:] else ""
            yield f"the code or pins of the task {changed[0]}{more} have changed"
