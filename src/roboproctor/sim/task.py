"""Tasks and their stages. Defining one builds no simulator."""

import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field, replace
from itertools import islice
from numbers import Real
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from roboproctor.client.robot import Ended, Robot
from roboproctor.errors import BadInput
from roboproctor.sim.world import Floats, World

Category = Literal["material", "body", "relation", "dynamic", "mechanism", "pose", "competition"]
Kind = Literal["state", "event"]
Embodiment = Literal[
    "arm", "dual-arm", "hand", "humanoid", "mobile", "quadruped", "aerial", "musculoskeletal", "vehicle"
]

_ROWS_A_CALL = 5000


def _require_one_of(what: str, value: str, vocabulary: Any) -> None:
    if value not in get_args(vocabulary):
        raise BadInput(f"{what} is {value!r}, but must be one of: {', '.join(get_args(vocabulary))}.")


@dataclass(frozen=True)
class Stage:
    """A change in the world that the task requires. It can be met only once those before it have been.

    Attributes:
        name: What records and reports call it, such as "grasp".
        condition: All that `check` tests, tolerances included. The brief quotes it.
        check: Whether the condition holds now. A pure function of the world, called after each step.
            A `Measured` check also records what each of its conditions measured.
        category: The kind of skill, by which reports group failures: "material", "body", "relation",
            "dynamic", "mechanism", "pose" or "competition".
        kind: A "state" must still hold when the world is judged; an "event" stands once it happened.
        precise: Whether it takes accuracy of about a centimetre or better.
        target: The object that the robot handles in this stage, to record whether it was ever touched.
        after: The earlier stages that must come first, where the order is partly free. By default that is
            the one before it in the list.
        dwell: Seconds for which the check must hold without a break.
        while_settling: Whether it may first be met after the attempt has ended, while the robot holds
            still. The brief says so. It suits a last stage in which something only has to come to rest.
    """

    name: str
    condition: str
    check: Callable[[Any], bool]
    _: KW_ONLY
    category: Category
    kind: Kind = "state"
    precise: bool = False
    target: str | None = None
    after: tuple[str, ...] | None = None
    dwell: float = 0.0
    while_settling: bool = False

    def __post_init__(self) -> None:
        _require_one_of(f"The category of stage {self.name!r}", self.category, Category)
        _require_one_of(f"The kind of stage {self.name!r}", self.kind, Kind)

    @property
    def terms(self) -> str:
        """The brief's words for it: its condition, how long that must last, and whether settling counts."""
        return (
            self.condition
            + f" This must last {self.dwell:g} s without a break." * bool(self.dwell)
            + " It may first be met while the robot holds still at the end." * self.while_settling
        )


@dataclass(frozen=True)
class Rule:
    """Something that must never happen, such as a fall. From then on no stage can be met.

    Attributes:
        name: What records call it, such as "fall".
        condition: All that `check` tests. The brief quotes it.
        check: Whether the rule is being broken now. Called after each step. If it is `Measured`, a task that
            has `progress` records how near it came.
        example: Takes a world from step 0 to a state that breaks the rule. It is needed only where
            `roboproctor check` finds no such state by itself.
        safety: Whether breaking it does harm. Reports count such rules apart from success.
    """

    name: str
    condition: str
    check: Callable[[Any], bool]
    example: Callable[[Any], object] | None = None
    safety: bool = False


@dataclass(frozen=True)
class ProgressMeasure:
    """How far an attempt has got, on a scale that is finer than pass or fail.

    The record keeps the highest value on the path to the end, up to the step at which a rule was broken.

    Attributes:
        what: The quantity in a few words, such as "poses reached" or "metres walked".
        goal: Its value in an attempt that passes.
        read: Gives it for the world as it stands, and is called after each step. By default it is the number
            of stages that have been met.
    """

    what: str
    goal: float
    read: Callable[[Any], float] | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.goal, Real) and 0 < self.goal < math.inf):
            raise BadInput(f"The goal of {self.what!r} is {self.goal!r}, but must be a number above 0.")


@dataclass(frozen=True)
class Rehearsal:
    """A reference solution that is worked out on a private copy of the scene, and then played.

    The copy is what `practice` allows any agent. This suits search, and feedback at every step, which would
    be too slow in real time.

    Attributes:
        rows: Given the copy, yields action rows. Each is played on the copy before the next is asked for.
    """

    rows: Callable[[Any], Iterable[ArrayLike]]

    def work_out(self, world: World, seconds: float) -> list[Floats]:
        """Play the solution on `world` for up to `seconds`, and return its rows, clipped to range."""
        low, high = np.array([(column.low, column.high) for column in world.columns]).T
        played = []
        for row in islice(self.rows(world), round(seconds * world.control_hz)):
            played.append(np.clip(np.asarray(row, float), low, high))
            world.step(played[-1])
        return played


