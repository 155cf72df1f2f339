from hypothesis import given
from hypothesis import strategies as st

from roboproctor import Stage
from roboproctor.sim import progress


def follow(kinds, history):
    """`history[step][i]` is whether stage i's check holds at that step. The row stands in for the world."""
    stages = [
        Stage(f"s{i}", "", lambda row, i=i: row[i], kind=kind, category="pose")
        for i, kind in enumerate(kinds)
    ]
    standing = (progress.Standing(),) * len(stages)
    for step, row in enumerate(history):
        standing = progress.advance(stages, standing, row, step)
    return [(one.first_step, one.step) for one in standing]


def test_an_event_stands_and_a_state_must_last():
    assert follow(["event", "state"], [(0, 0), (1, 0), (0, 1), (0, 0)]) == [(1, 1), (2, None)]


def test_a_state_counts_from_its_last_unbroken_stretch():
    assert follow(["state"], [(1,), (0,), (1,), (1,)]) == [(0, 2)]


def test_a_stage_does_not_count_before_its_turn():
    assert follow(["event", "event"], [(0, 1), (1, 0)]) == [(1, 1), (None, None)]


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
