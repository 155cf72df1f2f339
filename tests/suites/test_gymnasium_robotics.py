"""Near misses that upstream would count as successes, and goals that it would start at."""

import pytest

from local import LocalRobot
from roboproctor.sim import in_hand
from roboproctor.sim.mover import Mover
from roboproctor.suites.gymnasium_robotics import kitchen


def test_a_block_that_is_dropped_at_its_goal_fails(suite):
    r = LocalRobot.solved(suite.tasks["gymnasium-robotics/fetch-pick-place"])
    Mover(r).set({"gripper": 1})
    assert r.failed_stage() == "carry"


def test_a_door_that_is_only_ajar_fails(suite):
    r = LocalRobot(suite.tasks["gymnasium-robotics/kitchen-sliding-cabinet"])
    kitchen.work("slide_cabinet", (-0.108, 0.61, 2.56), kitchen.facing(), 0.12, 0, Mover(r))
    assert r.timeline.world.joint("slide_cabinet") > 0.37 - 0.3  # Upstream's goal, less its tolerance.
    assert r.failed_stage() == "work"


@pytest.mark.parametrize("name", ["spin-block", "turn-block", "turn-egg", "spin-pen"])
def test_an_object_starts_in_the_hand_and_well_away_from_its_goal(suite, name):
    error = in_hand.axis_left if "pen" in name else in_hand.turn_left
    for seed in range(5):
        world = suite.tasks[f"gymnasium-robotics/shadow-{name}"].scene(seed)
        assert world.touches("obj") and error(world) > 0.7


def test_adroits_forearm_goes_where_it_is_asked(suite):
    r = LocalRobot(suite.tasks["gymnasium-robotics/adroit-relocate"])
    hand = Mover(r)
    hand.set({"ARTy": 0.05}, 1, 0.5)  # Off its end stop, which has a margin of 1 cm.
    before = hand.sense("fingertips")
    hand.set({"ARTy": 0.15}, 1, 0.5)
    assert (hand.sense("fingertips") - before)[:, 2] == pytest.approx([0.1] * 5, abs=0.005)
