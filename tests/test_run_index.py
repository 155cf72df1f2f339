"""The viewer's index of a run ends with the attempts that `report` counts, and with none from outside."""

import threading
import time

import pytest
from made_up import new, partly_unlistable, store

import roboproctor
from roboproctor.exam.analysis import rates
from roboproctor.viewer.index import RunIndex
from roboproctor.viewer.site import Site

pytestmark = pytest.mark.extensions


def read_whole(run):
    index = RunIndex(Site(run), run, closed := threading.Event())
    while index.snapshot().reading:
        time.sleep(0.01)
    closed.set()
    return index.snapshot()


def test_its_leaderboard_is_the_reports(tmp_path):
    records = [new((1, 0, None)[seed % 3], seed, agent=agent) for seed in range(7) for agent in "ab"]
    run = store(tmp_path / "run", records)
    assert rates.leaderboard(read_whole(run).attempts) == roboproctor.report(run)["rates"]


@pytest.mark.parametrize("linked", ["*/*/*", "*/*/*/*/*", "*/*/*/*/*/record.json", "*/*/*/*/*/calls.jsonl"])
@pytest.mark.parametrize(("target", "attempts"), [("outside", 0), ("run/inside", 1)])
def test_a_link_is_followed_only_inside_the_folder(tmp_path, linked, target, attempts):
    run = store(tmp_path / "run", [new(1)])
    (path,) = run.glob(f"attempts/{linked}")
    path.symlink_to(path.rename(tmp_path / target))
    assert len(read_whole(run).attempts) == attempts


def test_a_folder_that_cannot_be_listed_is_named(tmp_path, monkeypatch):
    run = partly_unlistable(tmp_path / "run", monkeypatch)
    assert "attempts/shut cannot be read" in read_whole(run).notes[0]
