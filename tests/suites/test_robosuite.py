"""Near misses, and faults of upstream's models that servos would expose."""

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.sim import rotations
from roboproctor.sim.control.handling import Handler
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.mujoco.scenery import set_pose
from roboproctor.suites.robosuite import cubes, door, hammer, pot
from roboproctor.suites.robosuite.two_armed import SIDES, from_above, grip


def replayed(task, rows, seed=0):
    r = LocalRobot(task, seed)
    r.act(rows)
    return r


@pytest.mark.parametrize("name", ["lift-panda", "lift-pot-panda", "pass-hammer-panda", "peg-in-hole-baxter"])
def test_what_is_to_be_held_must_be_held_before_the_attempt_ends(suite, name):
    task = suite.tasks[f"robosuite/{name}"]
    solved = LocalRobot.solved(task).timeline
    r = replayed(task, solved.path()[0][: solved.progress[-1].step - 5])
    assert task.stages[-1].check(r.timeline.world)
    assert r.failed_stage() == task.stages[-1].name


def test_a_recording_does_not_thread_other_scenes_pegs_as_it_did_in_version_1(suite):
    def passes(task, seeds):
        rows = LocalRobot.solved(task).timeline.path()[0]
        return sum(replayed(task, rows, seed).failed_stage() is None for seed in seeds)

    task = suite.tasks["robosuite/peg-in-hole-baxter"]
    assert passes(task.with_scenes_of(1), [1]) == 1
    assert passes(task, range(1, 6)) <= 1


def test_a_door_that_is_forced_before_its_handle_is_turned_was_never_unlatched(suite):
    task = suite.tasks["robosuite/door-sawyer"]
    r = LocalRobot(task)
    world = r.timeline.world
    world.load(LocalRobot.solved(task).timeline.world.save())  # Open and turned, with no earlier step.
    r.act([world.hold()] * 3)
    assert all(door.handle_turned(world, door.TURNED)) and world.joint("Door_hinge") >= door.OPEN
    assert r.failed_stage() == "unlatch"


def test_a_handle_that_turns_without_the_robots_touch_unlatches_nothing(suite):
    r = LocalRobot(suite.tasks["robosuite/door-sawyer"])
    r.timeline.world.data.joint("Door_latch_joint").qpos = 1.5
    r.timeline.world.data.joint("Door_latch_joint").qvel = 3
    r.act([r.spec()["action"]["hold"]])
    assert r.timeline.world.joint("Door_latch_joint") >= door.TURNED
    assert r.failed_stage() == "unlatch"


def test_a_pot_that_is_gripped_by_its_rim_is_not_held_by_its_handles(suite):
    r = LocalRobot(suite.tasks["robosuite/lift-pot-panda"])
    world, arms = r.timeline.world, Mover(r)
    set_pose(world.data, "pot", (-0.1, 0, 0.87), rotations.from_rotvec((0, 0, np.pi / 2)))
    for height in (1.02, 0.925):
        goals = {}
        for side, sign in zip(SIDES, (-1, 1), strict=True):
            lean = rotations.from_rotvec((-0.5 * sign, 0, 0))  # Outwards, so that the hands clear each other.
            place = (-0.1, sign * (0.065 + 0.5 * (height - 0.925)), height)
            goals[side] = place, rotations.compose(lean, from_above(arms, side, np.pi / 2))
        grip(arms, 0.6, *SIDES)
        arms.move_together(goals)
    grip(arms, 0, *SIDES)
    assert all(world.held_by(side, "pot") for side in SIDES)
    assert not pot.by_the_handles(world)
    assert r.failed_stage() == "grasp"


def test_a_hammer_that_was_put_down_after_both_held_it_was_not_handed_over(suite):
    r = LocalRobot.solved(suite.tasks["robosuite/pass-hammer-panda"])
    world, arms, handle = r.timeline.world, Mover(r), r.save()
    held = world.data.qpos.copy()
    set_pose(world.data, "hammer", (0.2, -0.45, 0.818), rotations.from_rotvec((np.pi / 2, 0, 0)))
    arms.wait(0.05)
    world.data.qpos, world.data.qvel = held, 0  # As if the left arm had picked it up again.
    arms.wait(1.2)
    assert all(hammer.aloft(world, "left")) and not r.verdict()
    r.load(handle)
    assert hammer.handed_over(world)


def test_wiping_the_whole_table_takes_a_mark_with_it(suite):
    r = LocalRobot(suite.tasks["robosuite/wipe-panda"])
    arm = Handler(r, height=1.0)
    arm.over((-0.02, -0.25), arm.neutral)
    for lane, x in enumerate(np.arange(-0.02, 0.27, 0.04)):
        for y in (-0.25, 0.25)[:: (-1) ** lane]:
            arm.move((x, y, 0.899), speed=0.4, rest=0)
    assert (r.failed_stage() is not None, r.timeline.broken_rule) == (True, "mark-wiped")


def test_a_cube_that_is_dropped_after_the_lift_fails(suite):
    r = LocalRobot.solved(suite.tasks["robosuite/lift-panda"])
    Mover(r).set({"gripper": 1})
    assert r.failed_stage() == "hold-up"


def test_a_cube_that_is_stacked_but_still_held_fails(suite):
    r = LocalRobot(suite.tasks["robosuite/stack-kinova"])
    arm = cubes.pick_cube(r, "red", beside="green")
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
    assert r.timeline.world.wiped_share() == 0
    arm.shift((0, 0, -0.009))
    assert 0 < r.timeline.world.wiped_share() < 1
    r.reset()
    assert r.timeline.world.wiped_share() == 0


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
    from roboproctor.exam.worker.perturbations import Perturber
    from roboproctor.exam.worker.rollouts import RolloutRunner
    from roboproctor.suites.suite import Suite

    runner = RolloutRunner(Suite("robosuite").tasks["robosuite/stack-sawyer"], 1)
    wrong = next(one for one in Perturber(runner, 0).episodes() if one.disturbance == "wrong object")
    assert (wrong.kind, wrong.label, wrong.rollout.failed_stage) == ("wrong object", "failure", "grasp")
    assert runner.world.position("green")[2] > runner.world.position("red")[2] + 0.02


def test_doors_stand_all_round_the_robots_side_at_heights_that_do_not_follow_their_heading(suite):
    worlds = map(suite.tasks["robosuite/door-sawyer"].scene, range(20))
    x, y, z, turn = np.array(
        [(*w.position("frame"), rotations.heading(w.orientation("frame"))) for w in worlds]
    ).T
    assert np.ptp(x) > 0.25 and np.ptp(y) > 0.35 and np.ptp(z) > 0.1
    assert abs(np.corrcoef(z, np.unwrap(turn))[0, 1]) < 0.6
