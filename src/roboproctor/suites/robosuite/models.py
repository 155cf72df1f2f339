"""Compile upstream's model of a scene, with position servos in place of its motors, and our own cameras."""

import logging
from functools import lru_cache
from itertools import combinations, product
from typing import Any, NamedTuple

import mujoco
import numpy as np

from roboproctor.sim.mujoco.arms import Arm
from roboproctor.sim.mujoco.scenery import Camera, add_cameras, add_marker, wrist_camera
from roboproctor.sim.mujoco.servos import add_servo
from roboproctor.suites.robosuite.specs import RobosuiteRobot, RobosuiteScene

logging.getLogger("robosuite_logs").disabled = True  # It warns, on import, of extras that we do not use.
from robosuite.environments.base import REGISTERED_ENVS  # noqa: E402
from robosuite.models.robots.robot_model import RobotModel  # noqa: E402

RobotModel.set_mujoco_model = lambda *_: None  # It compiles each robot a second time, for its controllers.

TIME_STEP = 0.005
SPOTS, SPOT_RADIUS = 40, 0.015
BASE_JOINTS = tuple(f"mobilebase0_joint_mobile_{axis}" for axis in ("forward", "side", "yaw"))
_BASE_EFFORT, _BASE_TRAVEL = 600, (2.5, 2.5, 2 * np.pi)
_MAX_TORQUE = 180
_OPEN_AT_HIGH = {"PandaGripper": (True, False), "RethinkGripper": (False, True)}
_OPEN_AT_HIGH |= {"Robotiq85Gripper": (False, False), "Robotiq140Gripper": (False, True)}
"""For each of a gripper's two actuators, whether the high end of its range opens the finger."""
_LINKAGES = {"Robotiq85Gripper": (1, -1, 1, 1, -1, 1), "Robotiq140Gripper": (1, 1, -1, -1, 1, -1)}
"""For each joint of a Robotiq gripper, how far it turns when the first joint turns by 1."""


class CompiledScene(NamedTuple):
    """A scene with one kind of robot, ready for any seed.

    Attributes:
        upstream: Upstream's environment, with no simulator. It samples where objects start.
        arms: The arms by name: "arm", or "left" and "right".
        roots: The root body of each robot.
        cameras: What each camera shows.
    """

    upstream: Any
    model: mujoco.MjModel
    arms: dict[str, Arm]
    roots: list[str]
    cameras: dict[str, str]


def _without_simulator(scene: RobosuiteScene, robot: RobosuiteRobot) -> Any:
    """Build upstream's environment only as far as its XML model and its placement sampler."""
    skipped = ("_initialize_sim", "initialize_renderer", "_reset_internal", "_setup_observables")
    environment = type("Idle", (REGISTERED_ENVS[scene.environment],), dict.fromkeys(skipped, lambda _: None))
    pair = scene.arms > robot.arms
    return environment(
        robots=[robot.upstream_name] * (1 + pair),
        seed=0,  # Decides the sizes of objects, which the instructions state.
        has_offscreen_renderer=False,
        use_camera_obs=False,
        **({"env_configuration": "parallel"} if pair else {}),
    )


