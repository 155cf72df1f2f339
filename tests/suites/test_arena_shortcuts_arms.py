"""Cheap ways to seem to do the arena's arm tasks, each of which must fail at the stage that it skips."""

import math
from itertools import pairwise

import numpy as np
import pytest

from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim import rotations
from roboproctor.sim.control.arm import ArmController
from roboproctor.sim.control.rows import together, wait
from roboproctor.sim.geometry import polar
from roboproctor.sim.readings import Measured
from roboproctor.suites import arena
from roboproctor.suites.arena.tasks import air_hockey, surfaces

TASKS = {task.id.removeprefix("arena/"): task for task in arena.TASKS}
WITH_HANDS = [
    name for name, task in TASKS.items() if task.embodiment in ("arm", "dual-arm", "hand", "mobile")
]


class Attempt:
    """Plays rows, and moves things by hand to reach the state that a shortcut leads to."""

    def __init__(self, name, seed=0):
        self.timeline = Timeline(TASKS[name], seed)
        self.world = self.timeline.world

    def play(self, *moves):
        for rows in moves:
            for row in rows:
                self.timeline.advance(row)

    def wait(self, seconds):
        self.play(wait(self.world, seconds))

    def solve(self, until=None):
        """Play the reference, to its end or until that stage is met."""
        for row in self.timeline.task.reference.rows(self.world):
            self.timeline.advance(row)
            if until and self.met(until):
                return
        assert until is None

    def met(self, stage):
        names = [one.name for one in self.timeline.task.stages]
        return self.timeline.progress[names.index(stage)].step is not None

    def put(self, body, position, quaternion=(1, 0, 0, 0), velocity=(0, 0, 0)):
        joint = self.world.data.joint(body)
        joint.qpos, joint.qvel = [*position, *quaternion], [*velocity, 0, 0, 0]
        self.world.load(self.world.save())

    def send_puck(self, position, velocity):
        for axis, at, speed in zip("xy", position, velocity, strict=True):
            joint = self.world.data.joint(f"puck_{axis}")
            joint.qpos, joint.qvel = at, speed
        self.world.load(self.world.save())

    def failure(self):
        """After settling: the first stage that is not met, and the rule that was broken."""
        self.timeline.settle()
        unmet = (stage.name for stage in self.timeline.task.stages if not self.met(stage.name))
        return next(unmet, None), self.timeline.broken_rule

    def unmet(self, stage):
        """What the record says was wanting in that stage."""
        names = [one.name for one in self.timeline.task.stages]
        return [one.what for one in self.timeline.readings()[names.index(stage)][1] if not one]


@pytest.mark.parametrize("name", WITH_HANDS)
def test_every_stage_says_what_it_measured(name):
    assert all(isinstance(stage.check, Measured) for stage in TASKS[name].stages)


def test_the_scene_hash_covers_what_only_a_hook_knows():
    world = TASKS["play-keys"].scene(0)
    before = list(world.fixed())
    world.after_step[0].keywords["tune"].reverse()
    assert list(world.fixed()) != before


@pytest.mark.parametrize(
    ("position", "velocity", "counted"),
    [
        ((1.4, 0.6), (2, 0), "outs"),
        ((0.3, -0.6), (-2, 0), "outs"),
        ((1.3, 0.28), (40, 0), "outs"),
        ((0.8, 0.2), (0, 40), "outs"),
        ((1.44, 0.05), (1, 0), "goals"),
        ((1.44, 0.05), (15, 0), "goals"),
        ((0.26, 0.05), (-1, 0), "conceded"),
    ],
)
def test_a_goal_goes_in_by_the_mouth_and_a_puck_that_leaves_otherwise_is_served_again(
    position, velocity, counted
):
    a = Attempt("air-hockey")
    a.send_puck(position, velocity)
    a.wait(0.1)
    assert a.timeline.measures() == {"goals": 0, "conceded": 0, "outs": 0} | {counted: 1}
    assert math.dist(a.world.position("puck")[:2], (air_hockey.MIDDLE + 0.1, 0)) < 0.25


def test_the_first_version_of_air_hockey_keeps_its_referee_for_replays():
    world = TASKS["air-hockey"].with_scenes_of(1).scene(0)
    world.data.joint("puck_x").qpos, world.data.joint("puck_y").qpos = 1.5, 0.6
    world.step(world.hold())
    assert world.count("goals") == 1


def test_the_mallet_may_not_wait_where_the_puck_is_served():
    a = Attempt("air-hockey")
    arm = ArmController(a.world)
    leaning = rotations.compose(rotations.from_rotvec((0, -0.7, 0)), arm.pose()[1])
    a.play(arm.move((0.9, 0.15, 0.06), leaning))
    assert a.failure() == ("return", "offside")


def test_a_shot_that_glances_off_the_post_in_the_step_in_which_it_goes_in_has_touched_a_rail():
    a = Attempt("strike-puck")
    a.solve(until="strike")
    a.send_puck((air_hockey.FAR - 0.03, air_hockey.MOUTH - 0.025), (5, 0))
    a.wait(0.02)
    assert a.world.position("puck")[0] > air_hockey.FAR + air_hockey.PUCK
    assert a.failure() == ("score", "rail")


