"""OGBench's UR5e with a Robotiq gripper, among cubes, buttons, a drawer and a window."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.sim import rotations
from roboproctor.sim.mujoco.arms import Arm, ArmWorld
from roboproctor.sim.mujoco.scenery import (
    Camera,
    add_cameras,
    add_marker,
    add_shape,
    set_backdrop,
    set_pose,
    upstream_spec,
    wrist_camera,
)
from roboproctor.sim.mujoco.servos import add_servo
from roboproctor.sim.world import Floats

JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
HOME = (-0.35, -1.95, 2.15, -1.77, -math.pi / 2, -0.35)
ARM = Arm(
    {f"ur5e_{joint}_joint": angle for joint, angle in zip(JOINTS, HOME, strict=True)},
    "tip",
    ("hand_left_pad", "hand_right_pad"),
    {"hand_fingers_actuator": (255, 0)},
)
COLOURS = (
    (0.96, 0.26, 0.33),
    (0.35, 0.55, 0.91),
    (1.0, 0.69, 0.21),
    (0.06, 0.74, 0.21),
    (0.61, 0.28, 0.82),
    (0.95, 0.95, 0.95),
    (0.1, 0.85, 0.85),
    (0.5, 0.3, 0.12),
)
LAMP_COLOURS = (0.96, 0.2, 0.2, 1), (1, 1, 1, 1)
TOP_SPEED = 8
"""Each joint's speed limit, in radians a second. Version 1 has none."""
PRESSED = -0.02
"""The position of a button's joint at which it counts as pressed, in metres."""
SLIDES = ("drawer", "window")
NOTES = (
    "The robot is a UR5e arm that stands on the floor at the origin. Its Robotiq gripper opens to a gap of "
    "8.5 cm, and its fingers reach about 1 cm further when shut than when open."
)
_FLIPPED = (0, 1, 0, 0)


def _upstream_part(name: str) -> mujoco.MjSpec:
    return upstream_spec("ogbench", f"ogbench/manipspace/descriptions/{name}.xml")


def _attach(spec: mujoco.MjSpec, body: mujoco.MjsBody, prefix: str, name: str) -> mujoco.MjsBody:
    attached = spec.worldbody.add_frame().attach_body(body, prefix, "")
    attached.name = name
    return attached


@lru_cache(maxsize=2)
def compile_model(
    cubes: int, buttons: tuple[tuple[float, float], ...], with_slides: bool, version: int
) -> tuple[mujoco.MjModel, dict[str, str]]:
    """Assemble and compile a scene from upstream's parts. Copy the cached model before changing it.

    Args:
        cubes: How many cubes there are.
        buttons: The position (x, y) of each button, in metres.
        with_slides: Whether to add the drawer and the window.
        version: The task's version.

    Returns:
        The model, and what each of its cameras shows.
    """
    spec = _upstream_part("floor_wall")
    spec.compiler.degree = False
    spec.option.timestep, spec.option.cone, spec.option.impratio = 0.005, mujoco.mjtCone.mjCONE_ELLIPTIC, 10
    for wall in [geom for geom in spec.geoms if geom.name.startswith("wall")]:  # No camera could show them.
        spec.delete(wall)
    spec.geom("floor").size[:2] = 3
    set_backdrop(spec)
    arm = _upstream_part("universal_robots_ur5e/ur5e")
    arm.delete(arm.key("home"))
    _attach(spec, arm.body("base"), "ur5e_", "ur5e")
    spec.site("ur5e_attachment_site").attach_body(
        _upstream_part("robotiq_2f85/2f85").body("base_mount"), "hand_", ""
    )
    spec.body("hand_base").add_site(name="tip", pos=(0, 0, 0.145), quat=(0.5**0.5, 0, 0, 0.5**0.5), group=5)
    for joint, effort in zip(ARM.home, (150, 150, 150, 28, 28, 28), strict=True):
        add_servo(spec, joint, effort, top_speed=TOP_SPEED if version > 1 else math.inf)
    for index, colour in enumerate(COLOURS[:cubes]):
        cube = _attach(spec, _upstream_part("cube").body("object_0"), f"cube{index}_", f"cube{index}")
        cube.geoms[0].rgba = (*colour, 1)
        goal = add_marker(spec, f"goal{index}", "box", (0.018,) * 3, (*colour, 0.3))
        add_shape(goal, "cylinder", (0.038, 0.0005), (*colour, 0.55), (0, 0, -0.019))  # Shows round a cube.
    for index, place in enumerate(buttons):
        _add_button(spec, index, place)
    for name in SLIDES if with_slides else ():
        _add_slide(spec, name)
    cameras = {
        "front": Camera("Fixed, facing the robot: +y is right.", (1.2, 0, 0.8), (0.38, 0, 0.08), 50),
        "side": Camera("Fixed, low on the -y side: +x is right.", (0.95, -0.75, 0.45), (0.4, 0, 0.08)),
        "wrist": wrist_camera(spec, "tip"),
    }
    camera_notes = add_cameras(spec, cameras)
    spec.visual.map.znear, spec.stat.extent = 0.005, 2
    return spec.compile(), camera_notes


