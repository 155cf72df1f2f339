"""Submissions: what they leave out, that they stand for their runs, and that a hostile one does no harm."""

import io
import json
import pickle
import shutil
import stat
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up import new, store
from planted import FOREIGN_KEY, leaks, leaky_run

import roboproctor
from providers import KEY
from roboproctor import BadInput
from roboproctor.exam.runs import archive
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.redaction import Redactor
from roboproctor.exam.runs.replay import entries_of, replay_available, time_limit
from roboproctor.exam.runs.replay_cache import ReplayCache
from roboproctor.exam.runs.verifying import verify_run
from roboproctor.host.cache import cached, remove
from roboproctor.suites import suite
from support import PUCK, PUCK_FILE, cli, variant

pytestmark = pytest.mark.extensions
HEADER = {archive.HEADER: b'{"format": 1}'}


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """Unpack here. The suites' environments stay where they are."""
    for module in ("roboproctor.exam.runs.archive", "roboproctor.host.cache"):
        monkeypatch.setattr(f"{module}.submission_cache", lambda: tmp_path / "cache")
    for module in ("roboproctor.exam.runs.replay_cache", "roboproctor.host.cache"):
        monkeypatch.setattr(f"{module}.replay_cache", lambda: tmp_path / "replays")
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return leaky_run(tmp_path_factory.mktemp("submit"), seeds=4)


def members(file):
    with zipfile.ZipFile(file) as packed:
        return {name: packed.read(name) for name in packed.namelist()}


def pack(file, files):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as packed:
        for name, content in files.items():
            packed.writestr(name, content)
    return file


def as_is(run):
    """The files of a run as a forger would pack them, with nothing struck."""
    files = {str(file.relative_to(run)): file.read_bytes() for file in run.rglob("*") if file.is_file()}
    return HEADER | {name: content for name, content in files.items() if archive.MEMBER.fullmatch(name)}


def test_a_submission_holds_nothing_private_and_stands_for_its_run(run, tmp_path):
    assert leaks(as_is(run))
    file = tmp_path / "lab.zip"
    printed = json.loads(cli("submit", run, "-o", file, "--json").stdout)
    assert printed == {"file": str(file), "bytes": file.stat().st_size}
    assert not leaks(members(file), run.parent.parent)
    assert any(name.endswith("workspace/solve.py") for name in members(file))
    assert [replay.exact for replay in roboproctor.verify(file)] == [True] * 4
    (ours,), (theirs,) = (roboproctor.report(source)["rates"] for source in (run, file))
    assert ours | {"agent": ""} == theirs | {"agent": ""} and "[path-" in theirs["agent"]
    assert [row["seed"] for row in roboproctor.export(file)] == [0, 1, 2, 3]
    assert members(roboproctor.submit(file, tmp_path / "again.zip")) == members(file)


def test_edits_show_through_a_submission_and_no_pickle_is_loaded(run, tmp_path):
    class Bomb:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    copy = shutil.copytree(run, tmp_path / "run")
    edited, pickled, long, removed = sorted(copy.glob("attempts/*/*/*/*/*"))
    (edited / "output.txt").write_text("Edited, with /home/alice/x in it.")
    (pickled / "actions.npy").write_bytes(pickle.dumps(Bomb()))
    np.savez(pickled / "track.npz", poses=np.array([Bomb()]))
    record = json.loads((long / "record.json").read_text())
    (long / "record.json").write_text(json.dumps(record | {"steps": 10**6}))
    shutil.rmtree(removed)
    found = [" ".join(one.faults) for one in roboproctor.verify(roboproctor.submit(copy, tmp_path / "lab"))]
    assert "output.txt changed" in found[0] and "actions.npy cannot be read" in found[1]
    assert "more than the task allows" in found[2] and "has been removed" in found[3]
    assert not (tmp_path / "ran").exists()
    # Claiming an earlier version of the task gets no more steps verified.
    (long / "record.json").write_text(json.dumps(record | {"steps": 10**6, "task_version": 0}))
    folder = RunFolder(copy)
    (replay,) = replay_available(folder, [folder.record(long.relative_to(copy))], 1, None)
    assert not replay.exact and "by today's limits" in replay.problem


