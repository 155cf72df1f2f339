"""The analyses, on tables small enough to work by hand."""

import csv
import json
import re
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest
from made_up import partly_unlistable

import roboproctor
from media import write_rows
from roboproctor import BadInput
from roboproctor.reports import charts
from support import cli

PICK = "metaworld/pick-place"
STORED = Path(__file__).with_name("stored") / "run-1"


def row(task, agent, outcome, setting="standard", seed=0, repeat=0, **rest):
    """`outcome` is 1, 0 or None."""
    outcome = {1: "passed", 0: "failed", None: "no_verdict"}[outcome]
    return {
        "task": task,
        "agent": agent,
        "setting": setting,
        "seed": seed,
        "repeat": repeat,
        "outcome": outcome,
    } | rest


def failure(task, agent, at, stages, **rest):
    return row(task, agent, 0, failed_stage=f"s{at}", stages_met=at, stages_total=stages, **rest)


@pytest.fixture
def table(tmp_path):
    return lambda rows, name="rows.jsonl": write_rows(tmp_path / name, rows)


@pytest.fixture
def report(table):
    return lambda rows: roboproctor.report(table(rows))


def test_the_six_needed_columns_give_rates_and_say_what_is_left_out(report):
    found = report([row("a/1", "x", 1), row("a/2", "x", 0), row("b/3", "x", None), row("a/1", "y", None)])
    assert [
        (r["agent"], r["passed"], r["failed"], r["no_verdict"], r["rate"], r["coverage"])
        for r in found["rates"]
    ] == [
        ("x", 1, 1, 1, 0.5, pytest.approx(2 / 3)),
        ("y", 0, 0, 1, None, 0),
    ]
    assert (found["concentration"]["observed"], found["concentration"]["tests"]) == (None, 0)
    assert {"concentration", "ladder", "repeats", "methods", "costs", "by_embodiment"} <= {
        one["analysis"] for one in found["left_out"]
    }


def test_different_limits_are_never_pooled(report):
    rows = [row("a/1", "x", slowdown == 4, "realtime", slowdown=slowdown) for slowdown in (1, 4)]
    found = report(rows + [row("a/1", "y", 1, attempt_budget=budget) for budget in (1, 2.5)])
    assert [(r["agent"], r["limits"], r["rate"]) for r in found["rates"]] == [
        ("x", "slowdown 1", 0),
        ("x", "slowdown 4", 1),
        ("y [attempt budget 1]", "", 1),
        ("y [attempt budget 2.5]", "", 1),
    ]
    assert "slowdown" in found["notes"][0]


def test_pass_at_k_and_pass_hat_k(report):
    rows = [
        row(task, "x", int(repeat < passes), repeat=repeat)
        for task, passes in (("a/1", 1), ("a/2", 3))
        for repeat in range(4)
    ]
    (found,) = report(rows)["repeats"]
    two = found["by_k"][1]  # Of the 6 pairs: 3 and 6 hold a pass; 0 and 3 hold two.
    assert (two["pass_at_k"]["rate"], two["pass_hat_k"]["rate"]) == (0.75, 0.25)
    assert [at["pass_at_k"]["rate"] for at in found["by_k"]] == [0.5, 0.75, 0.875, 1]


def test_concentration_counts_pairs_of_different_agents_against_the_other_tasks(report):
    rows = [
        failure("a/1", "x", 0, 2),
        failure("a/1", "x", 0, 2, seed=1),
        failure("a/1", "y", 0, 2),
        failure("a/1", "z", 1, 2),
    ]
    rows += [failure("a/2", "x", 1, 2), failure("a/2", "y", 1, 2)]
    rows += [failure("a/single", agent, 0, 1) for agent in "xy"] + [
        failure("a/2", "best", 0, 2, ceiling=True)
    ]
    found = report(rows)["concentration"]
    # a/1: 2 of 5 pairs agree, and a/2 fails only late. a/2: 1 of 1, and a/1 fails early 3 times in 4.
    assert (found["observed"], found["baseline"], found["tests"]) == pytest.approx(
        ((2 / 5 + 1) / 2, (1 + 10 / 16) / 2, 2)
    )


def test_the_baseline_carries_early_failures_over_to_a_task_of_another_length(report):
    found = report(
        [failure("a/long", "x", 0, 4), failure("a/long", "y", 3, 4), failure("a/short", "x", 0, 2)]
    )
    assert (found["concentration"]["observed"], found["concentration"]["baseline"]) == (0, 0.5)


