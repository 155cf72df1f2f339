"""The Franka Kitchen as a world, with servos on the Panda's joints."""

import copy
from dataclasses import replace
from functools import cache

import mujoco
import numpy as np

from roboproctor.sim.mujoco.arms import Arm, ArmWorld
from roboproctor.sim.mujoco.scenery import (
    Camera,
    add_cameras,
    add_marker,
    set_pose,
    upstream_spec,
    wrist_camera,
)
from roboproctor.sim.mujoco.servos import add_servo
from roboproctor.sim.rotations import from_rotvec
from roboproctor.sim.world import Floats

HOME = (0.16, -1.6, 1.84, -2.51, 0.36, 0.79, 1.55)
ARM = Arm(
    {f"robot:panda0_joint{index}": angle for index, angle in enumerate(HOME, 1)},
    "tip",
    ("panda0_leftfinger", "panda0_rightfinger"),
    {f"{side}_gripper_finger_joint": (0, 0.04) for side in "rl"},
)
KETTLE_START, V1_BURNER = (-0.269, 0.35, 1.62), (-0.23, 0.75, 1.62)
BURNER = (-0.222, 0.78, 1.62)
"""The middle of the back left burner as it is drawn. Version 1 has upstream's goal, `V1_BURNER`."""
KITCHEN_SHIFTS = ((-0.05, -0.02, 0), (0.15, 0.05, 0))
"""The corners of the region over which the whole kitchen is moved, in metres. All stays within reach."""
BASE_TURNS = (-1.8, 0.4)
"""How far the arm's base is turned on its pillar, in radians. More would use up the first joint's range."""
BODY_NAMES = {
    "knob 2": "bottom_knob",
    "knob 4": "top_knob",
    "lightswitchroot": "switch",
    "slidelink": "sliding_door",
    "hingerightdoor": "hinged_door",
    "microdoorroot": "microwave_door",
}
"""Our name for each of upstream's bodies that the checks refer to."""
NOTES = (
    "The robot is a Franka Panda arm on a pillar at (0, 0, 1.8), with fingers that open to a gap of 8 cm. "
    "How its base is turned on the pillar, and just where the kitchen stands, differ from scene to scene. "
    "The arm starts out reaching towards +y. There is a stove, whose top is at z = 1.6. Above that are four "
    "knobs and a light switch, and above those, cabinets. A microwave stands on the left (-x). The doors "
    "have upright handles, 4 cm thick."
)


@cache
def compile_model() -> tuple[mujoco.MjModel, dict[str, str]]:
    """Compile the kitchen with our servos and cameras. Seeds share the result.

    Returns:
        The model, and what each of its cameras shows.
    """
    file = "gymnasium_robotics/envs/assets/kitchen_franka/kitchen_assets/kitchen_env_model.xml"
    spec = upstream_spec("gymnasium-robotics", file)
    spec.delete(spec.keys[0])
    spec.option.timestep = 0.005
    for joint, torque in zip(ARM.home, (87, 87, 87, 87, 12, 12, 12), strict=True):
        add_servo(spec, joint, torque)
    spec.add_exclude(bodyname1="panda0_link0", bodyname2="panda0_link1")
    for actuator in ARM.grip:
        spec.actuator(actuator).set_to_position(kp=2000)
    for old, new in BODY_NAMES.items():
        spec.body(old).name = new
    for site in spec.sites:
        site.rgba[3] = 0
    spec.body("panda0_link7").add_site(
        name="tip", pos=(0, 0, 0.245), quat=from_rotvec((0, 0, np.pi / 4)), group=5
    )
    add_marker(spec, "burner", "sphere", (0.001,), (0, 0, 0, 0)).pos = V1_BURNER
    cameras = {
        "front": Camera(
            "Fixed, behind the robot on its left: +x is right.", (-1.0, -1.15, 2.55), (-0.4, 0.6, 2.12), 50
        ),
        "right": Camera(
            "Fixed, on the robot's right, looking across the stove.",
            (0.75, -0.35, 2.45),
            (-0.35, 0.6, 2.12),
            58,
        ),
        "wrist": wrist_camera(spec, "tip"),
    }
    camera_notes = add_cameras(spec, cameras)
    spec.visual.map.znear, spec.stat.extent = 0.005, 2
    return spec.compile(), camera_notes


class KitchenWorld(ArmWorld):
    """A Panda on a pillar in upstream's kitchen, driven by joint targets.

    Args:
        seed: Decides where the kitchen stands, how the arm's base is turned, and how the arm and the kettle
            start.
        version: The task's version. In version 1 the kitchen and the arm's base are the same in every scene.
    """

    def __init__(self, seed: int, version: int) -> None:
        model, cameras = compile_model()
        generator = np.random.default_rng(seed)
        place = KETTLE_START + generator.uniform(-0.03, 0.03, 3) * (1, 1, 0)
        quaternion = from_rotvec((0, 0, generator.uniform(-0.2, 0.2)))
        arm = ARM.scattered(generator, 0.1)
        if version > 1:
            shift, turn = generator.uniform(*KITCHEN_SHIFTS), generator.uniform(*BASE_TURNS)
            model, place = _rearranged(model, shift, turn), place + shift
            first_joint = next(iter(arm.home))
            arm = replace(arm, home={**arm.home, first_joint: arm.home[first_joint] - turn})
        data = mujoco.MjData(model)
        set_pose(data, "kettle", place, quaternion)
        super().__init__(model, data, {"arm": arm}, robot="panda0_link0", cameras=cameras, notes=NOTES)

    def grips_handle(self, door: str, min_gap: float) -> bool:
        """Return whether both fingers touch a door's handle, and are at least `min_gap` metres apart."""
        model = self.model
        if sum(self.data.joint(model.body(finger).jntadr[0]).qpos[0] for finger in ARM.fingers) < min_gap:
            return False
        # A door's only solid box is its panel.
        handle = (model.geom_bodyid == model.body(door).id) & (model.geom_type != mujoco.mjtGeom.mjGEOM_BOX)
        pairs = self.data.contact.geom
        touching = model.geom_bodyid[pairs[handle[pairs].any(axis=1)]]
        return all(model.body(finger).id in touching for finger in ARM.fingers)


def _rearranged(model: mujoco.MjModel, shift: Floats, turn: float) -> mujoco.MjModel:
    """Return a copy with the kitchen moved by `shift`, (3,) in metres, and the arm's base turned about +z."""
    model = copy.copy(model)
    model.body("desk").pos += shift
    model.body("burner").pos = BURNER + shift
    model.body("panda0_link0").quat = from_rotvec((0, 0, turn))
    return model
