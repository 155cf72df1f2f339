"""What a site shows: the attempts of all its runs together, and the critics' outputs, each with its name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts, grouped
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.redaction import Redactor
from roboproctor.viewer.publishing.checked_runs import FAULTY, CheckedRun, merged_attempts
from roboproctor.viewer.publishing.file_names import file_stem


class CriticOutput(NamedTuple):
    """A critic's output or an inspection: its name in the site, its folder, and "critic" or "inspection"."""

    name: str
    folder: Path
    kind: str


@dataclass(frozen=True)
class SiteAttempt:
    """A stored attempt.

    Attributes:
        run: The run that it came from.
        place: Its folder, relative to that run.
        listed: Its facts, with its name in the site as the `place` to link to.
        rank: How many attempts of the same agent at the same task, in the same condition, come before it.
    """

    run: CheckedRun
    place: str
    listed: AttemptFacts
    rank: int

    @property
    def folder(self) -> Path:
        return self.run.folder.path / self.place

    @property
    def record(self) -> Record:
        return self.run.records[self.place]

    @property
    def standing(self) -> str:
        return self.run.standing(self.place)


class SiteContent:
    """Merges the runs, and gives each attempt and output the stem of its page's name.

    Attributes:
        runs: The verified runs.
        redactor: Strikes what is private.
        outputs: The critics' outputs, by stem.
        attempts: The stored attempts, by stem.
        facts: Each attempt once, the missing ones included, as the analyses take them.
        listed: The same, as the pages that link to attempts take them.
        by_task: Those, by task.
        notes: How the runs were put together.
        totals: How many attempts have each standing.
    """

    def __init__(
        self, runs: Sequence[CheckedRun], outputs: Sequence[CriticOutput], redactor: Redactor
    ) -> None:
        self.runs, self.redactor = runs, redactor
        self.outputs = {file_stem(redactor(one.name), one.name): one for one in outputs}
        self.facts, self.notes = merged_attempts(runs, redactor)
        self.attempts = self._name_attempts()
        self.listed = [one.listed for one in self.attempts.values()]
        self.listed += [attempt for attempt in self.facts if attempt.outcome == MISSING]
        self.by_task = grouped(self.listed, lambda attempt: attempt.task)
        self.totals = Counter(attempt.standing for attempt in self.attempts.values())
        self.totals[FAULTY] = sum(len(run.places(FAULTY)) for run in runs)  # Some have no record.

    def _name_attempts(self) -> dict[str, SiteAttempt]:
        runs = {str(run.folder.path): run for run in self.runs}
        named, ranks = dict[str, SiteAttempt](), Counter[tuple[object, ...]]()
        for attempt in self.facts:
            if attempt.run and attempt.place:
                stem = file_stem(self.redactor(attempt.task), attempt.id)
                while stem in named:
                    stem = file_stem(self.redactor(attempt.task), stem)
                ranks[cell := (attempt.task, attempt.agent, attempt.condition)] += 1
                listed = replace(attempt, place=stem)
                named[stem] = SiteAttempt(runs[attempt.run], attempt.place, listed, ranks[cell] - 1)
        return named
