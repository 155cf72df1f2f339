"""Ways to reach a Meta-World task's end state without doing what it asks. Each must fail, and say why."""

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.exam.session.timeline import Timeline
from roboproctor.suites.metaworld import controls, pushing, tools, trackers
from roboproctor.suites.metaworld.arm import CLOSED, OPEN, SawyerMover, up
from roboproctor.suites.metaworld.joints import FAR_FINGER, descend, only_joint, swing
from support import METAWORLD


def start(name, seed=0):
    return SawyerMover(LocalRobot(METAWORLD[name], seed))


def shortfall(arm):
    """End the attempt, and give its failed stage with the names of that stage's unmet readings."""
    timeline, failed = arm.robot.timeline, arm.robot.failed_stage()
    _, readings = timeline.readings()[[stage.name for stage in timeline.task.stages].index(failed)]
    return failed, [reading.what for reading in readings if not reading]


def glide(arm, body, *points):
    """Take a free body along straight lines, through whatever is in the way, and judge each step."""
    timeline = arm.robot.timeline
    for point in points:
        for position in np.linspace(timeline.world.position(body), point, 30):
            timeline.world.put(body, position)
            timeline.advance(timeline.world.hold())


def lift_and_put_back(arm, body, hold=(0, 0, -0.01)):
    arm.pick(arm.body(body) + hold)
    arm.shift(up(0.06))
    arm.shift(up(-0.06))


def test_a_nail_pushed_home_by_hand_and_then_touched_with_the_hammer_is_not_driven():
    arm = start("hammer")
    head = arm.body("nail_link")
    descend(arm, head + (0, -0.03, -0.02) - FAR_FINGER, height=0.2, effort=OPEN)
    arm.shift((0, 0.13, 0))
    assert only_joint(arm)["value"] > tools.NAIL_HOME
    arm.shift((0, -0.15, 0))
    tools.drive_nail(arm)
    assert shortfall(arm) == ("drive", ["the nail's travel by other means"])


def test_a_flask_touched_with_the_stick_and_then_pushed_by_hand_is_not_placed():
    arm = start("stick-push")
    flask = tools.flask_position(arm)
    tools.aim_stick(arm, flask + (-0.075, 0, 0.06))
    arm.shift((0.02, 0, 0), speed=0.05, rest=0)
    arm.shift((-0.15, 0, 0))
    arm.release(0.03)
    arm.grip(CLOSED)
    arm.move(tools.flask_position(arm) + (-0.12, 0, 0.09))
    arm.move(arm.goal() + (-0.09, 0, 0.09), speed=0.08, rest=80)
    assert shortfall(arm) == ("place", ["the flask's travel by other means"])


def test_a_flask_moved_before_it_is_hooked_is_not_dragged():
    arm = start("stick-pull")
    world = arm.robot.timeline.world
    world.data.joint("obj_slidex").qpos = 0.1  # As a shove by hand would leave it.
    tools.pull_flask(arm)
    assert shortfall(arm) == ("place", ["the flask's travel by other means"])


def test_a_handle_pressed_part_way_sinks_no_further():
    arm = start("handle-press")
    descend(arm, arm.body("handle_link") + (0, -0.166, -0.02), height=0.22)
    arm.shift(up(0.1))
    depth = only_joint(arm)["value"]
    arm.wait(400)
    assert only_joint(arm)["value"] == pytest.approx(depth, abs=1e-5)
    assert shortfall(arm)[0] == "press"


def test_a_button_caught_by_its_rim_is_not_pressed():
    arm = start("button-press-topdown")
    descend(arm, arm.body("button") + (0.04, 0, 0.125), height=0.36)
    assert only_joint(arm)["value"] < -0.05
    assert shortfall(arm) == ("press", ["the tip's distance from the button's axis", "time without a break"])


def test_a_button_brushed_in_passing_is_not_pressed():
    arm = start("button-press-topdown-wall")
    descend(arm, arm.body("button") + (0, 0, 0.125), height=0.36)
    arm.shift(up(0.1), speed=1)
    assert shortfall(arm) == ("press", ["time without a break"])


@pytest.mark.parametrize(("name", "rule"), [("button-press-wall", "wall"), ("faucet-open", "post")])
def test_bumping_into_what_must_not_be_touched_breaks_a_rule(name, rule):
    arm = start(name)
    descend(arm, arm.body("wall" if rule == "wall" else "faucetBase") + up(0.13), height=0.3)
    assert arm.robot.timeline.broken_rule == rule


def test_a_tap_swung_far_past_a_quarter_turn_is_not_open():
    arm = start("faucet-open")
    beside_handle = controls.point_on_body(arm, controls.TAP, (-0.05, -0.14, -0.02))
    descend(arm, beside_handle, height=0.2)
    swing(arm, beside_handle, 135)
    assert only_joint(arm)["value"] > np.radians(105)
    assert shortfall(arm) == ("turn", ["the handle's turn anticlockwise"])