@lru_cache(maxsize=2)
def compile_scene(scene: RobosuiteScene, robot: RobosuiteRobot) -> CompiledScene:
    """Compile a scene for a robot. The result is cached, so copy its model before changing it."""
    upstream = _without_simulator(scene, robot)
    if scene.area:
        upstream.placement_initializer.x_range, upstream.placement_initializer.y_range = scene.area
    spec = mujoco.MjSpec.from_string(upstream.model.get_xml())
    spec.nuserdata = scene.nuserdata
    spec.option.timestep = TIME_STEP
    spec.njmax, spec.nconmax, spec.memory = -1, -1, 32 << 20  # Upstream's limits reserve over a gigabyte.
    arms, cameras = {}, _fixed_cameras(scene, robot)
    for index, upstream_robot in enumerate(upstream.robots):
        homes = np.array_split(np.arange(len(upstream_robot.init_qpos)), len(upstream_robot.arms))
        for side, part in zip(upstream_robot.arms, homes, strict=True):
            name = "arm" if scene.arms == 1 else "left" if index else side
            home = {
                upstream_robot.robot_model.joints[joint]: upstream_robot.init_qpos[joint] for joint in part
            }
            arms[name] = arm = _add_arm_servos(spec, home, upstream_robot.gripper[side])
            if arm.fingers or scene.environment == "Wipe":
                wrist = "wrist" if scene.arms == 1 else f"{name}_wrist"
                cameras[wrist] = wrist_camera(spec, arm.tip)
    if robot.upstream_name == "Baxter":  # Hulls round its torso and head would pin the arms outwards.
        for hull, side in product(("torso", "collision_head_link_2"), arms):
            spec.add_exclude(bodyname1=f"robot0_{hull}", bodyname2=f"robot0_{side}_upper_elbow")
    if spec.joint(BASE_JOINTS[0]):
        _add_base_servos(spec)
    _edit_objects(spec, scene, upstream)
    camera_notes = add_cameras(spec, cameras)
    spec.visual.map.znear, spec.stat.extent = 0.005, 2
    model = spec.compile()
    model.geom_group[model.geom_group == 0] = 3  # Upstream draws group 1 alone. The compiler needs group 0.
    model.site_rgba[:, 3], model.site_group = 0, 5
    return CompiledScene(
        upstream, model, arms, [r.robot_model.root_body for r in upstream.robots], camera_notes
    )


def _add_arm_servos(spec: mujoco.MjSpec, home: dict[str, float], gripper: Any) -> Arm:
    """Put position servos on the joints that `home` names, and describe the arm and its gripper."""
    for joint in home:
        motor = next(actuator for actuator in spec.actuators if actuator.target == joint)
        add_servo(spec, joint, min(motor.ctrlrange[1], _MAX_TORQUE))
    # MuJoCo lets a link rub on its parent if that is fixed to the world, and that would jam the joint.
    first = mount = spec.joint(next(iter(home))).parent
    while (mount := mount.parent).name != "world":
        spec.add_exclude(bodyname1=first.name, bodyname2=mount.name)
    tip = gripper.important_sites["grip_site"]
    if not gripper.actuators:
        return Arm(home, tip)
    grip = {}
    for name, at_high in zip(gripper.actuators, _OPEN_AT_HIGH[type(gripper).__name__], strict=True):
        low, high = spec.actuator(name).ctrlrange
        grip[name] = (low, high) if at_high else (high, low)
    if "Robotiq" in type(gripper).__name__:
        _link_fingers(spec, gripper)
    fingers = [spec.geom(gripper.important_geoms[f"{side}_finger"][1]).parent for side in ("left", "right")]
    # A finger's shapes may be spread over a body and its child.
    return Arm(home, tip, [(body if body.joints else body.parent).name for body in fingers], grip)


def _link_fingers(spec: mujoco.MjSpec, gripper: Any) -> None:
    """Gear a Robotiq's links together, so that its pads stay parallel as the real ones do.

    Upstream ties them with soft springs, which lets them flop.
    """
    for coupling in [*spec.equalities, *spec.tendons]:
        if coupling.name.startswith(gripper.naming_prefix):
            spec.delete(coupling)
    for joint, ratio in zip(gripper.joints, _LINKAGES[type(gripper).__name__], strict=True):
        spec.joint(joint).armature, spec.joint(joint).damping[0] = 0.01, 0.3
        if joint != gripper.joints[0]:
            spec.add_equality(
                type=mujoco.mjtEq.mjEQ_JOINT,
                name1=joint,
                name2=gripper.joints[0],
                data=[0, ratio, *[0] * 9],
                solref=(2 * TIME_STEP, 1),
                solimp=(0.99, 0.999, 0.001, 0.5, 2),
            )
    # Its fingers swing forwards as they shut, well past upstream's tip.
    spec.site(gripper.important_sites["grip_site"]).pos[2] += (
        0.01 if "85" in type(gripper).__name__ else 0.019
    )
    for name in gripper.actuators:
        spec.actuator(name).forcelimited, spec.actuator(name).forcerange = True, (-2.5, 2.5)
    for one, other in combinations(spec.body(gripper.root_body).find_all("body"), 2):
        spec.add_exclude(bodyname1=one.name, bodyname2=other.name)


