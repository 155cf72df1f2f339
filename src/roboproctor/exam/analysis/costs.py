"""What success costs, and which agents are on the Pareto frontier of cost and success."""

from collections.abc import Sequence

from roboproctor.exam.analysis.attempts import AttemptFacts, by_agent_and_setting, families_of, grouped
from roboproctor.exam.analysis.inference import clustered
from roboproctor.exam.analysis.rates import mean_of
from roboproctor.json_types import Json

MEASURES = ("cost_usd", "tokens", "seconds")


def costs(contestants: Sequence[AttemptFacts]) -> list[Json]:
    """Return each agent's success rate, and its mean dollars, tokens and seconds for an attempt.

    A row's `frontier` lists the measures by which no other agent in the setting dominates it.
    """
    found, families = [], families_of(contestants)
    for same in grouped(contestants, lambda a: a.condition).values():
        rows: list[Json] = [
            keys
            | {"success": clustered(((a.task, a.passed) for a in group), families)}
            | {m: mean_of(group, m) for m in MEASURES}
            for keys, group in by_agent_and_setting(same)
        ]
        for row in rows:
            rate, cost = row["success"]["rate"], row["cost_usd"]
            row["usd_per_pass"] = cost / rate if rate and cost is not None else None
            row["frontier"] = [
                m for m in MEASURES if row[m] is not None and not any(_dominates(o, row, m) for o in rows)
            ]
        found += rows
    return [row for row in found if any(row[measure] is not None for measure in MEASURES)]


def _dominates(one: Json, other: Json, measure: str) -> bool:
    if one[measure] is None:
        return False
    saving, gain = other[measure] - one[measure], one["success"]["rate"] - other["success"]["rate"]
    return bool(saving >= 0 and gain >= 0 and saving + gain > 0)
