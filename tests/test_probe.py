"""The probe's episodes, and whether its card tells scripted critics of known worth apart."""

import json
from collections import Counter

import pytest

from roboproctor import BadInput
from roboproctor.critic import View, calibrate, measure, probe, read_episodes
from roboproctor.critic.episodes.sampling import evenly_spaced, prefix_ends
from roboproctor.exam.worker.perturbations import Perturber
from roboproctor.exam.worker.rollouts import RolloutRunner
from support import METAWORLD, cli

pytestmark = pytest.mark.probe
TASKS, VIEW = ["metaworld/pick-place", "metaworld/drawer-open"], View(size=64, frames=4)
QUALITY = {"failure": 0, "suboptimal": 0.5, "successful": 1}
FAILURES = ["missed grasp", "slip", "stopped short", "held above the goal", "done and then undone"]
FAILURES += ["motion without contact"]  # A wrong object needs a scene with two: see test_robosuite.py


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    said = cli("critic", "probe", *TASKS, "--seeds", 1, "--size", 64, "-o", folder, "--json")
    assert json.loads(said.stdout)["tasks"] == 2
    return folder, [json.loads(line) for line in (folder / "manifest.jsonl").read_text().splitlines()]


def truthful(folder, rows):
    """Knows each episode by its pixels, which are all that it is sent."""
    known = {}
    for row, episode in zip(rows, read_episodes(folder), strict=True):
        _, pictures = VIEW.read(episode, range)
        for end in prefix_ends(33, 4):
            known[tuple(pictures[at].jpeg for at in evenly_spaced(end + 1, 4))] = row, end

    def script(heard):
        frames = [part for part in heard.parts if isinstance(part, bytes)]
        (row, end), (other, _) = known[tuple(frames[:4])], known[tuple(frames[-4:])]
        return {
            "reason": "Scripted.",
            "success": row["label"] != "failure",
            "stage": row["failed_stage"] or "none",
            "score": QUALITY[row["label"]],
            "progress": row["progress"][end],
            "winner": "AB"[QUALITY[row["label"]] < QUALITY[other["label"]]],
        }

    return script


def frame_counter(heard):
    """Progress rises with each question, and the rest is a guess by the clock."""
    earlier = next((p for p in heard.parts if isinstance(p, str) and "oldest first" in p), ",,,,")
    return {
        "reason": "Time is up.",
        "success": True,
        "score": 1,
        "winner": "B",
        "progress": earlier.count(",") / 4,
    }


def always_yes(heard):
    return {"reason": "Yes.", "success": True, "score": 1, "winner": "A", "progress": 1}


def card(provider, folder, script, only="success,ranking,preference,progress"):
    provider.script, provider.remember = script, False
    (folder / "replies.jsonl").unlink(missing_ok=True)
    result = probe(TASKS, folder, provider.critic(view=VIEW), seeds=1, only=only)
    assert not result.summary["no_verdict"]
    return result.summary["card"]


def test_the_episodes_are_an_ordinary_manifest_in_which_only_pixels_tell_the_label(made):
    folder, rows = made
    assert {row["label"] for row in rows} == set(QUALITY)
    assert {row["kind"] for row in rows} >= {
        *FAILURES,
        "clean success",
        "slow success",
        "success after a retry",
    }
    assert {len(episode.open(None)) for episode in read_episodes(folder)} == {33}
    assert all(len(row["video"]) == len("videos/0123456789abcdef.mp4") for row in rows)
    for row in rows:
        assert (row["label"] == "failure") == (row["progress"][-1] < 1) == bool(row["failed_stage"])


def test_a_label_follows_what_happened_and_not_what_was_meant():
    """Backing away from a shut door does not open it."""
    found = {e.disturbance: e for e in Perturber(RolloutRunner(METAWORLD["door-close"], 0), 0).episodes()}
    undone = found["done and then undone"]
    assert (undone.kind, undone.label) == ("other success", "successful")
    assert "missed grasp" not in found


def test_the_card_tells_a_truthful_critic_from_a_frame_counter_and_one_that_always_says_yes(provider, made):
    folder, rows = made
    counter, yes = card(provider, folder, frame_counter), card(provider, folder, always_yes)
    true = card(provider, folder, truthful(folder, rows))

    def figures(part, measure):
        return [one[part][measure]["rate"] for one in (true, counter, yes)]

    assert figures("success", "balanced_accuracy") == [1, 0.5, 0.5]
    assert figures("success", "misses") == [0, 1, 1]
    assert figures("stage", "named") == [1, 0, 0]
    assert figures("ranking", "kendall_tau_a") == [1, 0, 0]
    assert figures("preference", "accuracy") == [1, 0.5, 0.5]
    assert figures("preference", "first_slot_wins") == [0.5, 0, 1]
    exact, counting, certain = figures("progress", "error")
    assert exact == 0 and 0.2 < counting < certain
    assert counting == pytest.approx(true["progress"]["baselines"]["frame counter"]["error"])
    assert true["success"]["balanced_accuracy"]["low"] < 0.9  # Two scenes prove little.
    kinds = Counter(row["kind"] for row in rows if row["label"] == "failure")
    assert {kind: one["of"] for kind, one in yes["success"]["misses_by_kind"].items()} == kinds
    assert (
        calibrate(folder, accept_suboptimal=True)["auroc"] == measure("ranking", folder)["kendall_tau_a"] == 1
    )


def test_effects_are_measured_with_another_camera_other_counts_and_examples_of_another_seed(
    provider, tmp_path
):
    provider.script = lambda heard: {"reason": "Scripted.", "success": len(heard.images) != 2}
    flags = ["metaworld/drawer-close", "--seeds", 1, "--size", 32, "--only", "camera,frames,examples"]
    said = cli("critic", "probe", *flags, *provider.flags(), "-o", tmp_path).stdout
    assert "EFFECT OF WHAT IS SHOWN" in said and "always yes 50.0%" in said
    effects = {
        one["variant"]: one for one in json.loads((tmp_path / "summary.json").read_text())["card"]["effects"]
    }
    assert {name: one["misses"]["rate"] for name, one in effects.items()} == {
        "another camera": 1,
        "2 frames": 0,
        "16 frames": 1,
        "with examples": 1,
    }
    count = len(read_episodes(tmp_path))
    assert Counter(len(heard.images) for heard in provider.heard) == {
        8: 2 * count,
        2: count,
        16: count,
        48: count,
    }
    assert {json.loads(line)["seed"] for line in (tmp_path / "examples.jsonl").read_text().splitlines()} == {
        1
    }
    assert measure("robofail", tmp_path)["rows"] == count
    before = provider.count
    cli("critic", "probe", *flags, *provider.flags(), "-o", tmp_path)
    assert provider.count == before


def test_examples_of_the_same_scene_are_refused(provider, made):
    with pytest.raises(BadInput, match="overlaps"):
        provider.critic(view=VIEW).score(made[0], examples=made[0])


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"only": "success"}, "Add -m"),
        ({"seeds": 0}, "--seeds"),
        ({"view": View(cameras="roof")}, "It has: right"),
    ],
)
def test_bad_input(tmp_path, options, complaint):
    with pytest.raises(BadInput, match=complaint):
        probe(TASKS[0], tmp_path, **options)
