"""The run folder: resuming, conflicts, interruptions and replay."""

import json
import os
import signal
import subprocess
import uuid

import numpy as np
import psutil
import pytest

import roboproctor
from roboproctor import BadInput
from roboproctor.exam.runs.folder import RunFolder, place_of
from support import COMMAND, PUCK_FILE, cli, eventually, living, variant


def stamps(run):
    return {place_of(record): record.started_at for record in RunFolder(run).records()}


def test_a_resumed_run_may_grow_and_repeats_nothing(tmp_path):
    roboproctor.run(PUCK_FILE, "noop", tmp_path / "run")
    before = stamps(tmp_path / "run")
    other = variant(tmp_path, "TASK = dataclasses.replace(TASK, id='mine/other')")
    records = roboproctor.run(
        [PUCK_FILE, other], ["noop", "reference"], tmp_path / "run", seeds=2, repeats=2, jobs=2
    )
    after = stamps(tmp_path / "run")
    assert len(records) == len(after) == 16
    assert before.items() <= after.items()
    assert all((record.outcome == "passed") == (record.agent == "reference") for record in records)


def test_conflicts_are_refused_by_name_and_change_nothing(tmp_path, sandbox):
    (agent := tmp_path / "agent.py").write_text("pass")
    task = variant(tmp_path, "")

    def again(**options):
        return roboproctor.run(task, agent, tmp_path / "run", settings="realtime", **options)

    first = again()
    for options, says in [
        ({"time_limit": 5}, "--time-limit was 1800 and is now 5"),
        ({"slowdown": 2}, "--slowdown was 1 and is now 2"),
        ({"memory_limit": 999}, "--memory-limit was 4096"),
        ({"isolation": "none"}, "--isolation was bwrap for agent.py and is now none"),
    ]:
        with pytest.raises(BadInput, match=says):
            again(**options)
    assert again(jobs=2) == first
    agent.write_text("pass  # edited")
    variant(tmp_path, "TASK = dataclasses.replace(TASK, version=7)")
    with pytest.raises(
        BadInput,
        match=r"agent agent\.py has changed .*; .* task examples/push-puck has changed from version . to 7",
    ):
        again()


def test_a_scene_is_the_same_across_agents_settings_order_and_jobs(tmp_path):
    tasks = ["metaworld/soccer", "metaworld/door-open"]
    one = roboproctor.run(tasks, ["reference", "noop"], tmp_path / "a", seeds=2, jobs=2)
    two = roboproctor.run(
        tasks[::-1], "noop", tmp_path / "b", settings="realtime,privileged", first_seed=1, jobs=1
    )
    assert len({(r.task, r.seed, r.scene) for r in one + two}) == len({r.scene for r in one + two}) == 4
    assert len({(r.task, r.digest) for r in one + two if (r.agent, r.seed) == ("noop", 1)}) == 2
    assert one[0].versions.items() >= {"metaworld": "3.0.0", "mujoco": "3.8.1"}.items()


@pytest.mark.parametrize(
    ("stop", "isolation"), [(signal.SIGKILL, "bwrap"), (signal.SIGKILL, "none"), (signal.SIGINT, "bwrap")]
)
def test_a_stopped_run_loses_only_what_was_in_flight(tmp_path, sandbox, stop, isolation):
    marker = f"2.{uuid.uuid4().int % 10**12}"
    command = ["run", PUCK_FILE, "-a", "reference", "-a", f"cmd:setsid sleep 99{marker} & sleep {marker}"]
    command += ["--seeds", "2", "-j", "2", "--isolation", isolation, "-o", tmp_path]
    with psutil.Popen(
        [*COMMAND, *command], stderr=subprocess.PIPE, text=True, start_new_session=True
    ) as runner:
        eventually(lambda: living(marker) and len(stamps(tmp_path)) == 2 and len(living(f"99{marker}")) == 2)
        family = runner.children(recursive=True)
        os.killpg(runner.pid, stop)  # As a terminal sends Ctrl-C.
        said = runner.communicate(timeout=30)[1]
    assert "Traceback" not in said
    assert runner.returncode == (130 if stop == signal.SIGINT else -9)

    def alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(family) > 6
    eventually(lambda: not any(map(alive, family)), seconds=5)
    before = stamps(tmp_path)
    assert len(before) == 2

    cli(*command)
    assert len(stamps(tmp_path)) == 4
    assert before.items() <= stamps(tmp_path).items()
    assert not (tmp_path / ".staging").exists()


def test_two_commands_cannot_write_to_one_folder(tmp_path):
    def intrude(*_):
        assert (
            "Another command is writing"
            in cli("run", PUCK_FILE, "-a", "noop", "-o", tmp_path, status=2).stderr
        )

    assert len(roboproctor.run(PUCK_FILE, "noop", tmp_path, progress=intrude)) == 1


def test_a_folder_of_other_things_is_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(BadInput, match="not a run folder"):
        roboproctor.run(PUCK_FILE, "noop", tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["thesis.tex"]


def test_verify_notices_each_kind_of_tampering(tmp_path):
    records = roboproctor.run(PUCK_FILE, "reference", tmp_path, seeds=5)
    _, nudged, missing, relabelled, restaged = (tmp_path / place_of(record) for record in records)
    actions = np.load(nudged / "actions.npy")
    actions[50, 0] += 1e-12
    np.save(nudged / "actions.npy", actions)
    (missing / "actions.npy").unlink()
    for folder, change in [(relabelled, {"outcome": "failed"}), (restaged, {"stages": []})]:
        (folder / "record.json").write_text(
            json.dumps(json.loads((folder / "record.json").read_text()) | change)
        )
    replays = json.loads(cli("verify", tmp_path, "--json", status=1).stdout)
    assert [replay["exact"] for replay in replays] == [True, False, False, False, False]
    assert [replay["problem"] for replay in replays[3:]] == ["the outcome differs", "the stages differ"]


def test_verify_does_not_run_a_task_file_that_has_changed(tmp_path):
    roboproctor.run(variant(tmp_path, ""), "noop", tmp_path / "run")
    variant(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(BadInput, match="has gone or changed"):
        roboproctor.verify(tmp_path / "run")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("content", "says"),
    [('{"format": 1, "task"', "Repeat the run's command"), ('{"format": 99}', "Upgrade roboproctor")],
)
def test_an_unreadable_record_is_named(tmp_path, content, says):
    (record,) = roboproctor.run(PUCK_FILE, "noop", tmp_path)
    (tmp_path / place_of(record) / "record.json").write_text(content)
    with pytest.raises(BadInput, match=f"seed0-repeat0/record.json.*{says}"):
        roboproctor.report(tmp_path)


def test_a_task_that_never_had_a_verdict_may_be_mended(tmp_path):
    broken = variant(tmp_path, "TASK = dataclasses.replace(TASK, scene=lambda seed: 1 / 0)")
    assert roboproctor.run(broken, "noop", tmp_path / "run")[0].outcome == "no_verdict"
    assert roboproctor.run(variant(tmp_path, ""), "noop", tmp_path / "run")[0].outcome == "failed"


def test_an_agent_named_like_a_module_runs_and_a_crash_is_pointed_out(tmp_path):
    (agent := tmp_path / "random.py").write_text(
        "import numpy.random, robot\nrobot.connect().act([[0, 0]])\n1 / 0"
    )
    printed = cli("run", PUCK_FILE, "-a", agent, "-o", tmp_path / "run").stdout
    assert roboproctor.export(tmp_path / "run")[0]["steps"] == 1
    assert "ZeroDivisionError" in (tmp_path / "run" / printed.split()[-1]).read_text()
