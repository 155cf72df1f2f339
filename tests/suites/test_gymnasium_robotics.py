"""Near misses that upstream would count as successes, and goals that it would start at."""

import copy

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim import in_hand
from roboproctor.sim.control.mover import Mover
from roboproctor.suites.gymnasium_robotics import fetch, kitchen


def test_a_block_that_is_dropped_at_its_goal_fails(suite):
    r = LocalRobot.solved(suite.tasks["gymnasium-robotics/fetch-pick-place"])
    Mover(r).set({"gripper": 1})
    assert r.failed_stage() == "carry"


def test_a_door_that_is_only_ajar_fails(suite):
    r = LocalRobot(suite.tasks["gymnasium-robotics/kitchen-sliding-cabinet"])
    kitchen.move_joint_by_handle(
        "slide_cabinet", (-0.108, 0.61, 2.56), kitchen.tip_orientation(), 0.12, 0, Mover(r)
    )
    assert r.timeline.world.joint("slide_cabinet") > 0.37 - 0.3  # Upstream's goal, less its tolerance.
    assert r.failed_stage() == "pull"


def set_joints(r, **joints):
    """Put joints where they are wanted, and play one step."""
    world = r.timeline.world
    for joint, value in joints.items():
        world.data.joint(joint).qpos = value
    r.act([world.hold()])


@pytest.mark.parametrize(
    ("name", "joints", "stage"),
    [
        ("kitchen-microwave", {"microwave": -0.9}, "grasp"),
        ("kitchen-sliding-cabinet", {"slide_cabinet": 0.4}, "grasp"),
        ("adroit-door", {"door_hinge": 1.5, "latch": 1.5}, "unlatch"),
    ],
)
def test_a_door_that_is_forced_open_fails(suite, name, joints, stage):
    r = LocalRobot(suite.tasks[f"gymnasium-robotics/{name}"])
    set_joints(r, **joints)
    assert r.timeline.task.stages[-1].check(r.timeline.world)
    assert r.failed_stage() == stage


def test_a_recording_opens_no_door_in_other_kitchens(suite):
    task = suite.tasks["gymnasium-robotics/kitchen-sliding-cabinet"]
    rows = LocalRobot.solved(task).timeline.path()[0]
    for seed in (1, 2):
        r = LocalRobot(task, seed)
        r.act(rows)
        assert r.failed_stage() in ("grasp", "pull")


def test_the_kitchen_of_version_1_stays_where_upstream_has_it(suite):
    task = suite.tasks["gymnasium-robotics/kitchen-microwave"]
    assert task.scene(0).position("desk") != pytest.approx(kitchen.DESK, abs=0.01)
    assert task.with_scenes_of(1).scene(0).position("desk") == pytest.approx(kitchen.DESK)


def test_arriving_at_the_ball_is_not_keeping_the_tip_there(suite):
    r = LocalRobot(suite.tasks["gymnasium-robotics/fetch-reach"])
    arm = Mover(r)
    arm.move(arm.body("goal")[0])
    assert r.timeline.task.stages[0].check(r.timeline.world)
    assert r.failed_stage() == "reach"


def test_the_pucks_goal_is_out_of_reach(suite):
    world = suite.tasks["gymnasium-robotics/fetch-slide"].scene(0)
    tips = [world.chains["arm"].forward(np.eye(7)[1] * lift)[0] for lift in np.linspace(0, 0.5, 200)]
    farthest = max(x for x, _, z in tips if z < 0.44)  # The puck's top.
    assert farthest + 0.025 + fetch.SLIDE_TOLERANCE < fetch.REGIONS["slide"][2][0] + 0.005


def run_nail_into(world, point, steps=20):
    """Move the board so that the nail's head comes at a point, as if that came at the nail."""
    inwards, row = world.data.joint("nail_dir").xaxis.copy(), world.hold()
    world.data.mocap_pos[0] += point + 0.04 * inwards - world.site("S_target")
    for _ in range(steps):
        world.data.mocap_pos[0] -= 0.004 * inwards
        world.step(row)


def test_a_nail_that_the_hand_pushes_in_fails_and_load_forgets_it(suite):
    task = suite.tasks["gymnasium-robotics/adroit-hammer"]
    world = task.scene(0)
    start = world.save()
    run_nail_into(world, world.position("palm"))
    assert world.by_hand > 0.01 and world.by_hammer == 0
    world.data.joint("nail_dir").qpos = 0.085
    assert [reading.met for reading in task.stages[-1].check.read(world)] == [True, False]
    world.load(start)
    assert world.by_hand == 0


@pytest.mark.parametrize("held", [True, False])
def test_a_blow_counts_only_with_the_hammer_in_hand(suite, monkeypatch, held):
    task = suite.tasks["gymnasium-robotics/adroit-hammer"]
    world = task.scene(0)
    world.model = copy.copy(world.model)
    world.model.dof_armature[world.model.dof_bodyid == world.model.body("obj").id] = 1000  # As if gripped.
    monkeypatch.setattr(world, "touches", lambda body: held and body == "obj")
    world.data.joint("OBJTz").qpos = 0.3  # Clear of the table and the hand.
    world.load(world.save())
    run_nail_into(world, world.data.geom("head").xpos, steps=25)
    assert world.joint("nail_dir") > 0.01
    assert task.stages[1].check(world) == held


@pytest.mark.parametrize("name", ["shadow-spin-pen", "shadow-turn-egg", "shadow-turn-block", "adroit-pen"])
def test_rough_handling_does_not_blow_the_simulation_up(suite, name):
    timeline = Timeline(suite.tasks[f"gymnasium-robotics/{name}"], 0)
    low, high = np.array([(column.low, column.high) for column in timeline.world.columns]).T
    for seed in range(3):
        timeline.rewind(timeline.start)
        for ends in np.random.default_rng(seed).random((5, len(low))).repeat(5, axis=0):
            timeline.advance(np.where(ends < 0.5, low, high))
        assert not timeline.diverged


@pytest.mark.parametrize("name", ["spin-block", "turn-block", "turn-egg", "spin-pen"])
def test_an_object_starts_in_the_hand_and_well_away_from_its_goal(suite, name):
    error = in_hand.axis_error if "pen" in name else in_hand.orientation_error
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
