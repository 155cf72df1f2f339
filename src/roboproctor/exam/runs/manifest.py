"""The conditions that all attempts of a run share, so that resuming it cannot mix unlike results."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from roboproctor.errors import BadInput
from roboproctor.exam.attempt.record import FORMAT, Record
from roboproctor.exam.runs.planned import Grid
from roboproctor.exam.session.versions import EXAM_VERSION
from roboproctor.suites.catalogue import Entry


class AgentTerms(Struct, frozen=True):
    """What must stay the same for an agent's name to mean one agent throughout a run.

    Attributes:
        fingerprint: `Agent.fingerprint`.
        isolation: Its sandbox. None for agents that we ship, whose results do not depend on it.
        model: Its model, if it has one.
        effort: The reasoning effort that was asked for.
    """

    fingerprint: str
    isolation: str | None
    model: str | None = None
    effort: str | None = None


class TaskTerms(Struct, frozen=True, kw_only=True):
    """What a task was when the run was last resumed.

    Attributes:
        version: The task's version.
        exam_version: The version of the rules that all tasks share.
        stated: A hash of each part of what the brief states, by the part's name.
        source: `Suite.source`.
        digest: A hash of its source text and the shared code. If that changes, only a replay shows whether
            the task's behaviour did.
        fingerprints: Each fingerprint that its suite has had during the run.
    """

    version: int
    exam_version: int
    stated: dict[str, str]
    source: str
    digest: str
    fingerprints: list[str]

    @classmethod
    def of(cls, entry: Entry, digest: str) -> "TaskTerms":
        """Return today's terms of a task, whose suite's `source_digest` is `digest`."""
        task = entry.task
        stated = {
            "instruction": task.instruction,
            "stages": [(s.name, s.kind, s.category, bool(s.precise), s.terms, s.after) for s in task.stages],
            "rules": [(rule.name, rule.condition) for rule in task.rules],
            "horizon, settling time or practice": (float(task.horizon), float(task.settle), task.practice),
        }
        return cls(
            version=task.version,
            exam_version=EXAM_VERSION,
            stated={name: _hash(part) for name, part in stated.items()},
            source=entry.suite.source,
            digest=digest,
            fingerprints=[entry.suite.fingerprint],
        )


def _hash(content: object) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()[:8]


class Manifest(Struct, frozen=True, kw_only=True):
    """The content of run.json.

    Attributes:
        format: The version of this layout.
        options: The flags that all attempts share, by name without the dashes.
        agents: The terms of each agent, by name.
        tasks: The latest fingerprint of each task's suite, by task id.
        terms: The terms of each task, by task id. Runs of exam version 1 have none.
        planned: All that the run's commands asked for. None in a run of a release that did not store it.
    """

    format: int = FORMAT
    options: dict[str, float | str]
    agents: dict[str, AgentTerms]
    tasks: dict[str, str]
    terms: dict[str, TaskTerms] = {}
    planned: list[Grid] | None = None

    def binding_for(self, judged: Sequence[Record]) -> "Manifest":
        """Return the part of the manifest that the `judged` attempts depend on, and that must not change.

        An agent, task or option that has no verdict yet may change, since that is how it gets mended.
        """
        agents, tasks = {record.agent for record in judged}, {record.task for record in judged}
        realtime = any(record.slowdown for record in judged)
        return replace(
            self,
            options={
                f: value for f, value in self.options.items() if judged and (realtime or f != "slowdown")
            },
            agents={name: terms for name, terms in self.agents.items() if name in agents},
            tasks={task: text for task, text in self.tasks.items() if task in tasks},
            terms={task: terms for task, terms in self.terms.items() if task in tasks},
        )

    def admits(self, new: "Manifest") -> bool:
        """Return whether `new` can be added at once: nothing conflicts, and no task's source has changed."""
        same_exam = self.tasks.keys() == self.terms.keys()
        same_exam &= all(terms.exam_version == EXAM_VERSION for terms in self.terms.values())
        same_text = all(self.terms.get(task, now).digest == now.digest for task, now in new.terms.items())
        return same_exam and same_text and not any(self.conflicts(new))

    def extended(self, new: "Manifest") -> "Manifest":
        """Return this manifest with what `new` adds or replaces."""
        terms = dict(self.terms)
        for task, now in new.terms.items():
            earlier = terms[task].fingerprints if task in terms else []
            terms[task] = replace(now, fingerprints=list(dict.fromkeys([*earlier, *now.fingerprints])))
        return replace(
            self,
            options=self.options | new.options,
            agents=self.agents | new.agents,
            tasks=self.tasks | new.tasks,
            terms=terms,
        )

    def conflicts(self, new: "Manifest") -> Iterator[str]:
        """Yield in words each way in which `new` differs that can be told without a replay."""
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
        changes = [
            c for task, now in new.terms.items() if (c := _change(task, self.terms.get(task, now), now))
        ]
        if changes:
            yield changes[0] + f" (and {len(changes) - 1} more tasks have changed)" * (len(changes) > 1)


def _change(task: str, before: TaskTerms, now: TaskTerms) -> str | None:
    if before.exam_version != now.exam_version:
        return None  # Such a run takes no more attempts at all, which `resuming` reports.
    if before.version != now.version:
        return f"the task {task} has changed from version {before.version} to {now.version}"
    parts = [name for name, text in now.stated.items() if before.stated.get(name, text) != text]
    return f"the task {task} has changed in its {' and its '.join(parts)}" if parts else None


def conflict_error(folder: Path, conflicts: Sequence[str]) -> BadInput:
    """Return the error for a command whose conditions differ from those of the run in `folder`."""
    return BadInput(
        f"{folder} holds attempts made under other conditions: {'; '.join(conflicts)}. "
        "Use the same ones, or give -o a new folder."
    )
