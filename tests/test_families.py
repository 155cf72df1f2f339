"""Families that a generator makes: their levels, their solutions from sensors, and their proofs."""

import json

import pytest

import roboproctor
from roboproctor import BadInput
from roboproctor.exam.runs.folder import place_of
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import select
from roboproctor.suites.suite import Suite
from support import cli, variant

FAMILY = """
    from roboproctor import Family, ProgressMeasure, Rule, over

    def by_sight(robot):
        from roboproctor.client.robot import points
        seen = robot.observe(depth=True, size=96)
        red, green, _ = np.moveaxis(seen["images"]["top"].astype(int), 2, 0)
        x, y, _ = points(seen, "top")[green > red + 100].mean(axis=0)
        robot.act([[0, y]] * 40)
        robot.act(np.linspace([0, y], [x - 0.04, y], 60))

    @Measured
    def strays(world):
        yield over("the paddle's retreat", -world.position("paddle")[0], 0.2)

    def generate(level):
        return dataclasses.replace(
            PUSH,
            horizon=10 + level,
            rules=[Rule("strays", "The paddle goes past x = -0.2.", strays, safety=True)],
            progress=ProgressMeasure("metres pushed", 0.1, lambda world: world.moved("puck")[0]),
            hazard=lambda seed: seed % 2,
            sensor_reference=by_sight if level != 2 else None,
            slow_reference=level == 1,
        )

    PUSH, FAMILIES = TASK, [Family("lab/push", generate, levels=2)]
    del TASK
"""


@pytest.fixture
def file(tmp_path):
    return variant(tmp_path, FAMILY)


def ids(*selectors):
    return [entry.task.id for entry in select(selectors)]


def test_a_family_lists_some_levels_and_higher_ones_can_be_named(file):
    assert ids(file) == ids(f"{file}:push") == ids(f"{file}:lab/push") == ["lab/push-1", "lab/push-2"]
    (entry,) = select(f"{file}:push-17")
    assert (entry.task.id, entry.task.family, entry.task.level) == ("lab/push-17", "lab/push", 17)
    assert entry.task.horizon == 27


def test_a_shipped_family_is_selected_by_its_id_and_a_level_above_five_by_its_own():
    assert ids("frontier/turn-poses") == [f"frontier/turn-poses-{level}" for level in range(1, 6)]
    assert ids("Frontier/Turn-Poses-8") == ["frontier/turn-poses-8"]
    assert "frontier/turn-poses-8" not in ids("frontier")


@pytest.mark.parametrize(
    "name, said",
    [
        ("push-0", "has no level 0. Its levels go from 1 to 20"),
        ("push-21", "has no level 21. Its levels go from 1 to 20"),
        ("push-03", "has no task 'push-03'. It has: lab/push-1, lab/push-2"),
        ("", "has no task ''"),
    ],
)
def test_a_level_that_cannot_be_is_refused(file, name, said):
    with pytest.raises(BadInput, match=said):
        select(f"{file}:{name}")


def test_a_generator_that_crashes_is_named_with_its_line(tmp_path):
    file = variant(tmp_path, FAMILY.replace("10 + level", "10 / (4 - level)"))
    with pytest.raises(BadInput, match=r"variant.py, line \d+: Level 4 of lab/push: ZeroDivisionError"):
        select(f"{file}:push-4")


def test_a_task_file_may_still_use_the_name_families_for_something_else(tmp_path):
    assert ids(variant(tmp_path, "FAMILIES = ['pushing']")) == ["examples/push-puck"]


@pytest.mark.extensions
def test_a_high_level_is_solved_from_sensors_and_its_record_verifies(file, tmp_path):
    run = tmp_path / "run"
    records = roboproctor.run(f"{file}:push-7", "sensor-reference", run, seeds=2)
    assert [(r.outcome, r.level, r.ceiling, r.hazard, r.safe) for r in records] == [
        ("passed", 7, False, hazard, True) for hazard in (False, True)
    ]
    assert "Sensors only" in (run / place_of(records[0]) / "TASK.md").read_text()
    assert records[0].progress.value > records[0].progress.goal == 0.1
    assert all(replay.exact for replay in roboproctor.verify(run))
    margins = json.loads(roboproctor.export(run)[0]["margins"])
    assert (list(margins["stages"]), margins["rules"]["strays"][0]["limit"]) == (["touch", "push"], 0.2)

    stored = run / place_of(records[0]) / "record.json"
    kept = json.loads(stored.read_text())
    for edit in (
        {"safe": False},
        {"hazard": True},
        {"rules": []},
        {"progress": kept["progress"] | {"value": 9}},
    ):
        stored.write_text(json.dumps(kept | edit))
        assert f"{next(iter(edit))} differs" in roboproctor.verify(run)[0].problem


@pytest.mark.extensions
def test_a_solution_from_sensors_gets_no_switch_and_a_task_without_one_is_refused(tmp_path):
    file = variant(tmp_path, FAMILY.replace("sensor_reference=by_sight", "sensor_reference=solve"))
    (record,) = roboproctor.run(f"{file}:push-1", "sensor-reference", tmp_path / "run")
    assert (record.outcome, record.refusals) == ("failed", 1)
    done = cli("run", file, "-a", "sensor-reference", "-o", tmp_path / "other", status=2)
    assert "lab/push-2 has no solution from sensors alone" in " ".join(done.stderr.split())


@pytest.mark.extensions
def test_five_seeds_prove_a_task_only_if_its_reference_is_slow(file):
    with pytest.raises(BadInput, match="at least 10 seeds"):
        roboproctor.check(file, seeds=5, save=True)
    slow, quick = roboproctor.check(file, save=True)
    assert (slow.seeds, quick.seeds, proofs.proven(Suite(str(file)))) == (5, 10, {"lab/push-1", "lab/push-2"})
    assert 2 <= slow.reference_time <= 3
