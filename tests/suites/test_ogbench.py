"""The rules that we add to upstream's models: lamps, locks and the mazes' maps."""

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.sim.handling import Handler
from roboproctor.suites.ogbench import define, maze_world, puzzles, scene


def test_a_press_flips_a_cross_of_lamps_once_and_load_undoes_it(suite):
    r = LocalRobot(suite.tasks["ogbench/puzzle-3x3"])
    world, start = r.timeline.world, r.save()
    before = world.white()
    define.press(Handler(r, height=0.16), 1)
    assert np.flatnonzero(world.white() != before).tolist() == [0, 1, 2, 4]
    r.load(start)
    assert np.array_equal(world.white(), before)


@pytest.mark.parametrize("shape", [(3, 3), (4, 4), (4, 6)])
def test_every_drawn_puzzle_is_unsolved_and_solvable(shape):
    for seed in range(20):
        red = ~puzzles.draw(*shape, np.random.default_rng(seed))["white"]
        flipped = puzzles.flips(*shape)[puzzles.presses(red.astype(float), *shape)].sum(axis=0) % 2
        assert red.any() and np.array_equal(flipped, red)


def test_a_locked_drawer_stays_shut_until_its_button_is_pressed(suite):
    r = LocalRobot(suite.tasks["ogbench/scene-put-in-drawer"])
    arm = Handler(r, height=0.32)
    scene.slide(arm, "drawer", opened=True)
    assert abs(arm.joint("drawer")["value"]) < 0.005
    define.press(arm, 0)
    scene.slide(arm, "drawer", opened=True)
    assert arm.joint("drawer")["value"] < -0.14


def test_a_cube_beside_its_goal_by_less_than_upstreams_tolerance_fails(suite):
    r = LocalRobot(suite.tasks["ogbench/cube-single"])
    arm = Handler(r, height=0.12)
    arm.pick(arm.body("cube0")[0], 0)
    arm.place("cube0", arm.body("goal0")[0] + (0.03, 0, 0))
    assert r.failed_stage() == "place"


def test_the_mazes_are_upstreams_and_the_goal_is_as_far_as_stated(suite):
    assert [maze_world.walls(name).shape for name in maze_world.MAPS] == [(8, 8), (8, 8), (12, 9)]
    assert not maze_world.walls("arena")[1:-1, 1:-1].any()
    assert {suite.tasks["ogbench/ant-maze-large"].scene(seed).cells_left() for seed in range(10)} == {12}