def test_the_puck_may_not_be_stopped_and_shot_at_leisure():
    a = Attempt("strike-puck")
    a.send_puck(a.world.position("mallet")[:2] + (0.08, 0), (-0.2, 0))
    a.wait(0.5)
    a.send_puck(a.world.position("mallet")[:2] + (0.08, 0), (0, 0))
    a.play(ArmController(a.world).shift((0.15, 0, 0), speed=1))
    assert a.failure() == ("strike", "second-touch")


def test_a_ball_that_has_bounced_off_the_plate_was_not_caught_as_thrown():
    a = Attempt("catch-relay")
    a.put("ball", a.world.position("plate") + (0, 0, 0.06))
    a.wait(0.1)
    a.put("ball", a.world.position("cup") + (0, 0, 0.05))
    a.wait(0.5)
    assert a.failure() == ("catch", None)


def test_a_ball_taken_from_the_channel_and_dropped_on_the_plate_has_not_rebounded():
    a = Attempt("catch-relay")
    cup = a.world.position("cup") + (0, 0, 0.05)
    for place in (cup, a.world.position("channel") + (0, 0.3, 0.07), cup):
        a.put("ball", place)
        a.wait(0.4)
    a.put("ball", a.world.position("plate") + (0, 0, 0.06))
    a.wait(0.1)
    assert a.met("pour") and not a.met("rebound")


def test_a_ball_that_keeps_rolling_about_the_spot_is_not_at_rest():
    a = Attempt("balance-ball")
    for _ in range(75):
        a.put("ball", a.world.position("spot") + (0, 0, 0.022), velocity=(0.08, 0, 0))
        a.wait(0.1)
    assert a.met("save") and a.unmet("steer")[0] == "the ball's speed"


def test_the_ball_must_still_be_on_the_plate_at_the_end():
    a = Attempt("balance-ball")
    a.solve(until="steer")
    a.put("ball", a.world.position("ball") + (0, 0, 0.01), velocity=(0, 0, 6))
    assert a.failure() == ("save", None)


def test_a_ball_that_is_gripped_put_down_and_batted_was_not_thrown():
    a = Attempt("throw-ball")
    a.solve(until="grasp")
    a.put("ball", (0.6, 0.4, 0.022))
    a.wait(0.1)
    a.put("ball", a.world.position("bin") + (0, 0, 0.35))
    assert a.failure() == ("throw", None)


def test_the_attempt_may_end_as_soon_as_the_ball_is_thrown():
    a = Attempt("throw-ball")
    a.solve(until="grasp")
    a.play(ArmController(a.world).grip(0), ArmController(a.world).shift((0, 0, 0.1)))
    a.put("ball", a.world.position("bin") + (0, 0, 0.35))
    assert a.failure() == (None, None)


def test_a_part_knocked_on_to_the_table_is_not_picked_off_the_belt():
    a = Attempt("conveyor-pick")
    a.put("part", (0.33, 0, 0.018))
    arm = ArmController(a.world)
    a.play(arm.pick(a.world.position("part") + (0, 0, 0.003), arm.downward_along(math.pi / 2)))
    assert a.failure() == ("lift", None) and a.unmet("lift") == ["the red part last lay on the belt"]


def test_the_belt_may_not_be_dammed():
    a = Attempt("conveyor-pick")
    a.put("grey0", (0.55, 0.3, 0.078))
    arm = ArmController(a.world)
    a.play(arm.grip(0), arm.move((0.55, 0, 0.08)))
    a.wait(0.5)
    assert a.failure()[1] == "wrong-part"


def outline(world):
    """Points 1 mm apart, all the way round."""
    edges = pairwise(surfaces._corners(world))
    return np.concatenate(
        [np.linspace(a, b, round(1000 * math.dist(a, b)), endpoint=False) for a, b in edges]
    )


def test_a_shape_with_an_opening_is_not_closed():
    a = Attempt("draw-shape")
    arm, points = ArmController(a.world), outline(a.world) - (0, 0, 0.004)
    points = np.roll(points, -40, axis=0)[:-16]
    a.play(arm.move(points[0] + (0, 0, 0.03)), arm.move(points[0]))
    a.play(arm.aim(point, arm.pose()[1]) for point in points)
    assert a.failure() == ("draw-all", None) and a.unmet("draw-all") == ["the widest opening in the ink"]


def test_a_row_of_dabs_is_not_a_line():
    a = Attempt("draw-shape")
    arm, points = ArmController(a.world), outline(a.world)[::10]
    a.play(arm.move(points[0] + (0, 0, 0.004)))
    for point in points:
        for height, steps in ((0.004, 8), (-0.003, 7), (0.004, 4)):
            a.play([arm.aim(point + (0, 0, height), arm.pose()[1])] * steps)
    assert a.failure() == ("draw-all", None) and a.unmet("draw-all") == [
        "how far the pen has slid on the pad"
    ]


