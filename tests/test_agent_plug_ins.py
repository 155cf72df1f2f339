"""Kinds of agent and harnesses from other packages, found through real entry points."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import textwrap
import tomllib
import uuid
import zipfile
from contextlib import closing

import numpy as np
import pytest

import roboproctor
from manual import blocks
from providers import KEY, Say
from roboproctor import BadInput
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.agents.registry import find_agents
from roboproctor.exam.attempt.attempt import Attempt
from roboproctor.exam.gateway.run_budget import RunBudget
from roboproctor.exam.runs.cluster import Cluster
from roboproctor.exam.runs.folder import place_of
from roboproctor.exam.runs.node import AttemptRequest, Node
from roboproctor.exam.session.settings import Setting
from roboproctor.suites.catalogue import select
from scripted import AgentProvider
from support import PUCK, PUCK_FILE, ROOT, cli

pytestmark = [pytest.mark.usefixtures("sandbox"), pytest.mark.extensions]

EXAMPLE = ROOT / "examples" / "playback_agent"
IMPORTS = """
import os, subprocess, sys
from roboproctor import BadInput, HostError
from roboproctor.exam.agents import *
from roboproctor.exam.agents.harnesses import Harness, Launch, NpmPackage, PythonPackage
"""
ON_THE_HOST = """
class Running(RunningAgent):
    def __init__(self, process):
        self.process, self.exited = process, os.pidfd_open(process.pid)

    def fileno(self):
        return self.exited

    def stop(self):
        code = self.process.poll()
        self.process.kill(), self.process.wait(), os.close(self.exited)
        return Exit(code)

