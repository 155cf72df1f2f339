"""The commands and the API, as a user meets them."""

import json
import signal
import subprocess

import av
import numpy as np
import pytest

import roboproctor
from support import COMMAND, PUCK_FILE, cli, eventually, variant


def test_the_public_api():
    names = "BadInput Column Critic Episode HostError MujocoWorld Record Robot Stage Task World"
    names += " GymnasiumWorld Origin Rehearsal Rule check compare export report run tasks verify"
    names += " video write_report"
    assert set(roboproctor.__all__) >= set(names.split())
    assert all(getattr(roboproctor, name).__name__ == name for name in names.split())


@pytest.mark.docs
def test_demo_prints_the_table_and_leaves_a_video_of_the_success(tmp_path):
    printed = cli("demo", cwd=tmp_path).stdout
    rates = {row["agent"]: row["passed"] for row in roboproctor.report(tmp_path / "runs/demo")["rates"]}
    assert rates == {"example": 4, "noop": 0, "reference": 6}
    assert "4 of 6" in printed
    with av.open(printed.splitlines()[-1]) as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode()]
    assert len(frames) > 60 and frames[0].shape == (480, 480, 3)
    greens = [(frame[..., 1] > 2 * frame[..., 0] + 40).sum() for frame in (frames[0], frames[-1])]
    assert greens[0] > greens[1] > 0  # The cylinder has come to stand on the disc.
    assert np.abs(frames[0] - frames[-1]).mean() > 1


def test_doctor(sandbox):
    findings = json.loads(cli("doctor", "--json").stdout)
    assert {finding["check"] for finding in findings if finding["ok"]} >= {"graphics", "sandbox", "metaworld"}


@pytest.mark.parametrize(
    ("selectors", "count"),
    [(["metaworld"], 50), (["Metaworld/DOOR-*", "meta*/door-open"], 4), ([PUCK_FILE], 1)],
)
def test_selectors(selectors, count):
    assert len(roboproctor.tasks(selectors)) == count


@pytest.mark.parametrize(
    ("words", "says"),
    [
        ("run pick-place -a noop -o r", "Did you mean metaworld/pick-place?"),
        ("run missing.py -a noop -o r", "no task file"),
        ("run metaworld -a codexx -o r", "no agent 'codexx'"),
        ("run metaworld -a missing.py -o r", "no agent file missing.py"),
        ("run metaworld -a cmd: -o r", "followed by a shell command"),
        ("run metaworld -a noop --setting easy -o r", "Choose from: standard, realtime, privileged"),
        ("run metaworld -a noop --allow keys -o r", "no switch 'keys'"),
        ("run metaworld -a noop --seeds 0 -o r", "--seeds is 0"),
        ("run metaworld -a noop --seeds 999999 -o r", "Split the seeds"),
        ("run metaworld -a noop --time-limit nan -o r", "--time-limit is nan"),
        ("run metaworld -a noop --slowdown 2 -o r", "only in real time"),
        ("run metaworld -a noop --isolation docker -o r", "bwrap, landlock, none"),
        ("run metaworld -a noop -j 0 -o r", "-j is 0"),
        ("play metaworld -o r", "one task"),
        ("check metaworld --seeds 2 --save", "at least 10 seeds"),
        ("report nowhere", "not a run folder"),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(tmp_path, words, says):
    done = cli(*words.split(), cwd=tmp_path, status=2)
    assert says in done.stderr
    assert (done.stdout, list(tmp_path.iterdir())) == ("", [])


@pytest.mark.parametrize(
    ("change", "says"),
    [
        ("del TASK", "must define TASK"),
        ("1 / 0", r"variant.py, line \d+: ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("TASKS = [TASK, TASK]", "twice"),
        ("TASK = dataclasses.replace(TASK, id='../up')", "must be suite/name"),
        ("TASK = dataclasses.replace(TASK, id='metaworld/mine')", "is taken"),
        ("TASK = dataclasses.replace(TASK, stages=[])", "at least one stage"),
        ("Stage('a', 'b', bool, category='misc')", "must be one of: material"),
    ],
)
def test_a_faulty_task_file_is_explained(tmp_path, change, says):
    with pytest.raises(roboproctor.BadInput, match=says):
        roboproctor.tasks(variant(tmp_path, change))


def test_check_finds_each_kind_of_unsound_task(tmp_path):
    change = """
        def met_after(seconds):
            return [Stage("wait", "Wait.", lambda world: world.data.time > seconds, category="pose")]
        print("chatter must not spoil the JSON")
        TASKS = [
            dataclasses.replace(TASK, id="bad/free", stages=met_after(-1)),
            dataclasses.replace(TASK, id="bad/creeps", stages=met_after(2)),
            dataclasses.replace(TASK, id="bad/unseeded", scene=lambda seed: scene(None)),
            dataclasses.replace(TASK, id="bad/unsolved", reference=None),
        ]
    """
    results = json.loads(cli("check", variant(tmp_path, change), "--seeds", "1", "--json", status=1).stdout)
    found = [(r["reference_passed"], r["noop_passed"], r["idle_passed"], r["replay_exact"]) for r in results]
    assert found == [(1, 1, True, True), (1, 0, True, True), (1, 0, False, False), (0, 0, False, True)]
    assert not any(result["sound"] for result in results)


def test_play_from_another_shell_and_again_until_ctrl_c(tmp_path):
    for repeat, (ending, ended_by) in enumerate([("robot finish --claim done", "finish"), ("true", "exit")]):
        command = [*COMMAND, "play", PUCK_FILE, "--seed", "4", "-o", tmp_path, "--json"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as host:
            eventually(lambda: "ready" in host.stderr.readline())
            moves = "grep -q puck TASK.md; robot act '[[0, 0]]'; "
            moves += "python -c 'import robot; robot.connect().act([[0, 0]])'"
            subprocess.run(["sh", "-ec", f". {tmp_path}/activate; {moves}; {ending}"], check=True)
            if ended_by == "exit":
                host.send_signal(signal.SIGINT)
            row = json.loads(host.communicate(timeout=30)[0])
        assert (host.returncode, row["agent"], row["outcome"]) == (0, "player", "failed")
        assert (row["seed"], row["repeat"], row["steps"], row["ended_by"]) == (4, repeat, 2, ended_by)
    assert not (tmp_path / "activate").exists()
