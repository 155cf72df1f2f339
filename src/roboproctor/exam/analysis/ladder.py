"""The privilege ladder: how much exact state and resets help an agent, compared with a second try."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from roboproctor.exam.analysis.attempts import AttemptFacts, families_of, grouped
from roboproctor.exam.analysis.inference import clustered
from roboproctor.json_types import Json

RUNGS = ("standard", "standard+state", "standard+resets", "standard+resets+state", "privileged")
SECOND_TRY = "second try"


def ladder(contestants: Sequence[AttemptFacts]) -> Iterator[Json]:
    """Yield each agent's success on each rung, and the share of its `standard` failures that pass there.

    Only scenes on which the agent has a verdict at every rung that it sat are counted.
    """
    families = families_of(contestants)
    on_ladder = (attempt for attempt in contestants if attempt.setting in RUNGS)
    for (agent, limits), group in grouped(on_ladder, lambda a: (a.agent, a.limits)).items():
        rungs = {
            rung: grouped(same, lambda a: a.scene)
            for rung, same in grouped(group, lambda a: a.setting).items()
        }
        scenes = sorted(set.intersection(*(set(by_scene) for by_scene in rungs.values())))
        if RUNGS[0] not in rungs or len(rungs) < 2 or not scenes:
            continue
        failures = [a for scene in scenes for a in rungs[RUNGS[0]][scene] if not a.passed]
        for rung in filter(rungs.__contains__, RUNGS):
            shares = ((scene[0], fmean(a.passed for a in rungs[rung][scene])) for scene in scenes)
            rate = clustered(shares, families)
            # At the lowest rung, the other repeats of a failed attempt's scene are its second tries.
            retries = [(f, [a.passed for a in rungs[rung][f.scene] if a is not f]) for f in failures]
            recovered = {
                name: clustered(
                    (
                        (f.task, fmean(again))
                        for f, again in retries
                        if again and kind in (None, _failed_at_precise_stage(f))
                    ),
                    families,
                )
                for name, kind in (("all", None), ("precise", True), ("coarse", False))
            }
            yield {
                "agent": agent,
                "limits": limits,
                "rung": rung,
                "scenes": len(scenes),
                "success": rate,
                "recovered_by": SECOND_TRY if rung == RUNGS[0] else rung,
                "recovered": recovered,
            }


def _failed_at_precise_stage(failure: AttemptFacts) -> bool | None:
    return (
        None
        if failure.stages is None or failure.failed_at is None
        else failure.stages[failure.failed_at].precise
    )
