"""A setting with `+noise`."""

import numpy as np
import pytest

from local import LocalRobot
from support import PUCK, sit


def readings(setting, seed=0):
    r, felt = LocalRobot(PUCK, seed, setting), []
    for _ in range(300):
        r.act([[0.01, 0]])
        felt.append(r.observe(cameras=[])["proprio"]["joint_pos"])
    return np.array(felt), r.timeline.digest()


def test_noise_has_the_stated_spread_is_seeded_and_leaves_the_world_alone():
    (clean, world), (noisy, same_world) = readings("standard"), readings("standard+noise")
    assert (noisy - clean).std() == pytest.approx(0.001, rel=0.1)
    assert world == same_world
    assert np.array_equal(noisy, readings("standard+noise")[0])
    assert not np.allclose(noisy - clean, readings("standard+noise", 1)[0] - readings("standard", 1)[0])


def test_pictures_are_noisy_and_a_second_look_does_not_average_it_out():
    noisy = LocalRobot(PUCK, setting="standard+noise")
    clean, once, twice = (r.observe(depth=True, size=96) for r in (LocalRobot(PUCK), noisy, noisy))
    assert np.array_equal(once["images"]["top"], twice["images"]["top"])
    assert (once["images"]["top"] - clean["images"]["top"].astype(float)).std() == pytest.approx(4, rel=0.2)
    error = (once["depth"]["top"] - clean["depth"]["top"]) / clean["depth"]["top"] ** 2
    assert error.std() == pytest.approx(0.002, rel=0.1)


def test_the_brief_and_the_record_name_it(tmp_path):
    record, folder = sit(tmp_path, "", settings="standard+noise")
    assert record.setting == "standard+noise"
    assert "`joint_pos` 0.001" in (folder / "TASK.md").read_text()
