"""The critic's commands, as a user types them."""

import json
import subprocess
import sys

import pytest
from PIL import Image

import roboproctor.critic
from media import number_of, rollouts, write_lerobot
from support import cli


def test_the_public_api():
    names = "Critic Diagnosis Episode Preference ProgressCurve Result Score Verdict View abench_rbm"
    names += " abench_robofail bench_rbm bench_robofail calibrate compare measure read_episodes select"
    names += " write_frames"
    assert set(roboproctor.critic.__all__) >= set(names.split())


def test_help_imports_nothing_heavy():
    program = (
        "import sys, roboproctor.cli; print({'av', 'numpy', 'pyarrow', 'pydantic_ai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("command", "answer"),
    [("score", "score"), ("prefer", "winner"), ("progress", "progress"), ("diagnose", "success")],
)
def test_a_bad_episode_is_named_and_the_rest_go_on(provider, tmp_path, command, answer):
    manifest = rollouts(tmp_path / "data", labels=["successful", "failure"])
    (manifest.parent / "Pour_failure_300.mp4").write_text("Damaged")
    done = cli("critic", command, manifest, *provider.flags(), "-o", tmp_path / "out", status=1)
    assert "Pour_failure_300.mp4 cannot be read" in done.stdout
    *good, bad = map(json.loads, (tmp_path / "out/verdicts.jsonl").read_text().splitlines())
    assert {(row["outcome"], row[answer] is None) for row in good} == {("answered", False)}
    assert (bad["outcome"], bad[answer], "Pour_failure_300" in bad["episode"]) == ("no_verdict", None, True)


def test_score_calibrate_select_with_an_edited_prompt_and_a_spiteful_reason(provider, tmp_path):
    manifest, out = rollouts(tmp_path / "data"), tmp_path / "out"
    cli("critic", "prompts", "-o", tmp_path / "prompts")
    (tmp_path / "prompts/score.md").write_text("Mine.")
    provider.script = lambda h: {
        "reason": "[red]\x1b[2J\ud800",
        "score": float(number_of(h.images[0]) % 300 == 0),
    }
    flags = [*provider.flags(), "--prompt", tmp_path / "prompts", "--frames", "2", "--size", "64", "-o", out]
    assert "6 calls" in cli("critic", "score", manifest, *flags, "--dry-run").stdout
    assert "[red]\\x1b[2J" in cli("critic", "score", manifest, *flags).stdout
    assert "0 of 4 (0.0%" in cli("critic", "calibrate", manifest, *flags).stdout
    assert len(json.loads(cli("critic", "select", out, "--json").stdout)["keep"]) == 2
    found = json.loads(cli("critic", "metrics", "ranking", out / "verdicts.jsonl", "--json").stdout)
    assert found["kendall_tau_a"] == pytest.approx(2 / 3)
    assert {(h.parts[0], len(h.images), h.images[0].size) for h in provider.heard} == {("Mine.", 2, (64, 32))}
    assert provider.count == 6


def test_frames_are_in_name_order_and_replace_earlier_ones(tmp_path):
    root, out = write_lerobot(tmp_path / "data", [12] * 11, {"top": 11}), tmp_path / "frames"
    for count in (12, 11):
        cli("critic", "frames", root, "--frames", count, "-o", out)
    found = [
        [number_of(Image.open(path)) for path in sorted(folder.iterdir())] for folder in sorted(out.iterdir())
    ]
    assert found == [
        [first + at for at in (0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11)] for first in range(0, 132, 12)
    ]


@pytest.mark.parametrize(
    ("metric", "table", "expected"),
    [
        (
            "preference",
            "source,better,winner\nx,a,A\nx,b,a\nx,a,\ny,b,b",
            {"accuracy": 0.75, "coverage": 0.75},
        ),
        (
            "progress",
            "label;num_frames;positions;progress\nsuccessful;4;[1, 3];[0.5, 1]",
            {"voc": 100, "mse": 0},
        ),
        (
            "robofail",
            'reference,answer\n"Yes, ok",yes\n"No, it fell",No. It fell',
            {"accuracy": 0.5, "rouge_l": 0.5},
        ),
    ],
)
def test_metrics_of_anyones_csv(tmp_path, metric, table, expected):
    (tmp_path / "a.csv").write_text(table)
    found = json.loads(cli("critic", "metrics", metric, tmp_path / "a.csv", "--json").stdout)
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert "baseline" in cli("critic", "metrics", metric, tmp_path / "a.csv").stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("score missing.mp4 -m openai:x -o out", "There is no file or folder missing.mp4"),
        ("score . -o out", "Name a model with -m"),
        ("score . -m openai:x", "Name an output folder with -o"),
        ("score . -m openai:x -o out --frames 0", "--frames is 0"),
        ("score . -m openai:x -o out", "holds no videos"),
        ("select .", "is not a critic's output"),
    ],
)
def test_bad_input(tmp_path, arguments, message):
    assert message in cli("critic", *arguments.split(), status=2, cwd=tmp_path).stderr
    assert list(tmp_path.iterdir()) == []