def test_agreement_between_settings(report):
    rows = [failure(task, "x", 0, 2) for task in ("a/1", "a/2")]
    rows += [
        failure("a/1", "x", 0, 2, setting="realtime"),
        *(failure("a/2", "x", at, 2, setting="realtime", seed=at) for at in (0, 1)),
    ]
    assert report(rows)["stage_agreement"][0]["agreement"]["rate"] == 0.75


def test_the_ladder_and_stage_failures_know_a_shipped_tasks_stages(report):
    grasp, lift, place = roboproctor.tasks(PICK)[0]["stages"]
    assert (grasp["precise"], lift["precise"]) == (True, False)
    rows = [
        row(PICK, "x", 0, failed_stage=grasp["name"], stages_met=0, touched_target=False, claim="Done!"),
        row(PICK, "x", 1, repeat=1),
        row(
            PICK, "x", 0, seed=1, failed_stage=lift["name"], stages_met=1, touched_target=True, claim="failed"
        ),
        row(PICK, "x", 1, seed=2),
        row(PICK, "x", 1, "standard+state"),
        row(PICK, "x", 0, "standard+state", seed=1, failed_stage=place["name"]),
    ]
    found = report(rows)
    again, state = found["ladder"]
    assert (again["scenes"], again["success"]["rate"], again["recovered_by"]) == (2, 0.25, "second try")
    assert [again["recovered"][kind]["rate"] for kind in ("precise", "coarse")] == [1, None]
    assert [state["recovered"][kind]["rate"] for kind in ("all", "precise", "coarse")] == [0.5, 1, 0]
    relation = next(
        r for r in found["stage_failures"] if (r["setting"], r["kind"]) == ("standard", "relation")
    )
    assert (relation["failure"]["of"], relation["failure"]["rate"]) == (9, pytest.approx(2 / 9))
    habits = found["failure_habits"][0]
    assert [
        habits[key]["rate"] for key in ("zero_progress", "never_stage_two", "before_touching", "false_claims")
    ] == [0.5] * 4


def test_a_folder_of_attempts_that_cannot_be_listed_is_an_error_and_not_a_smaller_run(tmp_path, monkeypatch):
    run = partly_unlistable(tmp_path / "run", monkeypatch)
    with pytest.raises(PermissionError, match="attempts/shut"):
        roboproctor.report(run)


def test_agents_at_one_point_of_the_cost_chart_share_a_label(report):
    costs = {"x": 1, "y": 1.01, "z": 9}
    found = report([row("a/1", agent, 1, cost_usd=cost) for agent, cost in costs.items()])
    svg = next(chart.svg for chart in charts.charts(found) if "cost" in chart.name)
    assert re.findall(r'class="number"[^>]*>([^<]*)', svg) == ["1, 2", "3"]


def test_overlap_union_and_frontier(report):
    passes, costs = {"x": "1110 0", "y": "1001 0", "z": "1000 0"}, {"x": 3, "y": 1, "z": 2}
    rows = [
        row(f"a/{t}", agent, int(p), cost_usd=costs[agent])
        for agent, ps in passes.items()
        for t, p in enumerate(ps.replace(" ", ""))
    ]
    found = report(rows)
    (overlap,) = found["overlap"]
    shares = {(pair["a"], pair["b"]): pair["rate"] for pair in overlap["pairs"]}
    assert (shares["x", "y"], shares["y", "x"], shares["z", "y"]) == (pytest.approx(1 / 3), 0.5, 1)
    assert [(one["unique"], one["union"]["rate"]) for one in overlap["best"]] == [
        (2, 0.6),
        (1, 0.8),
        (0, 0.8),
    ]
    assert [one["task"] for one in found["unpassed"]] == ["a/4"]
    assert [(one["frontier"], one["usd_per_pass"]) for one in found["costs"]] == [
        (["cost_usd"], 5),
        (["cost_usd"], 2.5),
        ([], 10),
    ]


def test_compare_pairs_on_shared_scenes_and_says_when_it_cannot_tell(table):
    rows = [row(f"a/{t}", "x", 1, model="big", harness="h") for t in range(12)]
    rows += [row(f"a/{t}", "y", int(t > 7), model="small", harness="h") for t in range(10)]
    rows += [row(f"a/{t}", "x", int(t > 1), "realtime") for t in range(12)]
    file = table(rows)
    (clear,) = roboproctor.compare(file, "y", "x")["comparisons"]
    assert (clear["difference"], clear["p"], clear["scenes"], clear["unshared_scenes"]) == pytest.approx(
        (-0.8, 2 / 256, 10, 2)
    )
    assert clear["verdict"] == "x is better"
    assert roboproctor.compare(file, "small", "big")["comparisons"][0]["verdict"] == "big is better"
    assert roboproctor.compare(file, "x/realtime", "y/standard")["comparisons"][0]["scenes"] == 10
    assert re.search(
        r"cannot tell\. .* about \d+ more tasks", cli("compare", file, "standard", "realtime").stdout
    )
    assert "The agents are: x, y" in cli("compare", file, "x", "nobody", status=2).stderr


