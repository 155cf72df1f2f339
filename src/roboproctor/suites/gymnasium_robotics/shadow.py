"""The Shadow Hand pinches, and turns a block, an egg or a pen in its palm."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import in_hand, rotations
from roboproctor.sim.control.planner import Planner, until_kept
from roboproctor.sim.readings import Measured, Reading, at_most
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Rehearsal, Stage, Task
from roboproctor.sim.world import Floats, World

if TYPE_CHECKING:
    from roboproctor.suites.gymnasium_robotics.hand_world import DexterousHandWorld

NOTES = (
    "The robot is a Shadow Hand, fixed with its palm up and its fingers towards -y. The last joint of each "
    "finger has no servo, and follows the one before."
)
PINCH_POINT = np.array([1.0, 0.86, 0.205])
"""Where the thumb meets a finger while the wrist is straight, in the world frame."""
TOLERANCE = 0.015
WRIST_RANGES = {"WRJ1": (-0.45, 0.12), "WRJ0": (-0.65, 0.45)}
"""The angles, in radians, over which the wrist may carry the goal away from `PINCH_POINT`."""
OBJECT_START, COPY_POSITION = (1.0, 0.87, 0.19), (1.16, 0.87, 0.19)
MIN_TURN = 0.8
VERSION = 2
REORIENT = "gymnasium-robotics/reorient"
"""The family of the tasks that turn something in the hand."""


def pinch_gaps(world: "DexterousHandWorld") -> tuple[float, float]:
    """Return the distances from the goal to the thumb's tip and to the nearest finger's tip, in metres."""
    gaps = np.linalg.norm(world.fingertips() - world.position("goal"), axis=1)
    return gaps[4], gaps[:4].min()


def pinched(within: float, fingers: int = 2) -> Measured:
    """Return the check that the thumb's tip is at the ball and, if `fingers` is 2, that a finger's is too."""

    def read(world: "DexterousHandWorld") -> Iterator[Reading]:
        for whose, gap in zip(("thumb's", "nearest finger's")[:fingers], pinch_gaps(world), strict=False):
            yield at_most(f"the {whose} distance from the ball", gap, within)

    return Measured(read)


PINCH_STAGES = [
    Stage(
        "thumb",
        f"The thumb's tip, as `fingertips` tells it, is within {cm(TOLERANCE)} of the ball's centre.",
        pinched(TOLERANCE, fingers=1),
        kind="event",
        category="pose",
        precise=True,
    ),
    Stage(
        "finger",
        f"The tips of the thumb and of a finger are both within {cm(TOLERANCE)} of the ball's centre.",
        pinched(TOLERANCE),
        category="pose",
        precise=True,
        dwell=in_hand.KEEP,
    ),
]


def pinch(world: "DexterousHandWorld") -> Iterator[Floats]:
    """Yield rows from the sampling planner that bring the thumb and a finger to the ball, and hold them."""
    planner = Planner(
        cost=lambda w: sum(pinch_gaps(w)), horizon=5, knots=1, samples=24, spread=0.05, commit=4
    )
    return until_kept(world, planner.rows(world), pinched(0.9 * TOLERANCE), 15, in_hand.KEEP)


def with_wrist_bent(point: Floats, generator: np.random.Generator, data: Any) -> Floats:
    """Return where a random pose of the wrist carries `point`, (3,) in the world frame.

    `data` must hold the kinematics of the flat hand.
    """
    for name in reversed(WRIST_RANGES):
        joint = data.joint(f"robot0:{name}")
        turn = rotations.from_rotvec(joint.xaxis * generator.uniform(*WRIST_RANGES[name]))
        point = joint.xanchor + rotations.as_matrix(turn) @ (point - joint.xanchor)
    return point


def sample_goal_rotation(kind: str, generator: np.random.Generator) -> Floats:
    """Return a random quaternion that turns the object to its goal.

    Its axis is random if `kind` is "any", and otherwise vertical.
    """
    axis = generator.normal(size=3) if kind == "any" else np.array([0, 0, generator.choice([-1, 1])])
    return rotations.from_rotvec(axis / np.linalg.norm(axis) * generator.uniform(MIN_TURN, math.pi))


def build_world(shape: str, kind: str, seed: int, version: int = VERSION) -> World:
    """Build the world of one seed. `shape` is for `compile_shadow`, and `kind` picks the goal's axis."""
    from roboproctor.sim.mujoco.scenery import set_pose  # Only a worker has the simulator.
    from roboproctor.suites.gymnasium_robotics.hand_world import DexterousHandWorld, compile_shadow

    generator = np.random.default_rng(seed)

    def randomise(data: Any) -> None:
        if shape == "reach":
            point = PINCH_POINT + generator.uniform(-0.012, 0.012, 3)
            set_pose(data, "goal", with_wrist_bent(point, generator, data) if version > 1 else point)
        else:
            lying = rotations.from_rotvec((0, math.pi / 2 * (shape != "block"), 0))
            heading = generator.uniform(-0.3, 0.3) if shape == "pen" else generator.uniform(0, math.tau)
            set_pose(
                data, "obj", OBJECT_START, rotations.compose(rotations.from_rotvec((0, 0, heading)), lying)
            )

    world = DexterousHandWorld(compile_shadow(shape, version), randomise, NOTES)
    if shape != "reach":
        set_pose(
            world.data,
            "goal",
            COPY_POSITION,
            rotations.compose(sample_goal_rotation(kind, generator), world.orientation("obj")),
        )
        world.load(world.save())
    return world


def make_task(
    name: str,
    instruction: str,
    stages: Sequence[Stage],
    build: Callable[..., World],
    reference: Rehearsal | None,
    family: str | None = None,
    level: int | None = None,
) -> Task:
    """Build a task for the Shadow Hand. `build` makes a world from a seed and, optionally, a version."""
    return Task(
        id=f"gymnasium-robotics/shadow-{name}",
        robot="Shadow Hand",
        embodiment="hand",
        instruction=instruction,
        stages=stages,
        scene=build,
        reference=reference,
        horizon=60,
        family=family,
        level=level,
        version=VERSION,
        earlier_scenes={1: partial(build, version=1)},
    )


def reorient_task(shape: str, kind: str) -> Task:
    """Build the task of turning an object about the vertical, if `kind` is "upright", or about "any" axis."""
    error = in_hand.axis_error if shape == "pen" else in_hand.orientation_error
    stages = in_hand.stages(shape, error, nearer=0.5, within=0.2)
    about = "the vertical" if kind == "upright" else "some axis"
    return make_task(
        f"{'spin' if kind == 'upright' else 'turn'}-{shape}",
        f"Turn the {shape} in the hand until it is turned like the copy that floats beside it, and keep it "
        f"so. They differ by a turn about {about}.",
        stages,
        partial(build_world, shape, kind),
        in_hand.reference(error, stages[-1], 12) if kind == "upright" else None,
        REORIENT,
        1 if kind == "upright" else 2,
    )


TASKS = [
    make_task(
        "pinch",
        "Bring the tips of the thumb and of any one finger to the green ball, and keep them there.",
        PINCH_STAGES,
        partial(build_world, "reach", ""),
        Rehearsal(pinch),
    ),
    reorient_task("block", "upright"),
    reorient_task("block", "any"),
    reorient_task("egg", "any"),
    reorient_task("pen", "upright"),
]
