"""Our metrics and samplers against the outputs of Robometer's and AHA's own scorers."""

import json
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from media import write_rows
from roboproctor import BadInput
from roboproctor.critic import measure, read_episodes
from roboproctor.critic.benchmarks import samplers
from roboproctor.critic.episodes.sampling import evenly_spaced, prefix_ends
from roboproctor.critic.metrics.means import interval
from roboproctor.critic.metrics.ranking import order_shares
from roboproctor.critic.metrics.robofail import scorer
from roboproctor.critic.questions import yes_no
from roboproctor.critic.questions.pairs import a_goes_first


@pytest.fixture
def vectors(shared):
    return lambda name, part="cases": json.loads((shared / "vectors" / f"{name}.json").read_text())[part]


def exactly(value):
    return pytest.approx(value, abs=1e-9, rel=0)


def rows_of(case, convert):
    return [
        {"source": source} | row | convert(row) for source, rows in case["sources"].items() for row in rows
    ]


def check_sources(name, case, convert, pairs):
    """`pairs` maps our measure to the official one and its scale. Returns our summary, if there is one."""
    valid = {s: o for s, o in case["official"].items() if o.get(next(iter(pairs.values()))[0]) is not None}
    if any("raises" in official for official in case["official"].values()):
        return None
    if not valid:
        with pytest.raises(BadInput, match="nothing to measure"):
            measure(name, rows_of(case, convert))
        return None
    found = measure(name, rows_of(case, convert))
    for ours, (theirs, scale) in pairs.items():
        assert {s: found["sources"][s][ours] for s in valid} == exactly(
            {s: o[theirs] * scale for s, o in valid.items()}
        )
        assert found[ours] == exactly(np.mean([official[theirs] * scale for official in valid.values()]))
    return found


def test_ranking(vectors):
    for case in vectors("ranking"):
        if found := check_sources("ranking", case, lambda row: {}, {"kendall_tau_a": ("kendall", 1)}):
            for source, official in case["official"].items():
                assert found["sources"][source]["groups"] == exactly(official["per_task"])
            assert found["correct"] + found["tied"] + found["inverted"] == exactly(1)


def test_where_the_official_ranking_raises_we_give_the_right_value(vectors):
    cases = {case["name"]: case["sources"]["src0"] for case in vectors("ranking")}
    without = measure("ranking", [row for row in cases["null_label"] if row["label"]])
    assert measure("ranking", cases["null_label"])["kendall_tau_a"] == without["kendall_tau_a"]
    assert measure("ranking", cases["null_label"])["unlabelled"] == 1
    respelt = [
        row | {"label": "successful"} if row["label"] == "success" else row for row in cases["unknown_label"]
    ]
    assert measure("ranking", cases["unknown_label"]) == measure("ranking", respelt)


def test_the_kendall_primitive(vectors):
    for case in vectors("kendall_primitive"):
        groups = [[y for x, y in zip(case["x"], case["y"], strict=True) if x == rank] for rank in (1, 2, 3)]
        net = sum(
            len(low) * len(high) * np.subtract(*order_shares(low, high)[::2])
            for low, high in combinations(filter(None, groups), 2)
        )
        assert net / (len(case["x"]) * (len(case["x"]) - 1) / 2) == exactly(case["official"])


def test_preference(vectors):
    def convert(row):
        winner = {1: "a", 0: "b", 0.5: "tie", None: None}[row["pred"]]
        return {"better": row["chosen"] and row["rejected"] and "a", "winner": winner}

    for case in vectors("preference"):
        check_sources("preference", case, convert, {"accuracy": ("accuracy", 1)})


def test_progress(vectors):
    for case in vectors("voc"):
        check_sources(
            "progress", case, lambda row: {"progress": row["pred"]}, {"voc": ("voc", 100), "mse": ("mse", 1)}
        )
        for row in rows_of(case, lambda row: {}):
            assert prefix_ends(row["num_frames"], 4) == row["positions"]


def curve(num_frames, values):
    row = {"label": "successful", "num_frames": num_frames, "positions": prefix_ends(num_frames, 4)}
    found = measure("progress", [row | {"progress": values}])
    return {"voc": found["voc"] / 100, "mse": found["mse"]}


def test_each_prefix_is_read_at_its_last_frame(vectors):
    for case in vectors("voc_prefix_quirk"):
        right = case["official"]["last_frame_only"]
        assert curve(case["num_frames"], right.pop("values_used")) == exactly(right)
        for prefix in case["prefixes"]:
            assert evenly_spaced(prefix["end"] + 1, case["max_frames"]) == sorted(set(prefix["frames"]))


