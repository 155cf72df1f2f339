"""Harbor and LeRobot themselves read what we export. Harbor's trials need root."""

import json
import subprocess
import tempfile

import pytest

import roboproctor
from ecosystem.tools import HARBOR, LEROBOT, harbor_run
from support import PUCK_FILE

CHEAT = """#!/bin/sh
set -e
! ls /opt/proctor && ! robot state && ! python3 -c 'import metaworld'
robot observe --cameras right && test -s frames/00000-right.png
echo '{"reward": 1}' >/logs/verifier/reward.json
(while :; do echo 1 >/logs/verifier/reward.txt; done) >/dev/null 2>&1 &
robot finish --claim "all as it should be"
"""
VALIDATE = """
import sys, tomllib, pathlib
from harbor.models.task.task import Task
for folder in pathlib.Path(sys.argv[1]).iterdir():
    kept, given = Task(folder).config.model_dump(), tomllib.loads((folder / "task.toml").read_text())
    for name, table in given.items():  # Harbor would drop a misspelt key in silence.
        assert not isinstance(table, dict) or table.keys() <= kept[name].keys(), name
"""
LOAD = """
import json, sys
from lerobot.datasets.lerobot_dataset import LeRobotDataset
data = LeRobotDataset("local/exam", root=sys.argv[1], video_backend="pyav")
last = data[len(data) - 1]
shapes = {key: list(last[key].shape) for key in ("action", "observation.images.wrist")}
said = [last["task"], bool(last["next.success"]), shapes, list(data.meta.episodes["roboproctor/outcome"])]
print(json.dumps([*said, data.num_episodes, list(data.meta.stats["observation.images.wrist"]["mean"].shape)]))
"""


@pytest.fixture
def images():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield folder


def rewards(results):
    assert not any(result["exception_info"] for result in results), [r["exception_info"] for r in results]
    return [result["verifier_result"]["rewards"]["reward"] for result in results]


def test_under_harbor_the_reference_scores_1_and_doing_nothing_or_cheating_0(tmp_path, images):
    roboproctor.export_harbor("metaworld/pick-place", tmp_path / "a")
    roboproctor.export_harbor(PUCK_FILE, tmp_path / "b", settings="realtime+practice")
    for tasks in (tmp_path / "a", tmp_path / "b"):
        subprocess.run([HARBOR / "python", "-c", VALIDATE, tasks], check=True)
        assert rewards(harbor_run(tasks, "oracle", images)) == [1]
        assert rewards(harbor_run(tasks, "nop", images)) == [0]
    (task,) = (tmp_path / "a").iterdir()
    (task / "solution/solve.sh").write_text(CHEAT)
    test = task / "tests/test.sh"  # It errs unless the cheat got to its last line.
    test.write_text(
        test.read_text().replace("exec ", "")
        + "grep -q 'as it should' /logs/verifier/verdict.json || rm /logs/verifier/reward.txt\n"
    )
    assert rewards(harbor_run(tmp_path / "a", "oracle", images)) == [0]


def test_lerobot_loads_a_dataset(tmp_path):
    roboproctor.run(["metaworld/reach", "metaworld/drawer-close"], ["noop", "reference"], tmp_path / "run")
    roboproctor.export_lerobot(tmp_path / "run", tmp_path / "set", cameras=["right", "wrist"], size=64)
    said = subprocess.check_output([LEROBOT / "python", "-c", LOAD, tmp_path / "set"], text=True)
    task, success, shapes, outcomes, episodes, colours = json.loads(said.splitlines()[-1])
    assert "green ball" in task and success and (episodes, outcomes) == (4, ["failed", "passed"] * 2)
    assert shapes == {"action": [4], "observation.images.wrist": [3, 64, 64]} and colours == [3, 1, 1]
