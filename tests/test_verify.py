"""`verify`: honest runs have no fault, and each edit that the files can show is named."""

import json
import shutil

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import roboproctor
from providers import Say
from roboproctor import BadInput
from roboproctor.critic import read_episodes
from roboproctor.exam.attempt.record import Record
from roboproctor.exam.runs import ledger, verifying
from roboproctor.exam.runs.audit.attempt import check_attempt
from roboproctor.exam.runs.folder import RunFolder, place_of
from roboproctor.exam.runs.replay import Replay
from scripted import AgentProvider
from support import PUCK_FILE, ROOT, cli, variant

WANDERER = """
import json, os, random, urllib.request, robot
body = json.dumps({"model": os.environ["MODEL"], "messages": [{"role": "user", "content": "Hi"}]})
urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body.encode()).read()
r = robot.connect()
draw, handles = random.Random(0), [r.save()]
def act():
    rows = [[draw.uniform(-0.6, 0), draw.uniform(-0.1, 0.1)]] * draw.randint(1, 4)
    r.act(rows, max(0, r.spec()["step"] + draw.randint(-2, 2)), wait=draw.random() < 0.5)
calls = [act, act, act, r.state, r.verdict, r.reset, lambda: handles.append(r.save())]
calls.append(lambda: r.load(draw.choice(handles)))
for _ in range(60):
    try:
        draw.choice(calls)()
    except robot.Refused:
        pass
r.act([[-0.1, 0]] * 3, wait=True)
r.finish("failed")
"""
PAUSED = "attempts/examples/push-puck/agent.py/standard+resets=9+state/seed0-repeat0"
OLD = "attempts/metaworld/reach/reference/standard/seed0-repeat0"


@pytest.fixture(scope="module")
def honest(tmp_path_factory, sandbox):
    root = tmp_path_factory.mktemp("honest")
    (root / "agent.py").write_text(WANDERER)
    with AgentProvider(lambda heard: Say("Hi")) as server:
        options = {"model": "mine", "base_url": server.url(), "price": "1,2", "allow": "state,resets=9"}
        roboproctor.run(PUCK_FILE, root / "agent.py", root / "run", seeds=2, **options)
        timed = {"settings": "realtime+noise", "slowdown": 2}
        roboproctor.run(PUCK_FILE, root / "agent.py", root / "run", **timed, **options)
    return root / "run"


@pytest.fixture
def run(honest, tmp_path):
    return shutil.copytree(honest, tmp_path / "run")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(ROOT / "tests" / "stored" / "run-1", tmp_path / "old")


@pytest.fixture
def no_replays(monkeypatch):
    def skip(folder, records, *_):
        return [Replay(record.task, str(place_of(record)), True, None) for record in records]

    monkeypatch.setattr(verifying, "replay_all", skip)


def edit(file, change):
    fields = json.loads(file.read_text())
    change(fields) if callable(change) else fields.update(change)
    file.write_text(json.dumps(fields))


def faults_in_logs(run, where):
    """Without the ledger, which a careful forger would write again."""
    folder = RunFolder(run)
    (record,) = [record for place, record in folder.stream() if place == where]
    return " | ".join(check_attempt(record, run / where, folder.manifest()))


def faults(run):
    return {one.attempt: " | ".join(one.faults) for one in roboproctor.verify(run) if one.faults}


def test_an_honest_run_has_no_fault_however_its_json_is_laid_out(run):
    edit(run / PAUSED / "record.json", {"time_limit": 1800})
    replays = roboproctor.verify(run)
    assert [(one.exact, one.replayed, one.faults) for one in replays] == [(True, True, ())] * len(replays)
    record = RunFolder(run).record(type(run)(PAUSED))
    assert min(record.resets, record.refusals, record.clipped, record.dropped, record.cost_usd) > 0


def test_a_run_of_the_first_exam_has_no_fault_and_says_what_it_cannot_show(old):
    printed = cli("verify", old).stdout
    assert "stored no plan" in printed and "cannot prove" in printed
    assert "may be missing" not in printed


