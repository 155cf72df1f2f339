"""KinDER's TidyBot scenes as worlds. Upstream's code samples each scene, and MuJoCo simulates it."""

import math
from typing import Any
from unittest import mock

import mujoco  # Before KinDER, which overwrites MUJOCO_GL.
import numpy as np
from kinder.envs.dynamic3d import envs, mujoco_utils

from roboproctor.sim.mujoco.arms import Arm, ArmWorld
from roboproctor.sim.mujoco.scenery import Camera, add_cameras, tile_floor, wrist_camera
from roboproctor.sim.mujoco.servos import add_servo
from roboproctor.sim.world import Floats
from roboproctor.suites.kinder.specs import KinderScene

BASE = ("robot_joint_x", "robot_joint_y", "robot_joint_th")
HOME = (0, 0.2, math.pi, -1.7, 0, -1.24, math.pi / 2)
ARM = Arm(
    {f"robot_joint_{index}": angle for index, angle in enumerate(HOME, 1)},
    "tip",
    ("robot_left_pad", "robot_right_pad"),
    {"robot_fingers_actuator": (255, 0)},
)
TOP_SPEEDS = 8, 3
"""The speed limits of the arm's joints and of the base's, in radians or metres a second."""
NOTES = (
    "The robot is a TidyBot: a Kinova Gen3 arm on a base that drives in any direction. The base is 56 cm "
    "long and 51 cm wide, and clears the floor by 8 cm. The arm stands 12 cm ahead of its middle, at z = "
    "0.39. The Robotiq gripper opens to a gap of 8.5 cm."
)


def sample_upstream_scene(scene: KinderScene, seed: int) -> tuple[mujoco.MjSpec, Any, list[list[str]]]:
    """Have upstream build and reset a scene, without letting it render or step.

    Returns:
        The uncompiled model, its `qpos` at step 0, and a [body, region] pair of names for each goal.
    """
    with (
        mock.patch.object(mujoco_utils, "MjRenderContextOffscreen"),
        mock.patch.object(mujoco_utils, "MjModel", wraps=mujoco_utils.MjModel) as compiled,
        mock.patch.object(envs.TidyBotRobotEnv, "step"),
    ):
        upstream = envs.ObjectCentricTidyBot3DEnv(task_config_path=scene.path, scene_bg=False)
        upstream.reset(seed=seed)
    spec = mujoco.MjSpec.from_string(compiled.call_args.args[0])
    goals = [goal[1:] for goal in upstream.task_config["goal_state"] if goal[0] == "on"]
    return spec, upstream._robot_env.sim.data.mj_data.qpos, goals


class KinderWorld(ArmWorld):
    """A TidyBot in one of KinDER's scenes.

    Each goal is a box: the site `NAME_goal`, where NAME is an object's body or `robot`.

    Args:
        seed: Decides where the objects and the robot start, and the scene's shifts.
        version: The task's version. In version 1 the joints have no speed limits.
    """

    def __init__(self, scene: KinderScene, seed: int, version: int) -> None:
        arm_speed, base_speed = TOP_SPEEDS if version > 1 else (math.inf, math.inf)
        spec, positions, goals = sample_upstream_scene(scene, seed)
        generator = np.random.default_rng([seed, 1])  # A different stream from upstream's.
        for name, area in scene.shifts.items():
            spec.body(name).pos[:2] += generator.uniform(*np.transpose(area))
        spec.option.timestep = 0.005
        spec.body("robot_base_link").name = "robot"
        for joint, travel in zip(BASE, (6, 6, 4 * math.pi), strict=True):
            add_servo(spec, joint, 2500, travel, base_speed)
        for joint, torque in zip(ARM.home, (105,) * 4 + (52,) * 3, strict=True):
            add_servo(spec, joint, torque, top_speed=arm_speed)
        spec.body("robot_base").add_site(name="tip", pos=(0, 0, 0.145), quat=(0.5**0.5, 0, 0, -(0.5**0.5)))
        for site in spec.sites:
            site.rgba[3] = 0
        for name, region in goals:
            site = next(site for site in spec.sites if region in site.name)
            shown = site.parent.name == "world" or site.parent.name.startswith("cupboard")
            colour = (0, 0.8, 0.1, 0.3 * shown)
            box = site.parent.add_site(
                name=f"{name}_goal", pos=site.pos, size=site.size, rgba=colour, group=0
            )
            box.type = mujoco.mjtGeom.mjGEOM_BOX
        tile_floor(spec, "floor")
        (x, y), width = scene.view_centre, scene.view_width
        cameras = {
            "room": Camera(
                "Fixed, high on the -y side: +x is right.",
                (x - 0.35 * width, y - width, 0.85 * width),
                (x, y, 0.15),
            ),
            "base": Camera(
                "On the base, beside the arm, looking ahead and down.",
                (0.24, -0.18, 0.62),
                (1.0, 0, 0.15),
                75,
                "robot",
            ),
            "wrist": wrist_camera(spec, "tip"),
        }
        camera_notes = add_cameras(spec, cameras)
        spec.visual.map.znear, spec.stat.extent = 0.005, 2
        model = spec.compile()
        data = mujoco.MjData(model)
        data.qpos = positions
        _stand_on_floor(model, data)
        super().__init__(
            model, data, {"arm": ARM}, robot="robot", base=BASE, cameras=camera_notes, notes=NOTES
        )

    def distance_outside_goal(self, body: str) -> Floats:
        """Return how far a body's origin is outside its goal box.

        The result is (3,), in metres along the box's axes, and is negative inside.
        """
        box = self.data.site(f"{body}_goal")
        local = (self.position(body) - box.xpos) @ box.xmat.reshape(3, 3)
        return np.asarray(np.abs(local) - (self.model.site(box.id).size + 1e-9))

    def in_goal(self, body: str) -> bool:
        """Return whether a body's origin is inside its goal box."""
        return bool(self.distance_outside_goal(body).max() <= 0)


def _stand_on_floor(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """Raise any free body that starts sunk into the floor. Upstream's chairs do, and then spring out."""
    mujoco.mj_kinematics(model, data)
    floor = model.geom("floor").id
    for joint in np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE):
        solid = (model.body_rootid[model.geom_bodyid] == model.jnt_bodyid[joint]) & (model.geom_contype > 0)
        gaps = [mujoco.mj_geomDistance(model, data, floor, geom, 1, None) for geom in np.flatnonzero(solid)]
        data.qpos[model.jnt_qposadr[joint] + 2] -= min([0, *gaps])
