"""The public robots whose models the arena's Python has, and near misses of the example tasks."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from roboproctor import BadInput
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.robots import G1, UR5E

EXAMPLES = Path(__file__).parents[2] / "examples"


def example(name):
    return runpy.run_path(str(EXAMPLES / f"{name}.py"))["TASK"]


def failure(task, rows):
    """The first stage that is not met on seed 0, and the rule that was broken."""
    timeline = Timeline(task, 0)
    for row in rows:
        timeline.advance(row)
    timeline.settle()
    assert not timeline.diverged
    unmet = (
        stage.name for stage, one in zip(task.stages, timeline.progress, strict=True) if one.step is None
    )
    return next(unmet, None), timeline.broken_rule


def rows_misjudging(task, body, offset):
    """The reference's rows if a fixed body stood that far from where it does."""
    world = task.scene(0)
    world.model.body(body).pos += offset
    world.load(world.save())
    return task.reference.work_out(world, task.horizon)


def test_a_new_task_s_g1_stands_without_chatter():
    world = G1.new_scene(0).build()
    for _ in range(25):
        world.step(world.hold())
        assert world.proprio()["acceleration"] == pytest.approx([0, 0, 9.81], abs=0.3)


def test_an_arm_scene_needs_an_arm_that_can_reach_its_start():
    scene = UR5E.new_scene(0)
    scene.fixed_cameras((0.5, 0, 0))
    with pytest.raises(BadInput, match="no arm"):
        scene.build()
    scene = UR5E.new_scene(0)
    scene.gripper(start=(3, 0, 0.3))
    with pytest.raises(BadInput, match="cannot start at"):
        scene.build()


def test_the_cube_lies_on_the_upturned_palm_and_holding_still_does_not_turn_it():
    task = example("turn_cube")
    world = task.scene(0)
    assert "palm up" in world.notes and world.in_contact("cube", "robot0:palm")
    assert failure(task, [world.hold()] * 250) == ("turn", None)


def test_walking_past_a_gate_is_not_walking_through_it():
    task = example("trot_gates")
    assert failure(task, rows_misjudging(task, "red", (0, -1, 0)))[0] == "red-gate"


def test_a_cloth_that_is_dropped_beside_the_basket_is_not_stowed():
    task = example("stow_cloth")
    assert failure(task, rows_misjudging(task, "basket", (0, -0.4, 0))) == ("stow", None)


def test_a_pinched_cloth_hangs_calmly_and_hardly_stretches():
    task = example("stow_cloth")
    world = task.scene(0)
    for row in task.reference.rows(world):
        world.step(row)
        if world.vertices("cloth")[:, 2].min() > 0.1:
            break
    for _ in range(75):
        world.step(world.hold())
    assert world.grips("cloth") and np.abs(world.state()["cloths"]["cloth"]["velocities"]).max() < 0.3
    assert np.median(world.data.flexedge_length / world.model.flexedge_length0) == pytest.approx(1, abs=0.05)


def test_ramming_and_dragging_a_cloth_does_not_blow_up_the_physics():
    world, random = example("stow_cloth").scene(0), np.random.default_rng(0)
    arm, touched = ArmController(world), 0
    for _ in range(10):
        point = random.choice(world.vertices("cloth")) + random.uniform(-0.04, 0.02, 3)
        row = np.append(arm.aim(point, arm.pose()[1])[:-1], random.integers(2))
        for _ in range(15):
            world.step(row)
            touched += world.touches("cloth")
    assert touched > 30
