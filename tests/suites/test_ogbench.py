"""The rules that we add to upstream's models: lamps, locks and the mazes' maps."""

import numpy as np
import pytest

from local import LocalRobot, blown_up_by_extreme_rows
from roboproctor.sim.control.handling import Handler
from roboproctor.sim.mujoco.scenery import set_pose
from roboproctor.suites.ogbench import common, maze_world, puzzles, scene


def test_a_press_flips_a_cross_of_lamps_once_and_load_undoes_it(suite):
    r = LocalRobot(suite.tasks["ogbench/puzzle-3x3"])
    world, start = r.timeline.world, r.save()
    before = world.white_lamps()
    common.press(Handler(r, height=0.16), 1)
    assert np.flatnonzero(world.white_lamps() != before).tolist() == [0, 1, 2, 4]
    r.load(start)
    assert np.array_equal(world.white_lamps(), before)


@pytest.mark.parametrize("shape", [(3, 3), (4, 4), (4, 6)])
def test_every_drawn_puzzle_is_unsolved_and_solvable(shape):
    for seed in range(20):
        red = ~puzzles.sample_scene(*shape, np.random.default_rng(seed))["white"]
        flipped = puzzles.flips(*shape)[puzzles.fewest_presses(red.astype(float), *shape)].sum(axis=0) % 2
        assert red.any() and np.array_equal(flipped, red)


def test_a_locked_drawer_stays_shut_until_its_button_is_pressed(suite):
    r = LocalRobot(suite.tasks["ogbench/scene-put-in-drawer"])
    arm = Handler(r, height=0.32)
    scene.move_slide(arm, "drawer", opened=True)
    assert abs(arm.joint("drawer")["value"]) < 0.005
    common.press(arm, 0)
    scene.move_slide(arm, "drawer", opened=True)
    assert arm.joint("drawer")["value"] < -0.14


def test_a_cube_beside_its_goal_by_less_than_upstreams_tolerance_fails(suite):
    r = LocalRobot(suite.tasks["ogbench/cube-single"])
    arm = Handler(r, height=0.12)
    arm.pick(arm.body("cube0")[0], 0)
    arm.place("cube0", arm.body("goal0")[0] + (0.03, 0, 0))
    assert r.failed_stage() == "place"


def test_a_cube_that_is_dropped_and_then_shoved_to_its_goal_is_not_carried(suite):
    r = LocalRobot(suite.tasks["ogbench/cube-single"])
    arm = Handler(r, height=0.12)
    arm.pick(arm.body("cube0")[0], 0)
    arm.grip(1)
    set_pose(r.timeline.world.data, "cube0", arm.body("goal0")[0])
    arm.wait(0.3)
    assert common.at_goal(0)(r.timeline.world)
    assert r.failed_stage() == "carry"


def test_a_recording_does_not_open_another_scenes_furniture_as_it_did_in_version_1(suite):
    def passes(task):
        rows = LocalRobot.solved(task).timeline.path()[0]
        r = LocalRobot(task, 1)
        r.act(rows)
        return r.failed_stage() is None

    task = suite.tasks["ogbench/scene-open"]
    assert passes(task.with_scenes_of(1)) and not passes(task)


def test_the_arm_starts_clear_of_the_furniture_wherever_that_stands(suite):
    for seed in range(10):
        world = suite.tasks["ogbench/scene-rearrange"].scene(seed)
        assert not (world.touches("window_frame") or world.touches("drawer_frame"))


def test_building_one_scene_does_not_move_anothers_furniture(suite):
    task = suite.tasks["ogbench/scene-open"]
    world = task.scene(0)
    before = world.model.body_pos.copy()
    task.scene(1)
    assert np.array_equal(world.model.body_pos, before)


@pytest.mark.parametrize(
    ("place", "broken"),
    [
        ((12, 4, 1.8), "over-a-wall"),  # On top of a wall.
        ((9.9, 17.9, 1.8), "over-a-wall"),  # Over the point between two diagonal walls.
        ((2.2, 2.2, 1.8), None),  # In a corner that leads nowhere.
    ],
)
def test_no_way_leads_over_the_walls(suite, place, broken):
    r = LocalRobot(suite.tasks["ogbench/ant-maze-medium"])
    set_pose(r.timeline.world.data, "torso", place)
    r.act([r.spec()["action"]["hold"]])
    assert r.timeline.broken_rule == broken


@pytest.mark.parametrize("maze", maze_world.MAPS)
def test_every_open_cell_of_a_maze_can_be_reached(maze):
    blocked = maze_world.wall_grid(maze)
    assert len(maze_world.cell_distances((1, 1), blocked)) == (~blocked).sum()


def test_the_mazes_are_upstreams_and_the_goal_is_as_far_as_stated(suite):
    assert [maze_world.wall_grid(name).shape for name in maze_world.MAPS] == [(8, 8), (8, 8), (12, 9)]
    assert not maze_world.wall_grid("arena")[1:-1, 1:-1].any()
    assert {suite.tasks["ogbench/ant-maze-large"].scene(seed).cells_left() for seed in range(10)} == {12}


def test_rows_that_jump_between_the_limits_do_not_blow_up_the_arm(suite):
    assert not blown_up_by_extreme_rows(suite.tasks["ogbench/scene-rearrange"], seed=1)