def test_a_replay_that_hangs_or_dies_is_not_replayed_and_the_others_go_on(tmp_path, monkeypatch):
    change = f"""
    def scene(seed, build=TASK.scene):
        if os.path.exists({str(tmp_path / "trouble")!r}):
            os.abort() if seed == 0 else time.sleep(600 * (seed == 1))
        return build(seed)

    TASK = dataclasses.replace(TASK, scene=scene)
    """
    roboproctor.run(variant(tmp_path, change), "noop", tmp_path / "run", seeds=3)
    (tmp_path / "trouble").touch()
    monkeypatch.setattr("roboproctor.exam.runs.replay.time_limit", lambda r, _: 1 if r.seed == 1 else 100)
    found = verify_run(tmp_path / "run", jobs=1, lenient=True)
    assert found.sound and [(one.exact, one.replayed, one.problem) for one in found.replays] == [
        (False, False, "not replayed: the replay broke off: the simulator's worker died"),
        (False, False, "not replayed: the replay broke off: it was stopped at its time limit of 1 s"),
        (True, True, None),
    ]
    assert [bool(one.faults) for one in roboproctor.verify(tmp_path / "run")] == [True, True, False]


@given(st.integers(), st.none() | st.floats())
def test_no_record_can_stretch_the_time_limit(steps, hz):
    assert time_limit(SimpleNamespace(steps=100, control_hz=20.0), PUCK) == 300 + 10 * (5 + PUCK.settle)
    limit = time_limit(SimpleNamespace(steps=steps, control_hz=hz), PUCK)
    assert 300 <= limit <= 300 + 10 * (PUCK.horizon + PUCK.settle)


def test_a_false_control_rate_gets_no_more_steps_played(tmp_path, monkeypatch):
    task = variant(tmp_path, "TASK = dataclasses.replace(TASK, horizon=1, settle=0)")
    roboproctor.run(task, "noop", tmp_path / "run")
    (attempt,) = tmp_path.glob("run/attempts/*/*/*/*/*")
    np.save(attempt / "actions.npy", np.zeros((2_000_000, 2)))  # Minutes of work.
    record = json.loads((attempt / "record.json").read_text())
    (attempt / "record.json").write_text(json.dumps(record | {"steps": 2_000_000, "control_hz": 1e9}))
    monkeypatch.setattr("roboproctor.exam.runs.replay.LEAST_SECONDS", 20)
    (replay,) = verify_run(tmp_path / "run", lenient=True).replays
    assert replay.problem == "the track differs"


def _reverify(run):
    """Return the first problem of each attempt, and how many replays were reused."""
    with ReplayCache() as earlier:
        replays = verify_run(run, lenient=True, earlier=earlier).replays
    return [replay.problem for replay in replays], len(earlier.reused)


def test_a_replay_is_reused_only_while_all_that_it_read_is_the_same(run, tmp_path, monkeypatch):
    (code := tmp_path / "code").mkdir()
    (code / "task.py").write_text("LIMIT = 1")
    monkeypatch.setattr("roboproctor.exam.runs.replay_cache._PACKAGE", code)
    copy = shutil.copytree(run, tmp_path / "run")
    assert _reverify(copy) == ([None] * 4, 0)
    with monkeypatch.context() as patch:
        patch.setattr(
            "roboproctor.exam.worker.pool.python_for", lambda _: pytest.fail("A simulator started.")
        )
        assert _reverify(copy) == ([None] * 4, 4)
        (code / "task.py").write_text("LIMIT = 2")
        with pytest.raises(pytest.fail.Exception):
            _reverify(copy)
        (code / "task.py").write_text("LIMIT = 1")
        with pytest.raises(pytest.fail.Exception):
            roboproctor.verify(copy)
        for name in ("installed_in", "metadata.distributions"):  # As if the packages were other ones.
            patch.setattr(f"roboproctor.exam.runs.replay_cache.{name}", lambda *_: {})
        with pytest.raises(pytest.fail.Exception):
            _reverify(copy)
    record, actions, track, log = sorted(copy.glob("attempts/*/*/*/*/*"))
    passed = json.loads((record / "record.json").read_text()) | {"outcome": "passed"}
    (record / "record.json").write_text(json.dumps(passed))
    np.save(actions / "actions.npy", -np.load(actions / "actions.npy"))
    np.savez(track / "track.npz", poses=np.load(track / "track.npz")["poses"] + 1)
    (log / "output.txt").write_text("Edited.")
    problems = ["the outcome differs", *["the track differs"] * 2]
    for _ in range(2):
        assert _reverify(copy) == ([*problems, "output.txt changed after the attempt was stored"], 1)
    monkeypatch.setattr("roboproctor.host.cache.cache_folder", lambda: tmp_path)
    assert [remove(one) for one in cached(["replays"])] == [True]
    assert not list(tmp_path.glob("replays/*/"))


