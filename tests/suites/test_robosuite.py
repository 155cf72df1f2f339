"""Near misses, and faults of upstream's models that servos would expose."""

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.sim.handling import Handler
from roboproctor.sim.mover import Mover
from roboproctor.suites.robosuite import cubes


def test_a_cube_that_is_dropped_after_the_lift_fails(suite):
    r = LocalRobot.solved(suite.tasks["robosuite/lift-panda"])
    Mover(r).set({"gripper": 1})
    assert r.failed_stage() == "hold-up"


def test_a_cube_that_is_stacked_but_still_held_fails(suite):
    r = LocalRobot(suite.tasks["robosuite/stack-kinova"])
    arm = cubes.take(r, "red", beside="green")
    arm.place("red", arm.body("green")[0] + (0, 0, 0.044), opening=0)
    arm.shift(arm.body("green")[0] + (0, 0, 0.044) - arm.body("red")[0])
    assert r.timeline.world.in_contact("red", "green")
    assert r.failed_stage() == "stack"


def test_a_can_comes_to_rest_and_counts_only_in_its_own_compartment(suite):
    r = LocalRobot(suite.tasks["robosuite/sort-can-panda"])
    arm = Handler(r, height=1.09)
    arm.pick(arm.body("can")[0] + (0, 0, 0.02), arm.neutral)
    arm.place("can", (0, 0.155, 0.865))
    assert r.failed_stage() == "place"
    assert r.timeline.world.in_contact("can", "bin2") and r.timeline.world.speed("can") < 0.002


def test_a_pad_that_hovers_over_the_stain_wipes_nothing(suite):
    r = LocalRobot(suite.tasks["robosuite/wipe-panda"])
    arm = Handler(r, height=1.0)
    spot = arm.body("spot20")[0]
    arm.over(spot, arm.neutral)
    arm.move(spot + (0, 0, 0.008))
    assert r.timeline.world.wiped() == 0
    arm.shift((0, 0, -0.009))
    assert 0 < r.timeline.world.wiped() < 1
    r.reset()
    assert r.timeline.world.wiped() == 0


@pytest.mark.parametrize("name", ["stack-sawyer", "peg-in-hole-baxter", "lift-omron"])
def test_no_first_joint_is_jammed_by_the_robots_own_body(suite, name):
    r = LocalRobot(suite.tasks[f"robosuite/{name}"])
    arms, names = Mover(r), r.spec()["action"]["names"]
    firsts = [chain["columns"][0] for chain in r.spec()["chains"].values()]
    arms.set({column: arms.row[names.index(column)] + 0.2 for column in firsts}, 1, 0.5)
    assert arms.sense("joint_pos") == pytest.approx(arms.row, abs=0.02)


def test_the_mobile_bases_kinematics_are_in_its_own_frame(suite):
    r = LocalRobot(suite.tasks["robosuite/lift-omron"])
    arm = Mover(r)
    before = r.kinematics()["position"]
    arm.drive(-1.2, 0.4, 1.0)
    assert np.array_equal(r.kinematics()["position"], before)
    assert arm.sense("tip") == pytest.approx(arm.tip()[0], abs=0.005)


def test_a_probe_has_the_robot_stack_the_wrong_cube():
    from roboproctor.exam.probing.disturbances import Spoiler
    from roboproctor.exam.probing.studio import Studio
    from roboproctor.suites.suite import Suite

    studio = Studio(Suite("robosuite").tasks["robosuite/stack-sawyer"], 1)
    wrong = next(one for one in Spoiler(studio, 0).episodes() if one.disturbance == "wrong object")
    assert (wrong.kind, wrong.label, wrong.take.failed_stage) == ("wrong object", "failure", "grasp")
    assert studio.world.position("green")[2] > studio.world.position("red")[2] + 0.02
