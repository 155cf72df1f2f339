"""Files as people save them give the same rows, or a message that names the cause."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roboproctor import BadInput
from roboproctor.tables import Row, read_table, stream_table

SAME = {
    "plain.csv": "task,score\nOpen it,0.5\nShut it,1\n",
    "excel.csv": "\ufeffsep=;\r\nTask;Score;;\r\nOpen it;0,5;;\r\n;;;\r\nShut it;1;;\r\n",
    "titled.csv": "[draft] Scores, week 3\n\n TASK , Score\n Open it , 50%\n\nTASK,Score\nShut it,1.0",
    "pasted.csv": "```csv\ntask,score\nOpen it,\uff10.\uff15\nShut it,1\nTotal,1.5\n```\n",
    "tabs.txt": "\tscore\ttask\r0\t.5\tOpen it\r1\t1e0\tShut it\r",
    "lines.jsonl": '\ufeff{"Task": "Open it", "score": "0.5"}\r\n\r\n{"task": "Shut it", "score": 1}\n',
    "list.json": '[{"task": "Open it",\n"score": 0.5}, {"task": "Shut it", "score": 1}]',
    "wrapped.json": '{"rows": [{"task": "Open it", "score": 0.5}, {"task": "Shut it", "score": 1}]}',
}


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return [
        (row.required("task"), row.number("score")) for row in read_table(tmp_path / name, ["task", "score"])
    ]


@pytest.mark.parametrize("name", SAME)
def test_the_same_rows_however_they_were_saved(tmp_path, name):
    assert read(tmp_path, name, SAME[name]) == [("Open it", 0.5), ("Shut it", 1.0)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "", "has no rows"),
        ("a.csv", "task,points\nA,1", "names these columns: task, score"),
        ("a.csv", "task,score,Score\nA,1,0", "two columns called 'score'"),
        ("a.csv", "task,score\nA,1\nLift, then pour,1", "line 3: more cells than columns"),
        ("a.csv", 'task,score\nA,1\n"B,1\nC,0\n', "quote"),
        ("a.csv", "task;score\nA;1,234", "line 2: score is '1,234'.*no thousands separator"),
        ("a.csv", "task,score\nA,inf", "must be a number"),
        ("a.csv", "task,score\n,1", "line 2: task is empty"),
        ("a.csv", "task,score\nCafé,1".encode("cp1252"), "Save it as UTF-8"),
        ("a.jsonl", '{"task": "A", "score": 1}\n\n{"task": ', "line 3: this is not valid JSON"),
        ("a.jsonl", '{"task": "A", "score": true}', "must be a number"),
        ("a.jsonl", '# Scores\n{"task": "A", "score": 1}', "line 1: this is not valid JSON"),
        ("a.jsonl", '{"task": "A"}', "has no 'score'"),
        ("a.json", "[1]", "item 1: a row must be a JSON object"),
        pytest.param("a.json", "[" * 100_000, "not valid JSON", id="deep"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, name, content, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    "cell", [[0, 0.5, 1], "[0, 0.5, 1]", "[0,0.5,1]", "[0.  0.5 1. ]", "0;0,5;1", "0|.5|1"]
)
def test_lists_in_a_cell(cell):
    assert Row(None, "", 1, {"progress": cell}).numbers("progress") == [0, 0.5, 1]


@given(
    st.lists(st.text(st.sampled_from('ab,;|\t"\n é'), min_size=1).map(str.strip).filter(bool), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_any_text_survives_any_separator(tmp_path_factory, tasks, separator):
    file = io.StringIO()
    csv.writer(file, delimiter=separator).writerows([("task", "score"), *((task, 1) for task in tasks)])
    assert read(tmp_path_factory.getbasetemp(), "any.csv", file.getvalue()) == [(task, 1) for task in tasks]


def test_a_row_is_streamed_before_the_rest_is_parsed(tmp_path):
    (table := tmp_path / "a.csv").write_text("task,score\nOpen it,0.5\nShut it,1,2,3\n")
    rows = stream_table(table, ["task", "score"])
    assert next(rows).number("score") == 0.5
    with pytest.raises(BadInput, match="line 3: more cells"):
        next(rows)


@given(st.lists(st.sampled_from(["1", "0.5", "0,89", "1,016", "x"]), min_size=1, max_size=5))
def test_decimal_commas_go_by_the_whole_file_in_any_order(tmp_path_factory, cells):
    (table := tmp_path_factory.getbasetemp() / "commas.csv").write_text("a;b\n" + ";y\n".join([*cells, ""]))
    commas = "0,89" in cells and "0.5" not in cells
    found = [(row.cells["a"], row.decimal_commas) for row in stream_table(table, ["a", "b"])]
    assert found == [(cell, commas) for cell in cells]
