"""Near misses and shortcuts of the families in which contact cannot be undone."""

import numpy as np
from near_misses import failure, passes_from_sensors, played, solution

from roboproctor.sim import rotations
from roboproctor.sim.control.rows import wait
from roboproctor.suites.frontier.controllers import tossing
from roboproctor.suites.frontier.tasks.loaded_stack import reference as poking
from roboproctor.suites.frontier.tasks.loaded_stack.scene import bars
from roboproctor.suites.frontier.tasks.toss_catch import referee
from roboproctor.suites.frontier.tasks.toss_catch.reference import first_guess

SEED = 1000
RED, YELLOW = 0, 4


def hops(world, count):
    """Toss the block straight up, with no turn."""
    yield from tossing.glide(world.hold(), first_guess(world, RED)[0].stance, 1.0)
    for _ in range(count):
        toss, _ = first_guess(world, RED)
        yield from toss.rows(tossing.RIGHT_TURN * (1, 0, 0, 0.8, 0))
        yield from wait(world, 0.2)


def test_a_toss_that_does_not_turn_the_block_fails():
    timeline = played("toss-catch-1", SEED, lambda world: hops(world, 1))
    assert referee.record(timeline.world)[:3] == (YELLOW, YELLOW, 1)
    assert failure(timeline) == ("toss-1", None)


def test_rolling_the_block_over_after_a_flight_is_no_toss():
    def hop_and_roll(world):
        yield from hops(world, 1)
        roll = rotations.from_rotvec(np.pi / 2 * np.cross((0, 0, 1), referee.normals_in_pan(world)[RED]))
        pose = world.data.joint("block").qpos
        pose[2], pose[3:] = pose[2] + 0.008, rotations.compose(roll, pose[3:])
        yield from wait(world, 0.8)

    timeline = played("toss-catch-1", SEED, hop_and_roll)
    assert referee.record(timeline.world).face == RED
    assert failure(timeline) == ("toss-1", None)


def test_practising_with_more_flights_than_are_spare_breaks_a_rule():
    assert failure(played("toss-catch-3", SEED, lambda world: hops(world, 4))) == ("toss-1", None)
    assert failure(played("toss-catch-3", SEED, lambda world: hops(world, 5)))[1] == "too-many-flights"


def test_a_block_that_is_tossed_and_not_served_fails():
    rows, steps = solution("toss-catch-1", SEED)
    assert failure(played("toss-catch-1", SEED, rows[: steps["toss-1"]])) == ("serve", None)


def test_tipping_the_block_onto_the_plate_drops_it():
    rows, _ = solution("toss-catch-1", SEED)
    tipped = tossing.glide(rows[-1], rows[-1] + (0, 0, 0, 0, 0, 2.5), 1.0)
    assert failure(played("toss-catch-1", SEED, [*rows, *tipped])) == ("serve", "dropped")


def test_the_block_can_be_tossed_from_sensors():
    assert passes_from_sensors("toss-catch-2", SEED)


def test_a_bar_that_bears_the_slab_drags_the_pillar_if_it_is_pushed_slowly():
    def push(world):
        return poking._push_out(world, bars(world, "red")[0], 0)

    assert failure(played("loaded-stack-3", SEED, push))[1] == "load-shifted"


def test_a_bar_that_is_left_hanging_in_the_stack_is_not_out():
    rows, met = solution("loaded-stack-1", SEED)
    assert failure(played("loaded-stack-1", SEED, rows[: met["blue-out"] - 30])) == ("blue-out", None)


def test_bars_can_be_felt_for_and_struck_out_from_sensors():
    assert passes_from_sensors("loaded-stack-3", SEED)