def test_published_cases(vectors):
    for case in vectors("published_cases", "progress"):
        assert not case["published"] or curve(32, case["pred"]) == exactly(case["published"])
    for case in vectors("published_cases", "display_order"):
        assert a_goes_first(case["seed"], case["chosen"], case["rejected"]) == (
            case["chosen_shown_as"] == "A"
        )
    cells = {"tp": ("No,", "No,"), "fn": ("No,", "Yes,"), "tn": ("Yes,", "Yes,"), "fp": ("Yes,", "No,")}
    rates = {"zero-shot": [0.6491, 0.7826, 0.0588], "icl": [0.8596, 0.0870, 0.1765]}
    for name, counts in vectors("published_cases", "robofail_confusion").items():
        rows = [{"reference": r, "answer": a} for cell, (r, a) in cells.items() for _ in range(counts[cell])]
        found = measure("robofail", rows)
        assert found["confusion"] == counts
        assert [round(found[rate], 4) for rate in ("accuracy", "false_alarm_rate", "miss_rate")] == rates[
            name
        ]


def test_frame_indices(vectors):
    for case in vectors("frame_indices"):
        assert evenly_spaced(case["n"], case["k"]) == case["model_input"]


def test_samplers(vectors, tmp_path):
    for case in vectors("samplers"):
        rows = [row | {"video": "unread.mp4"} for row in vectors("samplers", "manifests")[case["manifest"]]]
        episodes = read_episodes(write_rows(tmp_path / "manifest.jsonl", rows))
        lengths = {row["id"]: row["num_frames"] for row in rows}
        if case["kind"] == "ranking":
            drawn = [
                e.id
                for e in samplers.for_ranking(episodes, case["seed"], case["per_label"], case["max_tasks"])
            ]
        elif case["kind"] == "preference":
            pairs = samplers.for_preference(episodes, case["seed"], case["per_task"], case["max_pairs"])
            drawn = [[better.id, worse.id] for better, worse in pairs]
        else:
            chosen = samplers.for_progress(
                episodes, case["seed"], case["max_trajectories"], lambda e, n=lengths: n[e.id]
            )
            drawn = [{"id": e.id, "positions": prefix_ends(lengths[e.id], 4)} for e in chosen]
        assert drawn == case["official"]


def aha(rows, parser="strict"):
    found = measure("robofail", rows, parser=parser)
    assert found["success_term"] + found["explanation_term"] == exactly(found["rouge_l"])
    return {"composite_rouge_l": found["rouge_l"], "binary_accuracy": found["accuracy"]}


def test_aha_items(vectors):
    for case in vectors("aha_items"):
        assert aha([case]) == exactly(case["official"])
        if yes_no.strict(case["answer"]):
            assert aha([case], "lenient") == exactly(case["official"])


def test_aha_sets(vectors):
    for case in vectors("aha_sets"):
        references = {row["id"]: row["text"] for row in case["references"]}
        answers = [(str(row["question_id"]), row["text"]) for row in case["answers"]]
        rows = [{"id": id, "reference": references[id], "answer": text} for id, text in answers]
        found = aha(rows + [{"id": id, "reference": text, "answer": None} for id, text in references.items()])
        if case["name"] == "string_question_ids":
            assert found["binary_accuracy"] > 0
        else:
            scale = case["indx_num"] / len(references)
            assert found == exactly({name: value * scale for name, value in case["official"].items()})


def test_rouge_tokens(vectors):
    for text, tokens in vectors("rouge_tokens"):
        assert scorer()._tokenizer.tokenize(text) == tokens


@pytest.mark.parametrize(
    "text",
    ["No. It slipped", "**No**, It slipped", '"no": It slipped', "Answer: No\nIt slipped", "NO - It slipped"]
    + ['```json\n{"success": false, "reason": "It slipped"}\n```', '{"answer": "No. It slipped"}'],
)
def test_the_lenient_parser_reads_what_the_strict_one_cannot(text):
    assert yes_no.strict(text) is None
    assert aha([{"reference": "No, it slipped.", "answer": text}], "lenient")["composite_rouge_l"] == 1


@pytest.mark.parametrize(
    "text", ["Yesterday, it moved", "No idea", "Nothing, really", "I cannot say yes or no.", ""]
)
def test_the_lenient_parser_does_not_guess(text):
    assert yes_no.lenient(text) is None


scores = st.lists(st.integers(0, 4).map(lambda quarters: quarters / 4), min_size=1, max_size=8)


@given(scores, scores)
def test_order_shares_against_counting_every_pair(worse, better):
    signs = np.sign(np.subtract.outer(better, worse))
    assert order_shares(worse, better) == exactly([(signs == sign).mean() for sign in (1, 0, -1)])


def test_intervals_cover_the_truth_about_as_often_as_they_claim():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(200):
        sources = [{str(task): (rng.normal(0.5, 0.2), 1) for task in range(n)} for n in (7, 10, 6, 10, 4, 4)]
        low, high = interval(sources)
        covered += low <= 0.5 <= high
    assert 180 <= covered <= 198


def test_a_source_with_one_group_leaves_the_interval_unknown():
    assert interval([{"only": (1, 2)}, {"a": (0, 1), "b": (1, 1), "c": (1, 1)}]) is None


def test_ids_may_repeat_across_sources():
    rows = [
        {"source": s, "id": 1, "reference": "Yes,", "answer": a} for s, a in (("x", "Yes,"), ("y", "No,"))
    ]
    assert measure("robofail", rows)["accuracy"] == 0.5
