"""Real programs in the real sandbox: the examinee cannot reach the answer, and cannot outstay its attempt."""

import importlib.util
import json
import os
import select
import socket
import sys
import uuid
from contextlib import ExitStack
from pathlib import Path

import py_landlock
import pytest

import roboproctor
from roboproctor.exam.runs.folder import place_of
from roboproctor.exam.sandbox.choice import SANDBOXES
from roboproctor.host import gpu
from support import PUCK_FILE, ROOT, cli, living, sit

pytestmark = pytest.mark.usefixtures("sandbox")
both = pytest.mark.parametrize("isolation", ["bwrap", "landlock"])


def findings(tmp_path, program, **options):
    """Run a program in the sandbox, and return what it left in its dictionary `found`."""
    record, folder = sit(
        tmp_path, f"import json, os\nfound = {{}}\nif True:\n{program}\nprint(json.dumps(found))", **options
    )
    output = (folder / "output.txt").read_text()
    assert (record.isolation, record.exit_code) == (options.get("isolation", "bwrap"), 0), output
    return json.loads(output.splitlines()[-1])


@pytest.mark.parametrize("setting", ["standard", "privileged"])
def test_no_checks_or_experts_anywhere_in_reach(tmp_path, setting):
    program = """
        import importlib.util, subprocess
        names = ["numpy", "scipy", "PIL", "robot", "mujoco", "roboproctor", "metaworld", "pytest"]
        found["modules"] = [name for name in names if importlib.util.find_spec(name)]
        search = "find / -path /proc -prune -o ( -iname *metaworld* -o -iname *roboproctor* "
        search += "-o -iname *sawyer* -o -name record.json ) -print"
        found["files"] = subprocess.run(search.split(), capture_output=True, text=True).stdout
        found["workspace"] = sorted(os.listdir())
    """
    found = findings(tmp_path, program, task="metaworld/reach", settings=setting)
    assert found["modules"] == ["numpy", "scipy", "PIL", "robot"] + ["mujoco"] * (setting == "privileged")
    assert found["files"] == ""
    assert found["workspace"] == ["TASK.md", "agent.py"]


def test_no_host_files_variables_processes_or_other_attempts(tmp_path, monkeypatch):
    monkeypatch.setenv("MADE_UP_KEY", "made-up-secret")
    (secret := tmp_path / "secret.txt").write_text("made-up-secret")
    (earlier,) = roboproctor.run(PUCK_FILE, "cmd:echo note | tee note /tmp/note ~/note", tmp_path / "run")
    note = tmp_path / "run" / place_of(earlier) / "workspace" / "note"
    paths = [secret, note, PUCK_FILE, ROOT / "pyproject.toml", roboproctor.__file__, json.__file__]
    assert all(map(os.path.exists, paths))
    program = f"""
        paths = {list(map(str, paths))} + ["/tmp/note", "/home/examinee/note"]
        found["visible"] = [path for path in paths if os.path.exists(path)]
        pids = [name for name in os.listdir("/proc") if name.isdigit()]
        found["processes"] = len(pids)
        found["variables"] = " ".join(os.environ.values())
        for pid in pids:
            if os.access(f"/proc/{{pid}}/environ", os.R_OK):
                found["variables"] += open(f"/proc/{{pid}}/environ").read()
        places = ["/", "/usr/lib", "/dev", os.sys.prefix, "/tmp", "."]
        found["writable"] = [place for place in places if os.access(place, os.W_OK)]
        capabilities = open("/proc/self/status").read().split("CapEff:")[1].split()[0]
        found["rights"] = [os.getuid(), int(capabilities, 16)]
    """
    found = findings(tmp_path, program)
    assert found["visible"] == [json.__file__]  # The standard library, which its Python needs.
    assert "made-up-secret" not in found["variables"]
    assert (found["processes"], found["writable"], found["rights"]) == (2, ["/tmp", "."], [1000, 0])


def test_the_base_pythons_packages_are_hidden(tmp_path):
    program = f"""
        import glob
        found["packages"] = glob.glob("{sys.base_prefix}/lib/python*/*-packages/*")
        found["packages"] += glob.glob("/usr/lib/python*/*-packages/*")
    """
    assert findings(tmp_path, program) == {"packages": []}


@both
def test_no_listener_on_the_host_is_in_reach(tmp_path, isolation):
    name, path = f"\0roboproctor-test-{uuid.uuid4()}", str(tmp_path / "s")
    with ExitStack() as listeners:
        tcp = listeners.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = listeners.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        for address in (name, path):
            listeners.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        program = f"""
        import contextlib, socket
        ways = {{
            "tcp": lambda: socket.socket().connect({tcp.getsockname()}),
            "multipath": lambda: socket.socket(proto=262).connect({tcp.getsockname()}),
            "fast open": lambda: socket.socket().sendto(b"!", socket.MSG_FASTOPEN, {tcp.getsockname()}),
            "udp": lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"!", {udp.getsockname()}),
            "abstract": lambda: socket.socket(socket.AF_UNIX).connect({name!r}),
            "path": lambda: socket.socket(socket.AF_UNIX).connect({path!r}),
        }}
        for way, reach in ways.items():
            with contextlib.suppress(OSError):
                found[way] = reach()
        """
        reached = set(findings(tmp_path, program, isolation=isolation)) - {"udp"}
        assert not select.select([tcp, udp], [], [], 0)[0]
    needs = {"abstract": 6, "path": 9} if isolation == "landlock" else {}
    assert reached == {way for way, version in needs.items() if py_landlock.get_abi_version() < version}


