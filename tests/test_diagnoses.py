"""A critic explains failed attempts, and is held against the stage at which they really failed."""

import json

import pytest

import roboproctor
from media import episode
from providers import Say
from roboproctor import BadInput
from roboproctor.critic import read_episodes
from roboproctor.critic.backends import forms
from roboproctor.exam.runs.folder import place_of
from roboproctor.viewer.attempt_page import describe_attempt
from roboproctor.viewer.rendering import render
from support import cli

pytestmark = pytest.mark.probe


def test_a_run_gets_its_failures_explained_in_its_report_and_its_pages(provider, tmp_path):
    records = roboproctor.run(["metaworld/pick-place", "metaworld/push"], ["noop", "reference"], tmp_path)
    assert "diagnoses" in {one["analysis"] for one in roboproctor.report(tmp_path)["left_out"]}
    provider.script = lambda heard: {
        "reason": "<b>Still</b>.",
        "success": False,
        "stage": "grasp",
        "object": "",
    }
    said = cli("critic", "diagnose", tmp_path, *provider.flags(), "--frames", 2).stdout
    assert "failure at grasp" in said and "(truly at move)" in said
    assert provider.count == 2
    assert ["grasp", "lift", "place", "none"] in [
        h.schema["properties"]["stage"]["enum"] for h in provider.heard
    ]
    (row,) = roboproctor.report(tmp_path)["diagnoses"]
    assert (row["diagnosed"], row["called_failure"]["rate"], row["same_stage"]["rate"]) == (2, 1, 0.5)
    assert "A CRITIC'S DIAGNOSES" in cli("report", tmp_path).stdout

    pushed = next(r for r in records if (r.task, r.agent) == ("metaworld/push", "noop"))
    told = describe_attempt(pushed, tmp_path / place_of(pushed), str(place_of(pushed)))
    page = render(
        "attempt.html",
        stories=[told],
        others=[],
        link=lambda *a, **k: "",
        name="",
        of="",
        tabs=(),
        here="",
        live=None,
    )
    assert "disagrees" in page and "it failed at move" in page and "&lt;b&gt;Still" in page


@pytest.mark.parametrize(
    ("reply", "stage"),
    [
        ({"stage": "lift", "reason": "The grasp was fine."}, "lift"),
        ({"stage": "Lift"}, "lift"),
        ({"reason": "The grasp missed."}, "grasp"),
        ({"reason": "It got the grasp, and no lift."}, None),
        ({"reason": "It was lifted."}, None),
        ({"stage": "none", "reason": "The grasp."}, None),
    ],
)
def test_which_stage_an_answer_names(reply, stage):
    form = forms.Form("success", "flag", "?", stages=("grasp", "lift"))
    assert form.read(json.dumps({"success": False} | reply)).stage == stage


def test_free_text_can_name_a_stage(provider):
    provider.script = lambda heard: Say("No, the lift never came.")
    staged = episode(0, stages={"grasp": "", "lift": ""}, failed_stage="lift")
    (found,) = provider.critic(structured=False).diagnose(staged)
    assert (found.stage, found.failed_stage) == ("lift", "lift")


def test_a_manifest_lists_stages_in_any_of_three_ways(tmp_path):
    rows = [
        {"video": "a.mp4", "task": "Any", "stages": s} for s in ({"a": "", "b": None}, ["a", "b"], "a > b")
    ]
    (tmp_path / "manifest.jsonl").write_text("\n".join(map(json.dumps, rows)))
    assert [one.stages for one in read_episodes(tmp_path)] == [{"a": "", "b": ""}] * 3
    (tmp_path / "manifest.jsonl").write_text(json.dumps(rows[1] | {"failed_stage": "c"}))
    with pytest.raises(BadInput, match="one of: a, b"):
        read_episodes(tmp_path)
