"""Copies count once, a run and its export give the same tables, and what is missing shows."""

import shutil
from itertools import permutations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import REQUIRED, board, cut, exported, first_export, new, old, stage, store

import roboproctor
from roboproctor import BadInput
from roboproctor.exam.analysis import diagnoses, missing
from roboproctor.exam.attempt.record import BLOW_UP
from roboproctor.exam.runs.folder import place
from roboproctor.exam.runs.planned import Slot
from roboproctor.reports import sections


def counts(*sources):
    rows = roboproctor.report(sources)["rates"]
    return [tuple(row[key] for key in ("passed", "failed", "no_verdict", "missing")) for row in rows]


def plan(seeds, tasks=("lab/reach",), agents=("agent.py",), repeats=1):
    grid = {"tasks": tasks, "agents": agents, "settings": ["standard"]}
    return [grid | {"first_seed": 0, "seeds": seeds, "repeats": repeats}]


@pytest.mark.parametrize("record", [old, new])
def test_copies_count_once_in_any_order_and_form(tmp_path, record):
    a, b = (store(tmp_path / name, [record(1, 0), record(0, 1), record(None, 2)]) for name in "ab")
    forms = [shutil.copytree(b, tmp_path / "copy"), exported(b), first_export(b), cut(b, "six.csv")]
    for form in forms:
        assert counts(b, form) == [(1, 1, 1, 0)]
        reports = [roboproctor.report(order) for order in permutations([a, b, form])]
        assert all(report == reports[0] for report in reports)
        assert counts(a, b, form) == [(2, 2, 2, 0)]
    assert counts(*forms) == [(1, 1, 1, 0)]
    assert counts(a, exported(a, "jsonl"), first_export(a), *forms) == [(2, 2, 2, 0)]


def test_one_table_may_hold_copies_and_two_runs_if_its_rows_have_ids(tmp_path):
    a, b = (exported(store(tmp_path / name, [new(1)]), "jsonl").read_text() for name in "ab")
    (tmp_path / "all.jsonl").write_text(a + b + a)
    assert counts(tmp_path / "all.jsonl") == [(2, 0, 0, 0)]


def test_bare_tables_are_copies_only_if_they_agree_on_every_outcome(tmp_path):
    a, b = (
        store(tmp_path / name, [new(1, 0), new(1, 1), new(last, 2)]) for name, last in (("a", 1), ("b", 0))
    )
    one, again, other = cut(a, "one.csv"), cut(a, "again.csv"), cut(b, "other.csv")
    assert counts(one, again) == [(3, 0, 0, 0)]
    assert "neither `attempt_id` nor `seconds`" in " ".join(roboproctor.report([one, again])["notes"])
    assert counts(one, other) == counts(other, again, one) == [(5, 1, 0, 0)]


def test_bare_tables_of_two_models_are_not_copies(tmp_path):
    runs = [store(tmp_path / model, [new(1, model=model)]) for model in ("big", "small")]
    assert len(board(*(cut(run, f"{run.name}.csv", [*REQUIRED, "model"]) for run in runs))) == 2


