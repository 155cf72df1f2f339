"""A crossing is a way through an opening, and nothing less."""

from itertools import pairwise

import numpy as np
import pytest

from roboproctor.sim.crossings import MEMORY, Crossing

GATE = Crossing("the drone", "the gate", (0.5, 0.4), 0.3)
CORRIDOR = Crossing("the robot", "the steps", (0.5, 0.4), 1.0, 0.9)


def ever_through(crossing, corners, steps=1):
    memory = np.zeros(MEMORY)
    for start, end in pairwise(np.array([corners[0], *corners], float)):
        for point in np.linspace(start, end, steps + 1)[1:]:
            crossing.follow(memory, point)
            if all(crossing.readings(memory, point)):
                return True
    return False


@pytest.mark.parametrize("steps", [1, 7])
@pytest.mark.parametrize(
    ("crossing", "path", "through"),
    [
        (GATE, [(-1, 0), (1, 0)], True),
        (GATE, [(-1, 2), (1, -2)], True),
        (GATE, [(-1, 1), (1, 1), (-1, 1), (-1, 0), (1, 0)], True),
        (GATE, [(1, 0), (-1, 0)], False),
        (GATE, [(0.1, 0), (1, 0)], False),
        (GATE, [(-1, 0), (0.2, 0), (-1, 0), (-1, 1), (1, 1), (1, 0)], False),
        (GATE, [(-1, 1), (1, 1), (1, 0), (-0.2, 0), (1, 0)], False),
        (CORRIDOR, [(-2, 0.6), (2, -0.6)], True),
        (CORRIDOR, [(-2, 0), (0, 0), (0.5, 0.6), (0.8, 0), (2, 0)], False),
    ],
)
def test_only_a_way_through_from_the_front_counts(crossing, path, through, steps):
    assert ever_through(crossing, [(x, y, 0) for x, y in path], steps) == through


def test_a_straight_line_goes_through_if_it_meets_the_plane_inside_the_opening():
    generator = np.random.default_rng(0)
    for _ in range(200):
        met, slope = generator.uniform(-0.8, 0.8, 2), generator.uniform(-2, 2, 2)
        path = [(x, *(met + x * slope)) for x in (-generator.uniform(0.4, 2), generator.uniform(0.4, 2))]
        assert ever_through(GATE, path, generator.integers(1, 9)) == (np.abs(met) < GATE.half).all()


def test_a_miss_says_how_far_outside_it_passed():
    memory = np.zeros(MEMORY)
    for point in np.array([(-1, 0, 0.65), (1, 0, 0.65)]):
        GATE.follow(memory, point)
    assert [reading.value for reading in GATE.readings(memory, point)] == pytest.approx([1, 0.25])
