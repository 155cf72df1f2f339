"""Near misses of the families for the Shadow Hand."""

import numpy as np
from near_misses import failure, played, solution

SEED = 1000


def test_stopping_after_the_first_pose_fails_at_the_second():
    rows, steps = solution("turn-poses-1", SEED)
    assert failure(played("turn-poses-1", SEED, rows[: steps["pose-1"]])) == ("pose-2", None)


def test_tipping_the_block_out_after_the_last_pose_fails_it():
    rows, _ = solution("turn-poses-1", SEED)
    opened = np.zeros((100, rows.shape[1]))
    opened[:, 1] = -0.69
    assert failure(played("turn-poses-1", SEED, [*rows, *opened])) == ("pose-2", "dropped")
