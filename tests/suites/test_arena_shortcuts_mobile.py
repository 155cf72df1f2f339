"""Shortcuts through the legged, flying and driving tasks, which must fail, and what their robots feel."""

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.exam.session.timeline import Timeline
from roboproctor.sim.conditions import teleport
from roboproctor.sim.control.biped import BipedController
from roboproctor.sim.control.drone import fly_to
from roboproctor.sim.geometry import smoothstep
from roboproctor.suites import arena
from roboproctor.suites.arena.tasks import football

TASKS = {task.id.removeprefix("arena/"): task for task in arena.TASKS}
ROBOTS = ["quadruped-walk", "humanoid-squat", "drone-moving-pad", "car-park", "car-reverse-trailer"]


def play(timeline, rows):
    low, high = np.array([(column.low, column.high) for column in timeline.world.columns]).T
    for row in rows:
        timeline.advance(np.clip(row, low, high))


def unmet(timeline):
    standings = zip(timeline.task.stages, timeline.progress, strict=True)
    return next((stage.name for stage, standing in standings if standing.step is None), None)


def check_of(name, stage):
    return next(one.check for one in TASKS[name].stages if one.name == stage)


def point(world, frame, offset):
    return world.position(frame) + world.data.body(frame).xmat.reshape(3, 3) @ offset


def carry(world, body, frame, path):
    """Set a body down at each point of a path in turn, in a frame's axes, and step the world there."""
    for offset in path:
        world.data.qvel = 0
        teleport(body, point(world, frame, offset))(world)
        world.step(world.hold())
        yield


@pytest.mark.parametrize(
    "path",
    [
        pytest.param([(-0.7, 0), (0.1, 0), (-0.7, 0), (-0.7, 1.2), (0.7, 1.2)], id="poke in, and go round"),
        pytest.param([(-0.7, 1.2), (0.7, 1.2), (0.7, 0), (-0.1, 0), (0.7, 0)], id="back in from behind"),
    ],
)
def test_a_gate_must_be_flown_through(path):
    timeline = Timeline(TASKS["drone-gates"], 0)
    play(timeline, fly_to(timeline.world, (0, 0, 0.9), 0.3))
    for x, y in path:
        play(timeline, fly_to(timeline.world, point(timeline.world, "red", (x, y, 0)), 0.07))
    assert (unmet(timeline), timeline.broken_rule) == ("red-gate", None)


@pytest.mark.parametrize(
    ("name", "stage", "body", "frame", "z", "inside", "outside"),
    [
        ("drone-gates", "blue-gate", "drone", "blue", 0, 0, 0.9),
        ("drone-slung-load", "over-fence", "load", "fence", 1.3, 1.3, 1.8),
        ("quadruped-crawl", "pass", "trunk", "gate", 0.2, 0, 1),
        ("quadruped-steps", "cross", "trunk", "step1", 0.32, 0.4, 1),
        ("car-slalom", "cone-1", "car", "cone0", 0.07, 0.5, -0.5),
    ],
)
def test_what_must_be_crossed_cannot_be_entered_and_then_gone_round(
    name, stage, body, frame, z, inside, outside
):
    def crosses(path):
        world = TASKS[name].scene(0)
        # A yellow cone's own x axis points back along the course.
        way = np.sign(np.cos(world.heading(frame)))
        if body == "load":
            world.model.tendon_limited[:] = 0
        moves = carry(world, body, frame, [(way * x, y, z) for x, y in path])
        return any(check_of(name, stage)(world) for _ in moves)

    assert crosses([(-1.2, inside), (0, inside), (1.2, inside)])
    assert not crosses([(-1.2, inside), (0, inside), (-1.2, inside), (-1.2, outside), (1.2, outside)])


def test_standing_on_the_floor_with_the_trunk_over_the_top_step_is_not_being_on_it():
    world = TASKS["quadruped-steps"].scene(0)
    teleport("trunk", point(world, "step1", (0, 0.68, 0)) * (1, 1, 0) + (0, 0, 0.27))(world)
    over, touching, off_the_floor = check_of("quadruped-steps", "top").read(world)
    assert over and touching and not off_the_floor


@pytest.mark.parametrize("name", ["drone-gates", "drone-moving-pad"])
def test_dropping_from_the_air_is_no_landing(name):
    timeline = Timeline(TASKS[name], 0)
    play(timeline, [[0, 0, 0, 1, 1]] * 50 + [[0] * 5] * 50)
    assert timeline.broken_rule == "hard-landing"


