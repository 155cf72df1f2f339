"""Tasks in which a button, a dial, a tap, a handle or a lever is worked."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.readings import Reading, at_most, holds
from roboproctor.sim.stages import cm
from roboproctor.sim.task import Rule, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.metaworld.arm import CLOSED, OPEN, SawyerMover, up
from roboproctor.suites.metaworld.common import make_task
from roboproctor.suites.metaworld.joints import (
    UNNAMED,
    Mechanism,
    descend,
    only_joint,
    rotated,
    stand_clear,
    swing,
)
from roboproctor.suites.metaworld.layouts import Layout, facing_anywhere, scattered, start_at
from roboproctor.suites.metaworld.stages import with_conditions

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

BUTTON = Mechanism("button", "btnbox_joint", "the button's travel", sign=-1)
COFFEE_BUTTON = Mechanism("cmbutton", "goal_slidey", "the button's travel")
DIAL = Mechanism("dial", "knob_Joint_1", "the dial's turn", sign=0, hinge=True)
HANDLE = Mechanism("handle_link", UNNAMED, "the handle's depth below the top of its travel", sign=-1)
# Raising the lever strains a soft joint limit, which throws it back as soon as it is let go.
LEVER = Mechanism("lever_link1", "LeverAxis", "the lever's angle above level", sign=-1, hinge=True)
TAP = "faucet_link2"

MAX_OFF_AXIS, BUTTON_DWELL = 0.025, 0.5
POST_RADIUS, TAP_TURN = 0.05, (75, 105)
RIDGE_FOOT, MAX_OFF_RIDGE = 0.038, 20
TURN_OFF_RIDGE = DIAL.travel_unless_touched_at(lambda points: points[:, 2] > RIDGE_FOOT)
AHEAD, AT_THE_LEFT = ((-0.28, 0.28), (0.8, 0.88)), ((-0.42, -0.05), (0.58, 0.76))
"""Where the machine with the handle may stand, when it faces the robot and when it faces +x."""


def _bump(world: "SawyerWorld", body: str) -> None:
    """Come down on a body's origin with the fingers shut."""
    world.step(np.array([0, 0, 0, CLOSED]))
    for height in (0.3, 0.13):
        start_at(world, world.position(body) * (1, 1, 0) + up(height))


WALL_TOUCHED = Rule(
    "wall",
    "The robot touches the wall.",
    lambda world: world.touches("wall"),
    example=lambda world: _bump(world, "wall"),
)
POST_TOUCHED = Rule(
    "post",
    f"The robot touches the tap anywhere but on its handle: within {cm(POST_RADIUS)} of its vertical axis.",
    lambda world: any(math.hypot(x, y) < POST_RADIUS for x, y, _ in world.touch_points("faucetBase")),
    example=lambda world: _bump(world, TAP),
)


def _on_buttons_axis(world: "SawyerWorld") -> Reading:
    joint = world.data.joint(BUTTON.joint)
    distance = np.linalg.norm(np.cross(world.tip() - joint.xanchor, joint.xaxis))
    return at_most("the tip's distance from the button's axis", float(distance), MAX_OFF_AXIS)


def wall_before_box(nearest: float, furthest: float) -> Layout:
    """Return a layout that stands the wall before the box, `nearest` to `furthest` metres from it."""

    def lay_out(world: "SawyerWorld", generator: np.random.Generator) -> None:
        offset = generator.uniform((-0.06, -furthest), (0.06, -nearest))
        world.model.body("wall").pos[:2] = world.model.body("box").pos[:2] + offset

    return lay_out


def tap_without_stops(world: "SawyerWorld", generator: np.random.Generator) -> None:
    """Turn the tap to face any way, and remove its joint's limits.

    Upstream's tap stops at a quarter turn, where any long enough shove would leave it.
    """
    facing_anywhere("faucetBase")(world, generator)
    world.model.jnt_limited[UNNAMED] = False


def counterweight(world: "SawyerWorld", generator: np.random.Generator) -> None:
    """Balance the handle's weight. Upstream's handle sinks 8 cm by itself before the horizon."""
    weight = -world.model.body(HANDLE.body).mass * world.model.opt.gravity[2]
    world.data.joint(HANDLE.joint).qfrc_applied = weight


def press_forward(arm: SawyerMover) -> None:
    """Come down in front of the button, and push it along +y."""
    descend(arm, arm.body("button") + (0, -0.215, 0), height=0.22)
    arm.shift((0, 0.085, 0), rest=60)


def press_down(arm: SawyerMover) -> None:
    """Come down on the button, and keep it in."""
    descend(arm, arm.body("button") + (0, 0, 0.125), height=0.36)
    arm.wait(45)


