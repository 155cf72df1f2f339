"""Every task's first scene, short trajectory and senses have the digests that are stored for its version.

A change of layout or names must leave them alone. For a new task, or a raised version, store them with:
python tests/suites/inside.py SUITE python tests/suites/test_trajectories.py
"""

import hashlib
import json
import os
import platform
from pathlib import Path

import numpy as np
import pytest

from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker import behaviour
from roboproctor.suites.suite import Suite

SUITE = Suite(os.environ["SUITE"])
FILE = Path(__file__).with_name("trajectories") / f"{SUITE.source}.json"
STORED = json.loads(FILE.read_text()) if FILE.exists() else {}


def digests(task):
    timeline = Timeline(task, 0)
    world = timeline.world
    timeline.advance(world.hold())
    felt = {name: np.asarray(value).tolist() for name, value in world.proprio().items()}
    told = [task.instruction, [stage.terms for stage in task.stages], world.notes, dict(world.cameras)]
    senses = json.dumps([felt, told, [column.meaning for column in world.columns]])
    return {
        "scene": timeline.scene,
        "trajectory": behaviour.of_world(task, 0),
        "senses": hashlib.sha256(senses.encode()).hexdigest()[:16],
    }


def key(task):
    return f"{task.id} v{task.version}"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the digests were made on x86-64")
@pytest.mark.parametrize("id", SUITE.tasks)
def test_a_task_behaves_as_its_version_always_has(id):
    task = SUITE.tasks[id]
    assert digests(task) == STORED.get(key(task)), "Raise the task's version, and store its digests."


if __name__ == "__main__":
    SUITE.warm()
    rows = {key(task): STORED.get(key(task)) or digests(task) for task in SUITE.tasks.values()}
    FILE.parent.mkdir(exist_ok=True)
    lines = (f"{json.dumps(name)}: {json.dumps(rows[name])}" for name in sorted(rows))
    FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")
