"""What providers did to judged attempts: stopping the model, and serving another than was asked for."""

from collections import Counter
from collections.abc import Iterator, Sequence

from roboproctor.exam.analysis.attempts import AttemptFacts, by_agent_and_setting, grouped, judged
from roboproctor.exam.analysis.identity import UNKNOWN
from roboproctor.json_types import Json
from roboproctor.llm.warnings import is_same_model

ENDINGS = ("safety_filter", "context")


def model_endings(attempts: Sequence[AttemptFacts]) -> Iterator[Json]:
    """Yield, for each agent and setting that has any, how many attempts ended in each of `ENDINGS`."""
    agents = {attempt.agent for attempt in attempts if attempt.ended_by in ENDINGS}
    for keys, group in by_agent_and_setting(a for a in judged(attempts) if a.agent in agents):
        counts = Counter(attempt.ended_by for attempt in group)
        if any(counts[ending] for ending in ENDINGS):
            yield keys | {ending: counts[ending] for ending in ENDINGS} | {"of": len(group)}


def other_models(attempts: Sequence[AttemptFacts]) -> Iterator[Json]:
    """Yield each agent whose replies named several models, or one that it did not ask for.

    `served` has the number of attempts that each model took part in.
    """
    for agent, group in grouped((a for a in judged(attempts) if a.served_models), lambda a: a.agent).items():
        asked, served = group[0].identity.model, Counter(name for a in group for name in a.served_models)
        asked = None if asked == UNKNOWN else asked
        if len(served) > 1 or (asked and not is_same_model(asked, *served)):
            yield {"agent": agent, "asked": asked, "served": dict(served.most_common())}


def describe_other_models(row: Json) -> str:
    """Put a row of `other_models` in a sentence."""
    served = ", ".join(f"{name} in {count}" for name, count in list(row["served"].items())[:5])
    asked = f" It asked for {row['asked']}." if row["asked"] else ""
    return f"The models that answered {row['agent']}, by attempts, were: {served}.{asked}"
