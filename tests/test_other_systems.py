"""Without what only Linux has, the critic, `report` and `view` work, and the exam says why it cannot."""

import os
import re
import subprocess
import urllib.request
from pathlib import Path

import pytest

from media import rollouts
from support import COMMAND, PUCK_FILE, cli, sit

pytestmark = pytest.mark.extensions

NO_LINUX = """
import ctypes, os, select, selectors, socket, sys
for name in dir(os):
    if name.endswith("affinity") or name.startswith(("pidfd_", "memfd_", "eventfd", "O_PATH", "O_TMPFILE")):
        delattr(os, name)
del select.epoll, socket.SO_PEERCRED
selectors.DefaultSelector = selectors.PollSelector
sys.modules["pyseccomp"] = sys.modules["py_landlock"] = None

def no_proc(event, arguments):
    if event in ("open", "os.listdir", "os.scandir") and str(arguments[0]).startswith(("/proc", "/sys")):
        raise FileNotFoundError(arguments[0])
sys.addaudithook(no_proc)

find = ctypes.CDLL.__getitem__
def without_linux_calls(library, name):
    if name in ("prctl", "fallocate"):
        raise AttributeError(name)
    return find(library, name)
ctypes.CDLL.__getitem__ = without_linux_calls
"""


@pytest.fixture(scope="module")
def elsewhere(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    (site / "sitecustomize.py").write_text(NO_LINUX)
    return os.environ | {"PYTHONPATH": str(site), "ROBOPROCTOR_CACHE": str(site / "cache")}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    sit(folder := tmp_path_factory.mktemp("made-on-linux"), "pass", isolation="none")
    return folder / "run"


@pytest.mark.parametrize(
    "command",
    ["demo -o OUT", "run TASK -a noop -o OUT", "play TASK -o OUT", "check TASK", "verify RUN", "video RUN"],
)
def test_each_exam_command_says_what_it_needs_before_it_does_anything(tmp_path, elsewhere, run, command):
    words = [{"OUT": tmp_path / "out", "TASK": PUCK_FILE, "RUN": run}.get(w, w) for w in command.split()]
    assert "The exam needs Linux" in cli(*words, env=elsewhere, status=1).stderr
    assert not list(tmp_path.iterdir()) and not Path(elsewhere["ROBOPROCTOR_CACHE"]).exists()


def test_doctor_says_so_too(elsewhere):
    assert "The exam needs Linux" in cli("doctor", env=elsewhere, status=1).stdout


def test_the_critic_reports_and_the_viewer_work(tmp_path, elsewhere, run, provider):
    rollouts(tmp_path, tasks=["Lift"])
    cli("critic", "score", tmp_path, *provider.flags(), "-o", tmp_path / "out", env=elsewhere)
    cli("report", run, "-o", tmp_path / "report", env=elsewhere)
    for folder, word in ((run, "agent.py"), (tmp_path / "out", "Lift")):
        arguments = [*COMMAND, "view", folder, "--port", "0"]
        with subprocess.Popen(
            arguments, env=elsewhere, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as viewer:
            try:
                address = re.search(r"http://\S+", viewer.stdout.readline())[0]
                assert word in urllib.request.urlopen(address).read().decode()
            finally:
                viewer.terminate()
