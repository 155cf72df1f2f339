"""What PyBullet makes hard: exact loads through contact, and a calibration to the pixel."""

import math
import sys

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.suites.pyflyt import flying


def test_nothing_needs_mujoco(suite):
    assert LocalRobot(suite.tasks["pyflyt/hover"]).observe(size=[64, 64])["images"]
    assert "mujoco" not in sys.modules


def test_load_is_exact_while_the_drone_scrapes_the_floor(suite):
    r = LocalRobot(suite.tasks["pyflyt/hover"])
    world, scrape = r.timeline.world, [[0.5, 0.2, -1, 0.3]] * 20
    r.act([[0, 0, -1, 0]] * 75)
    assert world.touches("floor")
    handle = r.save()
    r.act(scrape)
    end = r.timeline.digest()
    r.act([[-1, 0, 1, 0]] * 20)
    r.load(handle)
    r.act(scrape)
    assert r.timeline.digest() == end


def test_a_row_of_zeros_holds_the_place(suite):
    world = suite.tasks["pyflyt/hover"].scene(0)
    places = [world.position]
    for _ in range(2):
        for _ in range(300):
            world.step(world.hold())
        places.append(world.position)
    assert math.dist(*places[:2]) < 0.1 and math.dist(*places[1:]) < 0.01


def test_flying_past_a_gate_or_back_through_it_does_not_count(suite):
    task = suite.tasks["pyflyt/gates"]
    world = task.scene(0)
    gate = world.props["green"].position
    for offset, within in [
        ((-0.3, 0.6, 0), 0.15),
        ((0.4, 0.6, 0), 0.15),
        ((0.4, 0, 0), 0.05),
        ((-0.3, 0, 0), 0.1),
    ]:
        for row in flying.fly_to(world, gate + offset, within):
            world.step(row)
            assert not flying.crossed("green", world)


def test_a_ball_is_centred_where_its_centre_projects(suite):
    r = LocalRobot(suite.tasks["pyflyt/hover"])
    seen = r.observe(["chase"], size=[480, 360])
    red, green, blue = np.moveaxis(seen["images"]["chase"].astype(int), 2, 0)
    lens = seen["calibration"]["chase"]
    local = (np.linalg.inv(lens["world_from_camera"]) @ [*r.state()["bodies"]["green"]["pos"], 1])[:3]
    drawn = np.argwhere((green > red + 40) & (green > blue + 40)).mean(axis=0)[::-1]
    assert drawn == pytest.approx((lens["K"] @ local / local[2])[:2], abs=0.3)