@pytest.mark.parametrize("format", ["jsonl", "csv", "parquet"])
def test_a_runs_export_gives_the_runs_analyses_and_is_not_counted_twice(tmp_path, format):
    cli("export", STORED, "-o", file := tmp_path / f"rows.{format}")
    whole, flat = roboproctor.report(STORED), roboproctor.report(file)
    for analysis in ("rates", "by_embodiment", "concentration", "stage_failures", "costs"):
        assert flat[analysis] == whole[analysis]
    assert roboproctor.report([STORED, file])["rates"] == whole["rates"]


def test_a_run_with_no_attempt_yet_gives_an_empty_report_and_a_missing_table_is_named(tmp_path):
    shutil.copy(STORED / "run.json", tmp_path)
    assert "Left out" in cli("report", tmp_path, "-o", tmp_path / "page.html").stdout
    with pytest.raises(BadInput, match="There is no file"):
        roboproctor.report(tmp_path / "rows.csv")


def test_a_spreadsheets_csv_reads_as_a_clean_one(tmp_path, report):
    text = "\ufeffResults\r\n\r\nTask;Agent;Setting;Seed;Repeat;Outcome;Failed stage;Cost USD\r\n"
    text += "a/1;x;Standard;0,0;0;PASSED;NA;0,5\r\n;;\r\n"
    (tmp_path / "saved.csv").write_text(text + "a/2; x ;standard;0;;No verdict;;\r\n", "utf-8")
    assert roboproctor.report(tmp_path / "saved.csv") == report(
        [row("a/1", "x", 1, cost_usd=0.5), row("a/2", "x", None)]
    )


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([row("a/1", "x", 1)] * 2, "two rows for x on a/1"),
        ([row("a/1", "x", 1) | {"outcome": "maybe"}], "line 1: outcome is 'maybe'"),
        ([row("a/1", "x", 1, seed=1.5)], "whole number"),
        ([row("a/1", "x", 0, stages_total=10**9)], "from 0 to 1000"),
        ([row("a/1", "x", 1, cost_usd=-1)], "cost_usd is -1"),
        ([{"task": "a/1"}], "has no 'agent'"),
    ],
)
def test_a_bad_table_is_refused_by_name(report, rows, complaint):
    with pytest.raises(BadInput, match=complaint):
        report(rows)


@pytest.mark.parametrize("damaged", ["methods/labels.json", "diagnoses/model.json"])
def test_the_command_advised_for_damaged_labels_or_diagnoses_works(tmp_path, provider, damaged):
    run = shutil.copytree(STORED, tmp_path / "my run")
    (run / damaged).parent.mkdir()
    (run / damaged).write_text("{")
    refusal = cli("report", run, status=2).stderr
    advised = shlex.split(re.search("`roboproctor (.*) -m MODEL`", refusal)[1])
    (run / damaged).unlink()
    provider.script = lambda heard: {"reason": "It stood still.", "success": False}
    cli(*advised, *provider.flags())
    assert bool(roboproctor.report(run)["diagnoses"]) == damaged.startswith("diagnoses")


def test_files_for_a_paper_keep_an_agents_name_as_text(table, tmp_path):
    name = "=1+1 <script>alert(1)</script> | \\input{x} & \x1b"
    rows = [
        failure(f"a/{t}", agent, 0, 2, seconds=t + 1) if t else row("a/0", agent, 1, seconds=0)
        for t in range(3)
        for agent in (name, "y")
    ]
    cli("report", table(rows), "-o", out := tmp_path / "paper")
    page = (out / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page and not re.search(r'(src|href)="[^#]', page)
    assert json.loads((out / "report.json").read_text())["concentration"]["tests"] == 2
    first = next(csv.DictReader((out / "tables/leaderboard.csv").open()))
    assert first["agent"].startswith("'=1+1") and float(first["rate (95%)"]) == pytest.approx(1 / 3)
    assert r"\textbackslash{}input\{x\} \&" in (out / "tables/leaderboard.tex").read_text()
    assert r"\<script\>alert(1)\</script\> \|" in (out / "tables/leaderboard.md").read_text()
    charts = {file.stem: ElementTree.parse(file) for file in (out / "charts").iterdir()}
    assert {"leaderboard", "overlap-1", "frontier-seconds-1"} == charts.keys()
    assert "something other than a report" in cli("report", table(rows), "-o", tmp_path, status=2).stderr
