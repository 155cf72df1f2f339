"""Tasks in which a button, a dial, a tap, a handle or a lever is worked."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.stages import cm
from roboproctor.sim.task import Stage, Task
from roboproctor.suites.metaworld.arm import CLOSED, OPEN, Arm
from roboproctor.suites.metaworld.define import task
from roboproctor.suites.metaworld.joints import UNNAMED, Mechanism, descend, only_joint, stand_clear, swing

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

BUTTON = Mechanism("button", "btnbox_joint", sign=-1)
COFFEE_BUTTON = Mechanism("cmbutton", "goal_slidey")
DIAL = Mechanism("dial", "knob_Joint_1", sign=0, hinge=True)
HANDLE = Mechanism("handle_link", UNNAMED, sign=-1)
# Raising the lever strains a soft joint limit, which throws it back as soon as it is let go.
LEVER = Mechanism("lever_link1", "LeverAxis", sign=-1, hinge=True)

HANDLE_STARTED = 0.02
# Left alone, the handle sinks 8 cm before the horizon, which upstream's rule would pass.
HANDLE_DOWN = 0.09


def press_forward(arm: Arm) -> None:
    descend(arm, arm.body("button") + (0, -0.215, 0), height=0.22)
    arm.shift((0, 0.085, 0))


def press_down(arm: Arm) -> None:
    descend(arm, arm.body("button") + (0, 0, 0.125), height=0.36)


def press_coffee_button(arm: Arm) -> None:
    descend(arm, arm.body("cmbutton") + (0, -0.25, 0.3), height=0.3)
    arm.shift((0, 0.055, 0))


def turn_dial(arm: Arm) -> None:
    beside_ridge = arm.body("dial") + (-0.036, -0.036, 0.045)
    descend(arm, beside_ridge, height=0.12)
    swing(arm, beside_ridge, 115, speed=0.1)


def turn_tap(sign: int) -> Callable[[Arm], None]:
    def solve(arm: Arm) -> None:
        beside_handle = arm.body("faucet_link2") + (-0.045 * sign, -0.15, -0.02)
        descend(arm, beside_handle, height=0.2)
        swing(arm, beside_handle, 95 * sign)

    return solve


def press_handle(bar: tuple[float, float]) -> Callable[[Arm], None]:
    return lambda arm: descend(arm, arm.body("handle_link") + (*bar, -0.085), height=0.22)


def pull_handle(hold: tuple[float, float]) -> Callable[[Arm], None]:
    def solve(arm: Arm) -> None:
        descend(arm, arm.body("handle_link") + (*hold, -0.025), height=0.17, effort=OPEN)
        arm.grip(CLOSED)
        arm.shift((0, 0, 0.11), speed=0.2)

    return solve


def raise_lever(arm: Arm) -> None:
    """The rod is in the way of a grasp, so press on the ball's near side and roll it up."""
    ball = np.add(only_joint(arm)["anchor"], (0, -0.2, 0))
    descend(arm, ball + (0, -0.06, -0.045), height=0.22)
    arm.shift((0, 0.035, 0))
    swing(arm, ball, -90, speed=0.15)
    arm.shift((0, 0.03, 0), speed=0.15)


def button(name: str, instruction: str, solve: Callable[[Arm], None]) -> Task:
    pushed_in = "The button is pushed in by at least {}."
    return task(
        name,
        f"{instruction} It travels 6 cm, and may spring back afterwards.",
        [
            BUTTON.at_least("start", pushed_in, 0.01, "event"),
            BUTTON.at_least("press", pushed_in, 0.05, "event"),
        ],
        solve,
    )


def faucet(name: str, verb: str, sense: str, towards: str, sign: int) -> Task:
    tap = Mechanism("faucet_link2", "knob_Joint_1", sign, hinge=True)
    swung = f"The handle is turned at least {{}} {sense} from where it started."
    return task(
        name,
        f"{verb} the tap: swing its red handle a quarter turn {sense}, seen from above, "
        f"so that it points along {towards}.",
        [tap.at_least("start", swung, 15, "event"), tap.at_least("turn", swung, 75)],
        turn_tap(sign),
    )


def _pressing_handle(world: "SawyerWorld") -> bool:
    return HANDLE.reading(world) >= HANDLE_STARTED and world.touches(HANDLE.body)


def handle_press(name: str, bar: tuple[float, float]) -> Task:
    start = Stage(
        "start",
        f"The robot touches the handle while it is at least {cm(HANDLE_STARTED)} "
        "below the top of its travel.",
        _pressing_handle,
        kind="event",
        category="mechanism",
        target=HANDLE.body,
    )
    return task(
        name,
        "Press the red handle of the grey machine all the way down. "
        "It starts at the top of its 10 cm of travel.",
        [
            start,
            HANDLE.at_least("press", "The handle is at least {} below the top of its travel.", HANDLE_DOWN),
        ],
        press_handle(bar),
        stand_clear,
    )


def handle_pull(name: str, hold: tuple[float, float]) -> Task:
    near_top = "The handle is within {} of the top of its travel."
    return task(
        name,
        "Pull the red handle of the grey machine all the way up. It starts at the bottom of its 10 cm of "
        "travel. It sinks slowly when let go, and you may keep hold of it.",
        [HANDLE.at_most("start", near_top, 0.08, "event"), HANDLE.at_most("raise", near_top, 0.02)],
        pull_handle(hold),
        stand_clear,
    )


TASKS = [
    button("button-press", "Push the red button into the yellow box, along +y.", press_forward),
    button(
        "button-press-wall",
        "Reach past the brick wall and push the red button into the yellow box, along +y.",
        press_forward,
    ),
    button("button-press-topdown", "Push the red button down into the yellow box.", press_down),
    button(
        "button-press-topdown-wall",
        "Reach over the brick wall and push the red button down into the yellow box.",
        press_down,
    ),
    task(
        "coffee-button",
        "Push in the round white button near the top of the dark red coffee machine, along +y. "
        "It travels 3 cm.",
        [
            COFFEE_BUTTON.at_least("start", "The button is pushed in by at least {}.", 0.005, "event"),
            COFFEE_BUTTON.at_least("press", "The button is pushed in by at least {}.", 0.02),
        ],
        press_coffee_button,
    ),
    task(
        "dial-turn",
        "Turn the dark dial a quarter turn or more, either way, by the ridge on its top.",
        [
            DIAL.at_least("start", "The dial is turned at least {} from where it started.", 15, "event"),
            DIAL.at_least("turn", "The dial is turned at least {} from where it started.", 80),
        ],
        turn_dial,
    ),
    faucet("faucet-open", "Open", "anticlockwise", "+x", 1),
    faucet("faucet-close", "Close", "clockwise", "-x", -1),
    handle_press("handle-press", bar=(0, -0.166)),
    handle_press("handle-press-side", bar=(0.166, 0)),
    handle_pull("handle-pull", hold=(0.054, -0.166)),
    handle_pull("handle-pull-side", hold=(0.122, 0)),
    task(
        "lever-pull",
        "Swing the lever with the blue ball up, from level to upright. It may spring back afterwards.",
        [
            LEVER.at_least("start", "The lever is at least {} above level.", 15, "event"),
            LEVER.at_least("raise", "The lever is at least {} above level.", 80, "event"),
        ],
        raise_lever,
    ),
]
