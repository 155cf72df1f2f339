"""The kinematics call, the moves that are built on it, and the planner, on a small arm."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from local import LocalRobot
from roboproctor import Column, MujocoWorld, Rehearsal, Stage, Task
from roboproctor.client import robot
from roboproctor.sim import rotations
from roboproctor.sim.control.mover import Mover
from roboproctor.sim.control.planner import Planner
from roboproctor.sim.mujoco.chains import MujocoChain
from support import PUCK

AXES = ["0 0 1", "0 1 0", "0 1 0", "0 0 1", "0 1 0", "0 0 1"]
START = [0, 0.5, 1, 0, 0.8, 0]
GOAL = np.array([0.55, 0.2, 0.45])


def scene(seed):
    links = "".join(
        f'<body name="link{i}" pos="0 0 0.2"><joint name="j{i}" axis="{axis}" range="-2 2" damping="20"/>'
        '<geom size="0.03" contype="0"/>'
        for i, axis in enumerate(AXES)
    )
    servos = "".join(f'<position joint="j{i}" kp="500"/>' for i in range(6))
    model = mujoco.MjModel.from_xml_string(
        '<mujoco><compiler angle="radian"/><option gravity="0 0 0" integrator="implicitfast"/>'
        f'<worldbody>{links}<site name="tip"/>{"</body>" * 6}</worldbody>'
        f"<actuator>{servos}</actuator></mujoco>"
    )
    data = mujoco.MjData(model)
    data.qpos = data.ctrl = START
    columns = [Column(f"j{i}", "rad", -2, 2, "A target.") for i in range(6)]
    world = MujocoWorld(model, data, robot="link0", control_hz=20, columns=columns, cameras={}, notes="")
    world.chains = {"arm": MujocoChain(model, data, {c.name: c.name for c in columns}, "tip", "The end.")}
    return world


def miss(world):
    return np.linalg.norm(world.site("tip") - GOAL)


def search(world):
    rows = Planner(cost=miss, spread=0.03, horizon=4, samples=16).rows(world)
    while miss(world) > 0.02:
        yield next(rows)


ARM = Task(
    id="test/arm",
    robot="arm",
    embodiment="arm",
    instruction="Reach.",
    stages=[Stage("reach", "Within 2 cm.", lambda world: miss(world) <= 0.02, category="pose", kind="event")],
    scene=scene,
    reference=Rehearsal(search),
    horizon=10,
)
SHARED = LocalRobot(ARM, setting="standard")
turns = st.lists(st.floats(-1.7, 1.7), min_size=3, max_size=3)


@given(turns, turns)
def test_rotations_agree_with_scipy(one, other):
    a, b = Rotation.from_rotvec(one), Rotation.from_rotvec(other)
    p, q = rotations.from_rotvec(one), rotations.from_rotvec(other)
    assert rotations.as_matrix(rotations.compose(p, q)) == pytest.approx((a * b).as_matrix(), abs=1e-9)
    assert rotations.rotvec_between(p, -q) == pytest.approx((b * a.inv()).as_rotvec(), abs=1e-9)


@given(st.lists(st.floats(-0.4, 0.4), min_size=6, max_size=6))
def test_the_inverse_finds_any_pose_nearby(change):
    there = SHARED.kinematics(np.add(START, change))
    found = SHARED.kinematics(position=there["position"], quaternion=there["quaternion"])
    assert found["reached"]
    assert found["position"] == pytest.approx(there["position"], abs=1e-4)


def test_the_jacobian_is_the_slope_of_the_pose():
    here = SHARED.kinematics()
    for joint, nudge in enumerate(np.eye(6) * 1e-6):
        there = SHARED.kinematics(START + nudge)
        turn = rotations.rotvec_between(here["quaternion"], there["quaternion"])
        slope = np.concatenate([there["position"] - here["position"], turn]) / 1e-6
        assert here["jacobian"][:, joint] == pytest.approx(slope, abs=1e-4)


def test_a_goal_out_of_reach_gives_the_nearest_joints_in_range():
    found = SHARED.kinematics(position=[3, 0, 0.4])
    assert found["reached"] is False and np.abs(found["joints"]).max() <= 2
    assert found["position"] == pytest.approx([0.8, 0, 0.4], abs=0.05)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"joints": [0] * 5}, "list of 6 numbers"),
        ({"joints": np.zeros((6, 1))}, "list of 6 numbers"),
        ({"position": [0, 0, float("nan")]}, "list of 3 numbers"),
        ({"position": [0, 0, 10**400]}, "list of 3 numbers"),
        ({"position": ["0", 0, 0]}, "list of 3 numbers"),
        ({"position": [0, 0, 0], "quaternion": [0] * 4}, "must not be zero"),
        ({"quaternion": [1, 0, 0, 0]}, "needs a position"),
        ({"chain": ["arm"]}, "one of: arm"),
    ],
)
def test_bad_arguments_are_refused(arguments, cause):
    with pytest.raises(robot.Refused, match=cause):
        SHARED.kinematics(**arguments)


def test_a_robot_without_a_chain_says_so():
    with pytest.raises(robot.Refused, match="no kinematics call"):
        LocalRobot(PUCK).kinematics()


def test_a_mover_takes_the_real_tip_along_a_line():
    r = LocalRobot(ARM)
    mover, world = Mover(r), r.timeline.world
    start, facing = mover.tip()
    mover.move(GOAL, rest=0.5)
    assert world.site("tip") == pytest.approx(GOAL, abs=1e-3)
    assert rotations.angle_between(world.orientation("link5"), facing) < 0.01
    along = (GOAL - start) / np.linalg.norm(GOAL - start)
    for row in r.timeline.path()[0]:
        assert np.linalg.norm(np.cross(r.kinematics(row)["position"] - start, along)) < 0.003


@pytest.mark.parametrize("setting", ["standard", "realtime"])
def test_a_rehearsed_search_passes_on_either_clock_without_any_switch(setting):
    r = LocalRobot(ARM, setting=setting)
    ARM.solve(r, 0)
    assert r.failed_stage() is None
