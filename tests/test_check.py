"""What `check` tells a task's author, and when a stored proof stands."""

import json
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import roboproctor
from local import LocalRobot
from roboproctor import Measured, MujocoWorld, Rule, Stage, under
from roboproctor.exam.proving.confirming import command_to_prove
from roboproctor.exam.worker import behaviour, blind
from roboproctor.exam.worker.rule_search import unbroken_rules
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import select
from roboproctor.suites.suite import Suite
from support import PUCK, PUCK_FILE, ROOT, cli, follow_advice, variant

pytestmark = pytest.mark.extensions


def recording(task, seed):
    r = LocalRobot.solved(task, seed)
    return blind.Recording(seed, r.timeline.path()[0], [one.first_step for one in r.timeline.progress])


def passes(task, seeds, recordings=()):
    """For each scene, the blind programs that passed."""
    scenes = blind.play_all(task, seeds, recordings)
    return [{name for name in scene if scene[name] == "passed"} for scene in scenes]


def test_a_recording_passes_other_scenes_only_if_they_are_alike():
    alike = replace(PUCK, scene=lambda seed: PUCK.scene(0))
    assert passes(alike, range(3), [recording(alike, 0)]) == [set(), *[{"reference-of-seed-0"}] * 2]
    assert passes(PUCK, [1], [recording(PUCK, 0)]) == [set()]


def test_a_constant_row_that_passes_is_played_on_every_scene():
    far = Stage("far", "", lambda world: min(world.position("paddle")[:2]) > 0.4, category="pose")
    assert all("constant-high" in scene for scene in passes(replace(PUCK, stages=[far]), range(4)))


def test_a_blind_program_that_breaks_a_rule_does_not_pass():
    far = Stage("far", "", lambda world: min(world.position("paddle")[:2]) > 0.4, category="pose")
    slowly = Rule("rush", "", lambda world: world.speed("paddle") > 0.5)
    assert "constant-high" not in passes(replace(PUCK, stages=[far], rules=[slowly]), [0])[0]


def test_only_rules_that_cannot_fire_are_named():
    def shove(world):
        world.data.joint("x").qpos = 77

    rules = [
        Rule("off", "", lambda world: world.position("puck")[0] > 0.6),
        Rule("late", "", lambda world: world.data.time > 19),
        Rule("far", "", lambda world: world.joint("x") == 77, example=shove),
        Rule("forgot-to-return", "", lambda world: None),
        Rule("cannot-tip", "", lambda world: world.tilt("paddle") > 0.1),
        Rule("wrong-example", "", lambda world: False, example=shove),
    ]
    found = unbroken_rules(replace(PUCK, rules=rules, horizon=20), 0, np.empty((0, 0)))
    assert found == ["forgot-to-return", "cannot-tip", "wrong-example"]


def test_check_says_what_is_wrong_and_where(tmp_path):
    change = """
        from roboproctor import Rule
        def lost(robot):
            robot.state()["nothing"]
        def misspelt(world):
            return world.position("pluck")[0] > 0
        def short(robot):
            robot.act([[0.1, robot.state()["markers"]["goal"]["pos"][1]]] * 40)
        TASK = dataclasses.replace(TASK, horizon=5)
        TASKS = [
            dataclasses.replace(TASK, id="bad/same", scene=lambda seed: scene(0)),
            dataclasses.replace(TASK, id="bad/rule", rules=[Rule("fall", "It falls.", lambda world: False)]),
            dataclasses.replace(TASK, id="bad/crash", reference=lost),
            dataclasses.replace(TASK, id="bad/check", stages=[Stage("x", "X.", misspelt, category="pose")]),
            dataclasses.replace(TASK, id="bad/short", reference=short),
        ]
    """
    task = variant(tmp_path, change)
    lines = [line.strip() for line in task.read_text().splitlines()]
    same, rule, crash, check, short = json.loads(
        cli("check", task, "--seeds", "2", "--json", status=1).stdout
    )
    assert not any(one["sound"] for one in (same, rule, crash, check, short))
    assert (same["scene_varies"], same["passes_blind"]) == (False, True)
    assert same["blind_passed"] == ["reference-of-seed-0", "reference-of-seed-1"]
    assert rule["unbroken_rules"] == ["fall"] and "never fired" in rule["notes"][0]
    assert f"variant.py, line {lines.index('def lost(robot):') + 2}: KeyError" in crash["notes"][0]
    assert f"variant.py, line {lines.index('def misspelt(world):') + 2}: KeyError" in check["notes"][0]
    assert "failed on seed 0: " in short["notes"][0] and " was not met" in short["notes"][0]


def digests(task):
    return behaviour.of_world(task, 0), behaviour.of_reference(task, 0)


def test_behaviour_is_the_same_under_other_words():
    touch, push = PUCK.stages
    reworded = replace(PUCK, instruction="Shove it.", stages=[replace(touch, condition="Touch."), push])
    assert digests(reworded) == digests(PUCK)


