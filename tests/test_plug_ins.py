"""The example plug-in, really installed, and suites that cannot be used."""

import json
import os
import shutil
import subprocess
import sys

import pytest
import uv

import roboproctor
from support import PUCK_FILE, ROOT, cli

pytestmark = pytest.mark.environments

DETOUR = """
import numpy, robot
r, rows = robot.connect(), numpy.random.default_rng(0).uniform(-1, 1, (3, 10, 2))
r.act(rows[0])
handle = r.save()
r.act(rows[1])
end = r.state()
r.act(rows[2])
r.load(handle)
r.act(rows[1])
print(r.state() == end, list(r.observe()["proprio"]))
"""


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    install = [uv.find_uv_bin(), "pip", "install", "-q", "--python", sys.executable, "--no-deps", "--target"]
    subprocess.run([*install, site, ROOT / "examples" / "tilt_suite"], check=True)
    return site


@pytest.fixture
def package(installed, tmp_path, monkeypatch):
    shutil.copytree(installed, tmp_path / "site")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))
    return tmp_path / "site" / "tilt_suite"


def proven():
    return [task["proven"] for task in json.loads(cli("tasks", "tilt", "--json").stdout)]


def test_it_is_proven_until_its_environment_changes_and_stays_out_of_core(package):
    assert proven() == [False]
    (check,) = json.loads(cli("check", "tilt", "--save", "--json").stdout)
    assert (check["reference_passed"], check["noop_passed"], check["replay_exact"]) == (10, 0, True)
    assert proven() == [True]
    assert "tilt/" not in cli("tasks", "core").stdout
    (package / "plate.xml").write_text((package / "plate.xml").read_text().replace("0.0003", "0.0004"))
    assert proven() == [False]


def test_load_takes_the_environments_own_state_and_noise_along(package, tmp_path, sandbox):
    (package / "requirements.txt").write_text((package / "requirements.txt").read_text() + "six==1.16.0\n")
    (tmp_path / "agent.py").write_text(DETOUR)
    cli("run", "tilt", "-a", tmp_path / "agent.py", "--setting", "privileged", "-o", tmp_path / "run")
    (output,) = (tmp_path / "run").rglob("output.txt")
    assert output.read_text() == "True ['joint_pos', 'joint_vel']\n"
    cli("verify", tmp_path / "run")


def test_a_suite_that_cannot_be_installed_does_not_stop_the_others_and_resumes(package, tmp_path):
    (package / "requirements.txt").write_text("zipp==0.0.0.1\n")
    offline = os.environ | {"UV_OFFLINE": "1"}
    command = ["run", "tilt", PUCK_FILE, "-a", "reference", "--seeds", 2, "-o", tmp_path / "run"]
    said = cli(*command, status=1, env=offline).stderr
    assert said.count("Building the tilt environment") == 1
    assert "Going on without tilt" in said and "zipp" in said
    outcomes = {(row["suite"], row["outcome"]) for row in roboproctor.export(tmp_path / "run")}
    assert outcomes == {("tilt", "no_verdict"), ("examples", "passed")}
    assert "2 of 4 attempts are already stored" in cli(*command, status=1, env=offline).stderr
    assert "could not be built" in cli("check", "tilt", status=1, env=offline).stderr


def test_a_plug_in_that_cannot_be_imported_is_named_and_left_out(package):
    (package / "__init__.py").write_text("import not_installed_here\n")
    listed = cli("tasks", "*/reach")
    assert "metaworld/reach" in listed.stdout and "The suite tilt is left out" in listed.stderr
    assert "__init__.py, line 1: ModuleNotFoundError" in cli("tasks", "tilt", status=2).stderr