def test_the_sponge_is_drawn_joined_to_its_shaft():
    world = TASKS["wipe-stains"].scene(0)
    for height in np.arange(0.005, 0.12, 0.005):
        on_axis = world.position("sponge") + (0, 0, height)
        hit = world.cast_ray(on_axis + (0, 0.1, 0), np.array([0, -1.0, 0]))
        assert math.dist(hit, on_axis) < 0.035


def test_a_peg_forced_in_the_wrong_way_round_has_not_entered():
    a = Attempt("keyed-peg")
    a.solve(until="lift")
    turned = rotations.from_rotvec((0, 0, a.world.heading("socket") + math.pi))
    a.put("peg", a.world.position("socket") + (0, 0, 0.001), turned)
    a.wait(0.02)
    assert a.failure()[0] == "enter" and a.unmet("enter") == ["the key's turn from its slot"]


def test_a_cap_whose_lugs_are_forced_into_the_ledges_is_not_turned():
    a = Attempt("turn-latch")
    press, turn = map(a.world.data.joint, ("press", "turn"))
    press.qpos = 0.02
    a.wait(0.02)
    press.qpos, turn.qpos = 0, math.pi / 2
    a.wait(0.02)
    assert a.met("press") and a.unmet("turn") == ["how far the cap is pressed down"]


def test_a_baton_that_changes_hands_on_its_rest_was_not_passed_in_the_air():
    a = Attempt("hand-over")
    a.world.model.body("rest").pos[1] = 0  # Within reach of both arms.
    a.put("baton", a.world.position("baton") * (1, 0, 1), a.world.orientation("baton"))
    left, right, start = (
        ArmController(a.world, "left"),
        ArmController(a.world, "right"),
        a.world.position("baton"),
    )
    heading = a.world.heading("baton")
    along = polar(0.1, heading + math.pi / 2)
    a.play(left.pick(start + along, left.downward_along(heading)), left.move(start + along - (0, 0, 0.001)))
    a.play(right.pick(start - along, right.downward_along(heading), 0))
    assert a.world.held_by("left", "baton") and a.world.held_by("right", "baton")
    assert a.failure() == ("share", None)


def test_a_baton_with_one_end_on_the_rim_is_not_in_the_cradle():
    a = Attempt("hand-over")
    a.solve(until="pass")
    heading = a.world.heading("cradle")
    leaning = rotations.compose(a.world.orientation("cradle"), rotations.from_rotvec((0.035, 0, 0)))
    a.put("baton", a.world.position("cradle") + polar(0.045, heading + math.pi / 2, 0.029), leaning)
    assert a.failure() == ("place", None) and a.world.position("baton")[2] < 0.03


def test_the_tray_s_rim_is_not_a_handle():
    a = Attempt("carry-tray")
    arm, heading = ArmController(a.world, "left"), a.world.heading("tray")
    for glass in ("glass0", "glass1"):  # Out of the palm's way.
        a.put(
            glass, a.world.position("tray") + polar(-0.12, heading + math.pi / 2 + 0.3 * int(glass[-1]), 0.01)
        )
    rim = a.world.position("tray") + polar(0.103, heading, 0.025) + polar(0.1, heading + math.pi / 2)
    a.play(arm.pick(rim, arm.downward_along(heading), 0))
    assert a.world.held_by("left", "tray") and not a.met("grasp-left")


def move_with_glasses(a, position, quaternion):
    glasses = {glass: a.world.position_in("tray", glass) for glass in ("glass0", "glass1")}
    a.put("tray", position, quaternion)
    for glass, place in glasses.items():
        a.put(glass, position + rotations.as_matrix(quaternion) @ place)


def test_a_tray_that_was_lifted_by_both_arms_must_also_arrive_in_both():
    a = Attempt("carry-tray")
    a.solve(until="lift")
    left, right = ArmController(a.world, "left"), ArmController(a.world, "right")
    a.play(together(a.world, left.shift((0, 0, -0.05), speed=0.1), right.shift((0, 0, -0.05), speed=0.1)))
    a.play(together(a.world, left.grip(1), right.grip(1)))
    move_with_glasses(a, a.world.position("shelf"), a.world.orientation("shelf"))
    assert a.failure() == ("place", None)
    assert a.unmet("place") == ["both grippers held its handles all the way"]


def test_the_glasses_may_not_be_left_on_the_table():
    a = Attempt("carry-tray")
    a.put("glass0", (0.8, 0.5, 0))
    assert a.failure()[1] == "unloaded"


def test_a_block_taken_while_no_arm_holds_the_drawer_does_not_count():
    a = Attempt("hold-and-fetch")
    a.world.data.joint("drawer").qpos = 0.2
    a.world.data.joint("drawer").qfrc_applied = 10  # As a wedge would.
    heading = a.world.heading("drawer")
    a.put("block", a.world.position("block") + polar(0.2, heading), a.world.orientation("block"))
    taker = ArmController(a.world, "right" if a.world.position("chest")[1] < 0 else "left")
    a.play(taker.pick(a.world.position("block") + (0, 0, 0.003), taker.downward_along(heading + math.pi / 2)))
    assert a.failure() == ("grasp", None) and a.unmet("grasp")[0] == "the other arm touches the drawer"
