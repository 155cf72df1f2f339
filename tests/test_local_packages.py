"""A package from the user's own files is known by its content, and never runs as an older version."""

import shutil

import pytest

import roboproctor
from roboproctor import BadInput
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.runs.folder import place_of
from roboproctor.exam.sandbox.local_packages import absolute, address_of, source_hash
from support import PUCK_FILE

PROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
BACKEND = """
import pathlib, zipfile

def build_wheel(folder, *_, **__):
    files = {
        "mine.py": pathlib.Path("mine.py").read_text(),
        "mine-1.0.dist-info/METADATA": "Metadata-Version: 2.1\\nName: mine\\nVersion: 1.0\\n",
        "mine-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
    }
    files["mine-1.0.dist-info/RECORD"] = "".join(f"{name},,\\n" for name in files)
    with zipfile.ZipFile(f"{folder}/mine-1.0-py3-none-any.whl", "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)
    return "mine-1.0-py3-none-any.whl"
"""


@pytest.fixture
def package(tmp_path):
    (folder := tmp_path / "my package").mkdir()
    for name, text in {"pyproject.toml": PROJECT, "backend.py": BACKEND, "mine.py": "print('old')"}.items():
        (folder / name).write_text(text)
    return folder


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("torch>=2; python_version > '3'", None),
        ("mine @ https://example.org/mine.whl", None),
        ("git+ssh://git@example.org/mine.git", None),
        (
            "mine[extra]@file:///src/mine#subdirectory=a ; os_name == 'posix'",
            "file:///src/mine#subdirectory=a",
        ),
        ("git+file:///src/mine@main", "git+file:///src/mine@main"),
        ("mine @ /src/my package", "file:///src/my%20package"),
        ("mine @ file://${SOURCES}/mine", "file:///src/mine"),
        ("mine @ file:mine", "file://HERE/mine"),
        ("./mine[extra]", "file://HERE/mine"),
        ("dist/mine-1.0.tar.gz", "file://HERE/dist/mine-1.0.tar.gz"),
        ("mine-1.0-py3-none-any.whl", "file://HERE/mine-1.0-py3-none-any.whl"),
    ],
)
def test_every_way_to_name_a_local_package_is_recognised(tmp_path, monkeypatch, given, expected):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SOURCES", "/src")
    assert address_of(made := absolute(given)) == (expected and expected.replace("HERE", str(tmp_path)))
    assert absolute(made) == made and (expected or made == given)


def test_the_source_hash_follows_edits_through_links_and_leaves_out_caches(package, tmp_path):
    (tmp_path / "data").mkdir()
    (package / "data").symlink_to(tmp_path / "data")
    (package / "loop").symlink_to(package)
    first = source_hash(package.as_uri())
    (package / "__pycache__").mkdir()
    (package / "__pycache__/mine.pyc").touch()
    assert source_hash(package.as_uri()) == first
    (tmp_path / "data/gains.txt").touch()
    assert source_hash(package.as_uri()) != first


def test_a_package_that_is_not_there_is_named(tmp_path):
    with pytest.raises(BadInput, match="gone, which does not exist"):
        Conditions(packages=[f"mine @ {tmp_path}/gone"]).options()


def test_an_edited_package_runs_as_edited_and_is_another_agent(package, tmp_path, monkeypatch):
    monkeypatch.setenv("ROBOPROCTOR_CACHE", str(tmp_path / "cache"))
    # No other package matters here, and installing them takes most of the time.
    monkeypatch.setattr("roboproctor.exam.sandbox.examinee_python._pins", lambda name: [])

    def printed(name, given):
        (record,) = roboproctor.run(PUCK_FILE, "cmd:python -c 'import mine'", tmp_path / name, packages=given)
        assert record.packages == {"mine": "1.0"}
        return (tmp_path / name / place_of(record) / "output.txt").read_text().strip()

    given = f"mine @ {package.as_uri()}"
    assert printed("before", given) == "old"
    moved = shutil.copytree(package, tmp_path / "moved")
    (moved / "notes.txt").write_text("Not installed")
    (package / "mine.py").write_text("print('new')")
    with pytest.raises(BadInput, match="--with was mine"):
        printed("before", given)
    assert (printed("after", given), printed("before", str(moved))) == ("new", "old")
    rates = roboproctor.report([tmp_path / "before", tmp_path / "after"])["rates"]
    assert ["[package content mine=" in row["agent"] for row in rates] == [True, True]
