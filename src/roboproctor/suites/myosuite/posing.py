"""Muscles bring a finger, an elbow, a hand or an arm to a pose, and hold it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.planner import until
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Rehearsal, Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.myosuite.define import ABOUT_HAND, FINGERTIPS, HAND_MIDDLE, Body, task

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
Error = Callable[[Any], Floats]
"""From an MjData, a miss for each tip or joint: (n, 3) in metres, or (n, 1) in radians."""


def worst(error: Error, world: "MuscleWorld") -> float:
    return float(np.linalg.norm(error(world.data), axis=1).max())


def holding(
    name: str,
    body: Body,
    instruction: str,
    what: Callable[[float], str],
    error: Error,
    within: float,
    arrange: Any,
) -> Task:
    def stage(name: str, limit: float, kind: Any) -> Stage:
        return Stage(
            name,
            what(limit),
            lambda w: worst(error, w) <= limit,
            kind=kind,
            category="pose",
            precise=kind == "state",
        )

    def rows(world: "MuscleWorld") -> Iterator[Floats]:
        from roboproctor.suites.myosuite.control import steer  # Only a worker has the simulator.

        calm = 25 if body.robot == FINGER.robot else 2  # The finger's muscles are very strong.
        steered = steer(world, lambda data: error(data).ravel() / within, calm)
        return until(world, steered, lambda w: worst(error, w) <= 0.9 * within, seconds=15)

    stages = [stage("near", 2 * within, "event"), stage("hold", within, "state")]
    return task(name, body, instruction, stages, arrange, Rehearsal(rows))


def place_goals(
    body: Body, ranges: Mapping[str, tuple[float, float]], generator: np.random.Generator, data: Any
) -> None:
    """Where some pose of the joints puts the tips."""
    import mujoco  # Only a worker has it.

    posed = mujoco.MjData(data.model)
    for joint, ends in ranges.items():
        posed.joint(joint).qpos = generator.uniform(*ends)
    mujoco.mj_kinematics(data.model, posed)
    data.mocap_pos = [posed.site(tip).xpos for tip in body.tips]


def reaching(name: str, body: Body, noun: str, within: float, arrange: Any) -> Task:
    def error(data: Any) -> Floats:
        return np.asarray([data.site(tip).xpos for tip in body.tips] - data.mocap_pos)

    return holding(
        name,
        replace(body, marked=True),
        f"Bring the dot on {noun} to the ball of its colour, and hold it there.",
        lambda limit: f"The dot on {noun} is within {cm(limit)} of its ball's centre.",
        error,
        within,
        arrange,
    )


def posing(name: str, body: Body, what: str, angles: Mapping[str, float], within: float) -> Task:
    def error(data: Any) -> Floats:
        return np.array([data.joint(joint).qpos - angle for joint, angle in angles.items()])

    def arrange(generator: np.random.Generator, data: Any) -> None:
        for joint in angles:
            data.joint(joint).qpos = generator.uniform(0, 0.2)

    listed = ", ".join(f"`{joint}` {angle}" for joint, angle in angles.items())
    instruction = f"{what}, and hold it. The joints' targets, in radians, are: {listed}."
    return holding(
        name,
        body,
        instruction,
        lambda limit: f"Each of those joints is within {limit} rad of its target.",
        error,
        within,
        arrange,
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
TASKS = [
    reaching("finger-reach", FINGER, "the fingertip", 0.01, partial(place_goals, FINGER, FINGER_RANGES)),
    posing(
        "finger-pose",
        FINGER,
        "Hook the finger",
        {"IFadb": 0.0, "IFmcp": 0.0, "IFpip": 0.75, "IFdip": 0.75},
        0.12,
    ),
    reaching(
        "elbow-reach", ELBOW, "the wrist", 0.01, partial(place_goals, ELBOW, {"r_elbow_flex": (0.9, 2.1)})
    ),
    reaching("hand-reach", HAND, "each fingertip", 0.012, partial(place_goals, HAND, HAND_RANGES)),
    posing("hand-fist", HAND, "Make a fist", curled(BENT, BENT, BENT, BENT), 0.2),
    posing("hand-point", HAND, "Point with the index finger", curled(STRAIGHT, BENT, BENT, BENT), 0.2),
    posing("hand-victory", HAND, "Hold up two fingers", curled(STRAIGHT, STRAIGHT, BENT, BENT), 0.2),
    reaching("arm-reach", ARM, "the index finger's tip", 0.03, arm_goal),
]
