"""What repeated attempts at one scene show: pass@k, pass^k, and where the variance comes from."""

from collections import Counter
from collections.abc import Sequence
from math import comb

from roboproctor.exam.analysis.attempts import (
    AttemptFacts,
    by_agent_and_setting,
    families_of,
    grouped,
    judged,
)
from roboproctor.exam.analysis.inference import clustered, variance_components
from roboproctor.json_types import Json

MAX_K = 10


def repeats(attempts: Sequence[AttemptFacts]) -> list[Json]:
    """Return pass@k, pass^k and the variance components, for each agent and setting that has repeats.

    k goes up to the commonest number of repeats, or `MAX_K`. Scenes with fewer repeats than that are left out
    of pass@k and pass^k.
    """
    rows, families = [], families_of(attempts)
    for keys, group in by_agent_and_setting(judged(attempts)):
        scenes = {
            scene: [float(a.passed) for a in same]
            for scene, same in grouped(group, lambda a: a.scene).items()
        }
        counts = Counter(len(values) for values in scenes.values() if len(values) > 1)
        if not counts:
            continue
        max_k = min(counts.most_common(1)[0][0], MAX_K)
        tried = [
            (task, len(values), int(sum(values)))
            for (task, _), values in scenes.items()
            if len(values) >= max_k
        ]
        by_task: dict[str, list[list[float]]] = {}
        for (task, _), values in scenes.items():
            by_task.setdefault(task, []).append(values)
        curve = [
            {
                "k": k,
                "pass_at_k": clustered(((t, 1 - comb(n - c, k) / comb(n, k)) for t, n, c in tried), families),
                "pass_hat_k": clustered(((t, comb(c, k) / comb(n, k)) for t, n, c in tried), families),
            }
            for k in range(1, max_k + 1)
        ]
        rows.append(
            keys
            | {
                "ceiling": group[0].ceiling,
                "scenes": len(tried),
                "by_k": curve,
                "variance": variance_components(list(by_task.values())),
            }
        )
    return rows
