"""Every analysis, as one piece of JSON. What the data cannot support is left out, with the reason."""

from collections.abc import Sequence

from roboproctor.exam.analysis import costs, diagnoses, failures, ladder, methods, overlap, rates
from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts, in_order_of_settings, judged
from roboproctor.exam.analysis.sources import Sources, read_attempts
from roboproctor.json_types import Json

_MOST_TASKS = 10
_NEEDS = {
    "by_embodiment": "an `embodiment` for the attempts",
    "repeats": "two or more attempts at one scene: run with --repeats",
    "ladder": f"one agent on the same scenes in standard and in another of: {', '.join(ladder.RUNGS[1:])}",
    "concentration": (
        "two agents that failed the same task of two or more stages, with `failed_stage` and `stages_total`"
    ),
    "stage_agreement": "failures at one task of two or more stages in two settings",
    "stage_failures": "the stages' categories: `stage_kinds`, or tasks that roboproctor ships",
    "failure_habits": "a contestant's failed attempt",
    "diagnoses": "a critic's explanations of the failed attempts: run `roboproctor critic diagnose RUN`",
    "overlap": "two contestants in one setting",
    "methods": "a contestant's call logs, or `control_method` in a table",
    "costs": "a contestant's cost, tokens or seconds",
}


def report(run: Sources) -> Json:
    """What `roboproctor report --json` prints, for one or several run folders or tables of rows."""
    return analyse(*read_attempts(run))


def analyse(attempts: Sequence[AttemptFacts], notes: Sequence[str] = ()) -> Json:
    """Ceilings are in the rates, and in no analysis that compares agents or counts failures."""
    contestants = [attempt for attempt in judged(attempts) if not attempt.ceiling]
    stored = [attempt for attempt in attempts if attempt.outcome != MISSING]
    counts, each = methods.methods(contestants)
    found: Json = {
        "attempts": len(stored),
        "tasks": len({attempt.task for attempt in stored}),
        "families": len({attempt.family for attempt in stored}),
        **rates.overview(attempts),
        "by_suite": rates.leaderboards_by(attempts, "suite"),
        "by_embodiment": rates.leaderboards_by(attempts, "embodiment"),
        "repeats": rates.repeats(attempts),
        "ladder": list(ladder.ladder(contestants)),
        "concentration": failures.concentration(contestants),
        "stage_agreement": list(failures.agreement(contestants)),
        "stage_failures": list(failures.hazards(contestants)),
        "failure_habits": list(failures.habits(contestants)),
        "diagnoses": diagnoses.agreement(attempts),
        "overlap": list(overlap.overlap(contestants)),
        "unpassed": list(overlap.unpassed(contestants)),
        "methods": counts,
        "method_by_attempt": each,
        "costs": costs.costs(contestants),
    }
    for name in ("repeats", "stage_failures", "failure_habits", "overlap", "unpassed", "methods", "costs"):
        found[name] = in_order_of_settings(found[name])
    present = found | {"concentration": found["concentration"]["tests"]}
    found["left_out"] = [
        {"analysis": name, "reason": f"It needs {need}."}
        for name, need in _NEEDS.items()
        if not present[name]
    ]
    return found | {"notes": [*notes, *cautions(attempts), *_warnings(found)]}


def cautions(attempts: Sequence[AttemptFacts]) -> list[str]:
    """What a reader of the rates must know: missing attempts, blow-ups, and tasks that pass blind."""

    def some(tasks: Sequence[str]) -> str:
        distinct = sorted(set(tasks))
        return ", ".join(distinct[:_MOST_TASKS]) + f" and {len(distinct) - _MOST_TASKS} more" * (
            len(distinct) > _MOST_TASKS
        )

    notes = []
    if tasks := [a.task for a in attempts if a.outcome == MISSING]:
        notes.append(
            f"{len(tasks)} planned attempts are missing, at {some(tasks)}. They are in no rate, and lower "
            "the coverage. Repeat the run's command to sit them."
        )
    if tasks := [a.task for a in attempts if a.blew_up]:
        notes.append(
            f"The physics blew up in {len(tasks)} attempts, at {some(tasks)}. They count as failed, but not "
            "as failures of a stage."
        )
    if tasks := [a.task for a in attempts if a.passes_blind]:
        notes.append(f"A blind program, which never looks, can pass {some(tasks)}. Such a pass shows little.")
    return notes


def _warnings(found: Json) -> list[str]:
    partial = sorted({row["agent"] for row in found["rates"] if row["coverage"] < 1})
    kin = sorted({(row["labelled_by"], row["agent"]) for row in found["methods"] if row["shares_maker"]})
    return [
        *[
            f"Not every scene has a verdict for {', '.join(partial[:10])}. `compare` pairs agents on the "
            "scenes that they share."
        ]
        * bool(partial),
        *(
            f"{model} labelled the methods of {agent}, and shares its maker, so it may be partial."
            for model, agent in kin
        ),
    ]