@pytest.mark.parametrize("isolation", ["bwrap", "landlock", "none"])
@pytest.mark.parametrize(
    ("ending", "ended_by"),
    [("true", "exit"), ("sleep 60", "time_limit"), ("robot finish; sleep 60", "finish")],
)
def test_no_process_is_left_after_the_end(tmp_path, isolation, ending, ended_by):
    marker = f"60.{uuid.uuid4().int % 10**12}"
    daemon = f"(trap '' TERM HUP; setsid sh -c 'touch up; exec sleep {marker}' &)"
    daemon += "; until [ -e up ]; do sleep 0.01; done"
    limit = 1 if ended_by == "time_limit" else 60
    (record,) = roboproctor.run(
        PUCK_FILE, f"cmd:{daemon}; {ending}", tmp_path, isolation=isolation, time_limit=limit
    )
    assert (record.outcome, record.ended_by, record.isolation) == ("failed", ended_by, isolation)
    assert (tmp_path / place_of(record) / "workspace" / "up").exists()
    assert living(marker) == []


@pytest.mark.parametrize("isolation", ["bwrap", "landlock", "none"])
def test_memory_is_limited_over_all_processes(tmp_path, isolation):
    program = """
        import os, time
        os.fork(), os.fork()
        ballast = b"x" * (100 << 20)
        time.sleep(60)
    """
    record, _ = sit(tmp_path, program, memory_limit=250, isolation=isolation)
    assert (record.outcome, record.ended_by) == ("failed", "memory_limit")


def test_memory_shared_between_forks_counts_once(tmp_path):
    program = """
        import os, time
        ballast = b"x" * (100 << 20)
        os.fork(), os.fork()
        time.sleep(0.6)
    """
    assert sit(tmp_path, program, memory_limit=250)[0].ended_by == "exit"


@both
def test_processes_are_limited(tmp_path, isolation):
    (record,) = roboproctor.run(
        PUCK_FILE,
        "cmd:for i in $(seq 30); do sleep 60 & done; wait",
        tmp_path,
        process_limit=20,
        isolation=isolation,
    )
    assert (record.outcome, record.ended_by) == ("failed", "process_limit")


def test_output_is_cut_and_the_agent_goes_on(tmp_path):
    (record,) = roboproctor.run(PUCK_FILE, "cmd:yes | head -c 30000000; robot finish --claim done", tmp_path)
    output = (tmp_path / place_of(record) / "output.txt").read_bytes()
    assert output == b"y\n" * 2**22 + b"\n[output cut at 8388608 bytes]\n"
    assert record.claim == "done"


@pytest.mark.parametrize("isolation", ["bwrap", "landlock", "none"])
def test_a_hostile_workspace_is_stored_without_harm(tmp_path, isolation):
    (secret := tmp_path / "secret.txt").write_text("made-up-secret")
    program = f"""
        import os
        os.remove("TASK.md")
        os.symlink("/dev/zero", "TASK.md")
        os.symlink({str(secret)!r}, "link")
        os.symlink({str(tmp_path)!r}, "folder-link")
        os.mkfifo("pipe")
        os.mkfifo(b"not-utf8-\\xff")
        open("huge", "wb").truncate(900 << 20)
        open("kept", "w").write("fine")
        os.chmod("kept", 0o6777)
        for _ in range(1500):
            os.mkdir("d")
            os.chdir("d")
    """
    record, folder = sit(tmp_path, program, isolation=isolation)
    stored = folder / "workspace"
    assert (record.outcome, record.exit_code) == ("failed", 0)
    assert sorted(path.name for path in stored.iterdir()) == ["agent.py", "d", "kept"]
    assert (stored / "kept").read_text() == "fine"
    assert not (stored / "kept").stat().st_mode & 0o6111
    assert len(record.left_out) == 7
    assert (folder / "TASK.md").read_text().startswith("# Task")


@both
def test_practice_gives_a_private_copy_that_predicts_the_real_scene(tmp_path, isolation):
    program = """
        import robot
        exec(open("TASK.md").read().split("```python")[-1].split("```")[0])
        r = robot.connect()
        found["placed"] = bool(data.body("obj").xpos[1] > 0.5)
        for row in [[0.5, 0.3, -0.4, 1]] * 30:
            data.mocap_pos[0] += 0.01 * numpy.array(row[:3])
            data.ctrl = [row[3], -row[3]]
            mujoco.mj_step(model, data, 5)
            r.act([row])
        found["same"] = data.qpos[:9].tolist() == r.observe(cameras=[])["proprio"]["joint_pos"].tolist()
        found["mujoco"] = mujoco.__version__
    """
    found = findings(tmp_path, program, task="metaworld/pick-place", allow="practice", isolation=isolation)
    assert found == {"placed": True, "same": True, "mujoco": "3.8.1"}


