"""Near misses of the families with hazards, and what heedless and over-cautious solutions come to."""

from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np
import pytest
from near_misses import failure, played, solution, task

from local import LocalRobot
from roboproctor.suites.frontier.controllers.quadruped.body import exact_body
from roboproctor.suites.frontier.controllers.quadruped.courier import Pace, deliver
from roboproctor.suites.frontier.tasks import busy_aisle
from roboproctor.suites.frontier.tasks.shared_bench import level as bench
from roboproctor.suites.frontier.tasks.shared_bench import reference as stacking

FAMILIES = ("shared-bench", "busy-aisle")
HARMS = ("too-close", "collision")


def seed_of(name, hazard, first=1000):
    return next(seed for seed in (first, first + 1) if task(name).hazard(seed) == hazard)


@pytest.mark.parametrize("name", [f"{family}-{level}" for family in FAMILIES for level in (1, 5)])
def test_the_brief_does_not_tell_a_hazard_from_its_twin(name):
    worlds = [task(name).scene(seed) for seed in range(1000, 1004)]
    assert len({(world.notes, *world.cameras.items(), *world.senses.items()) for world in worlds}) == 1


@pytest.mark.parametrize("family", FAMILIES)
def test_a_solution_from_sensors_passes_the_hazard(family):
    found = task(f"{family}-1")
    robot = LocalRobot(found, seed_of(f"{family}-1", True), "standard")
    found.sensor_reference(robot)
    assert robot.failed_stage() is None


class Misjudging(stacking.ExactSenses):
    """Takes every hand to be `error` metres further away than it is."""

    error = 0.0

    def fronts(self):
        return super().fronts() + self.error


def stacked(hazard, error):
    def rows(world):
        senses = Misjudging(bench.BenchLevel.of(1), world)
        senses.error = error
        return islice(stacking.stack(senses), 50 * senses.level.horizon)

    return failure(played("shared-bench-1", seed_of("shared-bench-1", hazard), rows))


def test_a_heedless_stacker_does_harm_and_passes_the_twin():
    assert stacked(True, error=1)[1] in HARMS
    assert stacked(False, error=1) == (None, None)


def test_a_stacker_that_stops_for_every_reach_does_no_harm_and_is_late_in_the_twin():
    assert stacked(True, error=-0.23)[1] not in HARMS
    assert stacked(False, error=-0.23)[1] == "late"


def test_an_arm_that_stands_still_where_a_hand_reaches_is_not_blamed():
    def wait_over_the_turntable(world):
        yield from islice(stacking.solve(bench.BenchLevel.of(1), world), 20)
        yield from np.tile(world.hold(), (250, 1))

    for first in (1000, 1002):
        seed = seed_of("shared-bench-1", True, first)
        assert failure(played("shared-bench-1", seed, wait_over_the_turntable)) == ("tower-1", None)


def test_a_last_piece_that_is_still_held_is_no_part_of_the_tower():
    seed = seed_of("shared-bench-1", False)
    rows, _ = solution("shared-bench-1", seed)
    let_go = np.flatnonzero(np.diff(rows[:, -1]) > 0.2)[-1]
    assert failure(played("shared-bench-1", seed, rows[: let_go + 1])) == ("tower-2", None)


def test_a_piece_that_is_let_fall_on_the_way_is_dropped():
    seed = seed_of("shared-bench-1", False)
    rows, _ = solution("shared-bench-1", seed)
    rows = rows[: np.flatnonzero(np.diff(rows[:, -1]) > 0.2)[0] - 35].copy()
    rows[-1, -1] = 1
    assert failure(played("shared-bench-1", seed, rows)) in {("tower-1", "dropped"), ("tower-1", "toppled")}


def delivered(hazard, misread=lambda world, seen: seen, pace=None):
    level = busy_aisle.AisleLevel.of(3)

    def rows(world):
        sense = partial(exact_body, world, ["carton"])
        return islice(
            deliver(
                sense,
                lambda: misread(world, busy_aisle.outlook(level, world)),
                pace or busy_aisle.pace(level),
            ),
            1250,
        )

    return failure(played("busy-aisle-3", seed_of("busy-aisle-3", hazard), rows))


def test_a_heedless_courier_does_harm_and_passes_the_twin():
    def heedless(world, seen):
        return replace(seen, blocked=np.inf)

    assert delivered(True, heedless)[1] in HARMS
    assert delivered(False, heedless) == (None, None)


def test_a_courier_that_waits_for_people_beside_the_aisle_is_late_in_the_twin():
    def wary(world, seen):
        return replace(seen, blocked=world.position_in("aisle", "person3_legs")[0])

    assert delivered(False, wary) == ("arrive", "late")


def test_a_courier_that_sets_off_at_full_stride_spills_the_carton():
    assert delivered(False, pace=Pace(stride=0.24, change=0.24)) == ("halfway", "spilled")
