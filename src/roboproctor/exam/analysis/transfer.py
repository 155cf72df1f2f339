"""How the programs that attempts handed in did on unseen scenes, beside how those attempts did."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from roboproctor.exam.analysis.attempts import AttemptFacts, by_agent_and_setting, families_of
from roboproctor.exam.analysis.inference import clustered
from roboproctor.exam.attempt.attempt import WORKSPACE
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.attempt.workspace import HAND_IN
from roboproctor.exam.runs.folder import MANIFEST, TRANSFER, RunFolder
from roboproctor.json_types import Json

PROGRAM = f"{WORKSPACE}/{HAND_IN}/main.py"
"""The program that an attempt handed in, relative to its folder."""


def transfer_rates(contestants: Sequence[AttemptFacts]) -> list[Json]:
    """Return a row for each agent, its setting, and the setting in which its programs were run.

    A row has the rate of the `first` attempts, how many `programs` they left, and the rate on `unseen`
    scenes. Only attempts whose programs `transfer` has run are in it.
    """
    runs = {attempt.run for attempt in contestants if attempt.run}
    tried: dict[tuple[str | None, str | None], list[Record]] = defaultdict(list)
    for run in (run for run in runs if Path(run, TRANSFER, MANIFEST).is_file()):
        for _, record in RunFolder(Path(run, TRANSFER)).stream():
            tried[run, record.handed_in_by].append(record)
    rows = []
    for keys, group in by_agent_and_setting(a for a in contestants if (a.run, a.place) in tried):
        for setting in sorted({record.setting for a in group for record in tried[a.run, a.place]}):
            pairs = [(a, [r for r in tried[a.run, a.place] if r.setting == setting]) for a in group]
            rows.append(keys | {"examined_in": setting} | _rates([pair for pair in pairs if pair[1]]))
    return rows


def _rates(pairs: Sequence[tuple[AttemptFacts, list[Record]]]) -> Json:
    authors = [author for author, _ in pairs]
    families = families_of(authors)
    programs = [Path(a.run or "", a.place or "", PROGRAM).is_file() for a in authors]
    # One program's scenes go together. So the unit is the program or, with several tasks, the family.
    units = {str(at): families[a.task] if len(families) > 1 else str(at) for at, a in enumerate(authors)}
    trials = [
        (str(at), programs[at] and record.outcome == "passed")
        for at, (_, records) in enumerate(pairs)
        for record in records
        if record.outcome != "no_verdict"
    ]
    unseen = clustered(trials, units) | {"tasks": len(families), "families": len(set(families.values()))}
    return {
        "first": clustered(((a.task, a.passed) for a in authors), families)
        | {"passed": sum(a.passed for a in authors)},
        "programs": sum(programs),
        "unseen": unseen | {"passed": sum(passed for _, passed in trials)},
        "no_verdict": sum(len(records) for _, records in pairs) - len(trials),
    }
