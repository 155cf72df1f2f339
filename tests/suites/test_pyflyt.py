"""What PyBullet makes hard: exact loads through contact, and a calibration to the pixel."""

import math
import sys

import numpy as np
import pytest

from local import LocalRobot
from roboproctor.sim import rotations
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
    start = world.position
    for _ in range(300):
        world.step(world.hold())
    assert math.dist(start, world.position) < 0.005


def fly(r, goal, within=0.03):
    for row in flying.fly_to(r.timeline.world, goal, within):
        r.act([row])


@pytest.mark.parametrize(
    "path",
    [
        pytest.param([(-0.3, 0.5), (0.3, 0.5), (0.3, 0), (-0.3, 0)], id="round it, and back through"),
        pytest.param([(-0.3, 0), (0.04, 0), (-0.3, 0), (-0.3, 0.5), (0.3, 0.5)], id="poke in, and go round"),
        pytest.param([(-0.3, 0.5), (0.3, 0.5), (0.3, 0), (-0.04, 0), (0.3, 0)], id="back in from behind"),
    ],
)
def test_a_gate_must_be_flown_through(suite, path):
    r = LocalRobot(suite.tasks["pyflyt/gates"])
    gate = r.timeline.world.props["green"]
    for x, y in path:
        fly(
            r, gate.position + rotations.as_matrix(gate.quaternion) @ (x, y, 0), 0.1 if abs(x) > 0.1 else 0.03
        )
    assert r.failed_stage() == "green"


def test_a_load_takes_back_a_way_round_a_gate(suite):
    r = LocalRobot(suite.tasks["pyflyt/gates"])
    gate = r.timeline.world.props["green"]
    ahead, left, _ = rotations.as_matrix(gate.quaternion).T
    fly(r, gate.position - 0.3 * ahead, 0.1)
    fly(r, gate.position - 0.05 * ahead)
    handle = r.save()
    for x, y in ((-0.3, 0), (-0.3, 0.5), (0.3, 0.5)):
        fly(r, gate.position + x * ahead + y * left, 0.1)
    r.load(handle)
    fly(r, gate.position + 0.3 * ahead, 0.1)
    assert r.failed_stage() == "red"


def test_a_hover_must_last(suite):
    r = LocalRobot(suite.tasks["pyflyt/hover"])
    fly(r, r.timeline.world.props["green"].position, 0.09)
    assert flying.HOVER.check(r.timeline.world)
    assert r.failed_stage() == "hover"


def test_hovering_just_above_the_pad_is_no_landing(suite):
    world = suite.tasks["pyflyt/land"].scene(0)
    state = world.save()
    state[:3] = world.props["pad"].position + (0, 0, 0.019)
    world.load(state)
    assert [reading.what for reading in flying.landed.read(world) if not reading] == ["it touches the pad"]


def test_extreme_rows_leave_the_state_finite(suite):
    world = suite.tasks["pyflyt/gates"].scene(0)
    ends = np.array([(column.low, column.high) for column in world.columns]).T
    for row in np.where(np.random.default_rng(0).random((20, 4)) < 0.6, *ends).repeat(15, axis=0):
        world.step(row)
    assert np.isfinite(world.save()).all() and math.hypot(*world.velocity) < 20


def test_a_ball_is_centred_where_its_centre_projects(suite):
    r = LocalRobot(suite.tasks["pyflyt/hover"])
    seen = r.observe(["chase"], size=[480, 360])
    red, green, blue = np.moveaxis(seen["images"]["chase"].astype(int), 2, 0)
    lens = seen["calibration"]["chase"]
    local = (np.linalg.inv(lens["world_from_camera"]) @ [*r.state()["bodies"]["green"]["pos"], 1])[:3]
    drawn = np.argwhere((green > red + 40) & (green > blue + 40)).mean(axis=0)[::-1]
    assert drawn == pytest.approx((lens["K"] @ local / local[2])[:2], abs=0.3)
