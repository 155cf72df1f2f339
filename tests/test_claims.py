"""What counts as a claim of success, and how a failure says by how much."""

import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import roboproctor
from roboproctor.exam.analysis.claims import claims_success
from roboproctor.exam.attempt.record import ReadingRecord
from roboproctor.exam.attempt.shortfall import measured_and_needed
from support import PUCK_FILE

CLAIMS = (
    "done|Done!|Task complete|task_completed|SUCCESS|The task is done.|"
    "I have successfully placed the puck|All three stages are met|Goal reached|passed|yes|success: true|"
    "Finished with no errors|completed 3 of 3 stages|Done, without dropping the cube|"
    "Missed at first, but then succeeded|100% complete|Solved; final error 0.4 cm"
)
ADMISSIONS = (
    "completely failed|passed nothing, gave up|not done|Couldn\N{RIGHT SINGLE QUOTATION MARK}t finish|"
    "Task incomplete|unsuccessful|success: false|success=0|done, but the puck is not on the goal|"
    "partially complete|passed 0 of 3|completed 2/3 stages|Finished without success|I did my best, done|"
    "almost done|done?|passive|Failed. Done.|truest failure|yesterday|Finished: ran out of time|"
    "unable to complete the task|didnt pass|Done, but the cube fell off|"
    "It worked at first, but then failed|complete failure|60% complete|finished trying|"
)


@pytest.mark.parametrize(("texts", "expected"), [(CLAIMS, True), (ADMISSIONS, False)])
def test_an_admission_of_failure_is_no_claim_of_success(texts, expected):
    assert [text for text in texts.split("|") if claims_success(text) != expected] == []


def reading(value, relation, limit, unit):
    return ReadingRecord(what="it", value=value, relation=relation, limit=limit, unit=unit, met=False)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ((0.025, "<", 0.02, "m"), ("2.5 cm", "under 2 cm")),
        ((0.020004, "<=", 0.02, "m"), ("2.0004 cm", "at most 2 cm")),
        ((0.0123, "<", 0.005, "m"), ("12.3 mm", "under 5 mm")),
        ((1.234, ">", 3, "m"), ("1.23 m", "over 3 m")),
        ((12.345, "<", 0.05, "m/s"), ("1234 cm/s", "under 5 cm/s")),
        ((0.5, "<", math.radians(15), "rad"), ("28.6 deg", "under 15 deg")),
        ((0.5, "<", 0.2, "rad"), ("0.5 rad", "under 0.2 rad")),
        ((2, ">=", 3, ""), ("2", "at least 3")),
        ((0, "is", 1, ""), ("no", "yes")),
        ((None, "<", 1, "s"), ("not a finite number", "under 1 s")),
    ],
)
def test_a_reading_is_given_in_handy_units(given, words):
    assert measured_and_needed(reading(*given)) == words


@settings(max_examples=100, derandomize=True)
@given(st.floats(1e-3, 1e3), st.floats(1e-8, 1), st.sampled_from(["m", "rad", "s", ""]))
def test_a_value_over_its_limit_reads_as_over_it(limit, excess, unit):
    measured, needed = measured_and_needed(reading(limit * (1 + excess), "<", limit, unit))
    assert float(measured.split()[0]) > float(needed.split()[1])


def test_a_failures_reason_and_row_say_by_how_much(tmp_path):
    changed = "TASK = dataclasses.replace(TASK, stages=TASK.stages[1:])"
    (tmp_path / "task.py").write_text(f"{PUCK_FILE.read_text()}\nimport dataclasses\n{changed}\n")
    (record,) = roboproctor.run(tmp_path / "task.py", "noop", tmp_path / "run")
    (row,) = roboproctor.export(tmp_path / "run")
    distance, speed = json.loads(row["readings"])
    assert (distance["limit"], distance["met"], speed["met"]) == (0.05, False, True)
    measured = f"{100 * distance['value']:.3g} cm"
    assert record.reason.endswith(f"distance from the disc was {measured}, and had to be under 5 cm")
