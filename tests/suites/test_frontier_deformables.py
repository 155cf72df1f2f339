"""Near misses and shortcuts of the families with ropes, cables and cloth."""

import numpy as np
import pytest
from near_misses import failure, played, solution, task

from roboproctor.sim.control.arm import ArmController
from roboproctor.suites.frontier.controllers.casting import Caster
from roboproctor.suites.frontier.tasks import cast_rope, thread_cable

SEED = 1000


def test_stopping_after_the_first_cast_fails_at_the_second_board():
    rows, steps = solution("cast-rope-2", SEED)
    assert failure(played("cast-rope-2", SEED, rows[: steps["green"]])) == ("blue", None)


def test_a_cast_that_is_turned_aside_misses_the_bulls_eye():
    rows, steps = solution("cast-rope-2", SEED)
    turned = rows[: steps["green"] + 10] + (0.08, 0, 0, 0, 0, 0)
    assert failure(played("cast-rope-2", SEED, turned)) == ("green", "miss")


def test_sweeping_the_rope_across_the_boards_is_a_foul():
    def sweep(world):
        height = world.position("green")[2] + 0.3
        yield from ArmController(world).move(np.array([0.0, -0.78, height]), rest=0)
        yield from [world.hold() + (3.5, 0, 0, 0, 0, 0)] * 60

    assert failure(played("cast-rope-1", SEED, sweep)) == ("green", "foul")


def test_striking_the_second_board_first_breaks_the_order():
    def out_of_order(world):
        rig = cast_rope.rig
        return Caster(world, rig.LINKS[1:], rig.BEAD_RADIUS, rig.BOARD_RADIUS).cast(["blue"], 0.1, 1)

    assert failure(played("cast-rope-1", SEED, out_of_order)) == ("green", "order")


def test_the_exact_state_lists_the_rope_though_it_hangs_from_the_robot():
    assert {*cast_rope.rig.LINKS, "bead"} <= set(task("cast-rope-1").scene(SEED).state()["bodies"])


def test_tossing_the_first_ball_and_not_the_second_fails_at_the_second():
    rows, steps = solution("sheet-toss-1", SEED)
    assert failure(played("sheet-toss-1", SEED, rows[: steps["red"]])) == ("green", None)


def test_a_toss_that_is_played_too_slowly_falls_short():
    rows, steps = solution("sheet-toss-3", SEED)
    toss = steps["red"] - 75
    slowed = rows[np.arange(toss, steps["red"], 0.75).astype(int)]
    assert failure(played("sheet-toss-3", SEED, [*rows[:toss], *slowed])) == ("red", "dropped")


def test_catching_a_ball_on_a_gripper_is_handling_it():
    def under_the_rack(world):
        arm = ArmController(world, "left")
        yield from arm.move(world.position("red") * (1, 1, 0) + (0, 0.03, 0.2), speed=0.6, rest=3)

    assert failure(played("sheet-toss-1", SEED, under_the_rack)) == ("red", "handled")


def test_pulling_the_bars_far_apart_tears_the_sheet():
    def apart(world):
        for name, side in (("left", 1), ("right", -1)):
            yield from ArmController(world, name).move(np.array([0.42, side * 0.8, 0.3]), speed=1, rest=0)

    assert failure(played("sheet-toss-1", SEED, apart)) == ("red", "torn")


def test_feeding_the_cable_in_without_drawing_it_through_fails():
    rows, steps = solution("thread-cable-1", SEED)
    timeline = played("thread-cable-1", SEED, rows[: steps["green"] - 40])
    assert failure(timeline) == ("green", None)
    assert 0 < thread_cable.fed(thread_cable.CableLevel.of(1), timeline.world, "green") < thread_cable.BEYOND


def test_shoving_the_ring_towards_the_cable_breaks_a_rule():
    def shove(world):
        arm, ring = ArmController(world), world.position("green")
        way = (world.position("cable0") - ring) * (1, 1, 0)
        way *= 0.05 / np.linalg.norm(way)
        yield from arm.grip(0)
        for place in (ring - way + (0, 0, 0.08), ring - way, ring + way):
            yield from arm.move(place, rest=0)

    assert failure(played("thread-cable-1", SEED, shove)) == ("green", "pushed")


def verdict_on(monkeypatch, *points):
    """Whether the first stage holds, and which rules are broken, for a cable's shape in the ring's frame."""
    found = task("thread-cable-1")
    ring = (world := found.scene(SEED)).data.body("green")
    line = ring.xpos + np.array(points) @ ring.xmat.reshape(3, 3).T
    monkeypatch.setattr(thread_cable.rig, "centre_line", lambda level, world: line)
    return found.stages[0].check(world), [rule.name for rule in found.rules if rule.check(world)]


def straight(first, y=0.0, z=0.0, count=10):
    return [(first - 0.04 * index, y, z) for index in range(count)]


@pytest.mark.parametrize(
    ("points", "outcome"),
    [
        (straight(0.14), (True, [])),
        (straight(0.14, z=0.025), (False, [])),
        (straight(0.06, y=0.005, count=5)[::-1] + straight(0.06, y=-0.005, count=5), (False, [])),
        (straight(0.02)[::-1], (True, ["wrong-end"])),
    ],
    ids=["through", "over the top", "a loop pushed in", "white end first"],
)
def test_only_a_cable_that_went_through_red_end_first_is_threaded(monkeypatch, points, outcome):
    assert verdict_on(monkeypatch, *points) == outcome
