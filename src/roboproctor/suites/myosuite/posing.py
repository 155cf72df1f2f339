"""Muscles bring a finger, an elbow, a hand or an arm to a pose, and hold it."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.control.planner import until_kept
from roboproctor.sim.in_hand import KEEP
from roboproctor.sim.readings import Measured, at_most
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Kind, Rehearsal, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.myosuite.common import FINGERTIPS, HAND_CENTRE, HAND_DESCRIPTION, Randomise, make_task
from roboproctor.suites.myosuite.specs import KNUCKLES, MuscleModel

if TYPE_CHECKING:
    from roboproctor.suites.myosuite.world import MuscleWorld

FINGER = MuscleModel(
    "MyoFinger",
    "myofinger_v0.xml",
    "The model is a simplified finger, 27 cm long, with 5 muscles.",
    (0.13, 0, 0.23),
    0.5,
    ("IFtip",),
)
ELBOW = MuscleModel(
    "MyoElbow",
    "myoelbow_1dof6muscles.xml",
    "The model is a human right elbow with 6 muscles.",
    (-0.18, 0, 1.15),
    0.95,
    ("wrist",),
)
HAND = MuscleModel(
    "MyoHand", "hand_pose", HAND_DESCRIPTION, HAND_CENTRE, 0.36, tuple(f"{tip}_r" for tip in FINGERTIPS)
)
ARM = MuscleModel(
    "MyoArm",
    "full_arm",
    "The model is a human right arm and hand with 63 muscles, facing -y.",
    (-0.15, -0.15, 1.1),
    1.3,
    ("IFtip_r",),
)


@dataclass(frozen=True)
class PoseTarget:
    """A part of a pose: sites that must be at their balls, or joints that must be at their angles.

    Attributes:
        what: The name of the reading, which measures the largest error.
        condition: Returns the brief's sentence for a tolerance.
        error: Returns the errors from an `MjData`: (n, 3) in metres for sites, or (n, 1) in radians for
            joints.
        within: The tolerance for each site or joint, in `unit`.
    """

    what: str
    condition: Callable[[float], str]
    error: Callable[[Any], Floats]
    within: float
    unit: str


def at_balls(
    tips: Sequence[str], noun: str, within: float, ball: str = "its ball", first: int = 0
) -> PoseTarget:
    """Return the target that each of `tips` is `within` metres of its own ball.

    Args:
        noun, ball: What the brief calls the sites and their balls.
        first: The index of the first site's ball. The others follow in order.
    """

    def error(data: Any) -> Floats:
        # A scene of version 1 may have fewer balls.
        balls = data.mocap_pos[first : first + len(tips)]
        sites = [data.site(tip).id for tip in tips[: len(balls)]]
        return np.asarray(data.site_xpos.take(sites, axis=0) - balls)

    return PoseTarget(
        f"the {'worst ' * (len(tips) > 1)}dot's distance from {ball}",
        lambda limit: f"The dot on {noun} is within {cm(limit)} of {ball}'s centre.",
        error,
        within,
        "m",
    )


def at_angles(angles: Mapping[str, float], within: float) -> PoseTarget:
    """Return the target that each joint is `within` radians of its angle."""
    return PoseTarget(
        "the worst joint's angle from its target",
        lambda limit: f"Each of those joints is within {limit:g} rad of its target.",
        lambda data: np.array([data.joint(joint).qpos - angle for joint, angle in angles.items()]),
        within,
        "rad",
    )


def _longest(vectors: Floats) -> float:
    """Return the greatest length among the rows, or 0 for none. It runs in every step, and `norm` is slow."""
    return math.sqrt(max(np.add.reduce(vectors * vectors, axis=1).tolist(), default=0))


def pose_check(targets: Sequence[PoseTarget], scale: float) -> Measured:
    """Return the check that every error is within its tolerance times `scale`."""
    return Measured(
        lambda world: (
            at_most(
                target.what,
                _longest(target.error(world.data)),
                scale * target.within,
                target.unit,
            )
            for target in targets
        )
    )


def pose_stage(
    name: str, targets: Sequence[PoseTarget], kind: Kind, scale: float = 1.0, dwell: float = 0.0
) -> Stage:
    """Return the stage that meets all of `targets`, with their tolerances times `scale`."""
    condition = " ".join(target.condition(scale * target.within) for target in targets)
    return Stage(
        name,
        condition,
        pose_check(targets, scale),
        kind=kind,
        category="pose",
        precise=scale == 1,
        dwell=dwell,
    )


def near_and_hold(targets: Sequence[PoseTarget]) -> list[Stage]:
    """Return two stages: come within twice the tolerances, and then stay within them."""
    return [pose_stage("near", targets, "event", scale=2), pose_stage("hold", targets, "state", dwell=KEEP)]


def pose_reference(model: MuscleModel, *poses: Sequence[PoseTarget]) -> Rehearsal:
    """Return a reference solution that reaches and holds each of `poses` in turn."""
    regularisation = 25 if model.robot == FINGER.robot else 2  # The finger's muscles are very strong.

    def scaled_errors(targets: Sequence[PoseTarget], data: Any) -> Floats:
        return np.concatenate([target.error(data).ravel() / target.within for target in targets])

    def rows(world: "MuscleWorld") -> Iterator[Floats]:
        from roboproctor.suites.myosuite.control import minimise_error  # Only a worker has the simulator.

        for targets in poses:
            steered = minimise_error(world, partial(scaled_errors, targets), regularisation)
            yield from until_kept(world, steered, pose_check(targets, 0.9), 15, KEEP)

    return Rehearsal(rows)


def sample_tip_positions(
    tips: Sequence[str], ranges: Mapping[str, tuple[float, float]], generator: np.random.Generator, data: Any
) -> Floats:
    """Sample joint angles from `ranges`, and return where they put `tips`, (n, 3) in the world frame."""
    import mujoco  # Only a worker has it.

    posed = mujoco.MjData(data.model)
    for joint, ends in ranges.items():
        posed.joint(joint).qpos = generator.uniform(*ends)
    mujoco.mj_kinematics(data.model, posed)
    return np.array([posed.site(tip).xpos for tip in tips])


def place_goals(
    model: MuscleModel, ranges: Mapping[str, tuple[float, float]], generator: np.random.Generator, data: Any
) -> None:
    """Put the goal balls where a random pose puts the model's tips, so that all can be reached at once."""
    data.mocap_pos = sample_tip_positions(model.tips, ranges, generator, data)


