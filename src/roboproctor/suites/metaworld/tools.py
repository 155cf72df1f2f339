"""Tasks in which one object is held and worked against another: a hammer, a stick, a peg or a plug."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds, under
from roboproctor.sim.stages import LET_GO, REST_SPEED, cm, grasp, lift
from roboproctor.sim.task import Stage
from roboproctor.sim.world import Floats
from roboproctor.suites.metaworld.arm import CLOSED, OPEN, SawyerMover
from roboproctor.suites.metaworld.common import make_task
from roboproctor.suites.metaworld.joints import Mechanism, descend, slider_state, stand_clear
from roboproctor.suites.metaworld.layouts import lying_within, scattered
from roboproctor.suites.metaworld.stages import placed_stage, with_conditions
from roboproctor.suites.metaworld.trackers import Tracker, entered_through_opening, travel_by_other_means

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

NAIL = Mechanism("nail_link", "NailSlideJoint", "the nail's travel")
NAIL_STRUCK, NAIL_HOME, NAIL_BY_HAND = 0.05, 0.09, 0.01
HANDLE_END = 0.135
"""Where the hammer's head begins, along its own x axis."""

FLASK, FLASK_SLIDES = "object", ("obj_slidex", "obj_slidey")
FLASK_MAX_X = 0.4
FLASK_DISC, FLASK_BY_HAND = 0.08, 0.02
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


def rod_ends(world: "SawyerWorld", body: str, half_length: float) -> Floats:
    """Return the two ends, (2, 3) in the world frame, of a rod that lies along its body's x axis."""
    half = world.data.body(body).xmat[::3] * half_length
    return np.array([world.position(body) - half, world.position(body) + half])


def rod_point_at(ends: Floats, x: float) -> Floats:
    """Return the point, (3,), of the rod between `ends` that is nearest to the plane at `x`."""
    run = ends[1] - ends[0]
    return np.asarray(ends[0] + run * np.clip((x - ends[0, 0]) / (run[0] or 1), 0, 1))


def pushed_by_tool(tool: str, body: str) -> Callable[["SawyerWorld"], bool | None]:
    """Return a function that tells what acts on `body`, for `travel_by_other_means`.

    It returns True for the tool in the robot's hand, False for the robot itself or a loose tool, and None if
    neither the robot nor the tool touches the body.
    """

    def acts(world: "SawyerWorld") -> bool | None:
        if world.touches(body):
            return False
        return world.touches(tool) if world.in_contact(tool, body) else None

    return acts


def _by_handle(world: "SawyerWorld") -> Reading:
    on_handle = world.touch_points("hammer")[:, 0] < HANDLE_END
    return holds("the robot touches the hammer's handle", on_handle.any())


def _flask_place(world: "SawyerWorld") -> list[float]:
    return [world.joint(slide) for slide in FLASK_SLIDES]


def _through_handle(world: "SawyerWorld") -> Iterator[Reading]:
    position, _ = slider_state(world, FLASK, FLASK_SLIDES)
    loop = LOOP + np.append(position, 0)
    x, y, z = np.abs(rod_point_at(rod_ends(world, "stick", STICK_HALF_LENGTH), loop[0]) - loop)
    yield at_most("the stick's offset from the opening's middle, along y", y, LOOP_HALF_SIZE[0])
    yield at_most("the stick's offset from the opening's middle, along z", z, LOOP_HALF_SIZE[1])
    yield under("the stick's distance short of half way through", x, 1e-6)


NAIL_WITHOUT_TOOL = NAIL.travel_unless(pushed_by_tool("hammer", NAIL.body))
FLASK_WITHOUT_TOOL = travel_by_other_means(_flask_place, pushed_by_tool("stick", FLASK))
FLASK_UNHOOKED = travel_by_other_means(
    _flask_place, lambda world: world.touches("stick") and all(_through_handle(world))
)


@Measured
def _pushes_flask(world: "SawyerWorld") -> Iterator[Reading]:
    yield holds("two fingers touch the stick", world.grips("stick"))
    yield holds("the stick touches the flask", world.in_contact("stick", FLASK))
    yield holds("the robot does not touch the flask", not world.touches(FLASK))


@Measured
def _hooks_flask(world: "SawyerWorld") -> Iterator[Reading]:
    yield holds("two fingers touch the stick", world.grips("stick"))
    yield from _through_handle(world)


