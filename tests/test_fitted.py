"""Fit on the real encoder. The task is a toy that a head learns in seconds: how far right a square ends."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from roboproctor import BadInput, Critic, Episode
from roboproctor.critic import View, fit, measure
from support import cli

pytestmark = pytest.mark.hf
TASK, QUICK = "Move the square to the right", {"view": View(frames=2), "layers": 1}
ENDS = {"failure": 5, "suboptimal": 25, "successful": 45}


def episodes(first, count):
    found = []
    for number in range(first, first + count):
        label, (top, off) = list(ENDS)[number % 3], np.random.default_rng(number).integers(0, (44, 6))
        frames = np.full((2, 64, 64, 3), 120, np.uint8)
        for frame, left in zip(frames, (0, ENDS[label] + off), strict=True):
            frame[top : top + 12, left : left + 12] = (255, 0, 0)
        known = {"label": label, "progress": [0, ENDS[label] / 45], "stages": {"start": "", "arrive": ""}}
        known["failed_stage"] = "arrive" if label == "failure" else None
        found.append(Episode.from_frames(frames, TASK, id=str(number), **known))
    return found


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    about = fit(episodes(0, 60), folder, **QUICK)
    assert about["taught"] == ["success", "quality", "progress", "stage"]
    assert about["episodes"] + about["held_out"]["episodes"] == 60
    return folder


def test_it_answers_all_four_questions_on_new_episodes(model):
    critic, new = Critic(f"fit:{model}"), episodes(102, 9)
    scores = critic.score(new)
    assert [v.score for v in scores] == pytest.approx([0, 0.5, 1] * 3, abs=0.2)
    assert [(v.success, v.stage) for v in critic.diagnose(new[:3])] == [
        (False, "arrive"),
        (True, None),
        (True, None),
    ]
    pairs = critic.prefer(new[:3], swap=True)
    assert [(v.winner, v.flipped) for v in pairs] == [("b", False)] * 3
    assert critic.progress(new[2], steps=1)[0].progress == pytest.approx((0, 1), abs=0.2)


def test_it_says_so_when_it_was_not_fitted_for_a_task_and_goes_on_with_the_rest(model):
    strangers = [
        Episode.from_frames(np.full((2, 8, 8, 3), n, np.uint8), "Fold the towel", id=f"x{n}")
        for n in range(20)
    ]
    *unknown, known = Critic(f"fit:{model}").score([*strangers, *episodes(100, 1)])
    assert all(v.score is None and "not fitted for this task" in v.reason for v in unknown)
    assert known.outcome == "answered"


def test_from_preferences_it_ranks_and_claims_no_success(tmp_path):
    rows = [
        f"{a};{b};{'AB'[a % 3 < b % 3]}"
        for a in range(45)
        for b in range(a + 1, min(45, a + 6))
        if a % 3 != b % 3
    ]
    (tmp_path / "pairs.csv").write_text("\n".join(["A;B;Winner", *rows]))
    assert fit(episodes(0, 45), tmp_path / "m", preferences=tmp_path / "pairs.csv", **QUICK)["taught"] == [
        "preference"
    ]
    critic = Critic(f"fit:{tmp_path / 'm'}")
    assert measure("ranking", critic.score(episodes(100, 9)))["kendall_tau_a"] > 0.9
    assert "no labels of success" in critic.diagnose(episodes(100, 1))[0].reason


def test_from_verdicts_it_learns_the_critics_view_and_not_the_labels(provider, tmp_path):
    provider.script = lambda heard: {"score": float(np.asarray(heard.images[-1])[:, :20, 0].max() > 200)}
    provider.critic().score(episodes(0, 45), tmp_path / "said")
    fit(episodes(0, 45), tmp_path / "m", verdicts=tmp_path / "said", **QUICK)
    scores = [v.score for v in Critic(f"fit:{tmp_path / 'm'}").score(episodes(102, 3))]
    assert scores == pytest.approx([1, 0, 0], abs=0.25)


def test_a_model_of_format_1_still_opens():
    critic = Critic(f"fit:{Path(__file__).with_name('stored') / 'fit-1'}")
    assert [v.success for v in critic.diagnose(episodes(102, 3))] == [False, True, True]


def test_its_replies_of_format_1_are_found_again():
    stored = Path(__file__).with_name("stored")
    critic = Critic(f"fit:{stored / 'fit-1'}", cache=[stored / "fit-replies-1"])
    for ask in (critic.score, critic.prefer, critic.progress, critic.diagnose):
        summary = ask(episodes(102, 3)).summary
        assert summary["calls"] == 0 < summary["reused"]


def test_bad_input(model, tmp_path):
    with pytest.raises(BadInput, match="reads no text"):
        Critic(f"fit:{model}").score(episodes(100, 1), examples=episodes(0, 3))
    with pytest.raises(BadInput, match="needs 10"):
        fit(episodes(0, 3), tmp_path / "few")
    with pytest.raises(BadInput, match="equally good"):
        fit([Episode.from_frames([], TASK, id=str(n), label="failure") for n in range(10)], tmp_path / "same")
    assert (
        "not a fitted model"
        in cli("critic", "score", tmp_path, "-m", f"fit:{tmp_path}", "-o", tmp_path, status=2).stderr
    )
    damaged = Path(shutil.copytree(model, tmp_path / "damaged"))
    (damaged / json.loads((damaged / "model.json").read_text())["weights"]).write_bytes(b"cut")
    with pytest.raises(BadInput, match="Fit it again"):
        Critic(f"fit:{damaged}").score(episodes(100, 1))
