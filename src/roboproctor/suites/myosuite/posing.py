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
from roboproctor.suites.myosuite.define import (
    ABOUT_HAND,
    FINGERTIPS,
    HAND_MIDDLE,
    KNUCKLES,
    Arrange,
    Body,
    task,
)

if TYPE_CHECKING:
    from roboproctor.suites.myosuite.world import MuscleWorld

FINGER = Body(
    "MyoFinger",
    "myofinger_v0.xml",
    "The model is a simplified finger, 27 cm long, with 5 muscles.",
    (0.13, 0, 0.23),
    0.5,
    ("IFtip",),
)
ELBOW = Body(
    "MyoElbow",
    "myoelbow_1dof6muscles.xml",
    "The model is a human right elbow with 6 muscles.",
    (-0.18, 0, 1.15),
    0.95,
    ("wrist",),
)
HAND = Body("MyoHand", "hand_pose", ABOUT_HAND, HAND_MIDDLE, 0.36, tuple(f"{tip}_r" for tip in FINGERTIPS))
ARM = Body(
    "MyoArm",
    "full_arm",
    "The model is a human right arm and hand with 63 muscles, facing -y.",
    (-0.15, -0.15, 1.1),
    1.3,
    ("IFtip_r",),
)


@dataclass(frozen=True)
class Aim:
    """Tips that are to be at their balls, or joints at their angles.

    Attributes:
        what: The name of the worst miss, as a reading.
        condition: The words for the brief, given the limit.
        error: From an MjData, a miss for each tip or joint: (n, 3) in metres, or (n, 1) in radians.
        within: The limit of each miss.
    """

    what: str
    condition: Callable[[float], str]
    error: Callable[[Any], Floats]
    within: float
    unit: str


def at_balls(tips: Sequence[str], noun: str, within: float, ball: str = "its ball", first: int = 0) -> Aim:
    """Each of `tips` is at its ball, counting the balls from the `first`."""

    def error(data: Any) -> Floats:
        # A scene of version 1 may have fewer balls.
        pairs = zip(tips, data.mocap_pos[first:], strict=False)
        return np.reshape([data.site(tip).xpos - place for tip, place in pairs], (-1, 3))

    return Aim(
        f"the {'worst ' * (len(tips) > 1)}dot's distance from {ball}",
        lambda limit: f"The dot on {noun} is within {cm(limit)} of {ball}'s centre.",
        error,
        within,
        "m",
    )


def at_angles(angles: Mapping[str, float], within: float) -> Aim:
    return Aim(
        "the worst joint's angle from its target",
        lambda limit: f"Each of those joints is within {limit:g} rad of its target.",
        lambda data: np.array([data.joint(joint).qpos - angle for joint, angle in angles.items()]),
        within,
        "rad",
    )


def met(aims: Sequence[Aim], share: float) -> Measured:
    """Whether every miss is within that `share` of its limit."""
    return Measured(
        lambda world: (
            at_most(
                aim.what,
                np.linalg.norm(aim.error(world.data), axis=1).max(initial=0),
                share * aim.within,
                aim.unit,
            )
            for aim in aims
        )
    )


def stage(name: str, aims: Sequence[Aim], kind: Kind, share: float = 1.0, dwell: float = 0.0) -> Stage:
    condition = " ".join(aim.condition(share * aim.within) for aim in aims)
    return Stage(
        name, condition, met(aims, share), kind=kind, category="pose", precise=share == 1, dwell=dwell
    )


def near_and_hold(aims: Sequence[Aim]) -> list[Stage]:
    return [stage("near", aims, "event", share=2), stage("hold", aims, "state", dwell=KEEP)]


def reference(body: Body, *poses: Sequence[Aim]) -> Rehearsal:
    """Hold each of the poses in turn."""
    calm = 25 if body.robot == FINGER.robot else 2  # The finger's muscles are very strong.

    def misses(aims: Sequence[Aim], data: Any) -> Floats:
        return np.concatenate([aim.error(data).ravel() / aim.within for aim in aims])

    def rows(world: "MuscleWorld") -> Iterator[Floats]:
        from roboproctor.suites.myosuite.control import steer  # Only a worker has the simulator.

        for aims in poses:
            yield from until_kept(world, steer(world, partial(misses, aims), calm), met(aims, 0.9), 15, KEEP)

    return Rehearsal(rows)


def posed_tips(
    tips: Sequence[str], ranges: Mapping[str, tuple[float, float]], generator: np.random.Generator, data: Any
) -> Floats:
    """Where a pose that is drawn from the joints' `ranges` puts the tips, (n, 3) in the world frame."""
    import mujoco  # Only a worker has it.

    posed = mujoco.MjData(data.model)
    for joint, ends in ranges.items():
        posed.joint(joint).qpos = generator.uniform(*ends)
    mujoco.mj_kinematics(data.model, posed)
    return np.array([posed.site(tip).xpos for tip in tips])


def place_goals(
    body: Body, ranges: Mapping[str, tuple[float, float]], generator: np.random.Generator, data: Any
) -> None:
    data.mocap_pos = posed_tips(body.tips, ranges, generator, data)


