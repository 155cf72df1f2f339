"""With an index, a report is always the one that the records give."""

import errno
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from made_up import MODEL, REQUIRED, STORED, exported, new, store

import roboproctor
from roboproctor import BadInput
from roboproctor.exam.analysis import (
    diagnoses,
    methods,
    report_index,
    report_inputs,
    reporting,
    sources,
    stamp_worker,
    stamps,
)
from roboproctor.exam.analysis.sources import read_attempts
from roboproctor.exam.runs.folder import RunFolder, place
from roboproctor.host.storage import INDEX, write_json

pytestmark = pytest.mark.extensions
ATTEMPTS = 4


@pytest.fixture(autouse=True, scope="module")
def surroundings(tmp_path_factory):
    """Small runs get an index, and a folder that tests may edit stands for the installed code."""
    root = tmp_path_factory.mktemp("surroundings")
    (root / "package").mkdir()
    (root / "package/tasks.py").write_text("version = 1")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ROBOPROCTOR_CACHE", str(root / "cache"))
        patch.setattr(report_inputs, "MIN_ATTEMPTS", 2)
        patch.setattr(report_index, "LOADED_AT", 2**63)
        patch.setattr(stamps, "PACKAGE", root / "package")
        yield


def make_run(folder):
    """Failed attempts: two plain ones, one with a practice scene, and one whose call log is lost."""
    run = store(folder / "run", [new(0, seed) for seed in range(ATTEMPTS)])
    for seed, attempt in enumerate(attempts_in(run)):
        (attempt / "TASK.md").write_text("$ROBOT_PRACTICE" if seed == 2 else "$ROBOT_SOCKET__")
        (attempt / "workspace/deep").mkdir(parents=True)
        (attempt / "workspace/deep/a.py").write_text("ROBOT_SOCKET__" if seed else "ROBOT_PRACTICE")
        (attempt / "transcript.json").write_text('{"steps": [{"tool_calls": "ROBOT_SOCKET__"}]}')
    (attempt / "calls.jsonl").unlink()
    return run


@pytest.fixture
def run(tmp_path):
    make_index(run := make_run(tmp_path))
    return run


def attempts_in(run):
    return sorted(run.glob("attempts/*/*/*/*/*"))


def outcome(function, run):
    """Return a report as text, so that order and types count too, or else the error."""
    try:
        return repr(function(run))
    except BadInput as error:
        return f"BadInput: {error}"


def from_records(run):
    return reporting.analyse(*read_attempts(run))


def uses_index(run):
    """Return whether a report is made without reading the attempts, and check that it is right."""
    reads = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sources, "read_attempts", lambda paths: reads.append(paths) or read_attempts(paths))
        assert outcome(roboproctor.report, run) == outcome(from_records, run)
    return not reads


def next_tick(folder):
    now = stamps.time_in(folder)
    while stamps.time_in(folder) == now:
        time.sleep(0.001)


def make_index(run):
    next_tick(run)
    roboproctor.report(run)
    assert uses_index(run)


def swap(file, one, other):
    """Swap two texts of one length in a file, and put its modification time back."""
    if file.is_file():
        before, text = file.stat(), file.read_text()
        file.write_text(text.replace(one, other) if one in text else text.replace(other, one))
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
        assert file.stat().st_size == before.st_size


def add(run, record):
    folder = run / place(*(record[key] for key in REQUIRED[:5]))
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    (folder / "record.json").write_text(json.dumps(record))


def started_at(attempt):
    return json.loads((attempt / "record.json").read_text())["started_at"]


def label(run, attempt):
    said = methods.MethodLabel(methods.SEARCH, "", f"model{time.time_ns()}", False, started_at(attempt))
    (run / "methods").mkdir(exist_ok=True)
    write_json(run / methods.LABELS, methods.MethodLabels(labels={str(attempt.relative_to(run)): said}))


def diagnose(run, attempt):
    said = diagnoses.Explanation(False, "reach", "", started_at(attempt))
    diagnoses.store(run, "critic", {str(attempt.relative_to(run)): said})


