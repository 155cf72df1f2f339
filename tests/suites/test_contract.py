"""What every task of every suite must do."""

import json

import numpy as np
import pytest

from local import LocalRobot, with_exact_sensors
from roboproctor.client import robot
from roboproctor.sim import rotations
from roboproctor.suites import proofs

SEED = 0


@pytest.fixture(scope="module")
def built(task):
    return LocalRobot(with_exact_sensors(task), SEED)


@pytest.fixture
def r(built):
    built.reset()
    return built


def wiggle(r, steps, seed):
    action = r.spec()["action"]
    span = np.minimum(np.subtract(action["high"], action["low"]), 2)
    return action["hold"] + 0.1 * span * np.random.default_rng(seed).uniform(-1, 1, (steps, len(span)))


def test_every_task_has_a_current_check_in_which_noop_fails_and_replays_are_exact(suite):
    checks = proofs.stored(suite)
    assert checks.keys() == suite.tasks.keys(), f"Run: make confirm SUITES={suite.source}"
    for check in checks.values():
        assert (check.noop_passed, check.idle_passed, check.replay_exact) == (0, False, True), check
        assert check.scene_varies and not check.unbroken_rules, check
        assert (check.no_verdict, check.seeds >= proofs.seeds_needed(suite.tasks[check.task])) == (0, True), (
            check
        )
    assert proofs.proven(suite)


def test_the_spec_describes_what_the_robot_does_and_senses(r, task):
    spec, felt = r.spec(), r.observe(cameras=[])["proprio"]
    action = spec["action"]
    assert len(set(action["names"])) == len(action["hold"])
    assert all(action["units"]) and all(action["meanings"])
    assert np.all(
        np.less_equal(action["low"], action["hold"]) & np.less_equal(action["hold"], action["high"])
    )
    assert felt.keys() == spec["proprio"].keys()
    robot.pack({"spec": spec, "proprio": felt})
    assert task.level or (spec["cameras"] and task.horizon >= 60)  # A level may be short, or by touch alone.
    bodies = json.loads(json.dumps(r.state(), allow_nan=False))["bodies"]
    assert {stage.target for stage in task.stages} <= {None, *bodies}


def test_holding_still_meets_no_stage_and_keeps_an_arm_where_it_is(r, task):
    def joints():
        return r.observe(cameras=[])["proprio"]["joint_pos"]

    before = joints() if r.spec()["chains"] else None
    for _ in range(min(round(2 * r.spec()["control_hz"]), r.spec()["horizon"] - 1)):
        r.act([r.spec()["action"]["hold"]])
    assert [standing.first_step for standing in r.timeline.progress] == [None] * len(task.stages)
    assert before is None or joints() == pytest.approx(before, abs=0.025)


def test_a_seed_gives_one_scene_and_another_seed_another(r, task):
    again, other = LocalRobot(task, SEED), LocalRobot(task, SEED + 1)
    assert again.timeline.digest() == r.timeline.digest() != other.timeline.digest()
    for one in (r, again):
        one.act(wiggle(one, 20, 0))
    assert again.timeline.digest() == r.timeline.digest()


def test_load_goes_back_to_the_bit(r):
    def now():
        felt = r.observe(cameras=[])["proprio"]
        return r.timeline.digest(), r.timeline.world.pose().tobytes(), robot.pack(felt), r.spec()

    first, second, detour = (wiggle(r, 15, seed) for seed in range(3))
    r.act(first)
    handle, midway = r.save(), now()
    r.act(second)
    end = now()
    r.reset()
    r.act(detour)
    r.load(handle)
    assert now() == midway
    r.act(second)
    assert now() == end


def test_a_known_point_lands_on_its_pixel_and_depth(r):
    """The engine's ray caster finds points on solid surfaces, knowing nothing of the renderer."""
    r.act(wiggle(r, 5, 0))
    seen = r.observe(depth=True, size=[400, 320])
    for camera, calibration in seen["calibration"].items():
        pose, depth = calibration["world_from_camera"], seen["depth"][camera]
        assert seen["images"][camera].std() > 5, f"{camera} shows nothing"
        errors = []
        for x, y in np.random.default_rng(0).uniform(-0.25, 0.25, (200, 2)):
            ray = pose[:3, :3] @ [x, y, 1]
            if (point := r.timeline.world.cast_ray(pose[:3, 3], ray / np.linalg.norm(ray))) is not None:
                local = (np.linalg.inv(pose) @ [*point, 1])[:3]
                u, v = np.round(calibration["K"] @ local / local[2])[:2].astype(int)
                if 0 <= u < 400 and 0 <= v < 320:
                    errors.append(abs(depth[v, u] / local[2] - 1))
        # Some points lie at an edge, or behind a marker.
        assert len(errors) >= 10 and np.median(errors) < 0.01, camera


def test_kinematics_is_stateless_and_its_inverse_undoes_it(r):
    for name, chain in r.spec()["chains"].items():
        action = r.spec()["action"]
        low, high = (
            np.array(action[end])[list(map(action["names"].index, chain["columns"]))]
            for end in ("low", "high")
        )
        start = r.kinematics(chain=name)
        there = r.kinematics(np.clip(start["joints"] + 0.1, low, high), chain=name)
        found = r.kinematics(position=there["position"], quaternion=there["quaternion"], chain=name)
        assert found["reached"] and found["position"] == pytest.approx(there["position"], abs=1e-3)
        assert rotations.angle_between(found["quaternion"], there["quaternion"]) < 0.01
        r.act(wiggle(r, 5, 0))
        assert robot.pack(r.kinematics(chain=name)) == robot.pack(start)


def test_the_practice_scene_can_be_written(r, tmp_path):
    assert "ROBOT_PRACTICE" in r.timeline.world.export(tmp_path)
    assert any(tmp_path.iterdir())


def test_a_reference_that_passed_every_scene_still_passes(task, suite):
    """Proofs take pinned packages on trust, and this notices a build of them that behaves otherwise."""
    check = proofs.stored(suite).get(task.id)
    r = LocalRobot(task, SEED)
    if solved := bool(check and check.reference_passed == check.seeds):
        task.solve(r, SEED)
    assert (r.failed_stage() is None) == solved
