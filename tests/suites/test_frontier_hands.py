"""Near misses of the families for the Shadow Hand."""

import numpy as np
import pytest
from near_misses import failure, played, solution, task

from roboproctor.exam.session.timeline import Timeline

SEED = 1002


def spilled(rows):
    """The rows, and then a flat hand that points down."""
    opened = np.zeros((75, rows.shape[1]))
    opened[:, 1] = -0.69
    return [*rows, *opened]


@pytest.mark.parametrize(
    "name, first, second",
    [
        ("turn-poses-1", "pose-1", "pose-2"),
        ("circle-balls-1", "mark-1", "mark-2"),
        ("deal-marbles-1", "red", "green"),
    ],
)
def test_stopping_after_the_first_stage_fails_at_the_second(name, first, second):
    rows, steps = solution(name, SEED)
    assert failure(played(name, SEED, rows[: steps[first]]))[0] == second


@pytest.mark.parametrize(
    "name, failed", [("circle-balls-1", ("mark-2", "dropped")), ("deal-marbles-1", ("keep", "out-of-turn"))]
)
def test_spilling_what_is_in_the_hand_after_the_last_stage_fails_it(name, failed):
    assert failure(played(name, SEED, spilled(solution(name, SEED)[0]))) == failed


def moved(name, body, place):
    """The timeline half a second after a body was put somewhere else."""
    timeline = Timeline(task(name), SEED)
    world = timeline.world
    world.data.joint(body).qpos[:3] = place(world)
    for _ in range(25):
        timeline.advance(world.hold())
    return timeline


def test_a_ball_may_not_get_round_by_passing_over_the_other():
    assert (
        moved("circle-balls-1", "red", lambda world: world.position("blue") + (0, 0, 0.045)).broken_rule
        == "over"
    )


def test_a_marble_counts_only_in_its_turn_and_in_its_own_tray():
    assert (
        moved(
            "deal-marbles-1", "green", lambda world: world.position("white tray") + (0, 0, 0.03)
        ).broken_rule
        == "out-of-turn"
    )
    timelines = [
        moved("deal-marbles-1", "red", lambda world, tray=tray: world.position(tray) + (0, 0, 0.03))
        for tray in ("white tray", "black tray")
    ]
    assert sorted(failure(timeline) for timeline in timelines) == [("green", None), ("red", None)]