def test_no_replay_is_kept_of_code_that_changed_meanwhile_or_may_read_other_files(tmp_path, monkeypatch):
    (code := tmp_path / "code").mkdir()
    monkeypatch.setattr("roboproctor.exam.runs.replay_cache._PACKAGE", code)
    monkeypatch.setattr("roboproctor.exam.runs.replay_cache.environment_of", lambda _: None)
    suites = [suite.Suite(name) for name in ("metaworld", "libero", str(PUCK_FILE))]
    with ReplayCache() as earlier:
        for one in suites:
            earlier.add(one, "first")
    with ReplayCache() as earlier:
        assert [earlier.holds(one, "first") for one in suites] == [True, False, False]
        earlier.add(suites[0], "second")
        (code / "task.py").touch()
    assert not ReplayCache().holds(suites[0], "second")
    (code / "task.py").unlink()
    assert not ReplayCache().holds(suites[0], "second")


def test_handed_in_programs_keep_their_renamed_authors(tmp_path):
    (tmp_path / "writer.py").write_text("import os; os.mkdir('handin'); open('handin/main.py', 'w')")
    agent, run = f"cmd:python {tmp_path}/writer.py", tmp_path / "run"
    roboproctor.run(PUCK_FILE, agent, run, isolation="none", hand_in=True)
    roboproctor.transfer(run, seeds=1, isolation="none")
    file = roboproctor.submit(run, tmp_path / "lab.zip")
    assert not leaks(members(file), tmp_path, "cmd-python-tmp")
    (row,) = roboproctor.report(file)["transfer"]
    assert (row["programs"], row["unseen"]["of"]) == (1, 1)
    assert [replay.faults for replay in roboproctor.verify(RunFolder(file).path / "transfer")] == [()]