def plan(run, _):
    grid = {"tasks": ["lab/reach"], "agents": ["agent.py"], "settings": ["standard"], "first_seed": 0}
    manifest = json.loads((run / "run.json").read_text())
    write_json(run / "run.json", manifest | {"planned": [grid | {"seeds": 9, "repeats": 1}]})


def practise(attempt, file):
    swap(attempt / file, "ROBOT_PRACTICE", "ROBOT_SOCKET__")


def add_program(_, attempt):
    (attempt / "workspace/deep").mkdir(parents=True, exist_ok=True)
    (attempt / "workspace/deep/b.py").write_text("ROBOT_PRACTICE")


def transfer(run, attempt):
    shutil.rmtree(run / "transfer", ignore_errors=True)
    store(run / "transfer", [new(1, 100, handed_in_by=str(attempt.relative_to(run)))])


def hand_in(_, attempt):
    (attempt / "workspace/handin").mkdir(parents=True, exist_ok=True)
    (attempt / "workspace/handin/main.py").touch()


def transfer_further(run, attempt):
    add(run / "transfer", new(0, 101, handed_in_by=str(attempt.relative_to(run))))


def fail_transfers(run, _):
    for attempt in attempts_in(run / "transfer"):
        swap(attempt / "record.json", '"passed"', '"failed"')


def copy_over(_, attempt):
    """Replace a record with an edited copy that has its size and modification time."""
    swap(copy := Path(shutil.copy2(attempt / "record.json", attempt / "copy")), '"failed"', '"passed"')
    copy.replace(attempt / "record.json")


CHANGES = {
    # Each with the attempt of `make_run` at which it is sure to change the report.
    "edit a record": (0, lambda run, one: swap(one / "record.json", '"failed"', '"passed"')),
    "damage a record": (0, lambda run, one: swap(one / "record.json", '"outcome"', '"OUTCOME"')),
    "copy over a record": (0, copy_over),
    "delete an attempt": (0, lambda run, one: shutil.rmtree(one)),
    "replace an attempt": (0, lambda run, one: add(run, new(1, int(one.name[4])))),
    "add an attempt": (0, lambda run, one: add(run, new(1, 7))),
    "add a task": (0, lambda run, one: add(run, new(1, task="shop/lift"))),
    "move an attempt": (0, lambda run, one: one.rename(one.with_name(f"{one.name}0"))),
    "edit the calls": (0, lambda run, one: swap(one / "calls.jsonl", '"act"', '"ACT"')),
    "delete the calls": (0, lambda run, one: (one / "calls.jsonl").unlink(missing_ok=True)),
    "restore the calls": (3, lambda run, one: shutil.copy2(MODEL / "calls.jsonl", one)),
    "edit the brief": (0, lambda run, one: practise(one, "TASK.md")),
    "delete the brief": (0, lambda run, one: (one / "TASK.md").unlink(missing_ok=True)),
    "edit a program": (2, lambda run, one: practise(one, "workspace/deep/a.py")),
    "add a program": (2, add_program),
    "edit the transcript": (2, lambda run, one: practise(one, "transcript.json")),
    "plan more": (0, plan),
    "label": (3, label),
    "diagnose": (0, diagnose),
    "transfer": (0, transfer),
}
LATER_CHANGES = {
    "edit the manifest": (0, lambda run, one: swap(run / "run.json", '"seeds": 9', '"seeds": 8')),
    "edit the labels": (0, lambda run, one: swap(run / methods.LABELS, "search", "SEARCH")),
    "delete the labels": (0, lambda run, one: shutil.rmtree(run / "methods", ignore_errors=True)),
    "edit the diagnoses": (0, lambda run, one: [swap(f, "false", " true") for f in diagnoses.files_in(run)]),
    "delete the diagnoses": (0, lambda run, one: shutil.rmtree(run / "diagnoses", ignore_errors=True)),
    "edit a transfer": (0, fail_transfers),
    "transfer further": (0, transfer_further),
    "delete the transfer": (0, lambda run, one: shutil.rmtree(run / "transfer", ignore_errors=True)),
    "delete a handed-in program": (0, lambda run, one: (one / "workspace/handin/main.py").unlink(True)),
}
EVERY_CHANGE = CHANGES | LATER_CHANGES


