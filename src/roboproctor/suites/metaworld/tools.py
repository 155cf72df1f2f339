"""Tasks in which one object is held and worked against another: a hammer, a stick, a peg or a plug."""

from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.stages import LET_GO, REST_SPEED, cm, grasp, let_go, lift
from roboproctor.sim.task import Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.metaworld.arm import CLOSED, OPEN, Arm
from roboproctor.suites.metaworld.define import task
from roboproctor.suites.metaworld.joints import Mechanism, descend, on_slides, stand_clear

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

NAIL = Mechanism("nail_link", "NailSlideJoint")
NAIL_STRUCK, NAIL_HOME = 0.05, 0.09

FLASK, FLASK_SLIDES = "object", ("obj_slidex", "obj_slidey")
FLASK_MAX_X = 0.4
FLASK_DISC = 0.08
LOOP = np.array([0.0, -0.095, 0.132])
"""From the flask's base to the middle of the opening in its handle."""
LOOP_HALF_SIZE = (0.035, 0.058)
STICK_HALF_LENGTH = 0.05

PEG_HALF_LENGTH = 0.12
HOLE = np.array([0.0, 0.0, 0.13])
"""From the block's base to the middle of the hole that runs through it along x."""
HOLE_HALF_SIZE = (0.096, 0.03, 0.03)
PEG_ENTERED, PEG_HOME = 0.01, 0.05
PLUG_OUT = 0.05


def axis_of(world: "SawyerWorld", body: str, half_length: float) -> Floats:
    """The two ends, (2, 3), of a rod that lies along its body's x axis."""
    half = world.data.body(body).xmat[::3] * half_length
    return np.array([world.position(body) - half, world.position(body) + half])


def crossing(ends: Floats, x: float) -> Floats:
    """The point of the rod between `ends` that is nearest to the plane at `x`."""
    run = ends[1] - ends[0]
    return np.asarray(ends[0] + run * np.clip((x - ends[0, 0]) / (run[0] or 1), 0, 1))


def _strikes_nail(world: "SawyerWorld") -> bool:
    return (
        NAIL.reading(world) >= NAIL_STRUCK and world.grips("hammer") and world.in_contact("hammer", NAIL.body)
    )


def _pushes_flask(world: "SawyerWorld") -> bool:
    return world.grips("stick") and world.in_contact("stick", FLASK) and not world.touches(FLASK)


def _hooks_flask(world: "SawyerWorld") -> bool:
    position, _ = on_slides(world, FLASK, FLASK_SLIDES)
    loop = LOOP + np.append(position, 0)
    offset = np.abs(crossing(axis_of(world, "stick", STICK_HALF_LENGTH), loop[0]) - loop)
    return bool(offset[0] < 1e-6 and (offset[1:] <= LOOP_HALF_SIZE).all() and world.grips("stick"))


def _flask_on_disc(world: "SawyerWorld") -> bool:
    position, speed = on_slides(world, FLASK, FLASK_SLIDES)
    return bool(np.linalg.norm(position - world.goal[:2]) <= FLASK_DISC and speed < REST_SPEED)


def peg_depth(world: "SawyerWorld") -> float:
    """How much of the peg is inside the hole, in metres along the hole."""
    ends = axis_of(world, "peg", PEG_HALF_LENGTH) - world.position("box") - HOLE
    inside = np.array([crossing(ends, side * HOLE_HALF_SIZE[0]) for side in (-1, 1)])
    in_line = (np.abs(inside[:, 1:]) <= HOLE_HALF_SIZE[1:]).all()
    return float(inside[1, 0] - inside[0, 0]) if in_line else 0.0


def _unplugged(world: "SawyerWorld") -> bool:
    moved = np.linalg.norm(world.moved("plug")[:2])
    return bool(moved >= PLUG_OUT and not world.in_contact("plug", "plug_wall"))


def ready_flask(world: "SawyerWorld", goal: Floats) -> None:
    # Upstream's reset leaves the flask sliding at 0.7 m/s, which takes it to the goal by itself.
    for slide in FLASK_SLIDES:
        world.data.joint(slide).qvel = 0
    world.mark(np.array([min(goal[0], FLASK_MAX_X), goal[1], 0]), FLASK_DISC, flat=True)


def drive_nail(arm: Arm) -> None:
    arm.pick(arm.body("hammer") + (0.07, 0, -0.02))
    arm.shift((0, 0, 0.09))
    arm.steer("hammer", arm.body("nail_link") + (-0.16, -0.1, -0.01))
    arm.shift((0, 0.135, 0), speed=0.2)


def flask_position(arm: Arm) -> Floats:
    return np.asarray(arm.body(FLASK) + [*(arm.joint(name)["value"] for name in FLASK_SLIDES), 0])


def aim_stick(arm: Arm, point: Floats) -> None:
    """Take the stick by its -x end, and bring its other end to `point`."""
    arm.pick(arm.body("stick") + (-0.03, 0, -0.01))
    arm.shift((0, 0, point[2]))
    arm.steer("stick", point - (STICK_HALF_LENGTH, 0, 0))


