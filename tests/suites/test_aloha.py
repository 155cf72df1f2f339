"""Near misses that upstream would count as successes."""

import numpy as np
import pytest

from local import LocalRobot, blown_up_by_extreme_rows
from roboproctor.sim.control.mover import Mover
from roboproctor.suites.aloha import two_handed


def test_picking_the_cube_up_with_the_left_arm_is_no_transfer(suite):
    r = LocalRobot(suite.tasks["aloha/transfer-cube"])
    arms = Mover(r)
    two_handed.pick(arms, {"left": arms.body("cube")[0]}, down=60)
    assert all(two_handed.aloft(r.timeline.world, "left", "cube"))
    assert r.failed_stage() == "lift-cube"


def test_a_cube_that_is_dropped_after_the_hand_over_fails(suite):
    r = LocalRobot.solved(suite.tasks["aloha/transfer-cube"])
    Mover(r).set({"left_gripper": 1})
    assert r.failed_stage() == "hand-over"


def test_a_peg_that_is_only_just_inside_the_socket_fails(suite):
    r = LocalRobot.solved(suite.tasks["aloha/insertion"])
    arms = Mover(r)
    arms.shift((0.012, 0, 0), "right")
    overlap = 2 * two_handed.HALF_LENGTH - (arms.body("peg")[0] - arms.body("socket")[0])[0]
    assert 0 < overlap < two_handed.MIN_DEPTH
    assert r.failed_stage() == "insert"


def test_a_peg_that_lies_alongside_the_socket_is_not_inserted(suite):
    world = suite.tasks["aloha/insertion"].scene(0)
    for offset, inside in [((0.1, 0, 0), True), ((-0.1, 0, 0), True), ((0.1, 0.033, 0), False)]:
        world.data.joint("red_peg_joint").qpos[:3] = world.position("socket") + offset
        world.load(world.save())
        off_axis, depth = two_handed.peg_insertion(world)
        assert (off_axis <= two_handed.HALF_BORE and depth >= two_handed.MIN_DEPTH) == inside


def test_a_peg_put_into_the_socket_on_the_table_and_lifted_with_it_fails(suite):
    r = LocalRobot(suite.tasks["aloha/insertion"])
    world, arms = r.timeline.world, Mover(r)
    world.data.joint(world.model.body("socket").jntadr[0]).qpos[:2] = -0.05, 0.5
    world.data.joint("red_peg_joint").qpos[:3] = 0.051, 0.5, 0.015
    arms.wait(0.1)
    places = {"left": arms.body("socket")[0] - (0.02, 0, 0), "right": arms.body("peg")[0] + (0.01, 0, 0)}
    two_handed.pick(arms, places, down=60)
    arms.wait(0.6)
    assert r.failed_stage() == "insert"
    _, readings = r.timeline.readings()[-1]
    assert (
        next(reading.what for reading in readings if not reading) == "both were held up when the peg went in"
    )


def test_a_cube_that_the_left_arm_picks_off_the_table_after_sharing_it_is_not_handed_over(suite):
    r = LocalRobot.solved(suite.tasks["aloha/transfer-cube"])
    world, arms = r.timeline.world, Mover(r)
    arms.set({"left_gripper": 1})
    world.data.joint(world.model.body("cube").jntadr[0]).qpos = -0.1, 0.5, 0.02, 1, 0, 0, 0
    two_handed.pick(arms, {"left": np.array([-0.1, 0.5, 0.02])}, down=60)
    arms.wait(0.6)
    assert all(two_handed.aloft(world, "left", "cube"))
    assert r.failed_stage() == "hand-over"


def test_rows_that_jump_between_the_limits_do_not_blow_up_the_arms(suite):
    assert not blown_up_by_extreme_rows(suite.tasks["aloha/insertion"])


def test_proprioception_is_in_the_units_of_the_action_and_tells_nothing_of_the_objects(suite):
    one, other = (suite.tasks["aloha/insertion"].scene(seed) for seed in (0, 1))
    assert np.linalg.norm(one.position("peg") - other.position("peg")) > 0.01
    assert one.proprio()["joint_pos"] == pytest.approx(one.hold(), abs=0.02)
    for name, reading in one.proprio().items():
        assert reading == pytest.approx(other.proprio()[name], abs=1e-4)