def change(run, name):
    at, apply = EVERY_CHANGE[name]
    apply(run, attempts_in(run)[at])


def make_full_run(folder):
    """The run of `make_run`, with a plan, labels, diagnoses and a transfer."""
    hand_in(run := make_run(folder), attempts_in(run)[0])
    for name in ("plan more", "label", "diagnose", "transfer"):
        change(run, name)
    return run


@pytest.mark.parametrize("name", EVERY_CHANGE)
def test_each_change_shows_in_the_next_report(tmp_path, name):
    run = (make_full_run if name in LATER_CHANGES else make_run)(tmp_path)
    make_index(run)
    before = outcome(roboproctor.report, run)
    change(run, name)
    assert not uses_index(run) and outcome(roboproctor.report, run) != before


def test_every_file_that_a_report_looks_at_is_watched(tmp_path, monkeypatch):
    """This fails for a new analysis that reads a file which `report_inputs` does not list."""
    run, looked_at = make_full_run(tmp_path), set()

    def noting(function):
        return lambda path, *rest, **named: looked_at.add(Path(path)) or function(path, *rest, **named)

    with monkeypatch.context() as patch:
        patch.setattr("builtins.open", noting(open))
        for module, name in ((io, "open"), (os, "open"), (os, "stat"), (os, "scandir"), (os, "listdir")):
            patch.setattr(module, name, noting(getattr(module, name)))
        from_records(run)
    watched = {
        run / os.fsdecode(folder) / os.fsdecode(file)
        for watch in report_inputs.watches(run)
        for folder in watch.folders
        for file in [b".", *watch.files]
    }
    inside = {path for path in looked_at if path.is_relative_to(run)}
    assert {"record.json", "calls.jsonl", "a.py", "main.py", "labels.json"} <= {path.name for path in inside}
    assert inside <= watched


@pytest.mark.parametrize("name", ["edit a record", "add an attempt", "add a task", "edit a program"])
def test_other_processes_see_a_change_too(run, monkeypatch, name):
    answers, in_process = [], stamps._stamp_in_process
    monkeypatch.setattr(stamps, "FILES_A_PROCESS", 4)
    monkeypatch.setattr(stamps, "usable_cores", lambda: 3)
    monkeypatch.setattr(stamps, "_stamp_in_process", lambda *a: answers.append(one := in_process(*a)) or one)
    assert uses_index(run) and len(answers) == 2 and all(answers)
    change(run, name)
    assert not uses_index(run)


@pytest.mark.parametrize("program", [None, "raise SystemExit(1)", "pass"])
def test_the_share_of_a_process_that_fails_is_checked_all_the_same(run, tmp_path, monkeypatch, program):
    monkeypatch.setattr(stamps, "FILES_A_PROCESS", 4)
    monkeypatch.setattr(stamps, "usable_cores", lambda: 3)
    monkeypatch.setattr(stamp_worker, "__file__", str(file := tmp_path / "worker.py"))
    if program:
        file.write_text(program)
    assert uses_index(run)


def test_a_file_that_cannot_be_looked_at_is_never_taken_for_unchanged(run):
    (calls := attempts_in(run)[3] / "calls.jsonl").symlink_to(calls)
    next_tick(run)
    assert not uses_index(run) and not uses_index(run)


COMMAND = """
import atexit, pathlib, sys
from roboproctor import cli
from roboproctor.exam.analysis import report_index, stamps
report_index.LOADED_AT, stamps.PACKAGE = 2**63, pathlib.Path(sys.argv.pop())
atexit.register(lambda: print("numpy" in sys.modules, file=sys.stderr))
cli.main()
"""


