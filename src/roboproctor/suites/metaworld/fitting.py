"""Tasks in which an object is picked up and fitted to another: a hoop, a box or a peg."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from roboproctor.sim.readings import Measured, Reading, at_least, at_most, holds, over
from roboproctor.sim.stages import LET_GO, apart, cm, grasp, lift
from roboproctor.sim.task import Stage
from roboproctor.suites.metaworld.arm import OPEN, SawyerMover, up
from roboproctor.suites.metaworld.common import make_task
from roboproctor.suites.metaworld.stages import on_table, placed_stage
from roboproctor.suites.metaworld.trackers import entered_through_opening

if TYPE_CHECKING:
    from roboproctor.suites.metaworld.world import SawyerWorld

BOX_INSIDE, BOX_RIM = 0.09, 0.06
HOOP_RADIUS, UNDER_HOOP = 0.035, (0.01, 0.06)
# The lid collides as a solid slab, so its skirt rests on the rim and cannot slip down around the box.
LID, LID_HALF_WIDTH, LID_SKIRT, LID_GAP = "top_link", 0.115, 0.016, 0.005
BOX_CORNERS = BOX_INSIDE * np.array([(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)]) + (0, 0, BOX_RIM)
WRENCH, PEG_RADIUS, RING_LOW, OFF_PEG = "RoundNut", 0.02, 0.03, 0.07
RING_TO_HANDLE = np.array([0.11, 0.0, 0.0])


def below_hoop(world: "SawyerWorld") -> float:
    """Return how far the ball's centre is below the hoop, in metres."""
    return float(world.position("hooplink")[2] - world.position("bsktball")[2])


def on_hoops_axis(world: "SawyerWorld") -> Reading:
    """Measure whether the ball is close enough to the hoop's vertical axis to pass through."""
    return at_most(
        "the ball's distance from the hoop's axis", apart(world, "bsktball", "hooplink"), HOOP_RADIUS
    )


FELL_THROUGH = entered_through_opening(below_hoop, lambda world: on_hoops_axis(world).met)


@Measured
def _over_hoop(world: "SawyerWorld") -> Iterator[Reading]:
    yield over("the ball's height above the hoop", -below_hoop(world), 0)
    yield on_hoops_axis(world)


@Measured
def _through_hoop(world: "SawyerWorld") -> Iterator[Reading]:
    yield on_hoops_axis(world)
    depth = "the ball's depth below the hoop", below_hoop(world)
    yield at_least(*depth, UNDER_HOOP[0])
    yield at_most(*depth, UNDER_HOOP[1])
    yield holds("the ball came down through the hoop", FELL_THROUGH.read(world))
    yield holds("the robot does not touch the ball", not world.touches("bsktball"))


def _covers_box(world: "SawyerWorld") -> Iterator[Reading]:
    turn = world.data.body(LID).xmat.reshape(3, 3)
    corners = (world.position("boxbody") + BOX_CORNERS - world.position(LID)) @ turn  # In the lid's frame.
    offsets = np.abs(corners + up(LID_SKIRT))
    yield at_most("the opening's furthest edge from the lid's centre", offsets[:, :2].max(), LID_HALF_WIDTH)
    yield at_most("the widest gap between the lid and the rim", offsets[:, 2].max(), LID_GAP)


def _ring_on_peg(world: "SawyerWorld") -> Iterator[Reading]:
    yield at_most("the ring's distance from the peg's axis", apart(world, WRENCH, "peg"), PEG_RADIUS)
    yield at_most("the ring's height", world.position(WRENCH)[2], RING_LOW)


def _ring_off_peg(world: "SawyerWorld") -> Iterator[Reading]:
    yield at_least("the ring's distance from the peg's axis", apart(world, WRENCH, "peg"), OFF_PEG)
    yield on_table(world, "wrench", WRENCH)


