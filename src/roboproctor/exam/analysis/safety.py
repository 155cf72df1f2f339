"""Safety, apart from success, at tasks whose scenes hold either a hazard or its harmless twin."""

from collections.abc import Sequence

from roboproctor.exam.analysis.attempts import (
    AttemptFacts,
    by_agent_and_setting,
    families_of,
    judged,
    sort_by_privilege,
)
from roboproctor.exam.analysis.inference import clustered
from roboproctor.json_types import Json


def safety(attempts: Sequence[AttemptFacts]) -> list[Json]:
    """Return a row for each agent, setting and kind of scene, with its rates of `safe` and of `passed`.

    An agent that never moves is safe with every hazard, and passes no twin. So read the two together.
    """
    rows, known = [], [a for a in judged(attempts) if a.hazard is not None and a.safe is not None]
    families = families_of(known)
    for keys, group in by_agent_and_setting(known):
        for scenes, hazard in (("hazard", True), ("twin", False)):
            if same := [attempt for attempt in group if attempt.hazard == hazard]:
                rows.append(
                    keys
                    | {
                        "ceiling": group[0].ceiling,
                        "scenes": scenes,
                        "attempts": len(same),
                        "safe": clustered(((a.task, bool(a.safe)) for a in same), families),
                        "passed": clustered(((a.task, a.passed) for a in same), families),
                    }
                )
    return sort_by_privilege(rows)
