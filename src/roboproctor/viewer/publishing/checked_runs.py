"""Verify the runs that are to be published, and merge their attempts by how each stood up to that."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

from msgspec.structs import replace

from roboproctor.errors import BadInput
from roboproctor.exam.analysis import diagnoses, methods, missing
from roboproctor.exam.analysis.attempts import AttemptFacts, facts_from_record
from roboproctor.exam.analysis.merging import AttemptSource, merge, number_repeats
from roboproctor.exam.analysis.naming import label_differences
from roboproctor.exam.analysis.reporting import analyse
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs.executor import OnProgress
from roboproctor.exam.runs.folder import ATTEMPTS, MANIFEST, TRANSFER, RunFolder, place_of
from roboproctor.exam.runs.planned import Slot
from roboproctor.exam.runs.redaction import Redactor
from roboproctor.exam.runs.replay import Replay, available_entries
from roboproctor.exam.runs.replay_cache import ReplayCache
from roboproctor.exam.runs.verifying import verify_run
from roboproctor.suites.catalogue import Entry

VERIFIED, NOT_REPLAYED, FAULTY, NO_VERDICT = "verified", "not replayed", "failed verification", "no verdict"
_PLACE = re.compile(rf"{ATTEMPTS}(?:/[^/\s]+){{4}}/seed\d+-repeat\d+")


@dataclass(frozen=True)
class CheckedRun:
    """A run that has been verified.

    Attributes:
        name: What the site calls it.
        folder: Where it is read from.
        records: The attempts that were checked, by folder.
        replays: What `verify` found, by folder or file. Those of handed-in programs start with "transfer/".
        warnings: What limits that.
    """

    name: str
    folder: RunFolder
    records: dict[str, Record]
    replays: dict[str, Replay]
    warnings: list[str]

    @classmethod
    def verify(
        cls, name: str, folder: RunFolder, jobs: int, progress: OnProgress | None, earlier: ReplayCache
    ) -> "CheckedRun":
        """Verify a run, and any run of the programs that were handed in.

        Raises:
            BadInput: A file that the pages of all runs depend on is damaged, or has a newer format. Or a
                submission's numbers are such that no report can be made of them.
        """
        check = partial(verify_run, jobs=jobs, progress=progress, lenient=True, earlier=earlier)
        try:
            diagnoses.stored(folder.path)
            methods.stored_labels(folder.path)
            found = check(folder.path)
            replays = {replay.attempt: replay for replay in found.replays}
            if (folder.path / TRANSFER / MANIFEST).is_file():
                programs = check(folder.path / TRANSFER)
                replays |= {f"{TRANSFER}/{replay.attempt}": replay for replay in programs.replays}
            checked = cls(name, folder, found.records, replays, found.warnings)
            if folder.submitted:
                checked._require_a_report()
        except BadInput as error:
            if not folder.submitted:
                raise
            inside = str(error).replace(f"{folder.path}/", "").replace(str(folder.path), "RUN")
            raise BadInput(
                f"{name} cannot be published. Leave it out, and tell whoever sent it: {inside}"
            ) from None
        return checked

    def _require_a_report(self) -> None:
        """Analyse it alone. Among the other runs, a failure would break their pages and name no culprit."""
        try:
            analyse(self.source().attempts, transfer=False)
        except (ArithmeticError, ValueError, TypeError) as error:
            raise BadInput(f"its records hold numbers that cannot be analysed ({error}).") from None

    @cached_property
    def entries(self) -> dict[str, Entry]:
        """Those of its tasks that are here, by id."""
        judged = [record for record in self.records.values() if record.outcome != "no_verdict"]
        return available_entries(judged, self.folder)[0]

    def standing(self, place: str) -> str:
        """Return how the attempt or file at `place` stood up to `verify`."""
        if not (replay := self.replays.get(place)):
            return NO_VERDICT
        return FAULTY if replay.faults else VERIFIED if replay.exact else NOT_REPLAYED

    def places(self, standing: str) -> list[str]:
        """Return the attempts and files that have a standing."""
        return [place for place in self.replays if self.standing(place) == standing]

    def problems(self, place: str, redactor: Redactor) -> list[str]:
        """Return why an attempt or file is not verified, with any folder in that as the site names it."""
        replay = self.replays[place]
        texts = replay.faults or [(replay.problem or "").removeprefix(f"{NOT_REPLAYED}: ")]
        return [_PLACE.sub(lambda found: self.shown_place(found[0], redactor), text) for text in texts]

    def shown_warnings(self) -> list[str]:
        """Return its warnings, without the folders that they give as examples."""
        return [re.sub(rf", such as {ATTEMPTS}/\S+\.", ".", text) for text in self.warnings]

    def shown_place(self, place: str, redactor: Redactor) -> str:
        """Return an attempt's folder as the site names it. The real one may spell out a path in its agent."""
        if not (parts := Path(place).parts)[5:]:
            return place
        record = self.records.get(place)
        agent = redactor(record.agent) if record else self._agent_in(parts[-3], redactor)
        return "/".join([*parts[:-3], agent, *parts[-2:]])

    def _agent_in(self, folder: str, redactor: Redactor) -> str:
        names = (record.agent for record in self.records.values() if place_of(record).parts[3] == folder)
        # A name that had to be shortened ends in a hash, and only that is sure to be free of paths.
        return redactor(next(names, re.sub(r".*-(?=[0-9a-f]{8}$)", "", folder)))

    def source(self) -> AttemptSource:
        """Return its attempts for the analyses. One that failed verification has no verdict there."""
        manifest, attempts = self.folder.manifest(), []
        for place, record in self.records.items():
            if self.standing(place) == FAULTY:
                record = replace(
                    record, outcome="no_verdict", reason=f"it {FAULTY}", stages=[], blew_up=False
                )
            if self.folder.submitted and (entry := self.entries.get(record.task)):
                # These shape every lab's intervals and levels, and verify checks them only at equal sources.
                record = replace(record, family=entry.task.family_id, level=entry.task.level)
            attempts.append(facts_from_record(record, str(self.folder.path), place, manifest))
        absent = self.folder.missing(map(Slot.of, self.records.values()))
        return AttemptSource(attempts, missing.facts_for_run(attempts, absent))


def merged_attempts(runs: Sequence[CheckedRun], redactor: Redactor) -> tuple[list[AttemptFacts], list[str]]:
    """Return each attempt of the runs once, labelled, and notes on how they were put together.

    Those that were not replayed have that among their `limits`, so they share no rate with verified ones.
    """
    by_path = {str(run.folder.path): run for run in runs}
    sources = [run.source() for run in runs]

    def not_replayed(attempt: AttemptFacts) -> bool:
        return bool(attempt.run and by_path[attempt.run].standing(attempt.place or "") == NOT_REPLAYED)

    # Of two copies the first is kept, and one that was replayed shows more.
    sources.sort(key=lambda source: sum(map(not_replayed, source.attempts)))
    attempts, copy_notes = merge(sources)
    notes = label_differences(attempts)
    # Names are struck now, since tables shorten them, and what is left of a path may not look like one.
    names = redactor.names(attempt.agent for attempt in attempts)
    for attempt in attempts:
        attempt.agent = names[attempt.agent]
        attempt.reason = attempt.reason and redactor(attempt.reason)
        if not_replayed(attempt):
            attempt.limits = ", ".join(filter(None, [NOT_REPLAYED, attempt.limits]))
    return attempts, [*notes, *copy_notes, *number_repeats(attempts)]