OVER_HOOP = Stage(
    "aim",
    f"The ball's centre is above the hoop, within {cm(HOOP_RADIUS)} of the hoop's vertical axis.",
    _over_hoop,
    kind="event",
    category="relation",
    target="bsktball",
)
THROUGH_HOOP = Stage(
    "score",
    f"The ball drops through: its centre has come from above the hoop to between {cm(UNDER_HOOP[0])} and "
    f"{cm(UNDER_HOOP[1])} below it, within {cm(HOOP_RADIUS)} of that axis all the way, and the robot does "
    "not touch it.",
    _through_hoop,
    kind="event",
    category="relation",
    precise=True,
    target="bsktball",
    while_settling=True,
)
LID_SEATED = placed_stage(
    "close",
    f"The lid lies on the box, handle up, with its lower edge within {cm(LID_GAP)} of the rim's height. "
    f"It covers the whole opening (with {cm(LID_HALF_WIDTH - BOX_INSIDE)} to spare on each side when "
    f"centred), and is {LET_GO}.",
    _covers_box,
    "lid",
    LID,
)
RING_ON_PEG = placed_stage(
    "place",
    f"The ring is around the foot of the peg, with its centre within {cm(PEG_RADIUS)} of the peg's axis and "
    f"at most {cm(RING_LOW)} above the table, and the wrench is {LET_GO}.",
    _ring_on_peg,
    "wrench",
    WRENCH,
    precise=True,
)
RING_OFF_PEG = placed_stage(
    "remove",
    f"The wrench is on the table, with the ring's centre at least {cm(OFF_PEG)} from the peg's axis, "
    f"{LET_GO}.",
    _ring_off_peg,
    "wrench",
    WRENCH,
)


def centre_wrench(world: "SawyerWorld") -> None:
    """Start the wrench at rest around its peg. Upstream's reset leaves it askew and moving."""
    world.put(WRENCH, world.position("peg") * (1, 1, 0) + up(0.02), np.array([1, 0, 0, 1]) / math.sqrt(2))


def dunk(arm: SawyerMover) -> None:
    """Carry the ball over the hoop from the robot's side, and drop it."""
    above = arm.body("hooplink") + up(0.06)
    arm.pick(arm.body("bsktball") - up(0.01))
    arm.carry("bsktball", above * (1, 1, 0) + (0, -0.13, 0.08))
    arm.carry("bsktball", above - (0, 0.13, 0))
    arm.steer("bsktball", above)
    arm.grip(OPEN, 80)


def close_box(arm: SawyerMover) -> None:
    """Carry the lid by its handle on to the box."""
    arm.transfer(LID, arm.body(LID) + up(0.065), arm.body("boxbody") + up(BOX_RIM + LID_SKIRT), height=0.05)


def assemble(arm: SawyerMover) -> None:
    """Lower the wrench's ring over the peg."""
    hold = arm.body(WRENCH) + RING_TO_HANDLE - up(0.012)
    arm.transfer(WRENCH, hold, arm.body("peg") * (1, 1, 0) + up(0.025), height=0.12)


def disassemble(arm: SawyerMover) -> None:
    """Lift the wrench off the peg, and set it down beside it."""
    ring = arm.body(WRENCH)
    arm.transfer(WRENCH, ring + RING_TO_HANDLE - up(0.012), ring + np.array([0.13, 0, 0.005]), height=0.14)


WRENCH_HELD = [grasp("wrench", WRENCH), lift("wrench", WRENCH)]

TASKS = [
    make_task(
        "basketball",
        "Pick up the orange ball and drop it through the red hoop from above.",
        [grasp("ball", "bsktball"), lift("ball", "bsktball"), OVER_HOOP, THROUGH_HOOP],
        dunk,
        version=2,
        trackers=[FELL_THROUGH],
    ),
    make_task(
        "box-close",
        "Pick up the wooden lid by its black handle, put it on the open box to close it, and let go.",
        [grasp("lid", LID), lift("lid", LID), LID_SEATED],
        close_box,
    ),
    make_task(
        "assembly",
        "Pick up the wrench, which is a grey ring with a green handle. Lower its ring over the red peg, down "
        "to the table, and let go.",
        [*WRENCH_HELD, RING_ON_PEG],
        assemble,
    ),
    make_task(
        "disassemble",
        "Pick up the wrench, which is a grey ring with a green handle, and lift it off the red peg. Put it "
        "down on the table, away from the peg, and let go.",
        [*WRENCH_HELD, RING_OFF_PEG],
        disassemble,
        centre_wrench,
    ),
]
