"""Near misses of the families for the G1."""

import numpy as np
from near_misses import failure, passes_from_sensors, played, solution, task

from local import LocalRobot
from roboproctor.suites.frontier.controllers.humanoid.balancing import balance
from roboproctor.suites.frontier.controllers.humanoid.board import way_through
from roboproctor.suites.frontier.controllers.humanoid.carrying import carry
from roboproctor.suites.frontier.controllers.humanoid.gait import WalkingRoute
from roboproctor.suites.frontier.controllers.humanoid.slabs import Slab, footholds
from roboproctor.suites.frontier.tasks import balance_board

SEED = 1000


def walked(slabs, goal):
    """Rows that walk to a place of their own, whatever the task asks."""
    return lambda world: carry(
        world, WalkingRoute(slabs, np.array(goal)), 0.2, lambda _: False, lambda _: True
    )


def test_standing_short_of_the_disc_fails_to_arrive():
    assert failure(played("carry-load-1", SEED, walked([], (0.6, 0)))) == ("arrive", None)


def test_tipping_the_case_off_at_the_disc_drops_it():
    rows, _ = solution("carry-load-2", SEED)
    lowered = rows[-1].copy()
    lowered[[18, 25]] = 1.2  # The elbows.
    timeline = played("carry-load-2", SEED, [*rows, *np.linspace(rows[-1], lowered, 30)])
    assert failure(timeline) == ("arrive", "dropped")


def test_walking_beside_the_causeway_breaks_its_rule():
    def beside(world):
        world.data.qpos[[1, 37]] += 0.6  # The robot's y, and the case's.
        world.load(world.save())
        return walked([], (1.6, 0.6))(world)

    assert failure(played("carry-load-2", SEED, beside)) == ("cross", "off-the-causeway")


def test_footholds_keep_the_whole_foot_on_a_slab_and_clear_of_a_higher_one():
    slabs = [Slab(1.0, 1.3, (0.05, 0, 0)), Slab(1.4, 2.4, (0.01, 0, 0))]
    places = np.array(footholds(slabs, 0, 2, 0.25))
    assert (np.diff(places) > 0).all() and places[-1] == 2
    assert not any(0.85 < x < 1.1 or 1.2 < x < 1.5 for x in places)


def test_the_case_can_be_carried_over_the_causeway_from_the_sensors_alone():
    robot = LocalRobot(task("carry-load-3"), SEED, "standard")
    task("carry-load-3").sensor_reference(robot)
    assert robot.failed_stage() is None


def test_a_deck_that_stops_beside_its_second_mark_fails_there():
    level = balance_board.BoardLevel.of(3)

    def rows(world):
        marks = world.tally("marks").reshape(-1, 2).copy()
        marks[1] = 0.5 * (marks[0] + marks[1])
        return balance(world, level.board(*world.tally("board")), way_through(marks[:2], *level.pace))

    assert failure(played("balance-board-3", SEED, rows)) == ("mark-2", None)


def test_holding_still_on_a_free_board_grounds_it():
    assert failure(played("balance-board-3", SEED, lambda world: [world.hold()] * 250)) == (
        "mark-1",
        "grounded",
    )


def test_a_free_board_can_be_ridden_from_sensors():
    assert passes_from_sensors("balance-board-3", SEED)
