"""Tasks in which a door, its lock, a drawer, a window or a puck is swung or slid."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.readings import Measured, Reading, at_most, holds, under
from roboproctor.sim.stages import LET_GO, REST_SPEED, cm
from roboproctor.sim.task import Stage, Task
from roboproctor.sim.world import Floats
from roboproctor.suites.metaworld.arm import OPEN, SawyerMover
from roboproctor.suites.metaworld.common import SceneEdit, disc_on_table, make_task
from roboproctor.suites.metaworld.joints import (
    FAR_FINGER,
    UNNAMED,
    Mechanism,
    descend,
    only_joint,
    rotated,
    slider_state,
    stand_clear,
    swing,
)
from roboproctor.suites.metaworld.layouts import scattered
from roboproctor.suites.metaworld.stages import with_conditions

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

DOOR = Mechanism("door_link", "doorjoint", "the door's angle from shut", sign=-1, hinge=True)
LOCK = Mechanism("lock_link", UNNAMED, "the lever's angle below level", hinge=True)
DRAWER = Mechanism("drawer_link", "goal_slidey", "the drawer's distance from shut", sign=-1)
WINDOW = Mechanism("windowb_a", "window_slide", "the pane's distance from shut")

DRAWER_FRONT, MAX_OFF_HANDLE = -0.095, 0.03
TRAVEL_OFF_HANDLE = DRAWER.travel_unless_touched_at(lambda points: points[:, 1] < DRAWER_FRONT)
DRAWER_OUT = "The drawer is out by at least {}."
PULLED_OPEN = with_conditions(
    DRAWER.at_least("open", DRAWER_OUT, 0.14),
    f"It has moved at most {cm(MAX_OFF_HANDLE)} in all other than by its handle.",
    lambda world: at_most(
        "the drawer's travel by other means", TRAVEL_OFF_HANDLE.read(world), MAX_OFF_HANDLE
    ),
)
SAFE_ANYWHERE = scattered((-0.28, 0.22), (0.8, 0.85), "door")
WINDOW_ANYWHERE = scattered((-0.25, 0.25), (0.68, 0.85), "window")

PUCK, PUCK_SLIDES = "puck_channel", ("goal_slidex", "goal_slidey")
PUCK_RADIUS, PUCK_TOP = 0.05, 0.03
PUCK_NEAR, DISC_RADIUS = 0.08, 0.05
PUCK_NOTES = (
    "It cannot be lifted or turned, and its centre stays within x -0.2 to 0.2 and y 0.6 to 0.9. "
    f"It looks round, but collides as a square {cm(2 * PUCK_RADIUS)} wide."
)


def point_on_door(arm: SawyerMover, offset: tuple[float, float, float]) -> Floats:
    """Return the world position of the point that is at `offset` from the hinge when the door is shut."""
    hinge = only_joint(arm)
    return np.asarray(hinge["anchor"] + rotated(offset, hinge["axis"], hinge["value"]))


def open_door(arm: SawyerMover) -> None:
    """Pull the door half way by its handle, whose arc then leaves the workspace, and push it from inside."""
    behind_handle = point_on_door(arm, (0.38, -0.075, -0.01))
    descend(arm, behind_handle, height=0.24)
    swing(arm, behind_handle, -45, speed=0.4)
    inside = point_on_door(arm, (0.27, 0.05, 0.08))
    descend(arm, inside, height=0.33)
    swing(arm, inside, -92 - np.degrees(only_joint(arm)["value"]), speed=0.4)


def close_door(arm: SawyerMover) -> None:
    """Push the door shut from outside."""
    outside = point_on_door(arm, (0.24, -0.09, 0.06))
    descend(arm, outside, height=0.33)
    swing(arm, outside, 95, speed=0.4)


def unjam_door(world: "SawyerWorld") -> None:
    """Start the door at 85 degrees. At upstream's 90 it jams in its frame, and is thrown part way shut."""
    world.data.joint("doorjoint").qpos = np.radians(-85)


def lock(arm: SawyerMover) -> None:
    """Push the lever down with one open finger."""
    on_lever = arm.body("lock_link") + (0.065, -0.03, 0.015)
    descend(arm, on_lever - FAR_FINGER, height=0.26, effort=OPEN)
    swing(arm, on_lever, 80, speed=0.1, effort=OPEN)