def test_one_equal_time_does_not_make_two_runs_copies(tmp_path):
    a, b = (store(tmp_path / name, [old(0, 0, seconds=0.003), old(0, 1), old(0, 2)]) for name in "ab")
    assert counts(first_export(a), first_export(b)) == [(0, 6, 0, 0)]


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    """A run with something for every table."""
    records = []
    for number in range(96):
        agent, task = ("-a.py", "none")[number % 2], f"{('lab', 'shop')[number // 2 % 2]}/t{number // 4 % 2}"
        own = {"agent": agent, "task": task, "setting": ("standard", "standard+state")[number // 8 % 2]}
        own |= {"repeat": number // 16 % 2, "cost_usd": number / 7, "passes_blind": task == "lab/t0"}
        own |= {"embodiment": ("arm", "hand")[number // 4 % 2], "family": task[:-1]}
        if (fate := number * 7 % 11) > 3:
            stages = [
                stage("none", 3, 3 if fate > 6 else None, precise=True),
                stage("=lift", touched=fate > 8),
            ]
            own |= {
                "stages": stages,
                "claim": ("done", "gave up", None)[number % 3],
                "exit_code": -(fate % 2),
            }
            own |= {"blew_up": True, "reason": BLOW_UP} if fate == 10 else {}
        else:
            own |= {"stages": [stage("none", 3, 3, precise=True), stage("=lift", 5, 5)]}
        records.append(new(None if number == 5 else fate <= 3, number // 32, **own))
    tasks, agents = ["lab/t0", "metaworld/reach"], ["-a.py", "none", "late.py"]
    run = store(tmp_path_factory.mktemp("rich") / "run", records, planned=plan(4, tasks, agents, 2))
    said = {
        str(place(*(r[key] for key in REQUIRED[:5]))): diagnoses.Explanation(
            False, "none", "", r["started_at"]
        )
        for r in records[:30]
    }
    diagnoses.store(run, "critic", said)
    return run


@pytest.mark.parametrize("format", ["csv", "jsonl", "parquet"])
def test_a_run_and_its_export_give_the_same_report(rich, format):
    whole, flat = roboproctor.report(rich), roboproctor.report(file := exported(rich, format))
    assert not whole["left_out"] and len(sections.tables(whole)) == 18
    for attempt in whole["method_by_attempt"]:
        attempt["run"] = None
    assert flat == whole
    assert sections.tables(roboproctor.report([file, rich]))[0].records == whole["rates"]


def test_zero_progress_counts_a_stage_that_was_undone_as_progress(tmp_path):
    run = store(tmp_path / "run", [old(0, stages=[stage(first=4)])])
    for source in (run, exported(run)):
        assert roboproctor.report(source)["failure_habits"][0]["zero_progress"]["rate"] == 0
    assert "no `stages_ever_met`" in roboproctor.report(first_export(run))["notes"][0]


def test_missing_attempts_lower_the_coverage_and_have_no_rows(tmp_path):
    run = store(tmp_path / "run", [new(1, 0), new(1, 0, repeat=1), new(1, 1)], planned=plan(3, repeats=2))
    for sources in ([run], [exported(run)], [run, exported(run), shutil.copytree(run, tmp_path / "copy")]):
        found = roboproctor.report(sources)
        (row,) = found["rates"]
        assert (found["attempts"], row["rate"], row["missing"], row["coverage"]) == (3, 1, 3, 0.5)
        assert [(one["attempts"], one["seeds"]) for one in found["missing"]] == [(3, [1, 2])]
        assert any("3 planned attempts are missing" in note for note in found["notes"])
    assert len(roboproctor.export(run)) == 3


def test_a_missing_attempt_is_made_good_by_its_own_run_and_by_no_other(tmp_path):
    first = new(1, 0)
    early = store(tmp_path / "early", [first], planned=plan(2))
    assert counts(exported(early), store(tmp_path / "resumed", [first, new(0, 1)])) == [(1, 1, 0, 0)]
    assert counts(early, store(tmp_path / "other", [new(1, 0), new(1, 1)])) == [(3, 0, 0, 1)]
    assert counts(store(tmp_path / "empty", [], planned=plan(2))) == [(0, 0, 0, 2)]


NAMES, NUMBERS = st.sampled_from("abc"), st.integers(0, 4)


@settings(max_examples=60, derandomize=True)
@given(st.sets(st.builds(Slot, NAMES, NAMES, NAMES, NUMBERS, NUMBERS), max_size=60))
def test_missing_slots_survive_packing(slots):
    assert sorted(missing.decode_slots(missing.encode_slots(slots))) == sorted(slots)


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        ("missing_attempts", "3"),
        (
            "missing_attempts",
            missing.encode_slots([Slot("a/1", "x", "standard", 7, 0)]).replace("7]", "9999999]"),
        ),
        ("stage_kinds", "reach"),
        ("task_version", "0"),
    ],
)
def test_a_cell_that_cannot_be_read_is_named(tmp_path, column, cell):
    text = f"{';'.join([*REQUIRED, column])}\na/1;x;standard;0;0;passed;{cell}\n"
    (tmp_path / "rows.csv").write_text(text)
    with pytest.raises(BadInput, match=f"line 2: {column}"):
        roboproctor.report(tmp_path / "rows.csv")


def test_a_blow_up_is_a_failure_of_no_stage_and_the_report_says_where(tmp_path):
    run = store(tmp_path / "run", [old(0, 0), old(0, 1, reason=BLOW_UP), old(1, 2)])
    for source in (run, exported(run), first_export(run)):
        found = roboproctor.report(source)
        assert (found["rates"][0]["failed"], found["rates"][0]["blew_up"]) == (2, 1)
        assert [(one["task"], one["seeds"]) for one in found["blow_ups"]] == [("metaworld/reach", [1])]
        assert found["by_task"][0]["failed_stages"] == {"reach": 1}
        assert (found["stage_failures"][0]["failure"]["of"], found["failure_habits"][0]["failed"]) == (2, 1)


def test_the_page_shows_blow_ups_missing_attempts_and_blind_tasks(rich, tmp_path):
    roboproctor.write_report(roboproctor.report(rich), tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert all(
        text in page for text in ("Where the physics blew up", "Missing attempts", "t0 (passes blind)")
    )
