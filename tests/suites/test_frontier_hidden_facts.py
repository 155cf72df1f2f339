"""Near misses of the families whose facts are found only by acting."""

from dataclasses import replace

import numpy as np
import pytest
from near_misses import failure, played, solution, task

from local import LocalRobot
from roboproctor.suites.frontier.controllers.feeler import Feeler
from roboproctor.suites.frontier.tasks import by_touch, puzzle_box

SEED = 1000


def glides(*places):
    """Rows that take the tip slowly through places, each a function of the world and the tip's own."""

    def rows(world):
        feeler = Feeler.with_exact_senses(world)
        for place in places:
            yield from feeler.glide(place(world, feeler.place), 0.5)

    return rows


def by(*offset):
    return lambda world, tip: tip + offset


def over_knob(knob, height):
    return lambda world, tip: world.position(knob) + (0, 0, puzzle_box.STEM + height)


def along_path(knob, metres):
    return lambda world, tip: tip + metres * world.data.body(knob).xmat[::3]


def first_knob(level, world, **spoiled):
    explorer = replace(puzzle_box.PuzzleLevel.of(level).explorer(noisy=False), **spoiled)
    return explorer.rows(Feeler.with_exact_senses(world), [world.position("knob1")[:2]])


@pytest.mark.parametrize("name", ["puzzle-box-1", "by-touch-1"])
def test_the_explorer_passes_with_the_sensors_alone(name):
    robot = LocalRobot(task(name), SEED, "standard")
    task(name).sensor_reference(robot)
    assert robot.failed_stage() is None


def test_setting_only_the_first_part_leaves_the_drawer_shut():
    timeline = played("puzzle-box-1", SEED, lambda world: first_knob(1, world))
    assert failure(timeline) == ("set-2", None)
    assert timeline.world.joint("drawer") < 0.001


@pytest.mark.parametrize(("stretch", "rule"), [(0.02, None), (0.034, "forced")])
def test_a_locked_part_holds_until_it_is_forced(stretch, rule):
    rows = glides(over_knob("knob2", 0.04), over_knob("knob2", 0), along_path("knob2", stretch))
    timeline = played("puzzle-box-1", SEED, rows)
    assert failure(timeline) == ("set-1", rule)
    assert rule or timeline.world.joint("bar2") < 0.002


def test_pushing_on_through_the_notch_overruns_it():
    def heedless(world):
        for row in first_knob(2, world, spring=100):
            yield row
            if world.joint("bar1") > world.count("notches") + puzzle_box.PuzzleLevel.of(2).overrun:
                return

    assert failure(played("puzzle-box-2", SEED, heedless)) == ("set-2", "overrun")


def test_drawing_a_one_way_part_back_breaks_its_rule():
    def there_and_back(world):
        rows = []
        for row in first_knob(4, world):
            rows.append(row)
            yield row
            if world.joint("bar1") > 0.018:
                break
        yield from rows[:-14:-1]

    assert failure(played("puzzle-box-4", SEED, there_and_back)) == ("set-1", "reversed")


def test_touching_the_lid_is_a_stray_touch():
    def beside_the_knobs(world, tip):
        corner = world.data.body("box").xmat.reshape(3, 3) @ (*np.negative(puzzle_box.HALF), puzzle_box.LID)
        return world.position("box") + corner + (0, 0, 0.06)

    _, rule = failure(played("puzzle-box-1", SEED, glides(beside_the_knobs, by(0, 0, -0.05))))
    assert rule in ("stray-touch", "forced")


def test_no_camera_shows_the_maze():
    assert not task("by-touch-1").scene(SEED).cameras


def test_stopping_in_the_lane_is_not_out():
    rows, steps = solution("by-touch-1", SEED)
    assert failure(played("by-touch-1", SEED, rows[: steps["out"] - 40])) == ("out", None)


def test_a_rail_tips_the_pawn_with_little_force_and_cannot_be_crossed():
    def across_the_maze(world, tip):
        return tip + (np.sign(by_touch.MIDDLE[0] - tip[0]) * 0.25, 0.1, 0)

    assert failure(played("by-touch-1", SEED, glides(across_the_maze)))[1] == "tipped"


def test_pushing_the_foot_or_feeling_the_rails_with_the_socket_is_a_stray_touch():
    rows = glides(by(0, 0, 0.03), by(0.05, 0, 0), by(0, 0, -0.075), by(-0.01, 0, 0))
    assert failure(played("by-touch-1", SEED, rows)) == ("move", "stray-touch")


def test_the_socket_cannot_lift_the_pawn_over_the_rails():
    timeline = played("by-touch-1", SEED, glides(by(0.001, 0, 0), by(0, 0, 0.08)))
    assert failure(timeline) == ("move", None)
    assert timeline.world.position("pawn")[2] < 0.001