def test_the_slalom_car_must_have_stopped_in_time():
    task = TASKS["car-slalom"]
    world, late = task.scene(0), task.rules[-1].check
    world.data.time = 12
    teleport("car", world.position("finish") + (-0.21, 0, 0.07))(world)
    assert not late(world)
    world.data.qvel[0] = 0.2
    world.load(world.save())
    assert late(world)


BY_THE_MOUTH = [(-0.5, 0, 0.2), (0.2, 0, 0.2)]
OTHER_WAYS_IN = [
    pytest.param([(-0.5, 1.3, 0.7), (0.15, 1.3, 0.7), (0.15, 0.5, 0.7)], id="over the side"),
    pytest.param([(-0.5, 0, 1.6), (0.18, 0, 1.6), (0.18, 0, 1)], id="over the bar"),
]


@pytest.mark.parametrize("path", [pytest.param(BY_THE_MOUTH, id="by the mouth"), *OTHER_WAYS_IN])
def test_a_goal_goes_in_by_the_mouth(path):
    penalty, match = TASKS["penalty-kick"].scene(0), TASKS["humanoid-soccer"].scene(0)
    for world in (penalty, match):
        list(carry(world, "ball", "goal", path))
    assert football.in_net(penalty, "goal")
    assert check_of("penalty-kick", "score")(penalty) == match.count("goals") == (path == BY_THE_MOUTH)


def test_a_goal_off_the_arm_does_not_count():
    world = TASKS["humanoid-soccer"].scene(0)
    list(carry(world, "ball", "left_wrist_yaw_link", [(0.1, 0.1, 0)]))
    assert football.arm_on_ball(world)
    list(carry(world, "ball", "goal", BY_THE_MOUTH))
    assert world.count("goals") == 0


def test_a_slow_sweep_through_every_depth_is_no_squat_to_the_band():
    timeline = Timeline(TASKS["humanoid-squat"], 0)
    biped, band = BipedController(timeline.world), timeline.world.position("band")[2]
    drops = [(0.73 - band) * smoothstep(step / 80) for step in range(80)]
    drops += list(drops[-1] + 0.0005 * np.arange(110))
    play(timeline, (biped.stand(0.75 - drop, lean=2 * drop) for drop in drops))
    assert (unmet(timeline), timeline.broken_rule) == ("squat-again", "too-low")


def test_a_toe_in_the_ball_counts_only_on_one_leg():
    world = TASKS["humanoid-one-leg"].scene(0)
    world.model.body("beacon").pos = point(world, "left_ankle_roll_link", (0.1, 0, -0.02))
    world.load(world.save())
    on_one_leg, near = check_of("humanoid-one-leg", "reach").read(world)
    assert near and not on_one_leg


def test_standing_on_the_disc_must_last():
    timeline = Timeline(TASKS["quadruped-walk"], 0)
    world = timeline.world
    teleport("trunk", world.position("mark") + world.position("trunk") * (0, 0, 1))(world)
    play(timeline, [world.hold()] * 20)
    assert check_of("quadruped-walk", "arrive")(world) and unmet(timeline) == "arrive"
    play(timeline, [world.hold()] * 10)
    assert timeline.met


def test_pushes_that_differ_give_scenes_that_differ():
    one, other = (Timeline(TASKS["humanoid-pushes"], seed) for seed in (0, 1))
    assert one.digest() == other.digest() and one.scene != other.scene


@pytest.mark.parametrize("name", ROBOTS)
def test_a_robot_at_rest_feels_gravity_at_every_step_from_the_first(name):
    r = LocalRobot(TASKS[name])
    for _ in range(75):
        assert r.observe(cameras=[])["proprio"]["acceleration"] == pytest.approx([0, 0, 9.81], abs=0.3)
        r.act([r.spec()["action"]["hold"]])


@pytest.mark.parametrize(
    ("name", "mass"), [("quadruped-walk", 13), ("humanoid-walk", 33), ("drone-gates", 1), ("car-park", 8.4)]
)
def test_a_robot_weighs_what_its_brief_says(name, mass):
    world = TASKS[name].scene(0)
    assert f"of {mass} kg" in world.notes
    assert round(world.model.body(world.mobile_bodies[0]).subtreemass[0], isinstance(mass, float)) == mass


@pytest.mark.parametrize("name", [*ROBOTS, "drone-slung-load"])
def test_extreme_rows_do_not_blow_up_the_physics(name):
    timeline = Timeline(TASKS[name], 0)
    ends = np.array([(column.low, column.high) for column in timeline.world.columns]).T
    play(
        timeline,
        np.where(np.random.default_rng(0).random((25, ends.shape[1])) < 0.4, *ends).repeat(6, axis=0),
    )
    assert not timeline.diverged
