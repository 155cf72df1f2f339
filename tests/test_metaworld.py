"""What holds for all 50 tasks, on one scene each. `make sweep` checks ten."""

import numpy as np
import pytest
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

import roboproctor
from local import LocalRobot
from roboproctor.suites import proofs
from roboproctor.suites.metaworld.world import STEPS_TO_REST, SawyerWorld
from roboproctor.suites.suite import Suite
from support import METAWORLD


def test_every_upstream_task_is_here():
    assert {f"{name}-v3" for name in METAWORLD} == set(ALL_V3_ENVIRONMENTS)


def test_every_task_has_a_current_proof():
    checks = proofs.stored(Suite("metaworld")).values()
    assert checks, "The suite has changed since it was proven. Run: make confirm"
    assert all(task["proven"] for task in roboproctor.tasks("metaworld"))
    assert sum(check.reference_passed for check in checks) >= 490


@pytest.mark.parametrize("name", METAWORLD)
def test_doing_nothing_meets_no_stage_and_the_reference_passes_even_across_a_reset(name):
    task = METAWORLD[name]
    r = LocalRobot(task, seed=5)
    assert r.spec()["horizon"] >= 60 * r.spec()["control_hz"]
    r.act([r.spec()["action"]["hold"]] * 80)
    assert all(standing.first_step is None for standing in r.timeline.progress)
    for stage in task.stages:
        assert stage.target is None or stage.target in r.state()["bodies"]

    r.reset()
    task.reference(r)
    rows, _ = r.timeline.path()
    first_time = r.timeline.digest(), r.timeline.progress
    r.reset()
    r.act(rows[: len(rows) // 2])
    midway = r.save()
    r.reset()
    r.act([[1, -1, 1, 1]] * 20)
    r.load(midway)
    r.act(rows[len(rows) // 2 :])
    assert (r.timeline.digest(), r.timeline.progress) == first_time
    assert r.failed_stage() is None


@pytest.mark.parametrize("name", ["pick-place", "door-open", "hammer"])
def test_the_physics_is_upstreams_to_the_bit(name):
    ours, theirs = SawyerWorld(name, 7), ALL_V3_ENVIRONMENTS[f"{name}-v3"]()
    theirs._freeze_rand_vec, theirs.seeded_rand_vec, theirs._set_task_called = False, True, True
    theirs.seed(7)
    theirs.reset()
    for _ in range(STEPS_TO_REST):
        theirs.step(np.array([0.0, 0, 0, -1]))
    for row in np.random.default_rng(0).uniform([-1, 0, -1, -1], [1, 1, 0.3, 1], (150, 4)):
        ours.step(row)
        theirs.step(row)
    assert ours.data.qpos.tolist() == theirs.data.qpos.tolist()


@pytest.mark.parametrize(("name", "rigid"), [("peg-insert-side", True), ("push-back", True), ("push", False)])
def test_the_brief_warns_of_objects_that_cannot_turn(name, rigid):
    assert ("never tips or turns" in METAWORLD[name].scene(0).notes) == rigid


def test_proprioception_tells_nothing_of_the_scene():
    one, other = (LocalRobot(METAWORLD["pick-place"], seed) for seed in (0, 1))
    assert one.state()["bodies"]["obj"]["pos"] != pytest.approx(
        other.state()["bodies"]["obj"]["pos"], abs=0.01
    )
    sensed, sensed_too = (r.observe(cameras=[])["proprio"] for r in (one, other))
    assert list(sensed) == list(one.spec()["proprio"])
    for name in sensed:
        assert sensed[name] == pytest.approx(sensed_too[name], abs=1e-6)


def test_the_example_places_from_pixels_on_scenes_it_was_not_tuned_on(tmp_path):
    records = roboproctor.run("metaworld/pick-place", "example", tmp_path, seeds=3, first_seed=500)
    assert [(record.outcome, record.refusals) for record in records] == [("passed", 0)] * 3
