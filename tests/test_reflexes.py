"""A program on cameras alone meets the arena's dynamic tasks in real time, unless it stops to think."""

import pytest

import roboproctor
from support import ROOT

pytestmark = pytest.mark.arena
PROGRAM = ROOT / "examples" / "reflexes.py"


def test_a_closed_loop_on_cameras_passes_three_tasks_in_real_time(tmp_path):
    tasks = ["arena/catch-ball", "arena/conveyor-pick", "arena/balance-ball"]
    for _ in range(3):  # A host that loses the clock gives no verdict, and a repeat tries those again.
        records = roboproctor.run(tasks, PROGRAM, tmp_path, settings="realtime", jobs=1)
    assert [(r.outcome, r.slowdown) for r in records] == [("passed", 1)] * 3, [r.reason for r in records]


def test_a_second_of_thought_between_actions_passes_when_paused_and_fails_in_real_time(tmp_path):
    (thinker := tmp_path / "thinker.py").write_text(
        PROGRAM.read_text().replace("THINKING = 0.0", "THINKING = 1")
    )
    paused, running = roboproctor.run(
        "arena/catch-ball", thinker, tmp_path / "run", settings="standard,realtime", jobs=2
    )
    assert (paused.setting, paused.outcome) == ("standard", "passed")
    assert (running.outcome, running.broken_rule) == ("failed", "dropped")