@pytest.mark.parametrize("change", ["contact", "limit", "dwell", "friction", "reference"])
def test_behaviour_changes_with(change, monkeypatch):
    def slippery(seed):
        world = PUCK.scene(seed)
        world.model.geom_friction[:] *= 0.9
        return world

    def within(limit):
        check = Measured(lambda world: [under("the puck's speed", world.speed("puck"), limit)])
        return replace(PUCK, stages=[PUCK.stages[0], replace(PUCK.stages[1], check=check)])

    before = digests(within(0.01) if change == "limit" else PUCK)
    if change == "contact":
        monkeypatch.setattr(MujocoWorld, "_meet", lambda *_: True)
    task = {
        "contact": PUCK,
        "limit": within(0.0101),
        "dwell": replace(PUCK, stages=[PUCK.stages[0], replace(PUCK.stages[1], dwell=0.1)]),
        "friction": replace(PUCK, scene=slippery),
        "reference": replace(PUCK, reference=lambda robot: None),
    }[change]
    assert digests(task) != before


def test_a_proof_outlives_a_comment_but_not_a_change_to_a_file_that_the_task_reads(tmp_path):
    (limit := tmp_path / "horizon.txt").write_text("5")
    change = f"TASK = dataclasses.replace(TASK, horizon=int(open({str(limit)!r}).read()), family='pushing')"
    (check,) = roboproctor.check(variant(tmp_path, change), save=True, jobs=2)
    (listed,) = roboproctor.tasks(task := variant(tmp_path, f"# A comment.\n{change}"))
    assert listed.items() >= {"proven": True, "family": "pushing", "level": None, "version": 1}.items()
    assert listed["blind_passed"] == check.blind_passed != []
    (record,) = roboproctor.run(task, "noop", tmp_path / "run")
    assert (record.passes_blind, record.family) == (True, "pushing")
    limit.write_text("1")
    assert not roboproctor.tasks(task)[0]["proven"]


def test_the_command_that_a_stale_proof_advises_mends_it(tmp_path):
    (folder := tmp_path / "it's $HOME").mkdir()
    cli("check", variant(folder, "TASK = dataclasses.replace(TASK, horizon=5)"), "--save")
    task = variant(folder, "TASK = dataclasses.replace(TASK, horizon=6)")
    stale = cli("tasks", task, "--json")
    assert not json.loads(stale.stdout)[0]["proven"]
    follow_advice(stale.stderr)
    mended = cli("tasks", task, "--json")
    assert json.loads(mended.stdout)[0]["proven"] and "changed" not in mended.stderr


def test_advice_names_a_few_tasks_by_id_many_by_their_suite_and_a_task_file_by_its_path():
    few, many = select("pyflyt")[:2], select("metaworld")[:30]
    changed = [*few, *many, *select(PUCK_FILE)]
    _, _, *selectors, _ = shlex.split(command_to_prove(changed))
    assert selectors == [few[0].task.id, few[1].task.id, "metaworld", str(PUCK_FILE)]
    assert {entry.task.id for entry in changed} <= {entry.task.id for entry in select(selectors)}


def test_a_shipped_proof_outlives_a_renamed_file_but_not_a_broken_contact_check(tmp_path):
    package = shutil.copytree(ROOT / "src" / "roboproctor", tmp_path / "roboproctor")

    def proven():
        command = [sys.executable, "-m", "roboproctor", "tasks", "metaworld/pick-place", "--json"]
        variables = {"PYTHONPATH": str(tmp_path), "ROBOPROCTOR_CACHE": str(tmp_path / "cache")}
        (task,) = json.loads(subprocess.run(command, env=variables, capture_output=True, check=True).stdout)
        return task["proven"]

    def edit(file, old, new):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new))

    (package / "suites/metaworld/placing.py").rename(package / "suites/metaworld/carrying.py")
    edit(package / "suites/metaworld/__init__.py", "placing", "carrying")
    assert proven()
    edit(package / "sim/mujoco/world.py", "return any((a in ones", "return True or any((a in ones")
    assert not proven()


def test_proofs_of_format_1_stand_until_the_file_changes(tmp_path):
    stored = shutil.copytree(ROOT / "tests" / "stored" / "proofs-1", tmp_path / "stored")
    assert roboproctor.tasks(stored / "slide.py")[0]["proven"]
    (stored / "slide.py").write_text(PUCK_FILE.read_text())
    assert not proofs.stored(Suite(str(stored / "slide.py")))


def test_a_task_that_crashes_shows_what_it_printed_and_no_result_that_was_not_measured(tmp_path):
    crashes = "TASK = dataclasses.replace(TASK, scene=lambda seed: (print('so far'), 1 / 0))"
    done = cli("check", variant(tmp_path, crashes), "--seeds", 1, "-o", tmp_path / "run", status=1)
    assert "exact" not in done.stdout and "worker.log" in done.stdout
    assert "so far" in next((tmp_path / "run").rglob("worker.log")).read_text()


def test_a_check_that_yields_a_generator_is_named(tmp_path):
    slip = """
    from roboproctor import Measured
    from roboproctor.sim.stages import released
    last = dataclasses.replace(TASK.stages[-1], check=Measured(lambda world: [released(world, "puck")]))
    TASK = dataclasses.replace(TASK, stages=[last])
    """
    (record,) = roboproctor.run(variant(tmp_path, slip), "noop", tmp_path / "run")
    assert record.outcome == "no_verdict" and "gave a generator in place of a reading" in record.reason
