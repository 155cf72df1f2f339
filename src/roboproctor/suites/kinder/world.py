"""KinDER's TidyBot scenes as Worlds. Upstream draws each scene, and MuJoCo does the rest."""

import math
from collections.abc import Mapping
from typing import Any
from unittest import mock

import mujoco  # Before KinDER, which overwrites MUJOCO_GL.
import numpy as np
from kinder.envs.dynamic3d import envs, mujoco_utils

from roboproctor.sim.mujoco.arms import Arm, ArmWorld
from roboproctor.sim.mujoco.scenery import Camera, add_cameras, tile_floor, wrist_camera
from roboproctor.sim.mujoco.servos import add_servo
from roboproctor.sim.world import Floats
from roboproctor.suites.kinder.define import Area

BASE = ("robot_joint_x", "robot_joint_y", "robot_joint_th")
HOME = (0, 0.2, math.pi, -1.7, 0, -1.24, math.pi / 2)
ARM = Arm(
    {f"robot_joint_{index}": angle for index, angle in enumerate(HOME, 1)},
    "tip",
    ("robot_left_pad", "robot_right_pad"),
    {"robot_fingers_actuator": (255, 0)},
)
TOP_SPEEDS = 8, 3
"""Of the arm's joints and of the base's, in radians or metres a second. Version 1 had none."""
NOTES = (
    "The robot is a TidyBot: a Kinova Gen3 arm on a base that drives in any direction. The base is 56 cm "
    "long and 51 cm wide, and clears the floor by 8 cm. The arm stands 12 cm ahead of its middle, at z = "
    "0.39. The Robotiq gripper opens to a gap of 8.5 cm."
)


def draw(file: str, seed: int) -> tuple[mujoco.MjSpec, Any, list[list[str]]]:
    """Upstream's model and joint positions for a seed, and its goals. It renders and steps nothing."""
    with (
        mock.patch.object(mujoco_utils, "MjRenderContextOffscreen"),
        mock.patch.object(mujoco_utils, "MjModel", wraps=mujoco_utils.MjModel) as compiled,
        mock.patch.object(envs.TidyBotRobotEnv, "step"),
    ):
        upstream = envs.ObjectCentricTidyBot3DEnv(task_config_path=f"tasks/{file}.json", scene_bg=False)
        upstream.reset(seed=seed)
    spec = mujoco.MjSpec.from_string(compiled.call_args.args[0])
    goals = [goal[1:] for goal in upstream.task_config["goal_state"] if goal[0] == "on"]
    return spec, upstream._robot_env.sim.data.mj_data.qpos, goals


class KinderWorld(ArmWorld):
    """The site `NAME_goal` is the box in which an object, or the `robot`, is to end.

    Args:
        middle, breadth: What the fixed camera looks at, and how many metres it takes in.
        shifts: By name, fixed bodies that the seed moves from where upstream puts them, and how far it may.
        version: The task's.
    """

    def __init__(
        self,
        file: str,
        middle: tuple[float, float],
        breadth: float,
        shifts: Mapping[str, Area],
        seed: int,
        version: int,
    ) -> None:
        arm_speed, base_speed = TOP_SPEEDS if version > 1 else (math.inf, math.inf)
        spec, positions, goals = draw(file, seed)
        generator = np.random.default_rng([seed, 1])  # Upstream draws from the seed alone.
        for name, area in shifts.items():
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
        x, y = middle
        cameras = {
            "room": Camera(
                "Fixed, high on the -y side: +x is right.",
                (x - 0.35 * breadth, y - breadth, 0.85 * breadth),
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
        shows = add_cameras(spec, cameras)
        spec.visual.map.znear, spec.stat.extent = 0.005, 2
        model = spec.compile()
        data = mujoco.MjData(model)
        data.qpos = positions
        _stand_on_floor(model, data)
        super().__init__(model, data, {"arm": ARM}, robot="robot", base=BASE, cameras=shows, notes=NOTES)

    def beyond_goal(self, body: str) -> Floats:
        """How far the body's origin is outside its box, (3,) in metres on the box's axes. Negative inside."""
        box = self.data.site(f"{body}_goal")
        local = (self.position(body) - box.xpos) @ box.xmat.reshape(3, 3)
        return np.asarray(np.abs(local) - (self.model.site(box.id).size + 1e-9))

    def in_goal(self, body: str) -> bool:
        """Whether the body's origin is inside its box."""
        return bool(self.beyond_goal(body).max() <= 0)


def _stand_on_floor(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """Upstream starts chairs sunk into the floor, and lets them spring out."""
    mujoco.mj_kinematics(model, data)
    floor = model.geom("floor").id
    for joint in np.flatnonzero(model.jnt_type == mujoco.mjtJoint.mjJNT_FREE):
        solid = (model.body_rootid[model.geom_bodyid] == model.jnt_bodyid[joint]) & (model.geom_contype > 0)
        gaps = [mujoco.mj_geomDistance(model, data, floor, geom, 1, None) for geom in np.flatnonzero(solid)]
        data.qpos[model.jnt_qposadr[joint] + 2] -= min([0, *gaps])