EDITS = {
    "steps": 1,
    "simulated_steps": 1,
    "control_hz": 51,
    "seconds": 999,
    "calls": 1,
    "refusals": 99,
    "resets": 1,
    "clipped": 999,
    "dropped": 999,
    "claim": "all is well",
    "ended_by": "exit",
    "reason": "every stage was met when the agent exited",
    "model": "another",
    "cost_usd": 0.5,
    "input_tokens": 1,
    "output_tokens": 1,
    "cached_tokens": 77,
    "model_calls": 5,
    "unmetered_calls": 99,
    "effort": "high",
    "isolation": "landlock",
    "fingerprint": "0" * 16,
    "task_version": 99,
    "time_limit": 60,
    "slowdown": 2,
    "attempt_budget": 1,
    "blew_up": True,
    "gpu": "H100",
    "packages": {"torch": "2"},
}
NEW_EDITS = {"ceiling": True, "memory_limit": 64, "process_limit": 9, "program_hash": "0", "exam_version": 1}


@pytest.mark.parametrize(("field", "value"), (EDITS | NEW_EDITS).items())
def test_the_logs_contradict_an_edited_field(run, field, value):
    edit(run / PAUSED / "record.json", {field: value})
    assert field in faults_in_logs(run, PAUSED)


@pytest.mark.parametrize(("field", "value"), (EDITS | {"ceiling": False, "outcome": "failed"}).items())
def test_the_logs_contradict_an_edited_field_in_a_run_of_the_first_exam(old, field, value):
    assert not faults_in_logs(old, OLD)
    edit(old / OLD / "record.json", {field: value})
    assert field in faults_in_logs(old, OLD)


def test_no_value_in_a_record_or_a_call_crashes_the_checks(run):
    record, log = run / PAUSED / "record.json", run / PAUSED / "calls.jsonl"
    fields, calls = json.loads(record.read_text()), list(map(json.loads, log.read_text().splitlines()))
    manifest = RunFolder(run).manifest()

    @given(st.sampled_from(sorted(fields)), st.sampled_from(range(len(calls))), st.data())
    def check(field, line, data):
        odd = st.sampled_from([None, -1, 0, 1e308, 10**400, "", "load", [], True])
        call = calls[line] | {data.draw(st.sampled_from(sorted(calls[line]))): data.draw(odd)}
        log.write_text("\n".join(map(json.dumps, [*calls[:line], call, *calls[line + 1 :]])))
        try:
            edited = msgspec.json.decode(json.dumps(fields | {field: data.draw(odd)}), type=Record)
        except msgspec.ValidationError:
            edited = msgspec.convert(fields, Record)
        assert all(isinstance(fault, str) for fault in check_attempt(edited, run / PAUSED, manifest))

    check()


@pytest.mark.parametrize("name", ["calls.jsonl", "transcript.json", "TASK.md", "actions.npy", "track.npz"])
def test_a_log_that_is_missing_or_damaged_is_named(run, name):
    (file := run / PAUSED / name).write_bytes(file.read_bytes()[:90])
    assert f"{name} cannot be read" in faults_in_logs(run, PAUSED)
    file.unlink()
    assert f"{name} is missing" in faults_in_logs(run, PAUSED)


@pytest.mark.parametrize(
    ("setting", "says"),
    [
        ("standard+resets=9", "calls of state that were answered"),
        ("standard+resets=9+state+verdict", "calls of verdict that were forbidden"),
        ("standard+resets=2+state", "the limit on resets"),
        ("standard+noise+resets=9+state", "differ in noise"),
        ("standard+practice+resets=9+state", "differ in practice"),
        ("realtime+resets=9+state", "differ in the clock"),
    ],
)
def test_the_calls_and_the_brief_show_the_setting(run, setting, says):
    edit(run / PAUSED / "record.json", {"setting": setting})
    (run / (moved := PAUSED.replace("standard+resets=9+state", setting))).parent.mkdir()
    (run / PAUSED).rename(run / moved)
    assert says in faults_in_logs(run, moved)


def test_the_rows_must_be_those_that_the_calls_sent(run):
    for record in RunFolder(run).records():
        if record.outcome == "no_verdict":  # A busy host may lose the real-time clock.
            continue
        file = run / place_of(record) / "actions.npy"
        rows = np.load(file)
        rows[: record.steps] += 1e-9
        np.save(file, rows)
        assert "does not hold the rows of the act" in faults_in_logs(run, str(place_of(record)))


def test_what_only_the_task_or_a_replay_can_contradict(run):
    def change(fields):
        fields["stages"][0] |= {"category": "pose", "precise": True}
        fields |= {"family": "other", "level": 3, "robot": "Panda"}

    edit(run / PAUSED / "record.json", change)
    second = PAUSED.replace("seed0", "seed1")
    edit(run / second / "record.json", lambda fields: fields["stages"][0]["readings"][0].update(value=0.5))
    found = faults(run)
    for named in ("category of stage touch", "precise of stage touch", "family is", "level is", "robot is"):
        assert named in found[PAUSED]
    assert found[second].startswith("the readings differ")