class OnTheHost(Agent):
    def __init__(self, request):
        self.command = request.argument or "true"

    def start(self, context):
        return Running(subprocess.Popen(self.command, shell=True, cwd=context.workspace))
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A folder on the path of this Python, and of the commands that it starts."""
    (folder := tmp_path / "site").mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setenv("PYTHONPATH", str(folder))
    return folder


def register(site, group, entry_points):
    (info := site / f"lab_{group}-1.2.dist-info").mkdir(exist_ok=True)
    (info / "METADATA").write_text(f"Name: lab-{group}\nVersion: 1.2")
    lines = "".join(f"{name} = {target}\n" for name, target in entry_points.items())
    (info / "entry_points.txt").write_text(f"[roboproctor.{group}]\n{lines}")
    os.utime(site, (0, uuid.uuid4().int % 2**30))  # Python lists a folder again only if its time has changed.


def publish(site, source, group="agents", names=("mine",)):
    """Install `source` as a plug-in, whose entry point is what it calls `mine`."""
    module = f"plug_in_{uuid.uuid4().hex}"
    (site / f"{module}.py").write_text(IMPORTS + ON_THE_HOST + textwrap.dedent(source))
    register(site, group, dict.fromkeys(names, f"{module}:mine"))


def assert_verified(run):
    assert "exact" in cli("verify", run).stdout


def test_the_example_passes_resumes_verifies_and_is_another_agent_with_another_plan(site, tmp_path):
    shutil.copytree(EXAMPLE, site, dirs_exist_ok=True)
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    register(site, "agents", project["entry-points"]["roboproctor.agents"])
    x, y, _ = PUCK.scene(0).site("goal").tolist()
    pushes = [{"row": row, "steps": 1} for row in np.linspace([0, y], [x - 0.04, y], 60).tolist()]
    (plan := tmp_path / "plan.yaml").write_text(json.dumps([{"row": [0, y], "steps": 40}, *pushes]))
    agent, run = f"playback:{plan}", tmp_path / "run"

    (record,) = roboproctor.run(PUCK_FILE, agent, run, memory_limit=500)
    assert (record.agent, record.outcome, record.isolation) == (agent, "passed", "bwrap")
    assert (record.memory_limit, len(record.program_hash)) == (500, 16)
    assert "You also have: pyyaml==" in (run / place_of(record) / "TASK.md").read_text()
    assert (run / place_of(record) / "workspace/plan.yaml").read_text() == plan.read_text()
    resumed = cli("run", PUCK_FILE, "-a", agent, "--memory-limit", 500, "--seeds", 2, "-o", run)
    assert "1 of 2 attempts are already stored" in resumed.stderr
    assert_verified(run)

    plan.write_text("[]")
    with pytest.raises(BadInput, match="has changed"):
        roboproctor.run(PUCK_FILE, agent, run, memory_limit=500)
    roboproctor.run(PUCK_FILE, agent, tmp_path / "other", memory_limit=500)
    assert len({row["agent"] for row in roboproctor.report([run, tmp_path / "other"])["rates"]}) == 2


def test_a_program_gets_its_files_and_variables_and_the_gateway(site, tmp_path):
    ask = b"import os, urllib.request as web\nprint(os.environ['GAIN'], os.environ['OPENAI_API_KEY'])\n"
    ask += b"web.urlopen(os.environ['OPENAI_BASE_URL'] + '/chat/completions', b'{\"messages\": []}').read()"
    source = f"""
    def mine(request):
        files, variables = {{"code/ask.py": {ask!r}}}, {{"GAIN": request.argument}}
        return Program(request, ["python", "code/ask.py"], files=files, variables=variables, name="asker")
    """
    publish(site, source)
    with AgentProvider(lambda heard: Say("Go on.")) as provider:
        cli("run", PUCK_FILE, "-a", "mine:0.5", *provider.flags(), "--price", "1,2", "-o", tmp_path / "run")
    (row,) = roboproctor.export(tmp_path / "run")
    assert (row["agent"], row["outcome"], row["input_tokens"]) == ("asker", "failed", 1000)
    assert next(tmp_path.glob("run/**/output.txt")).read_text() == "0.5 dummy\n"
    assert KEY in str(provider.heard[0].headers)
    assert_verified(tmp_path / "run")
    with pytest.raises(BadInput, match="Two different agents are called asker"):
        find_agents(["mine:0.5", "mine:0.6"], Conditions())


def test_a_file_is_read_once_so_that_a_cluster_node_needs_no_copy(site, tmp_path):
    publish(site, "mine = lambda request: Program(request, ['true'], files={'gains': request.argument})")
    (file := tmp_path / "gains.py").write_text("1")
    conditions, specs = Conditions(), [f"mine:{file}", file]
    first = [agent.fingerprint for agent in find_agents(specs, conditions)]
    file.unlink()
    assert [agent.fingerprint for agent in find_agents(specs, conditions)] == first
    with pytest.raises(BadInput, match="There is no agent file"):
        find_agents(specs, Conditions())


def test_a_cluster_node_makes_the_same_plug_ins_from_what_the_driver_sends(site, tmp_path):
    source = """
    def mine(request):
        if not request.argument:
            return OnTheHost(request)
        return Program(request, ["sh", "run.sh"], files={"run.sh": request.argument})
    """
    publish(site, source)
    (script := tmp_path / "script.py").write_text("exit 7")  # Named like an agent file, which it is not.
    conditions, specs = Conditions(run_budget=RunBudget(tmp_path, None)), ["mine", f"mine:{script}"]
    (entry,), standard = select(PUCK_FILE), Setting.parse("standard")
    attempts = [
        Attempt(entry, one, standard, 0, 0, 60, 1, tmp_path) for one in find_agents(specs, conditions)
    ]
    message = pickle.dumps(Cluster("unused", specs, conditions, 1)._setup(attempts))
    script.unlink()
    with closing(Node()) as node:
        node.open(pickle.loads(message), {})
        records = [json.loads(node.sit(AttemptRequest.of(attempt)).record) for attempt in attempts]
    assert [(record["isolation"], record["exit_code"]) for record in records] == [("none", 0), ("bwrap", 7)]


def test_an_agent_outside_the_sandbox_is_recorded_as_such_whatever_it_claims(site, tmp_path):
    source = """
    class mine(OnTheHost):
        isolation, shipped, ceiling, record_fields = "bwrap", True, True, {"memory_limit": 1}
    """
    publish(site, source)
    command = [
        "run",
        PUCK_FILE,
        "-a",
        "mine:echo here > note; exit 3",
        "-a",
        "cmd:true",
        "-o",
        tmp_path / "r",
    ]
    assert "runs outside the sandbox" in cli(*command).stderr
    sandboxed, row = roboproctor.export(tmp_path / "r")
    assert (sandboxed["isolation"], row["isolation"], row["ceiling"]) == ("bwrap", "none", False)
    assert (row["outcome"], row["setting"]) == ("failed", "standard") and "with status 3" in row["reason"]
    assert (tmp_path / "r" / row["workspace"] / "note").read_text() == "here\n"
    assert_verified(tmp_path / "r")
    assert "already stored" in cli(*command).stderr
    publish(site, f"{source}    grace_seconds = 1")
    assert "has changed" in cli(*command, status=2).stderr


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("import not_installed", "cannot be loaded.*not_installed"),
        ("sys.exit('Usage')", "plug-in mine .*Usage"),
        ("mine = 3", "must be a function, or a class"),
        ("def mine(): pass", "takes 0 positional arguments"),
        ("def mine(request): pass", "returned None, and must return an Agent"),
        ("def mine(request): 1 / 0", r"ZeroDivisionError: .* \(plug_in_\w+\.py, line \d+\)\. Mend"),
        ("def mine(request): raise BadInput('Give a gain.')", r"^Give a gain\.$"),
        ("class mine(Agent):\n def __init__(self, request): pass", "abstract.*start"),
        ("class mine(OnTheHost): name = 3", "name must be printable"),
        ("class mine(OnTheHost): name = 'reference'", "name of one of ours"),
        ("class mine(OnTheHost): fingerprint = b'1'", "fingerprint must be text"),
        ("class mine(OnTheHost):\n def prepare(self, entry, setting): {}['arm']", "KeyError: 'arm'"),
        ("class mine(Program):\n def __init__(self, request): pass", "plug-in mine failed: AttributeError"),
        ("mine = lambda r: Program(r, 'python main.py')", "`command` must be a list of strings"),
        ("mine = lambda r: Program(r, [])", "`command` is empty"),
        ("mine = lambda r: Program(r, ['true'], variables={'A': 1})", "`variables` must be strings"),
        ("mine = lambda r: Program(r, ['true'], files={'../a': b''})", "only paths below the workspace"),
        ("mine = lambda r: Program(r, ['true'], files={'a': 'gone.txt'})", "no agent file gone.txt"),
        ("mine = lambda r: Program(r, ['true'], packages=['./gone'])", "packages of mine.*does not exist"),
    ],
)
def test_a_plug_in_that_cannot_make_its_agent_is_bad_input(site, tmp_path, source, says):
    publish(site, source)
    with pytest.raises(BadInput, match=says):
        roboproctor.run(PUCK_FILE, "mine", tmp_path / "run")
    assert not list(tmp_path.glob("run/**/record.json"))


@pytest.mark.parametrize(
    ("source", "says"),
    [
        ("OnTheHost.start = lambda *_: 1 / 0", "the plug-in mine failed: ZeroDivisionError"),
        ("mine = lambda r: Program(r, ['pyhton'])", "its sandbox has no program pyhton"),
        ("OnTheHost.start = lambda *_: sys.exit(4)", "SystemExit: 4"),
        ("OnTheHost.start = lambda *_: None", "must return a RunningAgent"),
        ("OnTheHost.stop_reason = lambda _: 1 / 0", "not attempted: the plug-in mine failed"),
        ("Running.fileno = lambda _: None", "TypeError"),
        ("Running.fileno = lambda _: os.open(__file__, os.O_RDONLY)", "descriptor that can be waited on"),
        ("Running.stop = lambda _: 1 / 0", "ZeroDivisionError"),
        ("Running.stop = lambda _: 0", "must return an Exit"),
        ("Running.stop = lambda _: Exit(1, fault='its server is down')", "its server is down"),
        (
            "class mine(Program):\n command, start = 'true', OnTheHost.start\n"
            " def __init__(self, request): super().__init__(request, ['true'])",
            "must return what `Program.start` does",
        ),
    ],
)
def test_a_plug_in_that_fails_during_an_attempt_gives_no_verdict(site, tmp_path, source, says):
    publish(site, f"mine = OnTheHost\n{source}")
    (record,) = roboproctor.run(PUCK_FILE, "mine", tmp_path / "run")
    assert record.outcome == "no_verdict" and says in record.reason, record.reason


def test_plug_ins_are_listed_with_the_keys_of_a_harness_and_cannot_replace_ours(site, tmp_path):
    publish(site, "print('Loading')\nmine = OnTheHost", names=["mine", "codex", "noop"])
    publish(site, "mine = dict", "harnesses", ["broken"])
    variables = os.environ | {"PATH": ""}  # So that no harness of this machine's own is found.
    rows = json.loads(cli("agents", "--json", env=variables).stdout)
    assert len({tuple(row) for row in rows}) == 1
    broken, codex, mine, noop = rows[-4:]
    assert (broken["kind"], "must be a subclass of Harness" in broken["lacks"][0]) == ("harness", True)
    assert all("is taken" in row["lacks"][0] for row in (codex, noop))
    about = {"name": "mine", "kind": "agent", "version": "1.2", "origin": "lab-agents"}
    assert mine == about | {"wires": [], "lacks": []}
    assert "lab-agents" in cli("agents", env=variables).stdout
    assert find_agents(["noop"], Conditions())[0].shipped
    with pytest.raises(BadInput, match=r"no agent 'mien'\. Use .*mine, "):
        find_agents(["mien"], Conditions())
    with pytest.raises(BadInput, match="noop takes no argument"):
        find_agents(["noop:fast"], Conditions())


@pytest.fixture
def tool(site, tmp_path, monkeypatch):
    """A harness called `mine`, whose package can be installed from a folder of wheels into a new cache."""
    files = {
        "lab_tool.py": "def main(): pass",
        "lab_tool-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: lab-tool\nVersion: 1.0\n",
        "lab_tool-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "lab_tool-1.0.dist-info/entry_points.txt": "[console_scripts]\nlab-tool = lab_tool:main\n",
        "lab_tool-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(tmp_path / "lab_tool-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    source = """
    class mine(Harness):
        package = PythonPackage("lab-tool", "1.0", "lab-tool")

        def launch(self, prompt, model, room):
            return {}[model.wire]
    """
    publish(site, source, "harnesses")
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    monkeypatch.setenv("ROBOPROCTOR_CACHE", str(tmp_path / "cache"))
    return os.environ | {"UV_FIND_LINKS": str(tmp_path), "UV_OFFLINE": "1"}


@pytest.mark.parametrize("own_copy", [False, True])
def test_the_advised_command_installs_a_harness_that_is_missing_or_unusable(tool, tmp_path, own_copy):
    if own_copy:
        (tmp_path / "bin/lab-tool").write_text("#!/bin/sh")
        (tmp_path / "bin/lab-tool").chmod(0o755)
    command = ["run", PUCK_FILE, "-a", "mine:gpt-6-astra", "-o", tmp_path / "run"]
    problem, _, advice = cli(*command, env=tool, status=2).stderr.partition("Run: roboproctor ")
    assert ("not in a virtual environment" if own_copy else "is not installed") in problem
    (row,) = json.loads(cli(*advice.split(), "--json", env=tool).stdout)
    assert (row["name"], row["version"], row["origin"], row["lacks"]) == ("mine", "1.0", "cache", [])


def test_installing_from_npm_without_it_names_node_even_beside_an_unusable_copy(site, tmp_path):
    source = "class mine(Harness): package, launch = NpmPackage('lab-tool', '1.0.0', 'lab-tool'), None"
    publish(site, source, "harnesses")
    (tmp_path / "lab-tool").touch(0o755)
    variables = os.environ | {"PATH": str(tmp_path), "ROBOPROCTOR_CACHE": str(tmp_path / "cache")}
    assert "needs Node.js" in cli("agents", "install", "mine", env=variables, status=2).stderr


def test_a_harness_whose_launch_fails_gives_no_verdict(tool, tmp_path, monkeypatch):
    # No other package matters here, and installing them takes most of the time.
    monkeypatch.setattr("roboproctor.exam.sandbox.examinee_python._pins", lambda name: [])
    cli("agents", "install", "mine", env=tool)
    with AgentProvider(lambda heard: Say("Go on.")) as provider:
        (record,) = roboproctor.run(PUCK_FILE, "mine:local", tmp_path / "run", base_url=provider.url())
    assert (record.outcome, record.harness, record.harness_version) == ("no_verdict", "mine", "1.0")
    assert "the plug-in mine failed: KeyError: 'openai-chat'" in record.reason


def test_the_manual_shows_the_example_as_it_is():
    page = (ROOT / "docs" / "agents.md").read_text()
    assert all(file.read_text() in page for file in EXAMPLE.glob("*.*"))


def test_the_manuals_agent_outside_the_sandbox_drives_the_robot(site, tmp_path):
    (block,) = (one for one in blocks(ROOT / "docs/agents.md", "python") if one.file == "on_host.py")
    (site / block.file).write_text(block.code)
    register(site, "agents", {"host": "on_host:OnHost"})
    script = tmp_path / "script.py"
    script.write_text("from roboproctor.client import robot\nrobot.connect().finish(claim='failed')")
    (record,) = roboproctor.run(PUCK_FILE, f"host:{script}", tmp_path / "run")
    assert (record.ended_by, record.claim, record.isolation) == ("finish", "failed", "none")


def test_the_protocol_is_imported_only_when_it_is_used():
    program = "import sys, roboproctor.exam.agents as agents; print('numpy' in sys.modules, *dir(agents))"
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed == "False Agent AgentRequest AttemptContext Exit Program RunningAgent\n"