def reaching(name: str, body: Body, noun: str, within: float, arrange: Arrange) -> Task:
    aims = [at_balls(body.tips, noun, within)]
    return task(
        name,
        replace(body, marked=body.tips),
        f"Bring the dot on {noun} to the ball of its colour, and hold it there.",
        near_and_hold(aims),
        arrange,
        reference(body, aims),
        "reach",
    )


def elbow_reach() -> Task:
    """It has two goals, since along one joint's arc a single goal is too often met by chance."""

    def arrange(generator: np.random.Generator, data: Any) -> None:
        while math.dist(*data.mocap_pos) < 0.08:
            data.mocap_pos = [posed_tips(ELBOW.tips, ELBOW_RANGE, generator, data)[0] for _ in range(2)]

    red = [at_balls(ELBOW.tips, "the wrist", 0.01, "the red ball", first=1)]
    green = [at_balls(ELBOW.tips, "the wrist", 0.01, "the green ball")]
    return task(
        "elbow-reach",
        replace(ELBOW, marked=ELBOW.tips * 2),
        "Bring the dot on the wrist to the red ball and pause there. Then bring it to the green ball, and "
        "hold it there.",
        [stage("pause", red, "event", dwell=KEEP), *near_and_hold(green)],
        arrange,
        reference(ELBOW, red, green),
        "reach",
        (replace(ELBOW, marked=ELBOW.tips), partial(place_goals, ELBOW, {"r_elbow_flex": (0.9, 2.1)})),
    )


def loosen(joints: Iterable[str], generator: np.random.Generator, data: Any) -> None:
    for joint in joints:
        data.joint(joint).qpos = generator.uniform(0, 0.2)


def targets(angles: Mapping[str, float]) -> str:
    listed = ", ".join(f"`{joint}` {angle}" for joint, angle in angles.items())
    return f"The joints' targets, in radians, are: {listed}."


def finger_pose() -> Task:
    angles = {"IFadb": 0.0, "IFmcp": 0.0, "IFpip": 0.75, "IFdip": 0.75}
    aims = [at_angles(angles, 0.12)]
    return task(
        "finger-pose",
        FINGER,
        f"Hook the finger, and hold it. {targets(angles)}",
        near_and_hold(aims),
        partial(loosen, angles),
        reference(FINGER, aims),
        "pose",
    )


def gesture(name: str, what: str, angles: Mapping[str, float]) -> Task:
    """The fingers' pose is the same in every scene, so the wrist's is drawn, and shown by two balls."""
    knuckles = tuple(KNUCKLES)

    def arrange(generator: np.random.Generator, data: Any) -> None:
        loosen(angles, generator, data)
        data.mocap_pos = posed_tips(knuckles, WRIST_RANGES, generator, data)

    aims = [at_angles(angles, 0.2), at_balls(knuckles, "each of the two knuckles", 0.008)]
    return task(
        name,
        replace(HAND, tips=HAND.tips + knuckles, marked=knuckles),
        f"{what}, turn the wrist so that the dots on two knuckles are at the larger balls of their colours, "
        f"and hold it so. {targets(angles)}",
        near_and_hold(aims),
        arrange,
        reference(HAND, aims),
        "pose",
        (HAND, partial(loosen, angles)),
    )


def curled(*fingers: tuple[float, float]) -> dict[str, float]:
    """The knuckle and the middle joint of each, from the index finger on."""
    return {
        f"{joint}{index}_flexion_r": angle
        for index, angles in enumerate(fingers, 2)
        for joint, angle in zip(("mcp", "pm"), angles, strict=True)
    }


def arm_goal(generator: np.random.Generator, data: Any) -> None:
    data.mocap_pos[0] = generator.uniform((-0.33, -0.42, 1.05), (-0.07, -0.25, 1.3))


BENT, STRAIGHT = (1.3, 1.3), (0.1, 0.1)
FINGER_RANGES = {"IFadb": (-0.25, 0.25), "IFmcp": (-0.4, -0.25), "IFpip": (0.3, 0.9), "IFdip": (0.3, 0.9)}
HAND_RANGES = {
    "pro_sup_r": (-1.0, -0.4),
    **dict.fromkeys(curled(*[BENT] * 4), (0.4, 0.9)),
    "cmc_flexion_r": (-0.3, 0),
}
ELBOW_RANGE = {"r_elbow_flex": (0.5, 2.1)}
WRIST_RANGES = {"pro_sup_r": (-1.1, 1.1), "deviation_r": (-0.1, 0.3), "flexion_r": (-0.6, 0.5)}
TASKS = [
    reaching("finger-reach", FINGER, "the fingertip", 0.01, partial(place_goals, FINGER, FINGER_RANGES)),
    finger_pose(),
    elbow_reach(),
    reaching("hand-reach", HAND, "each fingertip", 0.012, partial(place_goals, HAND, HAND_RANGES)),
    gesture("hand-fist", "Make a fist", curled(BENT, BENT, BENT, BENT)),
    gesture("hand-point", "Point with the index finger", curled(STRAIGHT, BENT, BENT, BENT)),
    gesture("hand-victory", "Hold up two fingers", curled(STRAIGHT, STRAIGHT, BENT, BENT)),
    reaching("arm-reach", ARM, "the index finger's tip", 0.03, arm_goal),
]