@pytest.mark.usefixtures("no_replays")
class TestTheListOfAttempts:
    def test_any_edit_shows_in_the_ledger(self, run):
        edit(run / PAUSED / "record.json", {"worker_peak_mb": 1})
        assert faults(run) == {PAUSED: "record.json changed after the attempt was stored"}

    def test_a_deleted_attempt_is_a_fault_and_one_not_yet_sat_is_a_warning(self, run, caplog):
        shutil.rmtree(run / PAUSED)
        assert faults(run) == {PAUSED: "it had failed, and has been removed"}
        lines = (run / ledger.LEDGER).read_text().splitlines(keepends=True)
        (run / ledger.LEDGER).write_text("".join(line for line in lines if PAUSED not in line))
        assert faults(run) == {}
        assert f"planned 1 attempt of which it has no record, such as {PAUSED}" in caplog.text

    @pytest.mark.parametrize("where", [PAUSED, OLD])
    def test_a_copy_under_another_repeat(self, run, old, where):
        run = run if where == PAUSED else old
        copy = where.replace("repeat0", "repeat1")
        shutil.copytree(run / where, run / copy)
        assert faults(run) == {copy: f"it holds the record of {where}"}
        edit(run / copy / "record.json", {"repeat": 1, "started_at": 5})
        assert f"it is a copy of {where}" in faults(run)[copy]
        assert ("no command of this run asked" in faults(run)[copy]) == (where == PAUSED)

    @pytest.mark.parametrize("reason", [{}, {"reason": "the simulator's worker died"}])
    def test_a_verdict_relabelled_as_none(self, old, reason):
        edit(old / OLD / "record.json", {"outcome": "no_verdict", **reason})
        assert "it was judged as passed" in faults(old)[OLD]

    def test_spending_covers_the_records(self, run):
        (run / "spending.jsonl").unlink()
        assert list(faults(run)) == ["spending.jsonl"]

    def test_a_failure_that_was_deleted_and_sat_again_but_not_a_damaged_one(self, tmp_path, caplog):
        deleted, damaged = map(place_of, roboproctor.run(PUCK_FILE, "noop", tmp_path, seeds=2))
        shutil.rmtree(tmp_path / deleted)
        (tmp_path / damaged / "record.json").write_text("{")
        roboproctor.run(PUCK_FILE, "noop", tmp_path, seeds=2)
        assert faults(tmp_path) == {str(deleted): "it had failed, and was removed and sat again"}
        assert "A damaged record was set aside for 1 attempt" in caplog.text


def test_attempts_of_other_versions_of_a_task(tmp_path):
    """A suite's tasks move on while its name stays. For a task file, the manifest is made to say so."""
    run, task = tmp_path / "run", variant(tmp_path, "")
    failed, passed = roboproctor.run(task, ["noop", "reference"], run)

    def becomes(change):
        variant(tmp_path, change)
        fingerprint = roboproctor.suites.suite.Suite(str(task)).fingerprint
        edit(run / "run.json", {"tasks": {failed.task: fingerprint}})

    becomes(
        """
        stages = [TASK.stages[0], dataclasses.replace(TASK.stages[1], name="never", check=lambda _: False)]
        TASK = dataclasses.replace(
            TASK, version=9, stages=stages, instruction="New.", scene=lambda seed: scene(seed + 1),
            earlier_scenes={TASK.version: scene},
        )
        """
    )
    done = cli("verify", run)
    assert f"{place_of(passed)}: not replayed: it was made with version" in done.stdout
    assert "the stages differ" in done.stdout, "so its scene and track were those of its own version"
    episode = read_episodes(run)[1]
    assert (episode.task, list(episode.stages)) == (
        "Push the red puck onto the green disc.",
        ["touch", "push"],
    )
    roboproctor.export_lerobot(run, tmp_path / "dataset", size=32)  # It refuses a last state that differs.

    edit(run / place_of(passed) / "record.json", {"steps": 3})
    assert "steps is 3" in faults(run)[str(place_of(passed))]

    edit(run / place_of(failed) / "record.json", {"task_version": 10})
    assert not roboproctor.verify(run)[0].replayed
    with pytest.raises(BadInput, match=r"version 10 of examples/push-puck.*Upgrade"):
        roboproctor.video(run, agent="noop")
