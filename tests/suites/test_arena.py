"""What the arena's scenes do of their own accord: opponents, referees and machines."""

import mujoco
import numpy as np
import pytest

from local import LocalRobot
from roboproctor.sim.control.biped import BipedController
from roboproctor.sim.control.planner import trial


def hold(r, seconds):
    r.act([r.spec()["action"]["hold"]] * round(50 * seconds))


@pytest.fixture(scope="module")
def match(suite):
    return LocalRobot(suite.tasks["arena/humanoid-soccer"])


def test_the_opponent_plays_by_itself_and_a_load_takes_it_back_too(match):
    match.reset()
    hold(match, 2)
    handle = match.save()
    hold(match, 1)
    end = match.timeline.digest()
    match.load(handle)
    hold(match, 1)
    assert match.timeline.digest() == end
    world = match.timeline.world
    while not world.count("conceded") and world.time < 45:
        hold(match, 1)
    measures = match.timeline.measures()
    assert (measures["goals"], measures["conceded"]) == (0, 1)
    assert not any("rival" in name for name in match.spec()["action"]["names"])


def test_a_fall_is_counted_once_and_the_player_is_stood_up(match):
    match.reset()
    stance = match.spec()["action"]["hold"]
    tumble = np.add(stance, [0.6 * ("ankle_pitch" in name) for name in match.spec()["action"]["names"]])
    match.act([tumble] * 25 + [stance] * 75)
    assert match.timeline.world.position("pelvis")[2] < 0.4
    hold(match, 3.5)
    assert match.timeline.world.position("pelvis")[2] > 0.7
    assert match.timeline.measures()["falls"] == 1


def test_distance_counts_walking_and_not_stepping_on_the_spot(match):
    def distance(velocity):
        match.reset()
        biped = BipedController(match.timeline.world)
        rows = (biped.walk(velocity) for _ in range(200))
        return trial(match.timeline.world, rows, lambda world: world.count("distance"))[0]

    assert distance((0, 0)) == 0
    assert distance((-0.25, 0)) == pytest.approx(0.8, abs=0.25)


def test_the_practice_scene_steps_as_the_real_one(suite, tmp_path):
    r = LocalRobot(suite.tasks["arena/humanoid-walk"])
    world = r.timeline.world
    assert "`data.ctrl[:29]`" in world.export(tmp_path)
    model = mujoco.MjModel.from_binary_path(str(tmp_path / "scene.mjb"))
    data = mujoco.MjData(model)
    mujoco.mj_setState(model, data, np.load(tmp_path / "start.npy"), mujoco.mjtState.mjSTATE_INTEGRATION)
    data.ctrl[:29] = row = world.hold() + 0.05
    mujoco.mj_step(model, data, 10 * world.substeps)
    r.act([row] * 10)
    assert data.qpos == pytest.approx(world.data.qpos, abs=1e-6)


@pytest.mark.parametrize("name", ["quadruped-walk", "humanoid-walk", "drone-gates", "car-park"])
def test_a_robot_that_roams_stays_put_and_feels_gravity(suite, name):
    r = LocalRobot(suite.tasks[f"arena/{name}"])
    hold(r, 10)
    root, sensed = r.timeline.world.mobile_bodies[0], r.observe(cameras=[])["proprio"]
    assert np.abs(r.timeline.world.moved(root)).max() < 0.01
    assert sensed["acceleration"] == pytest.approx([0, 0, 9.81], abs=0.3)
    assert root in r.state()["bodies"]


def test_the_drone_holds_its_height_once_its_motors_run(suite):
    r = LocalRobot(suite.tasks["arena/drone-gates"])
    r.act([[0, 0, 0, 1, 1]] * 75)
    hold(r, 2)
    before = r.timeline.world.position("drone")
    hold(r, 5)
    assert before[2] > 1 and r.timeline.world.position("drone") == pytest.approx(before, abs=0.02)


def test_stains_may_be_wiped_in_either_order(suite, monkeypatch):
    from roboproctor.suites.arena.tasks import surfaces

    task = suite.tasks["arena/wipe-stains"]
    r = LocalRobot(task)
    world = task.scene(0)
    monkeypatch.setattr(surfaces, "_STAINS", dict(reversed(surfaces._STAINS.items())))
    r.act(task.reference.work_out(world, task.horizon))
    _, brown, purple = r.timeline.progress
    assert r.verdict() and purple.step < brown.step