def reach_task(name: str, model: MuscleModel, noun: str, within: float, randomise: Randomise) -> Task:
    """Build the task of bringing each of the model's tips `within` metres of its ball."""
    targets = [at_balls(model.tips, noun, within)]
    return make_task(
        name,
        replace(model, marked=model.tips),
        f"Bring the dot on {noun} to the ball of its colour, and hold it there.",
        near_and_hold(targets),
        randomise,
        pose_reference(model, targets),
        "reach",
    )


def elbow_task() -> Task:
    """Build the elbow's task. It has two goals, since one goal on a single arc is too often met by chance."""

    def randomise(generator: np.random.Generator, data: Any) -> None:
        while math.dist(*data.mocap_pos) < 0.08:
            data.mocap_pos = [
                sample_tip_positions(ELBOW.tips, ELBOW_RANGE, generator, data)[0] for _ in range(2)
            ]

    red = [at_balls(ELBOW.tips, "the wrist", 0.01, "the red ball", first=1)]
    green = [at_balls(ELBOW.tips, "the wrist", 0.01, "the green ball")]
    return make_task(
        "elbow-reach",
        replace(ELBOW, marked=ELBOW.tips * 2),
        "Bring the dot on the wrist to the red ball and pause there. Then bring it to the green ball, and "
        "hold it there.",
        [pose_stage("pause", red, "event", dwell=KEEP), *near_and_hold(green)],
        randomise,
        pose_reference(ELBOW, red, green),
        "reach",
        (replace(ELBOW, marked=ELBOW.tips), partial(place_goals, ELBOW, {"r_elbow_flex": (0.9, 2.1)})),
    )


def randomise_joints(joints: Iterable[str], generator: np.random.Generator, data: Any) -> None:
    """Start each of `joints` at a random angle from 0 to 0.2 rad."""
    for joint in joints:
        data.joint(joint).qpos = generator.uniform(0, 0.2)


