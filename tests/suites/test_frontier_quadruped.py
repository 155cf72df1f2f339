"""Near misses of the Go1's crossings."""

from functools import partial

import numpy as np
from near_misses import failure, passes_from_sensors, played, solution

from roboproctor.sim.geometry import polar
from roboproctor.suites.frontier.controllers.quadruped.balance import stand
from roboproctor.suites.frontier.controllers.quadruped.body import FOOT_RADIUS, exact_body
from roboproctor.suites.frontier.controllers.quadruped.gaps import PlatformTop
from roboproctor.suites.frontier.controllers.quadruped.jumping import JumpStyle, jump
from roboproctor.suites.frontier.controllers.quadruped.stepping import PAIRS, Step, stance, take_step, walk
from roboproctor.suites.frontier.controllers.quadruped.stones import StoneRoute
from roboproctor.suites.frontier.tasks import stepping_stones

SEED = 1000


def slab(world, index):
    name = f"platform {index}"
    return PlatformTop(world.position(name), world.heading(name), 2 * world.model.geom(name).size[0])


def at_first_edge(then):
    """A solution that walks to the first gap, and goes on with `then(sense, far_slab)`."""

    def rows(world):
        sense = partial(exact_body, world)
        yield from walk(sense, slab(world, 0).stance_at(1, 0.03))
        yield from then(sense, slab(world, 1))

    return rows


def test_standing_short_of_the_disc_fails_at_the_last_stage():
    rows = at_first_edge(lambda sense, far: jump(sense, far.stance_at(-1, 0.05), JumpStyle()))
    assert failure(played("jump-gaps-1", SEED, rows)) == ("arrive", None)


def test_a_jump_that_leaves_the_rear_feet_in_the_gap_breaks_a_rule():
    rows = at_first_edge(lambda sense, far: jump(sense, far.stance_at(-1, -0.08), JumpStyle()))
    assert failure(played("jump-gaps-3", SEED, rows))[1] == "bridge"


def test_a_foot_may_be_put_across_a_gap_only_at_the_levels_that_need_no_jump():
    def reach_across(sense, far):
        places = np.array([far.stance_at(-1, 0.02)[2], sense().feet[3]])
        yield from take_step(sense, [Step(PAIRS[0], places)])
        yield from stand(sense, 10)

    assert failure(played("jump-gaps-2", SEED, at_first_edge(reach_across))) == ("gap-1", None)
    assert failure(played("jump-gaps-3", SEED, at_first_edge(reach_across))) == ("gap-1", "bridge")


def test_jumping_down_to_go_round_by_the_floor_is_a_fall():
    def jump_down(sense, far):
        below = (
            far.middle * (1, 1, 0) + polar(-0.6, far.heading, FOOT_RADIUS) + polar(0.7, far.heading + 1.57)
        )
        yield from jump(sense, stance(below, far.heading), JumpStyle())

    assert failure(played("jump-gaps-3", SEED, at_first_edge(jump_down)))[1] in ("fall", "topple")


def test_the_gaps_of_level_three_can_be_jumped_from_sensors():
    assert passes_from_sensors("jump-gaps-3", SEED)


def test_feet_that_are_aimed_beside_the_stones_fall():
    level = stepping_stones.StonesLevel.of(3)

    def rows(world):
        stones = np.array([world.position(stone) for stone in level.names])
        starts_left = np.cross(stones[1], stones[0])[2] > 0
        stones[level.stones // 2 + 2 :, 1] += 0.1
        route, sense = StoneRoute(stones, stepping_stones.SPACING, starts_left), partial(exact_body, world)
        yield from walk(sense, route.first_stance())
        for index in range(level.stones):
            yield from take_step(sense, route.steps(index, level.pause))

    assert failure(played("stepping-stones-3", SEED, rows)) in {("arrive", "fall"), ("arrive", "topple")}


def test_stopping_on_the_far_bank_short_of_the_disc_fails_to_arrive():
    rows, _ = solution("stepping-stones-1", SEED)
    assert failure(played("stepping-stones-1", SEED, rows[:-200]))[0] == "arrive"


def test_the_stones_of_level_three_can_be_crossed_from_sensors():
    assert passes_from_sensors("stepping-stones-3", SEED)
