"""Whether agents pass the same scenes, and which tasks none passes."""

from collections.abc import Iterator, Sequence
from itertools import permutations

from roboproctor.exam.analysis.attempts import AttemptFacts, families_of, grouped
from roboproctor.exam.analysis.inference import clustered
from roboproctor.json_types import Json


def overlap(contestants: Sequence[AttemptFacts]) -> Iterator[Json]:
    """Yield, for each setting, how the agents' passes overlap, and what the best k pass together.

    Only an agent's first attempt at a scene counts, so that repeats give no advantage. `pairs` uses the
    scenes that those two agents share, and `best` the scenes that all share.
    """
    families = families_of(contestants)
    for (setting, limits), group in grouped(contestants, lambda a: a.condition).items():
        firsts = {
            agent: {a.scene: a.passed for a in sorted(own, key=lambda a: -a.repeat)}
            for agent, own in grouped(group, lambda a: a.agent).items()
        }
        if len(firsts) < 2:
            continue
        scenes = sorted(set.intersection(*map(set, firsts.values())))
        passes = {agent: {scene for scene in scenes if own[scene]} for agent, own in firsts.items()}
        ranked, union, best = sorted(passes, key=lambda agent: -len(passes[agent])), set(), []
        for count, agent in enumerate(ranked if scenes else (), 1):
            union |= passes[agent]
            unique = passes[agent].difference(*(own for other, own in passes.items() if other != agent))
            rate = clustered(((scene[0], scene in union) for scene in scenes), families)
            best.append(
                {
                    "k": count,
                    "agent": agent,
                    "passes": len(passes[agent]),
                    "unique": len(unique),
                    "union": rate,
                }
            )
        pairs = [
            {"a": a, "b": b}
            | clustered(
                (
                    (scene[0], firsts[b][scene])
                    for scene, passed in firsts[a].items()
                    if passed and scene in firsts[b]
                ),
                families,
            )
            for a, b in permutations(ranked, 2)
        ]
        yield {
            "setting": setting,
            "limits": limits,
            "scenes": len(scenes),
            "agents": ranked,
            "pairs": pairs,
            "best": best,
        }


def unpassed(contestants: Sequence[AttemptFacts]) -> Iterator[Json]:
    """Yield each task and setting in which no attempt of any agent passed."""
    for ((setting, limits), task), group in grouped(contestants, lambda a: (a.condition, a.task)).items():
        if not any(attempt.passed for attempt in group):
            yield {"task": task, "setting": setting, "limits": limits, "attempts": len(group)}