def test_the_command_prints_the_same_from_an_index_and_imports_no_analysis(tmp_path):
    make_index(run := make_full_run(tmp_path))
    done = subprocess.run(
        [sys.executable, "-c", COMMAND, "report", run, "--json", stamps.PACKAGE],
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == (json.dumps(from_records(run), indent=2) + "\n", "False\n")


@settings(max_examples=40)
@given(st.lists(st.tuples(st.sampled_from(list(EVERY_CHANGE)), st.integers(0, 9), st.booleans()), max_size=6))
def test_any_changes_give_the_report_that_no_index_would(steps):
    with tempfile.TemporaryDirectory() as folder:
        make_index(run := make_run(Path(folder)))
        for name, at, wait in steps:
            if attempts := attempts_in(run):
                EVERY_CHANGE[name][1](run, attempts[at % len(attempts)])
            if wait:
                next_tick(run)
            assert outcome(roboproctor.report, run) == outcome(from_records, run)
        assert outcome(roboproctor.report, run) == outcome(from_records, run)


@pytest.mark.parametrize(
    "release",
    [
        lambda patch: swap(stamps.PACKAGE / "tasks.py", "= 1", "= 2"),
        lambda patch: (stamps.PACKAGE / "suite.py").touch(),
        lambda patch: patch.setattr(stamps, "__version__", "99.0"),
        lambda patch: patch.setattr(sys, "version", "3.99"),
    ],
    ids=["an edited task", "a new suite", "our version", "Python"],
)
def test_another_release_makes_its_own_index(run, release, monkeypatch):
    release(monkeypatch)
    assert not uses_index(run) and uses_index(run)


def test_code_that_changed_under_a_running_program_neither_reads_nor_writes_an_index(run, monkeypatch):
    monkeypatch.setattr(report_index, "LOADED_AT", 0)
    assert not uses_index(run)
    (run / INDEX).unlink()
    assert not uses_index(run) and not (run / INDEX).exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-1],
        lambda content: content + b"\0",
        lambda content: content.replace(b"index 2\n", b"index 3\n"),
        lambda content: content.replace(b"passed\0", b"passed\4"),
        lambda content: b"SQLite format 3\0",
    ],
    ids=["empty", "cut short", "longer", "newer", "edited", "foreign"],
)
def test_a_bad_index_is_rebuilt(run, damage):
    sound = (run / INDEX).read_bytes()
    (run / INDEX).write_bytes(damage(sound))
    assert not uses_index(run) and (run / INDEX).read_bytes() == sound


def test_an_index_of_an_older_format_is_rebuilt_silently(run, capsys, caplog):
    sound = (run / INDEX).read_bytes()
    body = msgspec.msgpack.encode({"code": "", "run": "", "with_practice": [], "report": {"attempts": 0}})
    (run / INDEX).write_bytes(b"roboproctor index 1\n" + report_index._signature(body) + body)
    assert not uses_index(run) and (run / INDEX).read_bytes() == sound
    assert capsys.readouterr() == ("", "") and not caplog.records


def test_a_folder_that_holds_only_an_index_can_be_run_in_again(run):
    shutil.rmtree(run / "attempts")  # As `rm -r RUN/*` does, which leaves hidden files.
    (run / "run.json").unlink()
    with pytest.raises(BadInput, match="not a run folder"):
        roboproctor.report(run)
    with RunFolder(run).writing():
        assert (run / INDEX).exists()


def test_an_index_that_is_no_plain_file_is_not_opened_or_written_through(run, tmp_path):
    (other := tmp_path / "other").write_text("mine")
    for make in (os.mkfifo, lambda file: file.symlink_to(other)):
        (run / INDEX).unlink()
        make(run / INDEX)
        assert not uses_index(run) and uses_index(run) and other.read_text() == "mine"
    (run / INDEX).unlink()
    (run / INDEX).mkdir()
    assert not uses_index(run) and not list(run.glob("*.draft"))


