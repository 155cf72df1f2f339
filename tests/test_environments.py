"""Environments, really built by uv."""

import json
import os
import subprocess
import sys
from importlib import metadata

import pytest

import roboproctor
from roboproctor import HostError
from roboproctor.host import environments
from roboproctor.host.environments import Environment
from roboproctor.suites.suite import SHIPPED
from support import cli

pytestmark = pytest.mark.environments

BUILD = """
import logging
from roboproctor.host.environments import Environment
logging.basicConfig(level="INFO")
print(Environment("small", ["zipp==4.1.2"]).build())
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOPROCTOR_CACHE", str(tmp_path))
    return tmp_path


def test_runs_that_ask_at_once_share_one_build(cache):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    builders = [subprocess.Popen([sys.executable, "-c", BUILD], **pipes) for _ in range(3)]
    roots, notices = zip(*(builder.communicate() for builder in builders), strict=True)
    assert len(set(roots)) == 1
    assert "".join(notices).count("Building") == 1
    listing = "from importlib.metadata import *; print([(d.name, d.version) for d in distributions()])"
    assert (
        subprocess.check_output([f"{roots[0].strip()}/bin/python", "-Ic", listing])
        == b"[('zipp', '4.1.2')]\n"
    )


def test_a_killed_build_is_not_mistaken_for_a_whole_one(cache):
    environment = Environment("empty", [])
    environment.root.mkdir(parents=True)
    (environment.root / "half-written").touch()
    assert (environment.build() / "bin" / "python").exists()
    assert not (environment.root / "half-written").exists()


def test_a_failed_build_says_why(cache, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    environment = Environment("impossible", ["zipp==0.0.0.1"])
    with pytest.raises(
        HostError, match=r"(?s)impossible environment could not be built.*zipp.*UV_DEFAULT_INDEX"
    ):
        environment.build()
    assert not environment.built


def test_the_running_python_is_used_only_if_it_has_the_exact_pins():
    assert environments.installed_here([f"numpy=={metadata.version('numpy')}"])
    assert not environments.installed_here(["numpy==1.0"])
    assert not environments.installed_here(["not-installed-here==1.0"])


def test_a_built_environment_gives_the_same_bits(tmp_path, monkeypatch):
    (here,) = roboproctor.run("metaworld/pick-place", "reference", tmp_path / "here")
    monkeypatch.setattr(environments, "installed_here", lambda pins: False)
    (there,) = roboproctor.run("metaworld/pick-place", "reference", tmp_path / "there")
    assert (there.outcome, there.digest, there.versions) == ("passed", here.digest, here.versions)


def test_listing_tasks_builds_and_imports_no_simulator(cache):
    done = cli("tasks", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert {task["suite"] for task in json.loads(done.stdout)} == set(SHIPPED)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in imported
    assert not imported & {"mujoco", "pybullet", "scipy", "metaworld", "av", "pyarrow", "jinja2"}
    assert list(cache.iterdir()) == []


def test_the_cache_is_listed_and_cleared_but_for_what_a_run_is_using(cache):
    assert json.loads(cli("cache", "--json").stdout) == []
    subprocess.run([sys.executable, "-c", BUILD], check=True, capture_output=True)
    busy = Environment("in-use", []).build()
    listed = json.loads(cli("cache", "--json").stdout)
    assert [(one["name"], one["whole"]) for one in listed] == [("in-use", True), ("small", True)]
    assert "holds no 'smal'" in cli("cache", "clear", "small", "smal", status=2).stderr
    assert f"Kept {busy.name}: a run is using it." in cli("cache", "clear", status=1).stdout
    assert [one["path"] for one in json.loads(cli("cache", "--json").stdout)] == [str(busy)]