def flask_on_disc(other_travel: Tracker, means: str, while_settling: bool = False) -> Stage:
    """Return the stage in which the flask rests on the disc, having been moved only as intended.

    Args:
        other_travel: Tracks how far it has moved in other ways.
        means: The words for the intended way, which end the condition.
    """

    @Measured
    def check(world: "SawyerWorld") -> Iterator[Reading]:
        position, speed = slider_state(world, FLASK, FLASK_SLIDES)
        distance = float(np.linalg.norm(position - world.goal[:2]))
        yield at_most("the flask's distance from the disc's centre", distance, FLASK_DISC)
        yield under("the flask's speed", speed, REST_SPEED, "m/s")
        yield at_most("the flask's travel by other means", other_travel.read(world), FLASK_BY_HAND)

    return Stage(
        "place",
        f"The flask's centre is within {cm(FLASK_DISC)} of the green disc's centre, and it moves at under "
        f"{cm(REST_SPEED)}/s. It has moved at most {cm(FLASK_BY_HAND)} in all other than {means}",
        check,
        category="relation",
        target="stick",
        while_settling=while_settling,
    )


def _peg_ends(world: "SawyerWorld") -> Floats:
    """(2, 3), from the middle of the hole."""
    return np.asarray(rod_ends(world, "peg", PEG_HALF_LENGTH) - world.position("box") - HOLE)


def _peg_in_hole(world: "SawyerWorld") -> tuple[float, float]:
    """How far the peg is off the hole's axis, along y or z, and how much of it is between the two faces."""
    ends = _peg_ends(world)
    inside = np.array([rod_point_at(ends, side * HOLE_HALF_SIZE[0]) for side in (-1, 1)])
    return float(np.abs(inside[:, 1:]).max()), float(inside[1, 0] - inside[0, 0])


PEG_CAME_IN = entered_through_opening(
    lambda world: HOLE_HALF_SIZE[0] - _peg_ends(world)[:, 0].min(),
    lambda world: _peg_in_hole(world)[0] <= HOLE_HALF_SIZE[1],
)


def peg_inside(length: float) -> Callable[["SawyerWorld"], Iterator[Reading]]:
    """Return the readings that say `length` metres of the peg are in the hole, entered by the +x face."""

    def read(world: "SawyerWorld") -> Iterator[Reading]:
        offset, depth = _peg_in_hole(world)
        yield at_most("the peg's offset from the hole's axis, along y or z", offset, HOLE_HALF_SIZE[1])
        yield at_least("the length of the peg inside the hole", depth, length)
        yield holds("the peg went in by the +x face", PEG_CAME_IN.read(world))

    return read


@Measured
def _unplugged(world: "SawyerWorld") -> Iterator[Reading]:
    yield at_least("the plug's shift", float(np.linalg.norm(world.moved("plug")[:2])), PLUG_OUT)
    yield holds("the plug does not touch the plate", not world.in_contact("plug", "plug_wall"))


def prepare_flask(world: "SawyerWorld", goal: Floats) -> None:
    """Stop the flask, and show the goal as a disc that the flask can get to."""
    # Upstream's reset leaves the flask sliding at 0.7 m/s, which takes it to the goal by itself.
    for slide in FLASK_SLIDES:
        world.data.joint(slide).qvel = 0
    world.mark(np.array([min(goal[0], FLASK_MAX_X), goal[1], 0]), FLASK_DISC, flat=True)


def drive_nail(arm: SawyerMover) -> None:
    """Pick up the hammer, and push the nail in with its head."""
    arm.pick(arm.body("hammer") + (0.07, 0, -0.02))
    arm.shift((0, 0, 0.09))
    arm.steer("hammer", arm.body("nail_link") + (-0.16, -0.1, -0.01))
    arm.shift((0, 0.135, 0), speed=0.2)


def flask_position(arm: SawyerMover) -> Floats:
    """Return the position of the flask's base, (3,) in the world frame."""
    return np.asarray(arm.body(FLASK) + [*(arm.joint(name)["value"] for name in FLASK_SLIDES), 0])


def aim_stick(arm: SawyerMover, point: Floats) -> None:
    """Take the stick by its -x end, and bring its other end to `point`."""
    arm.pick(arm.body("stick") + (-0.03, 0, -0.01))
    arm.shift((0, 0, point[2]))
    arm.steer("stick", point - (STICK_HALF_LENGTH, 0, 0))


def push_flask(arm: SawyerMover) -> None:
    """Push the flask with the stick to the end of its slide, and hold it there, since it coasts."""
    flask = flask_position(arm)
    aim_stick(arm, flask + (-0.075, 0, 0.06))
    arm.shift((0.015, 0, 0), speed=0.05, rest=0)
    arm.shift(arm.goal() - flask, speed=0.06, rest=80)


