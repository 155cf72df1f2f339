"""A task file names the packages that it needs, and gets a Python that has them."""

from importlib import metadata

import pytest

import roboproctor
from roboproctor import BadInput
from roboproctor.suites.environments import environment_of
from roboproctor.suites.suite import Suite
from support import PUCK_FILE

NO_DEPS = ("[tool.roboproctor]", "no-deps = true")
LOOKS_FOR = """
import dataclasses, importlib.util
plain_scene = TASK.scene
def looking_scene(seed):
    found = [bool(importlib.util.find_spec(name)) for name in ("cssselect2", "tinycss2", "rich")]
    assert found == {expected}, found
    return plain_scene(seed)
TASK = dataclasses.replace(TASK, scene=looking_scene)
"""


def task_file(folder, *header, after="", newline="\n"):
    lines = "".join(f"# {line}".rstrip() + "\n" for line in ("/// script", *header, "///"))
    (file := folder / "task.py").write_text(lines + PUCK_FILE.read_text() + after, newline=newline)
    return file


@pytest.mark.environments
@pytest.mark.parametrize(
    ("options", "expected"), [((), [True, True, False]), (NO_DEPS, [True, False, False])]
)
def test_it_runs_with_its_packages_and_records_their_versions(tmp_path, options, expected):
    after = LOOKS_FOR.format(expected=expected)
    file = task_file(tmp_path, 'dependencies = ["cssselect2==0.7.0"]', *options, after=after)
    (record,) = roboproctor.run(file, ["reference"], tmp_path / "run", seeds=1)
    assert (record.outcome, record.versions["cssselect2"]) == ("passed", "0.7.0"), record.reason
    assert record.versions["mujoco"] == metadata.version("mujoco")
    assert [replay.exact for replay in roboproctor.verify(tmp_path / "run")] == [True]
    assert len(roboproctor.video(tmp_path / "run")) == 1


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_what_the_running_python_has_needs_no_environment(tmp_path, newline):
    header = ["dependencies = [", '  "roboproctor[hf]>=0.1", "SciPy>=1.0",', "", '  "rich",', "]"]
    suite = Suite(str(task_file(tmp_path, *header, newline=newline)))
    assert environment_of(suite) is None
    assert suite.recorded_packages == ["mujoco", "numpy", "scipy", "rich"]


def test_a_header_written_for_uv_keeps_working(tmp_path):
    met = ["scipy (>=1.0)", "rich @ git+https://example.invalid/rich", "absent; python_version < '3'"]
    suite = Suite(str(task_file(tmp_path, f"dependencies = {met}")))
    assert (environment_of(suite), suite.recorded_packages[2:]) == (None, ["scipy", "rich"])
    pins = environment_of(Suite(str(task_file(tmp_path, 'dependencies = ["roboproctor", "absent"]')))).pins
    assert "absent" in pins and any(pin.startswith("pillow") for pin in pins)
    assert not any(pin.startswith(("roboproctor", "torch")) for pin in pins)


def test_its_own_version_of_the_engine_wins(tmp_path):
    suite = Suite(str(task_file(tmp_path, 'dependencies = ["mujoco == 3.3.0"]')))
    assert environment_of(suite).pins == ["mujoco == 3.3.0", f"numpy=={metadata.version('numpy')}"]
    assert suite.pins == {"mujoco": "3.3.0"}


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        (["dependencies = [scipy]"], "header cannot be read"),
        (['dependencies = "scipy"'], "must be a list"),
        (['dependencies = ["--index-url=x"]'], "must be a package's name and version"),
        (["tool = 1"], "header cannot be read"),
        (["[tool.roboproctor]", "no_deps = true"], "takes only no-deps"),
        (["dependencies = []\n"], "the last be '# ///'"),
    ],
)
def test_a_bad_header_is_refused_before_anything_runs(tmp_path, header, cause):
    file = task_file(tmp_path, *header)
    if header[0].endswith("\n"):
        file.write_text(file.read_text().replace("# ///\n", ""))
    with pytest.raises(BadInput, match=cause):
        roboproctor.tasks(file)


def test_importing_such_a_package_at_the_top_is_explained(tmp_path):
    file = task_file(tmp_path, 'dependencies = ["cssselect2"]', after="import cssselect2\n")
    with pytest.raises(BadInput, match="import it inside the function that builds the scene"):
        roboproctor.tasks(file)