def test_a_dial_turned_by_its_rim_is_not_turned_by_its_ridge():
    arm = start("dial-turn")
    on_face = controls.point_on_body(arm, "dial", (0.045, 0, 0.025))
    descend(arm, on_face, height=0.12)
    swing(arm, on_face, 40, speed=0.05)
    turned = abs(only_joint(arm)["value"])
    assert turned > 0.05
    assert controls.TURN_OFF_RIDGE.read(arm.robot.timeline.world) >= turned / 2


def test_a_drawer_pulled_from_inside_is_not_opened_by_its_handle():
    arm = start("drawer-open")
    descend(arm, arm.body("drawer_link") + (0, -0.118, -0.02) - FAR_FINGER, height=0.15, effort=OPEN)
    arm.shift((0, -0.11, 0), speed=0.2)
    descend(arm, arm.body("drawer_link") + (0, -0.05, 0.04), height=0.2)
    arm.shift((0, -0.09, 0), speed=0.2)
    assert shortfall(arm) == ("open", ["the drawer's travel by other means"])


def test_lifting_an_object_and_then_sliding_it_is_not_carrying_it():
    arm = start("pick-place")
    lift_and_put_back(arm, "obj")
    arm.release()
    glide(arm, "obj", arm.goal() + up(0.02))
    assert shortfall(arm) == ("place", ["the cylinder's distance from where it was last carried"])


def test_carrying_an_object_just_above_the_table_is_not_sliding_it():
    arm = start("push-back")
    arm.transfer("obj", arm.body("obj") * (1, 1, 0) + up(0.02), arm.goal(), height=0.015)
    assert shortfall(arm) == ("arrive", ["the distance that the block was carried"])


def test_a_ball_shown_to_the_hoop_and_then_dropped_beneath_it_has_not_scored():
    arm = start("basketball")
    lift_and_put_back(arm, "bsktball")
    arm.release()
    hoop, aside = arm.body("hooplink"), np.array([0.13, 0, 0])
    above, below = hoop + up(0.06), hoop - up(0.045)
    glide(arm, "bsktball", above + aside, above, above + aside, below + aside, below)
    assert shortfall(arm) == ("score", ["the ball came down through the hoop"])


def test_a_ball_forced_through_the_side_of_the_goal_has_not_scored():
    arm = start("soccer")
    inside = arm.body("goal_whole") + (0, -0.01, pushing.BALL_RADIUS)
    glide(arm, pushing.BALL, inside + (0.15, -0.2, 0), inside + (0.15, 0, 0), inside)
    assert shortfall(arm) == ("score", ["the ball came in between the front posts"])


def test_a_peg_put_in_from_the_back_has_not_entered():
    arm = start("peg-insert-side")
    lift_and_put_back(arm, "peg", (0.075, 0, -0.008))
    arm.release()
    hole, over = arm.body("box") + tools.HOLE, up(0.2)
    glide(arm, "peg", arm.body("peg") + (0, 0.2, 0), hole + 2 * over, hole + (-0.24, 0, 0.4))
    glide(arm, "peg", hole - (0.24, 0, 0), hole - (0.1, 0, 0))
    assert shortfall(arm) == ("enter", ["the peg went in by the +x face"])


def test_loading_forgets_what_was_tracked():
    arm = start("push-back")
    world, before = arm.robot.timeline.world, arm.robot.save()
    arm.transfer("obj", arm.body("obj") * (1, 1, 0) + up(0.02), arm.goal(), height=0.015)
    assert pushing.CARRIED.read(world) > pushing.MAX_CARRY
    arm.robot.load(before)
    assert pushing.CARRIED.read(world) == 0


@pytest.mark.parametrize("seed", range(5))
def test_an_object_has_come_in_only_if_it_has_kept_in_line_since_it_was_before_the_opening(seed):
    generator = np.random.default_rng(seed)
    path = list(zip(generator.normal(0.5, 1, 200), generator.random(200) < 0.8, strict=True))
    tracker = trackers.entered_through_opening(depth=lambda at: at[0], in_line=lambda at: at[1])
    numbers = tracker.start(path[0])
    for now in range(1, len(path)):
        numbers = tracker.update(path[now], numbers)
        before = [step for step in range(now + 1) if path[step][0] <= 0]
        expected = bool(before) and before[-1] < now and all(at[1] for at in path[before[-1] : now + 1])
        assert bool(numbers[0]) == expected


@pytest.mark.parametrize("name", ["button-press-wall", "button-press-topdown-wall", "faucet-open"])
def test_a_recording_of_one_scene_fails_on_others(name):
    rows, _ = LocalRobot.solved(METAWORLD[name], 0).timeline.path()
    for seed in (2, 4):
        r = LocalRobot(METAWORLD[name], seed)
        r.act(rows)
        assert r.failed_stage()


@pytest.mark.parametrize("name", ["faucet-open", "hammer"])
def test_the_first_versions_scenes_are_upstreams(name):
    first = Timeline(METAWORLD[name].with_scenes_of(1), 0).world
    assert first.tip() == pytest.approx((0, 0.4, 0.15), abs=0.005)
    assert first.model.nuserdata == first.model.nbody
    assert METAWORLD[name].scene(0).tip() != pytest.approx(first.tip(), abs=0.02)