def press_coffee_button(arm: SawyerMover) -> None:
    """Push the coffee machine's button along +y."""
    descend(arm, arm.body("cmbutton") + (0, -0.25, 0.3), height=0.3)
    arm.shift((0, 0.055, 0))


def point_on_body(arm: SawyerMover, body: str, offset: tuple[float, float, float]) -> Floats:
    """Convert `offset` from the frame of a body that turns only about the vertical to the world frame."""
    w, _, _, z = arm.robot.state()["bodies"][body]["quat"]
    return np.asarray(arm.body(body) + rotated(offset, (0, 0, 1), 2 * math.atan2(z, w)))


def turn_dial(arm: SawyerMover) -> None:
    """Come down beside the dial's ridge, and push it round."""
    beside_ridge = point_on_body(arm, "dial", (-0.041, -0.034, 0.045))
    descend(arm, beside_ridge, height=0.12)
    swing(arm, beside_ridge, 130, speed=0.1)


def turn_tap(sign: int) -> Callable[[SawyerMover], None]:
    """Return a solution that turns the tap anticlockwise if `sign` is 1, or clockwise if it is -1."""

    def solve(arm: SawyerMover) -> None:
        beside_handle = point_on_body(arm, TAP, (-0.05 * sign, -0.14, -0.02))
        descend(arm, beside_handle, height=0.2)
        swing(arm, beside_handle, 92 * sign)

    return solve


def press_handle(bar: tuple[float, float]) -> Callable[[SawyerMover], None]:
    """Return a solution that comes down on the handle's bar, at (x, y) from the handle's origin."""
    return lambda arm: descend(arm, arm.body("handle_link") + (*bar, -0.085), height=0.22)


def pull_handle(hold: tuple[float, float]) -> Callable[[SawyerMover], None]:
    """Return a solution that grips the handle, at (x, y) from its origin, and pulls it up."""

    def solve(arm: SawyerMover) -> None:
        descend(arm, arm.body("handle_link") + (*hold, -0.025), height=0.17, effort=OPEN)
        arm.grip(CLOSED)
        arm.shift((0, 0, 0.11), speed=0.2)

    return solve


def raise_lever(arm: SawyerMover) -> None:
    """Press on the near side of the lever's ball and roll it up, since the rod is in the way of a grasp."""
    ball = np.add(only_joint(arm)["anchor"], (0, -0.2, 0))
    descend(arm, ball + (0, -0.06, -0.045), height=0.22)
    arm.shift((0, 0.035, 0))
    swing(arm, ball, -90, speed=0.15)
    arm.shift((0, 0.03, 0), speed=0.15)


def button_task(name: str, instruction: str, solve: Callable[[SawyerMover], None], layout: Layout) -> Task:
    """Build the task of pressing the red button. In a scene with a wall, touching that breaks a rule."""
    pushed_in = "The button is pushed in by at least {}."
    pressed = with_conditions(
        BUTTON.at_least("press", pushed_in, 0.05, "event"),
        f"The robot touches it, with `tip` within {cm(MAX_OFF_AXIS)} of the button's axis.",
        _on_buttons_axis,
        lambda world: holds("the robot touches the button", world.touches(BUTTON.body)),
    )
    return make_task(
        name,
        f"{instruction} Press its middle with the fingertips, and keep it in for {BUTTON_DWELL:g} s. It "
        "travels 6 cm, and may spring back afterwards.",
        [BUTTON.at_least("start", pushed_in, 0.01, "event"), replace(pressed, dwell=BUTTON_DWELL)],
        solve,
        family="button",
        version=2,
        layout=layout,
        rules=[WALL_TOUCHED] if name.endswith("wall") else [],
    )


def faucet_task(name: str, verb: str, sense: str, sign: int) -> Task:
    """Build the task of giving the tap a quarter turn, in the direction that `sense` and `sign` both give."""
    tap = Mechanism(TAP, "knob_Joint_1", f"the handle's turn {sense}", sign, hinge=True)
    swung = f"The handle is turned at least {{}} {sense} from where it started."
    least, most = TAP_TURN
    quarter_turn = with_conditions(
        tap.at_least("turn", swung, least),
        f"It is turned at most {most} degrees.",
        lambda world: at_most(tap.what, tap.reading(world), math.radians(most), "rad"),
    )
    return make_task(
        name,
        f"{verb} the tap: swing its red handle a quarter turn {sense}, seen from above, touching only the "
        "handle. It may start pointing any way, and has no stop.",
        [tap.at_least("start", swung, 15, "event"), quarter_turn],
        turn_tap(sign),
        family="faucet",
        version=2,
        layout=scattered((-0.28, 0.28), (0.56, 0.66), "faucetBase", tap_without_stops),
        rules=[POST_TOUCHED],
    )