def pull_flask(arm: SawyerMover) -> None:
    """Put the stick through the flask's handle, and drag the flask to the goal."""
    flask = flask_position(arm)
    aim_stick(arm, flask + LOOP + (-0.04, -0.005, 0))
    arm.shift((0.07, 0, 0), speed=0.2)
    arm.move((FLASK_MAX_X - 0.045, *(arm.goal() + LOOP)[1:]), speed=0.06, rest=80)


def insert_peg(arm: SawyerMover) -> None:
    """Pick up the peg by its +x end, push it into the hole, and let go."""
    mouth = arm.body("box") + HOLE + (HOLE_HALF_SIZE[0], 0, 0)
    arm.pick(arm.body("peg") + (0.075, 0, -0.008))
    arm.shift((0, 0, 0.12))
    arm.steer("peg", mouth + (PEG_HALF_LENGTH + 0.02, 0, 0.005))
    arm.shift((-0.16, 0, 0), speed=0.25)
    arm.shift((0, 0, -0.015))
    arm.release()


def unplug(arm: SawyerMover) -> None:
    """Grip the plug, and pull it out along +x."""
    descend(arm, arm.body("plug") + (0.04, 0, -0.02), height=0.22, effort=OPEN)
    arm.grip(CLOSED)
    arm.shift((0.12, 0, 0), speed=0.2)


NAIL_IN = "The nail is at least {} further in than it started."
BY_TOOL = (
    "A push, and any glide after it, is the tool's only if the robot touches the tool and not what is pushed."
)
COASTS = (
    "The flask glides with almost no friction, cannot turn or tip, "
    f"and goes no further than x = {FLASK_MAX_X:g}."
)

TASKS = [
    make_task(
        "hammer",
        "Pick up the hammer by its red handle, and use it to drive the nail into the wooden block, along +y. "
        "The nail travels 10 cm, and a steady push will do.",
        [
            grasp("hammer", "hammer"),
            lift("hammer", "hammer"),
            replace(
                with_conditions(
                    NAIL.at_least("strike", NAIL_IN, NAIL_STRUCK, "event"),
                    "The hammer touches it, and is between the fingers, held by its handle.",
                    lambda world: holds("the hammer touches the nail", world.in_contact("hammer", NAIL.body)),
                    lambda world: holds("two fingers touch the hammer", world.grips("hammer")),
                    _by_handle,
                ),
                target="hammer",
            ),
            with_conditions(
                NAIL.at_least("drive", NAIL_IN, NAIL_HOME),
                f"It has moved at most {cm(NAIL_BY_HAND)} in all other than by the hammer. {BY_TOOL}",
                lambda world: at_most(
                    "the nail's travel by other means", NAIL_WITHOUT_TOOL.read(world), NAIL_BY_HAND
                ),
            ),
        ],
        drive_nail,
        version=2,
        layout=scattered(
            (-0.2, 0.3), (0.8, 0.87), "box", lying_within((-0.3, 0.15), (0.42, 0.5), "hammerbody")
        ),
        trackers=[NAIL_WITHOUT_TOOL],
    ),
    make_task(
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
            flask_on_disc(FLASK_WITHOUT_TOOL, f"by the stick. {BY_TOOL}", while_settling=True),
        ],
        push_flask,
        lambda world: prepare_flask(world, world.goal),
        family="stick",
        version=2,
        trackers=[FLASK_WITHOUT_TOOL],
    ),
    make_task(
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
            flask_on_disc(FLASK_UNHOOKED, "with the stick in the hand and that far through the handle."),
        ],
        pull_flask,
        lambda world: prepare_flask(world, world.goal - LOOP),  # Upstream's goal is for the handle.
        family="stick",
        version=2,
        trackers=[FLASK_UNHOOKED],
    ),
    make_task(
        "peg-insert-side",
        "Pick up the long green peg, push it along -x into the hole in the wooden block's +x face, and "
        "let go. The hole is 6 cm square, and its middle is 13 cm above the table.",
        [
            grasp("peg", "peg"),
            lift("peg", "peg"),
            Stage(
                "enter",
                f"At least {cm(PEG_ENTERED)} of the peg is inside the hole, having gone in by the +x face.",
                Measured(peg_inside(PEG_ENTERED)),
                kind="event",
                category="relation",
                precise=True,
                target="peg",
            ),
            placed_stage(
                "insert",
                f"At least {cm(PEG_HOME)} of the peg is inside the hole, having gone in by the +x face, and "
                f"it is {LET_GO}.",
                peg_inside(PEG_HOME),
                "peg",
                "peg",
            ),
        ],
        insert_peg,
        version=2,
        trackers=[PEG_CAME_IN],
    ),
    make_task(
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