def _add_button(spec: mujoco.MjSpec, index: int, place: tuple[float, float]) -> None:
    """Add a button and its lamp.

    The lamp is a mocap plate with a colour on each side. So its state is a pose, which is saved and drawn
    with no further code.
    """
    box = _attach(spec, _upstream_part("buttons").body("buttonbox_1"), f"button{index}_", f"button{index}")
    box.pos[:2] = place
    spec.joint(f"button{index}_buttonbox_joint_1").name = f"button{index}"
    spec.geom(f"button{index}_btngeom_1").rgba = (0.3, 0.3, 0.33, 1)
    lamp = add_marker(spec, f"lamp{index}", "box", (0.04, 0.04, 0.001), LAMP_COLOURS[1])
    lamp.pos = (*place, 0.084)
    lamp.geoms[0].pos = (0, 0, 0.001)
    add_shape(lamp, "box", (0.04, 0.04, 0.001), LAMP_COLOURS[0], (0, 0, -0.001))


def _add_slide(spec: mujoco.MjSpec, name: str) -> None:
    """Add the drawer or the window, with a lock: a constraint that pins the moving part to a mocap body."""
    _attach(spec, _upstream_part(name).worldbody.first_body(), f"{name}_", f"{name}_frame")
    joint = spec.joint(f"{name}_{name}_slide")
    joint.name = joint.parent.name = name
    joint.parent.add_site(name=f"{name}_bolt", group=5)
    spec.worldbody.add_body(name=f"{name}_lock", mocap=True).add_site(name=f"{name}_keep", group=5)
    spec.add_equality(
        name=name,
        type=mujoco.mjtEq.mjEQ_CONNECT,
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        name1=f"{name}_bolt",
        name2=f"{name}_keep",
        active=False,
        solref=(0.01, 1),
        solimp=(0.9999, 0.9999, 0.001, 0.5, 2),
    )


def _arm_facing(heading: float) -> Arm:
    """Return the arm with its tip towards `heading`, since its usual start may lie inside the window."""
    swings = (heading - math.pi / 2, 0, 0, 0, 0, -math.pi / 2)
    return replace(ARM, home=dict(zip(ARM.home, np.add(HOME, swings).tolist(), strict=True)))


def _rearranged(model: mujoco.MjModel, swing: Floats, shifts: Mapping[str, Floats]) -> mujoco.MjModel:
    """Return a copy with each piece of furniture shifted, and then all turned about the origin by `swing`."""
    model = copy.copy(model)
    for body in map(model.body, np.flatnonzero(model.body_parentid == 0)):
        if body.name.startswith(("button", "lamp")) or body.name.endswith("_frame"):
            body.pos = rotations.as_matrix(swing) @ (body.pos + shifts.get(body.name, 0))
            body.quat = rotations.compose(swing, body.quat)
    model.camera("front").fovy = 60  # To take in the drawer wherever it stands.
    return model


