"""What a run planned, and which of those attempts it lacks."""

import json
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import roboproctor
from roboproctor import BadInput
from roboproctor.exam.runs.folder import RunFolder, place
from roboproctor.exam.runs.planned import Grid, Slot, compact
from support import PUCK, PUCK_FILE, ROOT, variant

names = st.lists(st.sampled_from("abc"), min_size=1, unique=True).map(tuple)
grids = st.builds(
    Grid,
    tasks=names,
    agents=names,
    settings=st.sampled_from([("x",), ("y", "x")]),
    first_seed=st.integers(0, 4),
    seeds=st.integers(1, 3),
    repeats=st.integers(1, 2),
)


def slots(some):
    return {slot for grid in some for slot in grid.slots()}


@given(st.lists(grids, max_size=6))
def test_a_compacted_plan_asks_for_the_same_attempts(some):
    assert slots(compact(some)) == slots(some)
    assert len(compact(some + some)) <= len(some)


@given(grids, grids)
def test_a_grid_knows_its_attempts_and_can_be_rebuilt_from_them(one, other):
    assert {slot for slot in other.slots() if one.holds(slot)} == slots([one]) & slots([other])
    assert one.covers(other) == (slots([other]) <= slots([one]))
    assert len(compact(map(Grid.up_to, one.slots()))) == 1


def test_the_plan_grows_with_each_command_that_could_start(tmp_path):
    folder = RunFolder(tmp_path / "run")
    roboproctor.run(PUCK_FILE, "noop", folder.path, seeds=2)
    roboproctor.run(PUCK_FILE, "noop", folder.path, first_seed=2)
    unsolved = variant(tmp_path, "TASK = dataclasses.replace(TASK, id='mine/other', reference=None)")
    with pytest.raises(BadInput, match="no reference"):
        roboproctor.run(unsolved, "reference", folder.path)
    assert (len(folder.manifest().planned), folder.missing()) == (1, [])

    shutil.rmtree(folder.path / place(*(last := Slot(PUCK.id, "noop", "standard", 2, 0))))
    assert folder.missing() == [last]

    manifest = json.loads((folder.path / "run.json").read_text())
    manifest["planned"][0]["seeds"] = 10**15
    (folder.path / "run.json").write_text(json.dumps(manifest))
    with pytest.raises(BadInput, match=r"run\.json cannot be read"):
        folder.missing()


def test_a_run_without_a_plan_lacks_only_what_it_must_have_asked_for(tmp_path):
    folder = RunFolder(shutil.copytree(ROOT / "tests" / "stored" / "run-1", tmp_path / "run"))
    assert folder.missing() == []
    first = Slot("metaworld/reach", "noop", "standard", 0, 0)
    assert folder.missing([first._replace(seed=5), first._replace(repeat=1)]) == [first]
