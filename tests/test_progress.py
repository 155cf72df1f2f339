from dataclasses import replace
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from roboproctor import BadInput, Stage
from roboproctor.sim import progress
from support import PUCK


def follow(kinds, history, **options):
    """`history[step][i]` is whether stage i's check holds at that step. `options` go by a stage's name."""
    stages = [
        Stage(
            f"s{i}",
            "",
            lambda world, i=i: world.row[i],
            kind=kind,
            category="pose",
            **options.get(f"s{i}", {}),
        )
        for i, kind in enumerate(kinds)
    ]
    standing = (progress.StageProgress(),) * len(stages)
    for step, row in enumerate(history):
        standing = progress.advance(stages, standing, SimpleNamespace(row=row, control_hz=10), step)
    return [(one.first_step, one.step) for one in standing]


def test_an_event_stands_and_a_state_must_last():
    assert follow(["event", "state"], [(0, 0), (1, 0), (0, 1), (0, 0)]) == [(1, 1), (2, None)]


def test_a_state_counts_from_its_last_unbroken_stretch():
    assert follow(["state"], [(1,), (0,), (1,), (1,)]) == [(0, 2)]


def test_a_stage_does_not_count_before_its_turn():
    assert follow(["event", "event"], [(0, 1), (1, 0)]) == [(1, 1), (None, None)]


@pytest.mark.parametrize("first", [0, 1])
def test_branches_are_met_in_either_order_and_a_join_waits_for_both(first):
    history = [(first == 0, first == 1, 1), (first == 1, first == 0, 0), (0, 0, 1)]
    met = follow(["event"] * 3, history, s1={"after": ()}, s2={"after": ("s0", "s1")})
    assert [step for _, step in met] == [first, 1 - first, 2]


def test_a_branch_must_name_earlier_stages():
    touch, push = PUCK.stages
    with pytest.raises(BadInput, match="names of earlier stages"):
        replace(PUCK, stages=[replace(touch, after=("push",)), push])


def test_a_break_starts_the_dwell_again():
    history = [(1,), (1,), (0,), (1,), (1,), (1,), (0,)]
    assert follow(["event"], history, s0={"dwell": 0.2}) == [(5, 5)]
    assert follow(["state"], history, s0={"dwell": 0.2}) == [(5, None)]


@given(
    st.lists(st.sampled_from(["state", "event"]), min_size=3, max_size=3),
    st.lists(st.tuples(st.booleans(), st.booleans(), st.booleans()), min_size=1, max_size=12),
)
def test_stages_are_met_in_order_at_the_first_chance(kinds, history):
    earliest = 0
    for i, (first, since) in enumerate(follow(kinds, history)):
        chances = [step for step in range(earliest, len(history)) if history[step][i]]
        assert first == min(chances, default=None)
        assert (since is not None) == bool(chances and (kinds[i] == "event" or history[-1][i]))
        earliest = len(history) if first is None else first