def push_flask(arm: Arm) -> None:
    """The flask coasts, so take it to the end of its slide and hold it there."""
    flask = flask_position(arm)
    aim_stick(arm, flask + (-0.075, 0, 0.06))
    arm.shift((0.015, 0, 0), speed=0.05, rest=0)
    arm.shift(arm.goal() - flask, speed=0.06, rest=80)


def pull_flask(arm: Arm) -> None:
    flask = flask_position(arm)
    aim_stick(arm, flask + LOOP + (-0.04, -0.005, 0))
    arm.shift((0.07, 0, 0), speed=0.2)
    arm.move((FLASK_MAX_X - 0.045, *(arm.goal() + LOOP)[1:]), speed=0.06, rest=80)


def insert_peg(arm: Arm) -> None:
    mouth = arm.body("box") + HOLE + (HOLE_HALF_SIZE[0], 0, 0)
    arm.pick(arm.body("peg") + (0.075, 0, -0.008))
    arm.shift((0, 0, 0.12))
    arm.steer("peg", mouth + (PEG_HALF_LENGTH + 0.02, 0, 0.005))
    arm.shift((-0.16, 0, 0), speed=0.25)
    arm.shift((0, 0, -0.015))
    arm.release()


def unplug(arm: Arm) -> None:
    descend(arm, arm.body("plug") + (0.04, 0, -0.02), height=0.22, effort=OPEN)
    arm.grip(CLOSED)
    arm.shift((0.12, 0, 0), speed=0.2)


FLASK_ON_DISC = Stage(
    "place",
    f"The flask's centre is within {cm(FLASK_DISC)} of the green disc's centre, "
    f"and it moves at under {cm(REST_SPEED)}/s.",
    _flask_on_disc,
    category="relation",
    target="stick",
)
COASTS = (
    "The flask glides with almost no friction, cannot turn or tip, "
    f"and goes no further than x = {FLASK_MAX_X:g}."
)

TASKS = [
    task(
        "hammer",
        "Pick up the hammer by its red handle, and use it to drive the nail into the wooden block, along +y. "
        "The nail travels 10 cm, and a steady push will do.",
        [
            grasp("hammer", "hammer"),
            lift("hammer", "hammer"),
            Stage(
                "strike",
                "The hammer is between the fingers and touches the nail, "
                f"which is at least {cm(NAIL_STRUCK)} further in than it started.",
                _strikes_nail,
                kind="event",
                category="mechanism",
                target="hammer",
            ),
            NAIL.at_least("drive", "The nail is at least {} further in than it started.", NAIL_HOME),
        ],
        drive_nail,
    ),
    task(
        "stick-push",
        f"Pick up the blue stick, and use it to push the tall flask onto the green disc. {COASTS}",
        [
            grasp("stick", "stick"),
            lift("stick", "stick", height=0.01),
            Stage(
                "push",
                "The stick is between the fingers and touches the flask, while the robot itself does not.",
                _pushes_flask,
                kind="event",
                category="relation",
                target="stick",
            ),
            FLASK_ON_DISC,
        ],
        push_flask,
        lambda world: ready_flask(world, world.goal),
    ),
    task(
        "stick-pull",
        "Pick up the blue stick, put it through the handle of the tall flask, and drag the flask onto "
        "the green disc. Keep the stick in the handle to the end. "
        f"The gripper may touch the flask. {COASTS}",
        [
            grasp("stick", "stick"),
            lift("stick", "stick"),
            Stage(
                "hook",
                "The stick is between the fingers, and reaches at least half way through the opening of the "
                "flask's handle.",
                _hooks_flask,
                category="relation",
                precise=True,
                target="stick",
            ),
            FLASK_ON_DISC,
        ],
        pull_flask,
        lambda world: ready_flask(world, world.goal - LOOP),  # Upstream's goal is for the handle.
    ),
    task(
        "peg-insert-side",
        "Pick up the long green peg, push it along -x into the hole in the wooden block's +x face, and "
        "let go. The hole is 6 cm square, and its middle is 13 cm above the table.",
        [
            grasp("peg", "peg"),
            lift("peg", "peg"),
            Stage(
                "enter",
                f"At least {cm(PEG_ENTERED)} of the peg is inside the hole.",
                lambda world: peg_depth(world) >= PEG_ENTERED,
                kind="event",
                category="relation",
                precise=True,
                target="peg",
            ),
            Stage(
                "insert",
                f"At least {cm(PEG_HOME)} of the peg is inside the hole, and it is {LET_GO}.",
                lambda world: peg_depth(world) >= PEG_HOME and let_go(world, "peg"),
                category="relation",
                target="peg",
            ),
        ],
        insert_peg,
    ),
    task(
        "peg-unplug-side",
        "Grasp the dark plug and pull it out of its socket in the upright plate, along +x. "
        "You may keep hold of it.",
        [
            grasp("plug", "plug"),
            Stage(
                "unplug",
                f"The plug is at least {cm(PLUG_OUT)} from where it started, measured level, "
                "and does not touch the plate.",
                _unplugged,
                category="relation",
                target="plug",
            ),
        ],
        unplug,
        stand_clear,
    ),
]
