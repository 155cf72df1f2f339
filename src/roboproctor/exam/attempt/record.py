"""What is stored of one attempt. Fields are only ever added, with defaults, so old records keep opening."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from roboproctor.exam.session.clocks import Timing

FORMAT = 1
BLOW_UP = "the actions made the simulation blow up"

Outcome = Literal["passed", "failed", "no_verdict"]


class ReadingRecord(Struct, frozen=True, kw_only=True):
    """One condition of a stage, as `sim.readings.Reading` describes it. A yes is 1, and a no is 0."""

    what: str
    value: float | None
    """None if it was not a finite number."""
    relation: str
    limit: float
    unit: str
    met: bool


class StageRecord(Struct, frozen=True, kw_only=True):
    name: str
    category: str
    kind: str
    precise: bool
    step: int | None
    """From which step it was met until the end, or None if it was not met then."""
    first_step: int | None
    """When it first held. A state may have held, and been undone."""
    touched: bool | None
    """Whether the robot ever touched the stage's target, or None if it has none."""
    readings: list[ReadingRecord] = []
    """What its conditions measured, if it was ever under way: an event at its closest, a state at the end."""
    read_at: int | None = None
    """The step of those readings."""


class Record(Struct, frozen=True, kw_only=True):
    """One agent on one scene in one setting, once. docs/runs.md describes each field."""

    format: int = FORMAT
    task: str
    robot: str
    embodiment: str
    agent: str
    setting: str
    seed: int
    repeat: int
    outcome: Outcome
    reason: str
    ceiling: bool
    isolation: str
    time_limit: float
    slowdown: float | None
    source: str
    fingerprint: str
    versions: dict[str, str]
    started_at: float
    tries: int = 1
    harness: str | None = None
    harness_version: str | None = None
    provider: str | None = None
    base_url: str | None = None
    model: str | None = None
    effort: str | None = None
    attempt_budget: float | None = None
    packages: dict[str, str] = {}
    gpu: str | None = None
    family: str | None = None
    level: int | None = None
    task_version: int = 1
    exam_version: int = 1
    passes_blind: bool = False
    program_hash: str | None = None
    package_hashes: dict[str, str] = {}
    asked_effort: str | None = None
    memory_limit: int | None = None
    process_limit: int | None = None

    # What follows is known only once the world was judged.
    ended_by: str | None = None
    exit_code: int | None = None
    claim: str | None = None
    stages: list[StageRecord] = []
    broken_rule: str | None = None
    blew_up: bool = False
    measures: dict[str, float] = {}
    steps: int | None = None
    simulated_steps: int | None = None
    control_hz: float | None = None
    seconds: float | None = None
    calls: int | None = None
    refusals: int | None = None
    resets: int | None = None
    clipped: int | None = None
    dropped: int | None = None
    timing: Timing | None = None
    stalled_seconds: float | None = None
    scene: str | None = None
    digest: str | None = None
    worker_peak_mb: int | None = None
    left_out: list[str] = []

    cost_usd: float | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    model_calls: int | None = None
    unmetered_calls: int | None = None

    def __post_init__(self) -> None:
        if self.exam_version == 1 and self.reason == BLOW_UP:  # Those records say it only in words.
            force_setattr(self, "blew_up", True)

    @property
    def failed_stage(self) -> StageRecord | None:
        """The first stage that was not met, if the attempt failed."""
        unmet = (stage for stage in self.stages if stage.step is None)
        return next(unmet, None) if self.outcome == "failed" else None