def _add_base_servos(spec: mujoco.MjSpec) -> None:
    """Put servos on the mobile base, and fix its column half raised.

    The base's joints are moved so that their values are the arm's position and heading in the world.
    """
    spec.body("robot0_base").pos = (0, 0, 0)
    for joint, travel in zip(BASE_JOINTS, _BASE_TRAVEL, strict=True):
        spec.joint(joint).pos = (0, 0, 0)
        add_servo(spec, joint, _BASE_EFFORT, travel)
    spec.delete(spec.actuator("mobilebase0_actuator_torso_height"))
    column = spec.joint("mobilebase0_joint_torso_height")
    column.parent.pos[2] += 0.2
    spec.delete(column)


def _edit_objects(spec: mujoco.MjSpec, scene: RobosuiteScene, upstream: Any) -> None:
    """Delete the objects that the scene does not list, rename the rest, and adapt contacts and looks."""
    names = dict(scene.objects)
    for body in [body for body in spec.bodies if body.mocap]:  # The targets of upstream's input devices.
        spec.delete(body)
    for item in getattr(upstream.model, "mujoco_objects", ()):
        body = spec.body(item.root_body)
        if item.name not in names:
            spec.delete(body)
        elif not body.joints:
            body.mocap = True  # So that a seed can place it without another model.
    for old, new in names.items():
        (spec.body(f"{old}_main") or spec.body(f"{old}_root") or spec.body(old)).name = new
    if spec.body("peg") and upstream.robot_names == ["GR1ArmsOnly"]:  # Upstream does so for its other GR1s.
        spec.body("peg").pos[2] *= -1
        spec.body("plate").pos[2] *= -1
    for geom in spec.geoms:
        if geom.solref[0] < 2 * TIME_STEP:  # The groceries: stiffer than a step can follow.
            geom.solref, geom.solimp[:2] = (0.02, 1), (0.9, 0.95)
            geom.condim, geom.friction[1:] = 6, 0.01  # With no rolling friction, a can would rock for ever.
    if top := spec.material("table_ceramic"):
        top.rgba = (0.62, 0.62, 0.62, 1)  # Upstream's is so bright that nothing white shows on it.
    if scene.environment == "Wipe":
        for marker in upstream.model.mujoco_arena.markers:
            spec.delete(spec.body(marker.root_body))
        for index in range(SPOTS):
            add_marker(spec, f"spot{index}", "cylinder", (SPOT_RADIUS, 0.001), (0.3, 0.17, 0.06, 1))
        for index in range(scene.marks):
            add_marker(spec, f"mark{index}", "cylinder", (SPOT_RADIUS, 0.001), (0.05, 0.2, 0.95, 1))


def _fixed_cameras(scene: RobosuiteScene, robot: RobosuiteRobot) -> dict[str, Camera]:
    mobile = robot.upstream_name == "PandaOmron"
    # Baxter holds the peg and the plate further out than the others, and how they sit must be seen.
    centre = (
        np.add(scene.view_centre, (0.45, 0, 0))
        if scene.random_mounts and robot.upstream_name == "Baxter"
        else scene.view_centre
    )

    def at(*offset: float) -> tuple[float, ...]:
        return tuple(np.add(centre, np.multiply(offset, scene.view_scale)))

    side = Camera(
        "Fixed, on the +y side, looking towards -y: +x is left.", at(0.1, 1, 0.55), at(-0.05, 0, 0.1)
    )
    room = Camera("Fixed, high on the +y side: +x is left.", (-0.3, 2.6, 2.6), (-0.75, 0, 0.6), fovy=52)
    return {
        **({"room": room} if mobile else {}),
        "front": Camera("Fixed, facing the robot: +y is right.", at(0.85, 0, 0.6), at(0, 0, 0.1)),
        "side": side,
    }