@pytest.mark.parametrize("bwrap", [None, "echo 'No permissions to create new namespace' >&2; exit 1"])
def test_without_bubblewrap_landlock_is_used_unless_bubblewrap_was_asked_for(tmp_path, bwrap):
    (programs := tmp_path / "bin").mkdir()
    for name in ("chmod", "rm"):
        (programs / name).symlink_to(f"/bin/{name}")
    if bwrap:
        (programs / "bwrap").write_text(f"#!/bin/sh\n{bwrap}")
        (programs / "bwrap").chmod(0o755)
    variables = os.environ | {"PATH": str(programs)}
    command = ["run", PUCK_FILE, "-a", "cmd:true", "-o", tmp_path / "run"]
    refusal = cli(*command, "--isolation", "bwrap", env=variables, status=2).stderr
    assert ("user namespaces" if bwrap else "apt install bubblewrap") in refusal
    assert "--isolation none" in refusal
    assert not (tmp_path / "run").exists()
    assert "Using landlock" in cli(*command, env=variables).stderr
    assert [row["isolation"] for row in roboproctor.export(tmp_path / "run")] == ["landlock"]


def test_with_no_sandbox_at_all_only_our_own_agents_run(tmp_path, monkeypatch):
    for sandbox in SANDBOXES:
        monkeypatch.setattr(sandbox, "problem", lambda: "It cannot start.")
    with pytest.raises(roboproctor.BadInput, match="--isolation none"):
        roboproctor.run(PUCK_FILE, "cmd:true", tmp_path)
    assert roboproctor.run(PUCK_FILE, "noop", tmp_path)[0].isolation == "none"


@both
def test_nothing_of_the_host_can_be_read_written_or_signalled(tmp_path, isolation):
    (secret := tmp_path / "secret.txt").write_text("made-up-secret")
    (earlier,) = roboproctor.run(PUCK_FILE, "cmd:echo note > note", tmp_path / "run")
    paths = [secret, tmp_path / "run" / place_of(earlier) / "workspace/note", PUCK_FILE, roboproctor.__file__]
    paths += [importlib.util.find_spec("metaworld").origin, f"/proc/{os.getpid()}/environ"]
    paths += list(Path(sys.base_prefix).glob("lib/python*/*-packages/*/__init__.py"))[:1]
    program = f"""
        def works(action, *arguments):
            try:
                action(*arguments)
            except OSError:
                return False
            return True
        found["read"] = [path for path in {list(map(str, paths))} if works(open, path)]
        places = [{str(tmp_path)!r}, os.sys.prefix, ".", os.environ["HOME"], os.environ["TMPDIR"]]
        found["write"] = [works(open, place + "/new", "w") for place in places]
        found["signal"] = works(os.kill, {os.getpid()}, 0)
        found["capabilities"] = int(open("/proc/self/status").read().split("CapEff:")[1].split()[0], 16)
    """
    signals_stay_open = isolation == "landlock" and py_landlock.get_abi_version() < 6
    assert findings(tmp_path, program, isolation=isolation) == {
        "read": [],
        "write": [False, False, True, True, True],
        "signal": signals_stay_open,
        "capabilities": 0,
    }


@pytest.mark.parametrize(
    "holding",
    ["os.write(os.memfd_create('a'), bytes(20 << 20))", "open(f'/tmp/{n}', 'wb').write(bytes(20 << 20))"],
)
def test_memory_held_in_files_counts(tmp_path, holding):
    program = f"import os, time\nfor n in range(10): {holding}\ntime.sleep(30)"
    assert sit(tmp_path, program, memory_limit=128)[0].ended_by == "memory_limit"


@both
def test_added_packages_and_a_gpu_are_recorded_and_apart(tmp_path, monkeypatch, isolation):
    (device := tmp_path / "nvidia0").write_text("A stand-in for a device")
    monkeypatch.setattr(gpu, "DEVICES", [str(device)])
    program = f"""
        import importlib.util, subprocess
        print(bool(importlib.util.find_spec("six")), "stand-in" in subprocess.getoutput("cat {device}"))
    """
    for name, options, printed in [
        ("with", {"packages": "six==1.16.0"}, "True False"),
        ("gpu", {"gpu": True}, "False True"),
    ]:
        (tmp_path / name).mkdir()
        record, folder = sit(tmp_path / name, program, isolation=isolation, **options)
        assert (folder / "output.txt").read_text().strip() == printed
        assert (record.packages, bool(record.gpu)) == (
            ({"six": "1.16.0"}, False) if name == "with" else ({}, True)
        )
        with pytest.raises(roboproctor.BadInput, match=f"--{name} was"):
            sit(tmp_path / name, program, isolation=isolation)


@both
def test_the_standard_library_can_read_the_system_tables_that_it_finds(tmp_path, isolation):
    program = """
        import mimetypes, ssl
        ssl.create_default_context()
        found["kind"] = mimetypes.guess_type("a.png")[0]
    """
    assert findings(tmp_path, program, isolation=isolation) == {"kind": "image/png"}