def test_the_index_of_a_copy_or_of_another_user_is_not_used(run, tmp_path, monkeypatch):
    assert not uses_index(shutil.copytree(run, tmp_path / "copy"))
    shutil.rmtree(run)
    assert not uses_index((tmp_path / "copy").rename(run))
    make_index(run)
    monkeypatch.setenv("ROBOPROCTOR_CACHE", str(tmp_path / "theirs"))
    assert not uses_index(run)


def test_no_index_is_kept_where_it_cannot_be_written(tmp_path, monkeypatch, capsys, caplog):
    next_tick(run := make_run(tmp_path))
    with monkeypatch.context() as patch:
        patch.setenv("ROBOPROCTOR_CACHE", str(run / "run.json/cache"))
        assert not uses_index(run)
    real_open = os.open

    def read_only(path, flags, *rest, **named):  # Permissions would not stop root.
        if flags & (os.O_WRONLY | os.O_RDWR) and Path(path).is_relative_to(run):
            raise OSError(errno.EROFS, "Read-only file system")
        return real_open(path, flags, *rest, **named)

    monkeypatch.setattr(os, "open", read_only)
    assert not uses_index(run) and not list(run.glob(".*"))
    assert capsys.readouterr() == ("", "") and not caplog.records


@pytest.mark.parametrize("now", [None, "that of the last change"])
def test_no_index_is_kept_if_a_change_time_could_recur(tmp_path, monkeypatch, now):
    run = make_run(tmp_path)
    last_change = stamps.of_files(run, report_inputs.watches(run)).changed_at
    monkeypatch.setattr(stamps, "time_in", lambda _: now and last_change)
    assert not uses_index(run) and not (run / INDEX).exists()


def test_a_change_during_a_report_is_not_indexed(tmp_path):
    next_tick(run := make_run(tmp_path))

    def interrupted():
        change(run, "diagnose")
        return from_records(run)

    report_index.make_and_store(run, interrupted, report_inputs.watches)
    change(run, "delete the diagnoses")
    assert not uses_index(run)


def test_reports_at_once_beside_a_writer_leave_one_sound_index(tmp_path):
    run = make_run(tmp_path)
    with RunFolder(run).writing(), ThreadPoolExecutor(4) as pool:
        next_tick(run)
        assert set(map(repr, pool.map(roboproctor.report, [run] * 8))) == {repr(from_records(run))}
    assert uses_index(run) and {file.name for file in run.glob(".*")} == {INDEX, ".lock"}


def test_a_path_that_is_not_utf8_is_watched_too(tmp_path):
    (folder := tmp_path / os.fsdecode(b"\xff")).mkdir()
    make_index(run := make_run(folder))
    (attempts_in(run)[2] / "workspace" / folder.name).write_text("ROBOT_PRACTICE")
    assert not uses_index(run)
    make_index(run)


def test_small_runs_and_merged_reports_have_no_index(tmp_path, monkeypatch):
    next_tick(run := make_run(tmp_path))
    assert not uses_index([run, exported(run)])
    monkeypatch.setattr(report_inputs, "MIN_ATTEMPTS", ATTEMPTS + 1)
    assert not uses_index(run) and not (run / INDEX).exists()
    monkeypatch.setattr(report_inputs, "MIN_ATTEMPTS", ATTEMPTS)
    make_index(run)


def test_a_submission_has_no_index_and_is_given_none(tmp_path):
    make_index(run := shutil.copytree(STORED, tmp_path / "run"))
    file = roboproctor.submit(run, tmp_path / "lab.zip")
    with zipfile.ZipFile(file) as archive:
        assert INDEX not in archive.namelist()
    next_tick(unpacked := RunFolder(file).path)
    assert not uses_index(file) and not uses_index(unpacked) and not (unpacked / INDEX).exists()
    with zipfile.ZipFile(file, "a") as archive:
        archive.write(run / INDEX, INDEX)
    with pytest.raises(BadInput, match="submit never writes"):
        roboproctor.report(file)
