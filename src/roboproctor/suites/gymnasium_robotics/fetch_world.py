"""A Fetch at a table. Upstream drags the gripper by an invisible weld; here the arm's joints have servos."""

from functools import cache

import mujoco

from roboproctor.sim.mujoco.arms import Arm, ArmWorld
from roboproctor.sim.mujoco.scenery import (
    Camera,
    add_cameras,
    add_marker,
    set_backdrop,
    set_pose,
    upstream_spec,
    wrist_camera,
)
from roboproctor.sim.mujoco.servos import add_servo
from roboproctor.sim.world import Floats

JOINTS = {
    "shoulder_pan": (0.0, 132),
    "shoulder_lift": (-0.8, 132),
    "upperarm_roll": (0.0, 77),
    "elbow_flex": (1.4, 66),
    "forearm_roll": (0.0, 29),
    "wrist_flex": (0.97, 26),
    "wrist_roll": (0.0, 26),
}
"""For each joint, its starting angle in radians and its torque limit in newton metres."""
FINGERS = [f"robot0:{side}_gripper_finger" for side in "lr"]
TABLE_TOP = 0.4


@cache
def compile_model(kind: str) -> tuple[mujoco.MjModel, dict[str, str]]:
    """Compile the scene of one `kind` of task. Seeds share the result.

    Returns:
        The model, and what each of its cameras shows.
    """
    file = "slide" if kind == "slide" else "pick_and_place"
    spec = upstream_spec("gymnasium-robotics", f"gymnasium_robotics/envs/assets/fetch/{file}.xml")
    spec.option.timestep, spec.option.cone, spec.option.impratio = 0.005, mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    spec.body("robot0:base_link").pos[:2] += (0.05 if kind == "slide" else 0.405, 0.48)
    for unused in [*spec.equalities, *spec.actuators, spec.body("robot0:mocap"), spec.body("floor0")]:
        spec.delete(unused)
    for joint in ("slide0", "slide1", "slide2", "torso_lift_joint", "head_pan_joint", "head_tilt_joint"):
        spec.delete(spec.joint(f"robot0:{joint}"))
    for joint, (_, torque) in JOINTS.items():
        spec.joint(f"robot0:{joint}_joint").stiffness[0] = spec.joint(f"robot0:{joint}_joint").armature = 0
        add_servo(spec, f"robot0:{joint}_joint", torque)
    for part in ("base_link", "torso_fixed_link", "head_pan_link", "head_tilt_link"):
        spec.add_exclude(bodyname1=f"robot0:{part}", bodyname2="robot0:shoulder_pan_link")
    for finger in FINGERS:
        if kind == "pick-place":
            spec.joint(f"{finger}_joint").armature = 0
            add_servo(spec, f"{finger}_joint", 60)
        else:
            spec.delete(spec.joint(f"{finger}_joint"))
    spec.body("robot0:gripper_link").add_site(
        name="tip", pos=(0.025, 0, 0), quat=(0.5, 0.5, 0.5, 0.5), group=5
    )
    spec.delete(spec.site("object0"))
    spec.body("table0").name, spec.body("object0").name = "table", "obj"
    if kind == "reach":
        spec.delete(spec.body("obj"))
    add_marker(
        spec, "goal", *(("cylinder", (0.03, 0.001)) if kind in ("push", "slide") else ("sphere", (0.015,)))
    )
    spec.material("table_mat").rgba = (0.6, 0.58, 0.54, 1)
    set_backdrop(spec)
    view_scale = 1.7 if kind == "slide" else 1
    cameras = {
        "front": Camera(
            "Fixed, facing the robot: +y is right.",
            (1.3 + 0.95 * view_scale, 0.75, 0.4 + 0.75 * view_scale),
            (1.3, 0.75, 0.52),
        ),
        "side": Camera(
            "Fixed, on the -y side: +x is right.",
            (1.3, 0.75 - 1.05 * view_scale, 0.4 + 0.45 * view_scale),
            (1.3, 0.75, 0.55),
        ),
        "wrist": wrist_camera(spec, "tip"),
    }
    camera_notes = add_cameras(spec, cameras)
    spec.visual.map.znear, spec.stat.extent = 0.005, 2
    return spec.compile(), camera_notes


class FetchWorld(ArmWorld):
    """A parked Fetch whose arm is driven by joint targets. The object is the body `obj`, and the goal `goal`.

    Args:
        kind: "reach", "push", "pick-place" or "slide". Only "pick-place" has fingers that open, and "reach"
            has no object.
        start, goal: The positions of the object and of the goal, (3,) in metres in the world frame.
    """

    def __init__(self, kind: str, start: Floats, goal: Floats) -> None:
        model, cameras = compile_model(kind)
        data = mujoco.MjData(model)
        if kind != "reach":
            set_pose(data, "obj", start)
        set_pose(data, "goal", goal)
        grip = {f"{finger}_joint": (0.0, 0.05) for finger in FINGERS if kind == "pick-place"}
        home = {f"robot0:{joint}_joint": angle for joint, (angle, _) in JOINTS.items()}
        x, y, _ = model.body("robot0:base_link").pos
        super().__init__(
            model,
            data,
            {"arm": Arm(home, "tip", [f"{finger}_link" for finger in FINGERS], grip)},
            robot="robot0:base_link",
            cameras=cameras,
            notes=f"The robot is a Fetch, parked at ({x:.2f}, {y:.2f}) and facing +x. Only its arm moves. "
            f"The table's top is at z = {TABLE_TOP}. "
            + ("The fingers open to a gap of 10 cm." if grip else "The fingers are fixed shut: 3 cm across."),
        )
