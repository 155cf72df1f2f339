"""Control methods, from the call logs of real attempts, and from a scripted model's labels."""

import json

import pytest

import roboproctor
from providers import Raw
from roboproctor.bridge.labelling import shares_maker
from support import PUCK_FILE, cli

START = "import os, subprocess, time, robot\nr = robot.connect()\nrow = [[0.01, 0]]\n"
LOOP = "for _ in range(10):\n    r.observe(cameras=[])\n    r.act(row * 3)\n"
PROGRAMS = {
    "direct action chunks": "for _ in range(3):\n    subprocess.run(['robot', 'act', '[[0.1, 0]]'])",
    "open-loop program": "r.observe(cameras=[])\nfor _ in range(10):\n    r.act(row)",
    "closed-loop program": LOOP,
    "search": "for _ in range(6):\n    r.act(row)\n    r.verdict()\n    r.reset()",
    "mixed": f"{LOOP}robot.connect().act(row * 30)",
    "no action": "r.observe(cameras=[])",
    "unknown": "os.listdir(os.environ['ROBOT_PRACTICE'])\nr.act(row)",
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("methods")
    for method, program in PROGRAMS.items():
        (folder / f"{method}.py").write_text(START + program)
    roboproctor.run(
        PUCK_FILE, sorted(folder.glob("*.py")), folder / "run", settings="privileged", isolation="none"
    )
    return folder / "run"


def test_the_log_tells_the_method_and_a_model_labels_only_the_rest(run, provider):
    assert {(r["agent"], r["method"], r["labelled_by"]) for r in roboproctor.report(run)["methods"]} == {
        (f"{method}.py", method, None) for method in PROGRAMS
    }
    provider.script = lambda heard: Raw(400)
    assert "No verdict on" in cli("label", run, *provider.flags(), status=1).stdout
    provider.script = lambda heard: {"reason": "Scripted.", "method": "trained policy"}
    first, again = (json.loads(cli("label", run, *provider.flags(), "--json").stdout) for _ in range(2))
    assert (first["labelled"], first["calls"], again["labelled"], again["calls"]) == (1, 1, 1, 0)
    assert "ROBOT_PRACTICE" in provider.heard[-1].text
    assert "model-labelled by openai-chat:gpt-6-astra" in cli("report", run).stdout

    (record,) = run.glob("attempts/*/*/unknown.py/*/*/record.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"model": "gpt-5"}))
    assert "shares its maker with unknown.py" in cli("label", run, *provider.flags()).stdout
    assert "shares its maker" in roboproctor.report(run)["notes"][-1]


@pytest.mark.parametrize(
    ("one", "other", "kin"),
    [
        ("gpt-6-astra", "o3-mini", True),
        ("claude-sonnet-5", "gpt-5", False),
        ("Qwen/Qwen3-VL", "qwen2.5", True),
        ("x", None, False),
    ],
)
def test_makers_go_by_the_models_names(one, other, kin):
    assert shares_maker(one, other) == kin