def test_no_task_file_is_run_for_a_submission_even_from_the_cache(tmp_path):
    task = variant(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')")
    roboproctor.run(task, "noop", tmp_path / "run")
    (tmp_path / "ran").unlink()
    file = pack(tmp_path / "forged.zip", as_is(tmp_path / "run"))
    for source in (file, RunFolder(file).path):
        (replay,) = roboproctor.verify(source)
        assert (replay.replayed, replay.faults) == (False, ())
        for refused in (
            roboproctor.video,
            roboproctor.transfer,
            lambda run: roboproctor.export_harbor(run, tmp_path / "harbor"),
            lambda run: roboproctor.export_lerobot(run, tmp_path / "lerobot"),
            lambda run: roboproctor.run(PUCK_FILE, "noop", run),
        ):
            with pytest.raises(BadInput, match="submission"):
                refused(source)
    assert not (tmp_path / "ran").exists()


def test_a_plug_in_is_loaded_only_if_the_reader_names_it(tmp_path, monkeypatch):
    (package := tmp_path / "examples_suite").mkdir()
    shutil.copy(variant(tmp_path, f"open({str(tmp_path / 'ran')!r}, 'w')"), package / "__init__.py")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(suite, "_plug_ins", lambda: {"examples": "examples_suite"})
    monkeypatch.setattr("roboproctor.exam.runs.replay.named_suites", suite.named_suites.__wrapped__)
    run = store(tmp_path / "run", [new(1, task="examples/push-puck", source="examples")])
    folder = RunFolder(roboproctor.submit(run, tmp_path / "lab.zip"))
    with pytest.raises(BadInput, match="ROBOPROCTOR_TRUSTED_SUITES"):
        entries_of(folder.records(), folder)
    assert not (tmp_path / "ran").exists()
    monkeypatch.setenv("ROBOPROCTOR_TRUSTED_SUITES", "other,examples")
    assert list(entries_of(folder.records(), folder)) == ["examples/push-puck"]


def test_two_labs_files_of_one_name_stay_apart_and_so_do_their_agents(tmp_path, monkeypatch):
    files = []
    for lab, passed in (("a", 1), ("b", 0)):
        served = {"model": "big", "provider": "openai", "base_url": f"http://gpu-{lab}:8000/v1"}
        records = [new(passed, seed, **served) for seed in range(6)]
        files.append(roboproctor.submit(store(tmp_path / lab, records), tmp_path / f"from-{lab}/run.zip"))
    rates = roboproctor.report([*files, shutil.copy(files[0], tmp_path / "copy.zip")])["rates"]
    assert [(row["passed"], row["failed"]) for row in rates] == [(6, 0), (0, 6)]
    assert all("[server host-" in row["agent"] for row in rates)
    (comparison,) = roboproctor.compare([], *files)["comparisons"]
    assert comparison["difference"] == 1
    monkeypatch.setattr("roboproctor.host.cache.cache_folder", lambda: tmp_path)
    assert [remove(one) for one in cached(["submission"])] == [True, True]
    assert len(roboproctor.export(files[0])) == 6


def _link(name):
    member = zipfile.ZipInfo(name)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def _compressed(name, method):
    member = zipfile.ZipInfo(name)
    member.compress_type = method
    return member


ATTEMPT = "attempts/lab/reach/a/standard/seed0-repeat0"


@pytest.mark.parametrize(
    ("files", "why"),
    [
        ({"../escaped": ""}, "not a plain path"),
        ({f"{ATTEMPT}/workspace/{'../' * 9}escaped": ""}, "not a plain path"),
        ({"..\\escaped": ""}, "not a plain path"),
        ({"ABSOLUTE": ""}, "not a plain path"),
        ({f"{ATTEMPT}/workspace/{'a/' * 40}b": ""}, "not a plain path"),
        ({_link(f"{ATTEMPT}/output.txt"): "../../secret"}, "link"),
        ({f"{ATTEMPT}/workspace/a": "", f"{ATTEMPT}/workspace/a/b": ""}, "two entries"),
        ({"videos/lab/reach/a-standard-seed0-repeat0.mp4": ""}, "never writes"),
        ({"task.py": ""}, "never writes"),
        ({_compressed("stored.jsonl", zipfile.ZIP_BZIP2): ""}, "otherwise than by deflate"),
        ({"stored.jsonl": 40 * 2**20}, "times its size"),
        ({archive.HEADER: '{"format": 2}'}, "format 2.*Upgrade"),
        ({archive.HEADER: "[" * 5000}, "cannot be read"),
    ],
)
def test_a_hostile_archive_is_refused_and_writes_nothing(tmp_path, files, why):
    files = {
        str(tmp_path / "escaped") if name == "ABSOLUTE" else name: bytes(data)
        if isinstance(data, int)
        else data
        for name, data in files.items()
    }
    file = pack(tmp_path / "lab.zip", HEADER | {"run.json": "{}"} | files)
    with pytest.raises(BadInput, match=why):
        roboproctor.report(file)
    assert list(tmp_path.rglob("*")) == [file]


@pytest.mark.parametrize(
    ("limit", "value", "why"),
    [
        ("MAX_ARCHIVE_BYTES", 100, "over the limit"),
        ("MAX_UNPACKED_BYTES", 10, "unpacks to more"),
        ("MAX_ENTRIES", 2, "3 files"),
        ("MAX_ENTRIES", 4, "folders"),
        ("MAX_FILE_BYTES", 20, "for one file"),
        ("MAX_FILE_BYTES", 10_000, "track.npz' may unpack"),
    ],
)
def test_each_limit_holds(tmp_path, cache, monkeypatch, limit, value, why):
    np.savez_compressed(track := io.BytesIO(), poses=np.zeros(10_000))
    file = pack(tmp_path / "lab.zip", HEADER | {"run.json": "{}", f"{ATTEMPT}/track.npz": track.getvalue()})
    monkeypatch.setattr(archive, limit, value)
    with pytest.raises(BadInput, match=why):
        roboproctor.export(file)
    assert not list(cache.glob("*/"))


def test_an_archive_with_any_byte_changed_or_cut_short_is_read_or_refused(tmp_path):
    whole = roboproctor.submit(store(tmp_path / "run", [new(1)]), tmp_path / "lab.zip").read_bytes()
    refused = 0
    for at in range(4, len(whole), 5):
        for content in (whole[:at], whole[:at] + bytes([whole[at] ^ 0xFF]) + whole[at + 1 :]):
            (tmp_path / "bad.zip").write_bytes(content)
            try:
                assert len(RunFolder(tmp_path / "bad.zip").records()) == 1
            except BadInput:
                refused += 1
    assert refused > len(whole) / 5


def test_submit_overwrites_only_a_submission_and_follows_no_link(tmp_path):
    run = store(tmp_path / "run", [new(1)])
    (attempt,) = run.glob("attempts/*/*/*/*/*")
    (other := tmp_path / "notes.txt").write_text("Mine")
    (attempt / "output.txt").symlink_to(other)
    with pytest.raises(BadInput, match="not a submission"):
        roboproctor.submit(run, other)
    file = roboproctor.submit(run, roboproctor.submit(run, tmp_path / "lab.zip"))
    assert b"Mine" not in b"".join(members(file).values()) and other.read_text() == "Mine"


def test_a_run_that_compresses_too_well_still_opens(tmp_path, monkeypatch):
    run = store(tmp_path / "run", [new(1)])
    next(run.glob("attempts/*/*/*/*/*")).joinpath("output.txt").write_text("\n" * 300_000)
    monkeypatch.setattr(archive, "RATIO_FROM_BYTES", 1000)
    assert len(roboproctor.export(roboproctor.submit(run, tmp_path / "lab.zip"))) == 1


@pytest.mark.parametrize(
    "text",
    [
        'File "/srv/my SECRET/a b/x.py", line 3',
        "PATH=/usr/bin/env:/opt/SECRET/bin",
        r'{"out": "done\n/data/SECRET/x\n"}',
        "\x1b[32m/data/SECRET/x",
        "file:///data/SECRET/x.whl",
        "~/SECRET/x",
        "/v100/SECRET/x",
        '{"title": "scratch/SECRET/roboproctor-work-2e3y587e/workspace/frames/00000-front.png"}',
        r"done\n-scratch-SECRET-roboproctor-work-2e3y587e-workspace",
        "read lab/has space SECRET/runs/x/a.py or ../../lab/has space SECRET/b.py",
        "/workspace/SECRET/x.py",
        "/home/examinee/.claude/projects/-home-SECRET-lab/memory",
        r"C:\Users\SECRET\x.py",
        "/lab/has space SECRET/runs/x",
        "openpi:ws://SECRET:8000",
        "https://SECRET:pw@github.com/x",
        "https://api.openai.com/v1?key=SECRET0123456789",
        "Authorization: Bearer SECRET0123456789",
        'api_key = "SECRET0123456789"',
        "hf_SECRET0123456789abcdefghij",
        "-----BEGIN RSA PRIVATE KEY-----\nSECRET\n-----END RSA PRIVATE KEY-----",
        "cannot connect to SECRET-node:8000",
        "big [server secret-node:8000/team/SECRET/v1] or 10.1.2.3/SECRET/v1",
        "ssh me@SECRET-node.cs.uni.de",
        f"cut short: {KEY[:14]}...",
    ],
)
def test_what_is_struck(text):
    struck = Redactor(["http://secret-node:8000/v1", "/lab/has space SECRET/runs/x"])(text)
    assert "SECRET" not in struck and KEY[:12] not in struck


@pytest.mark.parametrize(
    "text",
    [
        "#!/usr/bin/env python\nx = a / b / c; y = (a)/b/c; z = a/b/c; 2>/dev/null",
        "HOME=/home/examinee PATH=/opt/robot/python/bin:/usr/local/bin:/usr/bin sh /home/examinee/view-image",
        "open('/workspace/frames/00000-front.png'); cd /workspace/handin; POST /v1beta/models",
        "threading.local(); body.com; scipy.io.loadmat; self.data.internal",
        'post(url + "/chat/completions"); f"{root}/a/b"; key = find_key_number(88)',
        "jax==10.3.2.106 at 1/20 s, in m/s/s; </b></p>; task-with-a-very-long-name-v2",
        "See https://github.com/google-deepmind/mujoco/issues/1. The panda is in metaworld/reach.",
    ],
)
def test_what_is_kept(text):
    assert Redactor(["http://panda:8000"], ordinary="A Panda arm.")(text) == text


def test_a_server_has_one_label_with_or_without_its_scheme():
    redactor = Redactor(["http://panda:8000/v1"], ordinary="A Panda arm.")
    label = redactor("panda:8000/v1")
    assert label.startswith("host-") and redactor("http://panda:8000/v1") == f"http://{label}"


PIECES = [
    "/home/al/x.py",
    "a/roboproctor-work-1/x.py",
    "/a/b",
    "http://gpu-7:80/v1",
    "gpu-7",
    "10.0.0.1",
    "gpu-7:80/a",
    KEY,
    FOREIGN_KEY,
    "x",
    "[",
    '"',
]


@given(st.lists(st.sampled_from(PIECES), max_size=6).map(" ".join), st.booleans())
def test_striking_twice_changes_nothing_more(text, loopback):
    redactor = Redactor(["http://gpu-7:80/v1"], loopback=loopback)
    assert redactor(struck := redactor(text)) == struck


@given(
    st.sets(st.sampled_from([f"a {KEY}", f"a {FOREIGN_KEY}", "a [key]", "a /x/y", "a /x/z", "a [key] (2)"]))
)
def test_names_that_differ_still_differ(names):
    assert len(set(Redactor().names(names).values())) == len(names)