@dataclass(frozen=True, kw_only=True)
class Task:
    """A robot, a scene generator, an instruction and its stages. It is passed when every stage is met.

    Attributes:
        id: "suite/name", in lower case.
        robot: The robot's name, such as "UR5e".
        embodiment: The kind of robot: "arm", "dual-arm", "hand", "humanoid", "mobile", "quadruped",
            "aerial", "musculoskeletal" or "vehicle".
        instruction: What the agent is asked to do.
        stages: What must happen, in order.
        scene: Builds the world of a seed, and depends on nothing else.
        reference: A solution that plays through the client, with every switch on.
        horizon: Simulated seconds after which the attempt ends.
        settle: Simulated seconds for which the robot holds still before the world is judged.
        rules: What must never happen.
        measures: By name, numbers to read from the world when it is judged, such as goals scored.
        practice: Whether it allows `practice` in every setting.
        family: Shared by tasks that are one problem: its levels, or the same job on other robots. Families
            are the independent unit in statistics. By default a task is a family of its own.
        level: Its step of difficulty within the family, from 1.
        version: Raise it whenever the scenes, physics, sensors or checks change.
        earlier_scenes: By version, what `scene` was, where it differed from today's. Stored attempts of
            that version are drawn and replayed on it.
        progress: How far an attempt has got, short of a pass.
        hazard: For a task with a hazard and a harmless twin: whether the scene of a seed has the hazard.
        sensor_reference: A solution that needs no switch: it has the sensors alone, and one try.
        slow_reference: Whether the reference takes so long that five seeds make a proof, in place of ten.
    """

    id: str
    robot: str
    embodiment: Embodiment
    instruction: str
    stages: Sequence[Stage]
    scene: Callable[[int], World]
    reference: Callable[[Robot], None] | Rehearsal | None = None
    horizon: float = 120.0
    settle: float = 1.0
    rules: Sequence[Rule] = ()
    measures: Mapping[str, Callable[[Any], float]] = field(default_factory=dict)
    practice: bool = False
    family: str | None = None
    level: int | None = None
    version: int = 1
    earlier_scenes: Mapping[int, Callable[[int], World]] = field(default_factory=dict)
    progress: ProgressMeasure | None = None
    hazard: Callable[[int], bool] | None = None
    sensor_reference: Callable[[Robot], None] | None = None
    slow_reference: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,63}/[a-z0-9][a-z0-9_-]{0,63}", self.id):
            raise BadInput(f"Task id {self.id!r} must be suite/name, in lower-case letters, digits, - and _.")
        _require_one_of(f"The embodiment of {self.id}", self.embodiment, Embodiment)
        names = [stage.name for stage in self.stages]
        if not names or len(set(names)) < len(names):
            raise BadInput(f"{self.id} needs at least one stage, and a different name for each.")
        for index, stage in enumerate(self.stages):
            if not set(stage.after or ()) <= set(names[:index]):
                raise BadInput(
                    f"Stage {stage.name} of {self.id} comes after {stage.after}. That must be a tuple of "
                    f"the names of earlier stages: {', '.join(names[:index]) or 'there are none'}."
                )
        if not (0 < self.horizon <= 3600 and 0 <= self.settle <= 60):
            raise BadInput(f"{self.id} needs a horizon of up to 3600 s, and a settling time of 0 to 60 s.")
        if self.family is not None and not re.fullmatch(r"[a-z0-9][a-z0-9_/-]{0,128}", str(self.family)):
            raise BadInput(f"The family of {self.id} must be in lower-case letters, digits, /, - and _.")
        for name, number in (("version", self.version), ("level", 1 if self.level is None else self.level)):
            if type(number) is not int or number < 1:
                raise BadInput(f"The {name} of {self.id} is {number!r}, but must be a whole number from 1.")

    @property
    def suite(self) -> str:
        """The name of its suite: the part of the id before the slash."""
        return self.id.partition("/")[0]

    @property
    def family_id(self) -> str:
        """The name of its family, as records and reports give it."""
        return self.family or self.id

    def with_scenes_of(self, version: int) -> "Task":
        """Return the task with the scenes of an earlier `version`, and today's checks."""
        return replace(self, scene=self.earlier_scenes[version]) if version in self.earlier_scenes else self

    def solve(self, robot: Robot, seed: int) -> None:
        """Play the reference solution on `robot`, which is at the start of the scene of `seed`.

        If the setting allows `verdict` and the task is not met by then, the robot holds still until it is,
        for up to the settling time.
        """
        assert self.reference
        if isinstance(self.reference, Rehearsal):
            rows = self.reference.work_out(self.scene(seed), self.horizon)
            for at in range(0, len(rows), _ROWS_A_CALL):  # All are planned before real time needs them.
                robot.act(rows[at : at + _ROWS_A_CALL], at, wait=at + _ROWS_A_CALL >= len(rows))
        else:
            self.reference(robot)
        with suppress(Ended):
            for _ in range(round(self.settle * robot.spec()["control_hz"])):
                if "verdict" not in robot.spec()["allowed"] or robot.verdict():
                    break
                robot.act([robot.spec()["action"]["hold"]], wait=True)
