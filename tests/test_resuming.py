"""A run may be resumed while its tasks behave as they did, whatever became of their source text."""

import shutil

import pytest

import roboproctor
from roboproctor import BadInput
from roboproctor.exam.runs import plan
from roboproctor.sim.mujoco.world import MujocoWorld
from support import ROOT, variant

AGENTS = ["noop", "reference"]


def contents(run):
    return {file: file.read_bytes() for file in run.rglob("*") if file.is_file() and file.name != ".lock"}


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    root = tmp_path_factory.mktemp("begun")
    roboproctor.run(task := variant(root, ""), AGENTS, root / "run")
    task.unlink()
    return root / "run"


@pytest.fixture
def run(begun, tmp_path):
    return shutil.copytree(begun, tmp_path / "run")


def test_a_task_file_may_be_moved_and_edited(run, tmp_path):
    task = variant(tmp_path, "# A comment.\nunused = 1")
    roboproctor.run(task, "noop", run, seeds=2)
    assert [one.exact for one in roboproctor.verify(run)] == [True] * 3


def with_stage(index, change):
    return f"TASK.stages[{index}] = dataclasses.replace(TASK.stages[{index}], {change})"


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ("TASK = dataclasses.replace(TASK, version=9)", r"from version \d to 9"),
        ("TASK = dataclasses.replace(TASK, instruction='Pull.', settle=2)", "instruction and its horizon"),
        (with_stage(1, "dwell=1"), "in its stages"),
        ("XML = XML.replace('0.5\"', '0.6\"')", "in behaviour.* the scene differs"),
        ("MujocoWorld.touches = lambda *_: True", "in behaviour.* the stages differ"),
        (with_stage(1, "check=lambda world: True"), "in behaviour.* the stages differ"),
    ],
)
def test_a_task_that_has_changed_is_refused_with_the_cause(run, tmp_path, monkeypatch, change, says):
    monkeypatch.setattr(MujocoWorld, "touches", MujocoWorld.touches)  # The file runs in this process too.
    before = contents(run)
    with pytest.raises(BadInput, match=f"examples/push-puck has changed .*{says}.*new folder"):
        roboproctor.run(variant(tmp_path, change), AGENTS, run)
    assert contents(run) == before


def test_a_change_in_what_a_task_file_reads_is_refused(tmp_path):
    (offset := tmp_path / "offset").write_text("0")
    change = f"TASK = dataclasses.replace(TASK, scene=lambda s: scene(s + int(open({str(offset)!r}).read())))"
    roboproctor.run(task := variant(tmp_path, change), "noop", tmp_path / "run")
    offset.write_text("1")
    with pytest.raises(BadInput, match="the scene differs"):
        roboproctor.run(task, "noop", tmp_path / "run", seeds=2)


def test_a_shipped_suite_is_replayed_only_when_source_text_has_changed(tmp_path, monkeypatch):
    def steps(seeds):
        labels = set()
        roboproctor.run(
            "metaworld/reach", "noop", tmp_path, seeds=seeds, progress=lambda *a: labels.add(a[0])
        )
        return labels

    assert (steps(1), steps(1)) == ({"Attempts"}, set())
    monkeypatch.setattr(plan, "source_digest", lambda suite: "after a rename")
    assert (steps(1), steps(1)) == ({"Replays"}, set())


def test_a_run_of_the_first_exam_may_be_repeated_and_not_added_to(tmp_path):
    run = shutil.copytree(ROOT / "tests" / "stored" / "run-1", tmp_path / "run")
    before = contents(run)
    assert [r.outcome for r in roboproctor.run("metaworld/reach", AGENTS, run)] == ["failed", "passed"]
    for task, seeds in (("metaworld/reach", 2), ("metaworld/push", 1)):
        with pytest.raises(BadInput, match=r"version 1 of the exam's rules.*new folder"):
            roboproctor.run(task, AGENTS, run, seeds=seeds)
    assert contents(run) == before