def unlock(arm: SawyerMover) -> None:
    """Drag the lever round with a finger on its face, since none fits under it. It slips, so go twice."""
    for _ in range(2):
        hinge = only_joint(arm)
        lever_end = hinge["anchor"] + rotated((0.07, -0.043, 0), hinge["axis"], hinge["value"])
        arm.align(lever_end - FAR_FINGER + (0, -0.015, -0.03))
        arm.shift((0, 0.025, 0))
        swing(arm, lever_end, -np.degrees(hinge["value"]) - 10, speed=0.04, effort=OPEN)
        arm.shift((0, -0.025, 0))


def slide_drawer(finger_at: float, distance: float) -> Callable[[SawyerMover], None]:
    """Return a solution that puts a finger down `finger_at` along y from the drawer, and moves it along y.

    Both `finger_at` and `distance` are in metres.
    """

    def solve(arm: SawyerMover) -> None:
        descend(arm, arm.body("drawer_link") + (0, finger_at, -0.02) - FAR_FINGER, height=0.15, effort=OPEN)
        arm.shift((0, distance, 0))

    return solve


def slide_window(sign: int) -> Callable[[SawyerMover], None]:
    """Return a solution that pushes the window's handle along +x if `sign` is 1, or along -x if it is -1."""

    def solve(arm: SawyerMover) -> None:
        beside_handle = arm.body("windowb_a") + (-0.014 - 0.04 * sign, -0.095, 0)
        descend(arm, beside_handle, height=beside_handle[2] + 0.08)
        arm.shift((0.225 * sign, 0, 0))

    return solve


def puck_position(arm: SawyerMover) -> Floats:
    """Return the point of the table under the puck's centre, (3,) in the world frame."""
    return np.asarray((arm.body(PUCK) + [*(arm.joint(name)["value"] for name in PUCK_SLIDES), 0]) * (1, 1, 0))


def drag_puck(arm: SawyerMover, position: Floats, away_from_net: Floats) -> None:
    """Press on the puck's top, at the side where the hand clears the net, and take it to `position`."""
    descend(arm, puck_position(arm) + 0.035 * away_from_net + (0, 0, PUCK_TOP - 0.008), height=0.1)
    for _ in range(2):
        arm.shift((position - puck_position(arm)) * (1, 1, 0), speed=0.25)
    arm.shift((0, 0, 0.06))


def puck_in(away_from_net: Floats) -> Callable[[SawyerMover], None]:
    """Return a solution that lines the puck up with the net, and pushes it in.

    `away_from_net` is the unit vector, (3,), that points out of the net's mouth.
    """

    def solve(arm: SawyerMover) -> None:
        run_up = (puck_position(arm) - arm.goal()) @ away_from_net * away_from_net
        drag_puck(arm, arm.goal() + run_up, away_from_net)
        gap = 0.025 * away_from_net
        descend(arm, puck_position(arm) + PUCK_RADIUS * away_from_net + gap + (0, 0, 0.01), height=0.08)
        arm.shift(-run_up - gap / 2, speed=0.25)
        arm.shift(2 * gap)

    return solve


def puck_out(away_from_net: Floats) -> Callable[[SawyerMover], None]:
    """Return a solution that drags the puck out of the net, to the goal."""
    return lambda arm: drag_puck(arm, arm.goal(), away_from_net)


def bring_net_in_reach(world: "SawyerWorld") -> None:
    """Move the goal to where the puck can go, and put the net round it.

    Upstream's goal is past the ends of the puck's slides, and its net does not follow the goal.
    """
    world.goal = world.goal + (0.1, 0.06, 0)
    world.model.body("puck_goal").pos = world.goal
    disc_on_table(DISC_RADIUS)(world)


def _puck_within(world: "SawyerWorld", radius: float) -> Reading:
    position, _ = slider_state(world, PUCK, PUCK_SLIDES)
    distance = float(np.linalg.norm(position - world.goal[:2]))
    return at_most("the puck's distance from the disc's centre", distance, radius)


@Measured
def _puck_placed(world: "SawyerWorld") -> Iterator[Reading]:
    yield _puck_within(world, DISC_RADIUS)
    yield holds("the robot does not touch the puck", not world.touches(PUCK))
    yield under("the puck's speed", slider_state(world, PUCK, PUCK_SLIDES)[1], REST_SPEED, "m/s")


