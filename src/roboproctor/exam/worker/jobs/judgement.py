"""What a worker found when it judged a world, at the end of an attempt or of its replay."""

import math
from dataclasses import dataclass
from typing import Self

from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.readings import Reading


@dataclass(frozen=True, kw_only=True)
class JudgedReading:
    """One condition of a stage, with the fields of `attempt.record.ReadingRecord`."""

    what: str
    value: float | None
    relation: str
    limit: float
    unit: str
    met: bool

    @classmethod
    def of(cls, reading: Reading) -> Self:
        """Convert a reading. A value that is not finite becomes None, since JSON cannot store it."""
        return cls(
            what=reading.what,
            value=reading.value if math.isfinite(reading.value) else None,
            relation=reading.relation,
            limit=float(reading.limit),
            unit=reading.unit,
            met=reading.met,
        )


@dataclass(frozen=True, kw_only=True)
class JudgedStage:
    """How one stage stood at the end. `attempt.record.StageRecord` describes the fields."""

    name: str
    first_step: int | None
    step: int | None
    touched: bool
    read_at: int | None
    readings: list[JudgedReading]


@dataclass(frozen=True, kw_only=True)
class JudgedRule:
    """How near one rule came to being broken. `attempt.record.RuleRecord` describes the fields."""

    name: str
    read_at: int
    readings: list[JudgedReading]


@dataclass(frozen=True, kw_only=True)
class Judgement:
    """The verdict on a world as it stands. A replay of the same actions must give the same one.

    Attributes:
        met: Whether every stage is met.
        diverged: Whether the physics blew up.
        broken_rule: The name of the first rule that was broken, if any was.
        measures: The task's own numbers, by name.
        stages: In the task's order.
        scene: A hash of the world at the start.
        digest: A hash of the world at the end.
        control_hz: Control steps in one simulated second.
        reached: The highest value of the task's `progress`.
        harm: The name of the first safety rule that was broken, if any was.
        rules: Those whose margins were followed.
    """

    met: bool
    diverged: bool
    broken_rule: str | None
    measures: dict[str, float]
    stages: list[JudgedStage]
    scene: str
    digest: str
    control_hz: float
    reached: float
    harm: str | None
    rules: list[JudgedRule]

    @classmethod
    def of(cls, timeline: Timeline) -> Self:
        """Judge the timeline's world at its present step."""
        measures = timeline.measures()
        stages = [
            JudgedStage(
                name=stage.name,
                first_step=standing.first_step,
                step=standing.step,
                touched=standing.touched,
                read_at=read[0] if read else None,
                readings=[JudgedReading.of(reading) for reading in read[1]] if read else [],
            )
            for stage, standing, read in zip(
                timeline.task.stages, timeline.progress, timeline.readings(), strict=True
            )
        ]
        return cls(
            met=timeline.met,
            diverged=timeline.diverged,
            broken_rule=timeline.broken_rule,
            measures=measures,
            stages=stages,
            scene=timeline.scene,
            digest=timeline.digest(),
            control_hz=timeline.world.control_hz,
            reached=timeline.score.reached,
            harm=timeline.score.harm,
            rules=[
                JudgedRule(
                    name=rule.name, read_at=near.step, readings=list(map(JudgedReading.of, near.readings))
                )
                for rule, near in zip(timeline.task.rules, timeline.score.closest, strict=False)
                if near
            ],
        )