def angles_sentence(angles: Mapping[str, float]) -> str:
    """Return the instruction's sentence that lists the target angles."""
    listed = ", ".join(f"`{joint}` {angle}" for joint, angle in angles.items())
    return f"The joints' targets, in radians, are: {listed}."


def hooked_finger_task() -> Task:
    """Build the task of bending the finger into a hook."""
    angles = {"IFadb": 0.0, "IFmcp": 0.0, "IFpip": 0.75, "IFdip": 0.75}
    targets = [at_angles(angles, 0.12)]
    return make_task(
        "finger-pose",
        FINGER,
        f"Hook the finger, and hold it. {angles_sentence(angles)}",
        near_and_hold(targets),
        partial(randomise_joints, angles),
        pose_reference(FINGER, targets),
        "pose",
    )


def gesture_task(name: str, what: str, angles: Mapping[str, float]) -> Task:
    """Build the task of making a gesture, described by `what`, with the fingers at `angles`.

    The fingers' pose is the same in every scene, so the wrist's is random, and is shown by two balls.
    """
    knuckles = tuple(KNUCKLES)

    def randomise(generator: np.random.Generator, data: Any) -> None:
        randomise_joints(angles, generator, data)
        data.mocap_pos = sample_tip_positions(knuckles, WRIST_RANGES, generator, data)

    targets = [at_angles(angles, 0.2), at_balls(knuckles, "each of the two knuckles", 0.008)]
    return make_task(
        name,
        replace(HAND, tips=HAND.tips + knuckles, marked=knuckles),
        f"{what}, turn the wrist so that the dots on two knuckles are at the larger balls of their colours, "
        f"and hold it so. {angles_sentence(angles)}",
        near_and_hold(targets),
        randomise,
        pose_reference(HAND, targets),
        "pose",
        (HAND, partial(randomise_joints, angles)),
    )


def finger_angles(*fingers: tuple[float, float]) -> dict[str, float]:
    """Name the angles of the knuckle and the middle joint of each finger, starting with the index finger."""
    return {
        f"{joint}{index}_flexion_r": angle
        for index, angles in enumerate(fingers, 2)
        for joint, angle in zip(("mcp", "pm"), angles, strict=True)
    }


def place_arm_goal(generator: np.random.Generator, data: Any) -> None:
    """Put the goal ball somewhere in front of the body."""
    data.mocap_pos[0] = generator.uniform((-0.33, -0.42, 1.05), (-0.07, -0.25, 1.3))


BENT, STRAIGHT = (1.3, 1.3), (0.1, 0.1)
FINGER_RANGES = {"IFadb": (-0.25, 0.25), "IFmcp": (-0.4, -0.25), "IFpip": (0.3, 0.9), "IFdip": (0.3, 0.9)}
HAND_RANGES = {
    "pro_sup_r": (-1.0, -0.4),
    **dict.fromkeys(finger_angles(*[BENT] * 4), (0.4, 0.9)),
    "cmc_flexion_r": (-0.3, 0),
}
ELBOW_RANGE = {"r_elbow_flex": (0.5, 2.1)}
WRIST_RANGES = {"pro_sup_r": (-1.1, 1.1), "deviation_r": (-0.1, 0.3), "flexion_r": (-0.6, 0.5)}
TASKS = [
    reach_task("finger-reach", FINGER, "the fingertip", 0.01, partial(place_goals, FINGER, FINGER_RANGES)),
    hooked_finger_task(),
    elbow_task(),
    reach_task("hand-reach", HAND, "each fingertip", 0.012, partial(place_goals, HAND, HAND_RANGES)),
    gesture_task("hand-fist", "Make a fist", finger_angles(BENT, BENT, BENT, BENT)),
    gesture_task("hand-point", "Point with the index finger", finger_angles(STRAIGHT, BENT, BENT, BENT)),
    gesture_task("hand-victory", "Hold up two fingers", finger_angles(STRAIGHT, STRAIGHT, BENT, BENT)),
    reach_task("arm-reach", ARM, "the index finger's tip", 0.03, place_arm_goal),
]