def puck_task(
    name: str, where: str, solve: Callable[[SawyerMover], None], edit_scene: SceneEdit | None = None
) -> Task:
    """Build the task of sliding the puck on to a disc. `where` is the instruction's words for the way."""
    within = "The puck's centre is within {} of the green disc's centre".format
    return make_task(
        name,
        f"Slide the black puck {where}, and leave it there. {PUCK_NOTES}",
        [
            Stage(
                "slide",
                f"{within(cm(PUCK_NEAR))}.",
                Measured(lambda world: [_puck_within(world, PUCK_NEAR)]),
                kind="event",
                category="relation",
                target=PUCK,
            ),
            Stage(
                "place",
                f"{within(cm(DISC_RADIUS))}, {LET_GO}.",
                _puck_placed,
                category="relation",
                target=PUCK,
                while_settling=True,
            ),
        ],
        solve,
        edit_scene or disc_on_table(DISC_RADIUS),
        family="plate-slide",
    )


def opening_stages(
    part: Mechanism, condition: str, start: float, end: float, name: str = "open"
) -> list[Stage]:
    """Return two stages: the part's reading once passes `start`, and ends at `end` or more."""
    return [part.at_least("start", condition, start, "event"), part.at_least(name, condition, end)]


def shutting_stages(
    part: Mechanism, condition: str, start: float, end: float, name: str = "shut"
) -> list[Stage]:
    """Return two stages: the part's reading once falls to `start`, and ends at `end` or less."""
    return [part.at_most("start", condition, start, "event"), part.at_most(name, condition, end)]


PLUS_X, MINUS_Y = np.array([1.0, 0.0, 0.0]), np.array([0.0, -1.0, 0.0])

TASKS = [
    make_task(
        "door-open",
        "Open the door of the dark safe wide. It is hinged at its -x edge, "
        "and its grey handle does not turn. The handle may swing out of reach; the door can also be pushed.",
        opening_stages(DOOR, "The door is open by at least {}.", 10, 75),
        open_door,
        family="door",
    ),
    make_task(
        "door-close",
        "Shut the door of the dark safe.",
        shutting_stages(DOOR, "The door is within {} of shut.", 70, 3),
        close_door,
        unjam_door,
        family="door",
    ),
    make_task(
        "door-lock",
        "Lock the dark safe: turn the small grey lever in the upper middle of its door "
        "from pointing along +x to pointing straight down.",
        opening_stages(LOCK, "The lever points at least {} below level.", 15, 70, "lock"),
        lock,
        stand_clear,
        family="door-lock",
        version=2,
        layout=SAFE_ANYWHERE,
    ),
    make_task(
        "door-unlock",
        "Unlock the dark safe: turn the small grey lever in the upper middle of its door "
        "from pointing straight down to pointing along +x.",
        shutting_stages(LOCK, "The lever points no more than {} below level.", 75, 20, "unlock"),
        unlock,
        stand_clear,
        family="door-lock",
        version=2,
        layout=SAFE_ANYWHERE,
    ),
    make_task(
        "drawer-open",
        "Pull the green drawer all the way out, along -y, by its white handle. It travels 16 cm.",
        [DRAWER.at_least("start", DRAWER_OUT, 0.02, "event"), PULLED_OPEN],
        slide_drawer(-0.118, -0.185),
        family="drawer",
        version=2,
        trackers=[TRAVEL_OFF_HANDLE],
    ),
    make_task(
        "drawer-close",
        "Push the green drawer shut, along +y.",
        shutting_stages(DRAWER, "The drawer is within {} of shut.", 0.13, 0.01),
        slide_drawer(-0.18, 0.175),
        stand_clear,
        family="drawer",
    ),
    make_task(
        "window-open",
        "Open the window: slide the pane with the white handle all the way along +x. It travels 20 cm.",
        opening_stages(WINDOW, "The pane is open by at least {}.", 0.02, 0.18),
        slide_window(1),
        family="window",
        version=2,
        layout=WINDOW_ANYWHERE,
    ),
    make_task(
        "window-close",
        "Shut the window: slide the pane with the white handle all the way along -x. It travels 20 cm.",
        shutting_stages(WINDOW, "The pane is within {} of shut.", 0.18, 0.01),
        slide_window(-1),
        family="window",
        version=2,
        layout=WINDOW_ANYWHERE,
    ),
    puck_task("plate-slide", "along +y onto the green disc inside the red and white net", puck_in(MINUS_Y)),
    puck_task(
        "plate-slide-side",
        "along -x onto the green disc inside the red and white net",
        puck_in(PLUS_X),
        bring_net_in_reach,
    ),
    puck_task("plate-slide-back", "away from the net, along -y, onto the green disc", puck_out(MINUS_Y)),
    puck_task("plate-slide-back-side", "away from the net, along +x, onto the green disc", puck_out(PLUS_X)),
]
