"""Both public benchmarks from end to end. Scripted answers test the plumbing, and are no model's score."""

import json

import numpy as np
import pyarrow as pa
import pytest

from media import frame, number_of, rollouts, write_lerobot, write_rows, write_video
from providers import Say, valid
from roboproctor import BadInput
from roboproctor.critic import bench_rbm, bench_robofail, compare, measure, read_episodes
from roboproctor.critic.benchmarks.published import RBM_ROWS
from roboproctor.critic.episodes.rbm import SOURCES
from support import cli

XARM = "usc_xarm_policy_ranking"


def oracle(heard):
    """Knows `rollouts`, whose videos go from best to worst within each task."""
    ranks = [number_of(image) // 100 % 3 for image in heard.images]
    answer = valid(heard)
    if "score" in answer:
        return answer | {"score": 1 - ranks[0] / 2}
    if "winner" in answer:
        return answer | {"winner": "A" if ranks[0] < ranks[-1] else "B"}
    return answer | {"progress": (number_of(heard.images[-1]) % 100 + 1) / 16}


def write_cache(root, source, rows):
    """The processed cache's layout. Rows give `frames` as an array."""
    folder = root / "_".join(SOURCES.get(source, [source]))
    (folder / "frames").mkdir(parents=True)
    (folder / "processed_dataset").mkdir()
    for row in rows:
        np.savez(folder / f"frames/trajectory_{row['id']}.npz", frames=row["frames"])
        row["frames"] = f"./processed_datasets/{folder.name}/frames/trajectory_{row['id']}.npz"
    table = pa.Table.from_pylist(rows)
    with pa.ipc.new_stream(folder / "processed_dataset/data-00000-of-00001.arrow", table.schema) as stream:
        stream.write_table(table)


def test_every_packaging_shows_the_model_the_same_frames(provider, tmp_path):
    labels = ["success", "failure", "successful", "successful"]
    rows = [
        {"id": f"t{n}", "task": "Task 0", "quality_label": label, "is_robot": n != 2, "data_source": XARM}
        for n, label in enumerate(labels)
    ]
    rows[3]["data_source"] = "utd_so101_clean_policy_ranking_wrist"
    for n in range(4):
        for place in (f"a/{XARM}/batch_0000", "clips/train"):
            write_video(tmp_path / place / f"{n}.mp4", range(64 * n, 64 * n + 64))
    listed = [row | {"frames": f"{XARM}/batch_0000/{n}.mp4"} for n, row in enumerate(rows[:3])]
    write_rows(tmp_path / f"a/{XARM}/train-00000-of-00001.parquet", listed)
    cached = [row | {"frames": [frame(64 * n + at) for at in range(0, 64, 2)]} for n, row in enumerate(rows)]
    write_cache(tmp_path / "b", "usc_xarm", cached[:3])
    write_cache(tmp_path / "b", f"{XARM}_nowrist", [cached[3] | {"data_source": XARM}])
    write_rows(
        tmp_path / "clips/train/metadata.parquet", [r | {"file_name": f"{n}.mp4"} for n, r in enumerate(rows)]
    )
    write_lerobot(
        tmp_path / "export", [64] * 4, {"video": 4}, extra=[row | {"task_index": 0} for row in rows]
    )

    for packaging in ("a", "b", "clips", "export"):
        found = [(e.id, e.source, e.label) for e in read_episodes(tmp_path / packaging)]
        assert found == [("t0", "usc_xarm", "successful"), ("t1", "usc_xarm", "failure")]
        provider.heard.clear()
        summary = bench_rbm(provider.critic(), tmp_path / packaging, only="progress").summary
        assert [number_of(image) for image in provider.heard[-1].images] == [0, 8, 18, 26, 36, 44, 54, 62]
        assert (summary["official"], "published" in summary["progress"]) == (False, False)


def test_published_rows_come_only_with_the_official_counts_and_caps(provider, tmp_path):
    tasks = dict(zip(RBM_ROWS, (7, 10, 6, 10, 4, 4), strict=True))
    for source, count in RBM_ROWS.items():
        rows = [
            {"id": f"{source}{n}", "task": f"Task {n % tasks[source]}", "frames": [frame(0)] * 6}
            | {"quality_label": ["successful", "failure", "suboptimal"][n // tasks[source] % 3]}
            for n in range(count)
        ]
        for row in rows[23:] if source == "usc_trossen" else ():
            row.update(task="Alone", quality_label="successful")
        write_cache(tmp_path / "data", source, rows)
    printed = cli(
        "critic",
        "bench",
        "rbm",
        tmp_path / "data",
        "--only",
        "ranking",
        *provider.flags(),
        "-o",
        tmp_path / "o",
    )
    assert "567/567" in printed.stdout
    assert "GPT-6-Astra *" in printed.stdout
    capped = bench_rbm(provider.critic(), tmp_path / "data", only="ranking", max_tasks=1).summary
    assert "published" not in capped["ranking"]


def test_a_labelled_manifest_with_a_perfect_judge_against_one_that_is_blind_to_a_task(provider, tmp_path):
    manifest = rollouts(tmp_path / "data")
    provider.script = oracle
    perfect = bench_rbm(provider.critic(), manifest, tmp_path / "perfect").summary
    assert (perfect["ranking"]["kendall_tau_a"], perfect["preference"]["accuracy"], provider.count) == (
        1,
        1,
        20,
    )
    assert perfect["progress"]["mse"] == pytest.approx(1 / 16**2 / 5)
    assert perfect["ranking"]["baselines"]["constant score"]["kendall_tau_a"] == 0
    assert perfect["progress"]["baselines"]["frame counter"]["voc"] > 99
    for part in ("ranking", "preference", "progress"):
        assert measure(part, tmp_path / "perfect") == perfect[part]

    provider.script = lambda heard: valid(heard) if '"Pour"' in heard.text else oracle(heard)
    bench_rbm(provider.critic(), manifest, tmp_path / "blind")
    ranking = compare(tmp_path / "blind", tmp_path / "perfect")["ranking"]
    assert [ranking[n] for n in ("before", "after", "improved", "worsened", "unchanged")] == [0.5, 1, 1, 0, 1]
    assert "0.5000" in cli("critic", "compare", tmp_path / "blind", tmp_path / "perfect").stdout


def test_what_has_no_verdict_lowers_the_coverage_and_not_the_score(provider, tmp_path):
    manifest = rollouts(tmp_path / "data")
    (manifest.parent / "Stack_successful_0.mp4").unlink()
    provider.script = oracle
    done = cli(
        "critic", "bench", "rbm", manifest, *provider.flags(), "-o", tmp_path / "o", "--json", status=1
    )
    summary = json.loads(done.stdout)
    assert [summary[part]["coverage"] for part in ("ranking", "preference", "progress")] == [
        5 / 6,
        4 / 6,
        1 / 2,
    ]
    assert (summary["ranking"]["kendall_tau_a"], summary["preference"]["accuracy"]) == (1, 1)


def test_a_source_without_labels_is_refused(provider, tmp_path):
    manifest = rollouts(tmp_path, labels=[None])
    for bench in (bench_rbm, bench_robofail):
        with pytest.raises(BadInput, match="`label`"):
            bench(provider.critic(), manifest)


def test_robofail_under_both_parsers_with_its_known_baselines(provider, shared):
    provider.script = lambda heard: Say("No. The robot execute the action on the wrong object.")
    summary = bench_robofail(provider.critic(structured=False), shared / "data/robofail").summary
    strict, lenient = summary["strict"], summary["lenient"]
    assert (strict["accuracy"], strict["unparsed"]) == (0, 57)
    assert lenient["confusion"] == {"tp": 34, "fn": 0, "tn": 0, "fp": 23}
    assert round(lenient["rouge_l"], 4) == round(strict["baselines"]["always fail"]["rouge_l"], 4) == 0.3206
    assert round(strict["baselines"]["always yes"]["rouge_l"], 4) == 0.4035
    assert "AHA-13B" in strict["published"]
    assert not any(word in heard.text for heard in provider.heard for word in ("_wp", ".jpg", "wrong_"))
    part = bench_robofail(provider.critic(structured=False), read_episodes(shared / "data/robofail")[:3])
    assert "published" not in part.summary["strict"]


def test_montages_of_one_recording_and_uncut_videos_overlap(provider, shared, tmp_path):
    views = sorted(shared.glob("data/robofail/images/boil_pot_wrong_object*"))[1:3]
    examples = write_rows(tmp_path / "m.jsonl", [{"video": str(views[1]), "task": "Any", "label": "failure"}])
    with pytest.raises(BadInput, match="overlaps"):
        provider.critic().diagnose(views[0], task="Any", examples=examples)
    video = write_video(tmp_path / "rbm/0.mp4", range(64))
    write_rows(tmp_path / "rbm/t.parquet", [{"task": "A", "quality_label": "success", "frames": "0.mp4"}])
    write_rows(examples, [{"video": str(video), "task": "A", "label": "success"}])
    with pytest.raises(BadInput, match="overlaps"):
        bench_rbm(provider.critic(), tmp_path / "rbm", only="progress", examples=examples)
