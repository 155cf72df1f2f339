"""Folders written by earlier releases open whole. The files under stored/ are never edited."""

import roboproctor
from support import ROOT

STORED = ROOT / "tests" / "stored"


def test_a_run_of_format_1():
    rows = roboproctor.export(STORED / "run-1")
    assert [(row["agent"], row["outcome"], row["failed_stage"]) for row in rows] == [
        ("noop", "failed", "reach"),
        ("reference", "passed", None),
    ]
    assert [rate["rate"] for rate in roboproctor.report(STORED / "run-1")["rates"]] == [0, 1]