class Ur5eWorld(ArmWorld):
    """A UR5e among cubes and buttons, and perhaps a drawer and a window that the buttons lock.

    The cubes are the bodies `cube0`, `cube1` and so on, and their goals `goal0` and so on. Buttons and lamps
    are numbered in the same way.

    Args:
        version: The task's version.
        generator: Decides the cubes' headings and the arm's starting pose.
        notes: What the brief says about the scene.
        starts, goals: The centres of the cubes and of their goals, (n, 3) in metres.
        buttons: The position (x, y) of each button, in metres.
        white: For each button, whether its lamp starts white rather than red.
        flips: (buttons, lamps): 1 where a button flips a lamp. By default each flips only its own.
        slides: The starting travel of the drawer and of the window, in metres. While the first lamp is red
            the drawer is locked, and while the second is, the window.
        turn: Radians by which the cubes, goals and furniture are all turned about the robot's base.
        shifts: By name, how far pieces of furniture are moved before that turn, (3,) in metres.

    Attributes:
        first_white: What `white_lamps` returns at step 0.
    """

    def __init__(
        self,
        version: int,
        generator: np.random.Generator,
        notes: str,
        starts: Sequence[Floats] = (),
        goals: Sequence[Floats] = (),
        buttons: tuple[tuple[float, float], ...] = (),
        white: Sequence[bool] = (),
        flips: Floats | None = None,
        slides: Sequence[float] = (),
        turn: float = 0.0,
        shifts: Mapping[str, Floats] | None = None,
    ) -> None:
        model, cameras = compile_model(len(starts), buttons, bool(slides), version)
        swing = rotations.from_rotvec((0, 0, turn))
        if turn or shifts:
            model = _rearranged(model, swing, shifts or {})
            starts, goals = ([rotations.as_matrix(swing) @ at for at in places] for places in (starts, goals))
        self._lamp_turns = swing, rotations.compose(swing, _FLIPPED)
        data = mujoco.MjData(model)
        for index, (start, goal) in enumerate(zip(starts, goals, strict=True)):
            set_pose(
                data, f"cube{index}", start, rotations.from_rotvec((0, 0, generator.uniform(0, math.tau)))
            )
            set_pose(data, f"goal{index}", goal)
        self._locked = SLIDES[: len(slides)]
        for name, travel in zip(self._locked, slides, strict=True):
            data.joint(name).qpos = travel
        self._buttons = [model.joint(f"button{index}").qposadr[0] for index in range(len(buttons))]
        self._lamps = [model.body(f"lamp{index}").mocapid[0] for index in range(len(buttons))]
        self._flips = np.eye(len(buttons)) if flips is None else flips
        self.data = data
        mujoco.mj_kinematics(model, data)
        self._set_lamps(np.array(white, bool))
        self.first_white = self.white_lamps()
        arms = {"arm": (_arm_facing(turn) if shifts else ARM).scattered(generator, 0.05)}
        super().__init__(model, data, arms, robot="ur5e", cameras=cameras, notes=f"{NOTES} {notes}")
        if buttons:
            self.state_notes += " A lamp is white when its z axis points up, and red when it is flipped."
            self.practice_notes += " Lamps and locks are not switched by the compiled scene."

    def white_lamps(self) -> NDArray[np.bool_]:
        """Return, for each lamp, whether it is white rather than red."""
        return np.asarray(self.data.mocap_quat[self._lamps, 0] > 0.5)

    def integrate(self) -> None:
        """Advance the physics, and flip the lamps of any button that went down meanwhile."""
        were_up = self.data.qpos[self._buttons] > PRESSED
        super().integrate()
        if (pressed := were_up & (self.data.qpos[self._buttons] <= PRESSED)).any():
            self._set_lamps(self.white_lamps() ^ (pressed @ self._flips % 2 == 1))

    def _set_lamps(self, white: NDArray[np.bool_]) -> None:
        """Set each lamp's colour, and lock or free the drawer and the window where they stand."""
        self.data.mocap_quat[self._lamps] = np.where(white[:, None], *self._lamp_turns)
        for name, free in zip(self._locked, white, strict=False):
            self.data.eq_active[self.data.model.equality(name).id] = not free
            set_pose(self.data, f"{name}_lock", self.position(name))
