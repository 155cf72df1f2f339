"""Run every analysis, and gather the results as one JSON object."""

from collections.abc import Sequence

from roboproctor.exam.analysis import (
    costs,
    diagnoses,
    failures,
    ladder,
    levels,
    methods,
    overlap,
    rates,
    repeats,
)
from roboproctor.exam.analysis.attempts import MISSING, AttemptFacts, judged, sort_by_privilege
from roboproctor.exam.analysis.providers import describe_other_models
from roboproctor.exam.analysis.safety import safety
from roboproctor.exam.analysis.transfer import transfer_rates
from roboproctor.json_types import Json

_MAX_TASKS = 10
_REQUIREMENTS = {
    "by_embodiment": "an `embodiment` for the attempts",
    "repeats": "two or more attempts at one scene: run with --repeats 2",
    "ladder": f"one agent on the same scenes in standard and in another of: {', '.join(ladder.RUNGS[1:])}",
    "concentration": (
        "two agents that failed the same task of two or more stages, with `failed_stage` and `stages_total`"
    ),
    "stage_agreement": "failures at one task of two or more stages in two settings",
    "stage_failures": "the stages' categories: `stage_kinds`, or tasks that roboproctor ships",
    "failure_habits": "a contestant's failed attempt",
    "diagnoses": (
        "a critic's explanations of the failed attempts: run `roboproctor critic diagnose RUN -m MODEL`"
    ),
    "overlap": "two contestants in one setting",
    "methods": "a contestant's call logs, or `control_method` in a table",
    "costs": "a contestant's cost, tokens or seconds",
}


def analyse(attempts: Sequence[AttemptFacts], notes: Sequence[str] = (), transfer: bool = True) -> Json:
    """Return the `report` of attempts that have been read already, with `notes` first among its notes.

    Ceilings are in the rates, but in no analysis that compares agents or counts failures. Without
    `transfer`, the runs of handed-in programs are not read, and their table is empty.
    """
    contestants = [attempt for attempt in judged(attempts) if not attempt.ceiling]
    stored = [attempt for attempt in attempts if attempt.outcome != MISSING]
    method_counts, method_by_attempt = methods.methods(contestants)
    result: Json = {
        "attempts": len(stored),
        "tasks": len({attempt.task for attempt in stored}),
        "families": len({attempt.family for attempt in stored}),
        **rates.overview(attempts),
        "by_suite": rates.leaderboards_by(attempts, "suite"),
        "by_embodiment": rates.leaderboards_by(attempts, "embodiment"),
        **levels.levels(attempts),
        "safety": safety(attempts),
        "transfer": sort_by_privilege(transfer_rates(contestants)) if transfer else [],
        "repeats": repeats.repeats(attempts),
        "ladder": list(ladder.ladder(contestants)),
        "concentration": failures.concentration(contestants),
        "stage_agreement": list(failures.agreement(contestants)),
        "stage_failures": list(failures.stage_failure_rates(contestants)),
        "failure_habits": list(failures.failure_habits(contestants)),
        "diagnoses": diagnoses.agreement(attempts),
        "overlap": list(overlap.overlap(contestants)),
        "unpassed": list(overlap.unpassed(contestants)),
        "methods": method_counts,
        "method_by_attempt": method_by_attempt,
        "costs": costs.costs(contestants),
    }
    for name in ("repeats", "stage_failures", "failure_habits", "overlap", "unpassed", "methods", "costs"):
        result[name] = sort_by_privilege(result[name])
    present = result | {"concentration": result["concentration"]["tests"]}
    result["left_out"] = [
        {"analysis": name, "reason": f"It needs {need}."}
        for name, need in _REQUIREMENTS.items()
        if not present[name]
    ]
    return result | {"notes": [*notes, *rate_warnings(attempts), *_result_warnings(result)]}


def rate_warnings(attempts: Sequence[AttemptFacts]) -> list[str]:
    """Return warnings about missing attempts, blow-ups, and tasks that a blind program can pass."""

    def listing(tasks: Sequence[str]) -> str:
        distinct = sorted(set(tasks))
        more = len(distinct) - _MAX_TASKS
        return ", ".join(distinct[:_MAX_TASKS]) + (f" and {more} more" if more > 0 else "")

    notes = []
    if tasks := [a.task for a in attempts if a.outcome == MISSING]:
        notes.append(
            f"{len(tasks)} planned attempts are missing, at {listing(tasks)}. They are in no rate, and lower "
            "the coverage. Repeat the run's command to sit them."
        )
    if tasks := [a.task for a in attempts if a.blew_up]:
        notes.append(
            f"The physics blew up in {len(tasks)} attempts, at {listing(tasks)}. They count as failed, but "
            "not as failures of a stage."
        )
    if tasks := [a.task for a in attempts if a.passes_blind]:
        notes.append(
            f"A blind program, which never looks, can pass {listing(tasks)}. Such a pass shows little."
        )
    return notes


def _result_warnings(result: Json) -> list[str]:
    partial = sorted({row["agent"] for row in result["rates"] if row["coverage"] < 1})
    same_maker = sorted(
        {(row["labelled_by"], row["agent"]) for row in result["methods"] if row["shares_maker"]}
    )
    return [
        *map(describe_other_models, result["other_models"]),
        *[
            f"Not every scene has a verdict for {', '.join(partial[:10])}. `compare` pairs agents on the "
            "scenes that they share."
        ]
        * bool(partial),
        *(
            f"{model} labelled the methods of {agent}, and shares its maker, so it may be partial."
            for model, agent in same_maker
        ),
    ]