def handle_press_task(name: str, bar: tuple[float, float], layout: Layout) -> Task:
    """Build the task of pressing the handle down. `bar` is as `press_handle` takes it."""
    down = "The handle is at least {} below the top of its travel."
    return make_task(
        name,
        "Press the red handle of the grey machine all the way down. "
        "It starts at the top of its 10 cm of travel, and stays where it is left.",
        [
            with_conditions(
                HANDLE.at_least("start", down, 0.02, "event"),
                "The robot touches it.",
                lambda world: holds("the robot touches the handle", world.touches(HANDLE.body)),
            ),
            HANDLE.at_least("press", down, 0.09),
        ],
        press_handle(bar),
        stand_clear,
        family="handle",
        version=2,
        layout=layout,
    )


def handle_pull_task(name: str, hold: tuple[float, float], layout: Layout) -> Task:
    """Build the task of pulling the handle up. `hold` is as `pull_handle` takes it."""
    near_top = "The handle is within {} of the top of its travel."
    return make_task(
        name,
        "Pull the red handle of the grey machine all the way up. It starts at the bottom of its 10 cm of "
        "travel. It sinks slowly when let go, and you may keep hold of it.",
        [HANDLE.at_most("start", near_top, 0.08, "event"), HANDLE.at_most("raise", near_top, 0.02)],
        pull_handle(hold),
        stand_clear,
        family="handle",
        version=2,
        layout=layout,
    )


TASKS = [
    button_task(
        "button-press",
        "Push the red button into the yellow box, along +y.",
        press_forward,
        scattered((-0.3, 0.3), (0.74, 0.88), "box"),
    ),
    button_task(
        "button-press-wall",
        "Reach past the brick wall, without touching it, and push the red button into the yellow box, "
        "along +y.",
        press_forward,
        scattered((-0.3, 0.3), (0.8, 0.9), "box", wall_before_box(0.275, 0.29)),
    ),
    button_task(
        "button-press-topdown",
        "Push the red button down into the yellow box.",
        press_down,
        scattered((-0.3, 0.3), (0.62, 0.77), "box"),
    ),
    button_task(
        "button-press-topdown-wall",
        "Reach over the brick wall, without touching it, and push the red button down into the yellow box.",
        press_down,
        scattered((-0.3, 0.3), (0.62, 0.77), "box", wall_before_box(0.14, 0.17)),
    ),
    make_task(
        "coffee-button",
        "Push in the round white button near the top of the dark red coffee machine, along +y. "
        "It travels 3 cm.",
        [
            COFFEE_BUTTON.at_least("start", "The button is pushed in by at least {}.", 0.005, "event"),
            COFFEE_BUTTON.at_least("press", "The button is pushed in by at least {}.", 0.02),
        ],
        press_coffee_button,
        family="button",
    ),
    make_task(
        "dial-turn",
        "Turn the dark dial a quarter turn or more, either way, by the ridge on its top.",
        [
            DIAL.at_least("start", "The dial is turned at least {} from where it started.", 15, "event"),
            with_conditions(
                DIAL.at_least("turn", "The dial is turned at least {} from where it started.", 80),
                f"It has turned at most {MAX_OFF_RIDGE} degrees in all other than by a push on its ridge.",
                lambda world: at_most(
                    "the dial's turn by other means",
                    TURN_OFF_RIDGE.read(world),
                    math.radians(MAX_OFF_RIDGE),
                    "rad",
                ),
            ),
        ],
        turn_dial,
        version=2,
        layout=scattered((-0.28, 0.28), (0.52, 0.72), "dial", facing_anywhere("dial")),
        trackers=[TURN_OFF_RIDGE],
    ),
    faucet_task("faucet-open", "Open", "anticlockwise", 1),
    faucet_task("faucet-close", "Close", "clockwise", -1),
    handle_press_task("handle-press", (0, -0.166), scattered(*AHEAD, "box", counterweight)),
    handle_press_task("handle-press-side", (0.166, 0), scattered(*AT_THE_LEFT, "box", counterweight)),
    handle_pull_task("handle-pull", (0.054, -0.166), scattered(*AHEAD, "box")),
    handle_pull_task("handle-pull-side", (0.122, 0), scattered(*AT_THE_LEFT, "box")),
    make_task(
        "lever-pull",
        "Swing the lever with the blue ball up, from level to upright. It may spring back afterwards.",
        [
            LEVER.at_least("start", "The lever is at least {} above level.", 15, "event"),
            LEVER.at_least("raise", "The lever is at least {} above level.", 80, "event"),
        ],
        raise_lever,
        version=2,
        layout=scattered((-0.28, 0.28), (0.72, 0.78), "lever"),
    ),
]
