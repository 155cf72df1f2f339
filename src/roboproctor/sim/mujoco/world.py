"""A World on MuJoCo, and the questions that stage checks ask of it."""

import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.errors import BadInput
from roboproctor.sim.mujoco import state
from roboproctor.sim.mujoco.backgrounds import is_still
from roboproctor.sim.mujoco.cameras import Cameras, read_pose
from roboproctor.sim.world import CameraImage, Column, Diverged, Floats, World

IMU = {
    "orientation": "The trunk's quaternion (w, x, y, z) in the world frame.",
    "gyro": "Its angular velocity about its own axes, in radians a second.",
}
_ALL_STATE = mujoco.mjtState.mjSTATE_INTEGRATION
_BLOW_UPS = [
    int(mujoco.mjtWarning.mjWARN_BADQPOS),
    int(mujoco.mjtWarning.mjWARN_BADQVEL),
    int(mujoco.mjtWarning.mjWARN_BADQACC),
]


def log_warnings() -> None:
    """Send MuJoCo's warnings to `logging`. By default it drops a log file in the user's folder."""
    if mujoco.get_mju_user_warning() is None:
        mujoco.set_mju_user_warning(logging.getLogger("mujoco").warning)


class MujocoWorld(World):
    """A `World` on MuJoCo. By default an action row holds the actuators' controls, in their order.

    To drive a robot another way, override `apply` and `hold`. The model must not change after the
    scene is built, and a subclass that keeps state of its own must add it to `save` and `load`.

    Where a method asks about contacts, a body's name stands for it and all that hangs from it, and a flex,
    such as a cloth, can be named like a body.

    Args:
        model: The compiled scene.
        data: The scene at step 0.
        robot: The body at the root of the robot, or one for each of several robots.
        control_hz: Rows per simulated second. A control period is a whole number of MuJoCo time steps.
        columns: What each value of an action row means.
        cameras: What each named camera of the model shows; those left out cannot be used.
        notes: Markdown for the brief, on the robot and the world frame.
        grippers: For each gripper, the bodies that are its fingers.
    """

    state_notes = state.LAYOUT
    practice_notes = "An action row is `data.ctrl`."
    hold_notes = (
        "It repeats the target of any position servo, and gives every other actuator 0. "
        "So a joint that is driven by force or torque is let go, and may coast or fall."
    )
    senses: Mapping[str, str]

    def __init__(
        self,
        model: mujoco.MjModel,
        data: mujoco.MjData,
        *,
        robot: str | Sequence[str],
        control_hz: float,
        columns: Sequence[Column],
        cameras: Mapping[str, str],
        notes: str,
        grippers: Sequence[Sequence[str]] = (),
    ) -> None:
        log_warnings()
        self.model, self.data = model, data
        model.vis.global_.bvactive = 0  # Flags for a debugging view, cleared in every time step at some cost.
        self.control_hz, self.columns, self.cameras, self.notes = control_hz, columns, cameras, notes
        self.substeps = round(1 / (control_hz * model.opt.timestep))
        if abs(self.substeps * model.opt.timestep * control_hz - 1) > 1e-9:
            raise BadInput(f"1/{control_hz} s is not a whole number of time steps of {model.opt.timestep} s.")
        if type(self).apply is MujocoWorld.apply and len(columns) != model.nu:
            raise BadInput(f"There are {len(columns)} columns for {model.nu} actuators. Give one for each.")
        # A misspelt name fails here, and not in the middle of an attempt.
        self.still_cameras = [name for name in cameras if is_still(model, name)]
        self._grippers = grippers
        self._subtrees: dict[str, frozenset[int]] = {}
        self._contacts: set[tuple[int, int]] | None = None
        roots = [robot] if isinstance(robot, str) else robot
        self._robot = frozenset(body for root in roots for body in self._subtree(root))
        joints = [
            joint
            for joint in range(model.njnt)
            if model.jnt_bodyid[joint] in self._robot and state.is_scalar_joint(model, joint)
        ]
        self._qpos_index, self._qvel_index = model.jnt_qposadr[joints], model.jnt_dofadr[joints]
        names = ", ".join(model.joint(joint).name or f"joint{joint}" for joint in joints)
        self.senses = {
            "joint_pos": f"Joint positions, in radians or metres: {names}.",
            "joint_vel": "Their velocities, per second.",
        }
        self._refresh()
        self._start = data.xpos.copy()

    def come_to_rest(self, steps: int) -> None:
        """Hold still for `steps` control steps, and take the result as where things started.

        Call it while building a scene in which objects start in the air or overlap.
        """
        for _ in range(steps):
            self.step(self.hold())
        self._start = self.data.xpos.copy()

    def apply(self, row: Floats) -> None:
        """Turn an action row, (columns,), into the inputs of the next control period."""
        self.data.ctrl = row

    def integrate(self) -> None:
        """Advance the physics by one control period."""
        mujoco.mj_step(self.model, self.data, self.substeps)

    def hold(self) -> Floats:
        """Return the row in which position servos keep their set point, and other actuators get 0."""
        return np.where(self.model.actuator_biasprm[:, 1] < 0, self.data.ctrl, 0.0)

    def step(self, row: Floats) -> None:
        try:
            self.apply(row)
            self.integrate()
            self._refresh()
        except mujoco.FatalError as error:
            raise Diverged(str(error)) from None
        # MuJoCo answers a blow-up by silently resetting the data, which could carry an object to its goal.
        warnings = self.data.warning.number.tolist()  # Quicker than indexing the array.
        if any(warnings[kind] for kind in _BLOW_UPS):
            raise Diverged("the simulation became unstable")

    def _refresh(self) -> None:
        """Make all derived quantities a function of the state alone, which is why `load` is exact."""
        mujoco.mj_forward(self.model, self.data)
        self._contacts = None

    def save(self) -> Floats:
        saved = np.empty(mujoco.mj_stateSize(self.model, _ALL_STATE))
        mujoco.mj_getState(self.model, self.data, saved, _ALL_STATE)
        return saved

    def fixed(self) -> Iterator[bytes]:
        """Yield the compiled model too: sizes, masses, friction, colours, cameras and solver options."""
        yield from super().fixed()
        for part in (self.model, self.model.opt):
            for name in dir(part):
                # The paths of asset files differ between machines.
                if not (name.startswith("_") or "path" in name):
                    held = getattr(part, name)
                    if isinstance(held, np.ndarray):  # Textures are large, and a checksum is quick.
                        yield f"{name}{zlib.crc32(np.ascontiguousarray(held).data)}".encode()
                    elif isinstance(held, float):
                        yield f"{name}{held!r}".encode()

    def load(self, saved: Floats) -> None:
        mujoco.mj_setState(self.model, self.data, saved, _ALL_STATE)
        self.data.warning.number[_BLOW_UPS] = 0  # A planner goes on after a sample has blown up.
        self._refresh()

    def proprio(self) -> dict[str, Any]:
        return {"joint_pos": self.data.qpos[self._qpos_index], "joint_vel": self.data.qvel[self._qvel_index]}

    def imu(self, body: str) -> dict[str, Floats]:
        """Return what an inertial unit on `body` reads. `IMU` describes it, for `senses`."""
        spin = state.twist(self.model, self.data, self.model.body(body).id)[:3]
        return {"orientation": self.orientation(body), "gyro": spin @ self.data.body(body).xmat.reshape(3, 3)}

    def state(self) -> dict[str, Any]:
        others = sorted(set(range(self.model.nbody)) - self._robot)
        return state.describe(self.model, self.data, others)

    def pose(self) -> Floats:
        return read_pose(self.data)

    @cached_property
    def _renderer(self) -> Cameras:
        return Cameras(self.model)

    def render(self, pose: Floats, camera: str, width: int, height: int, depth: bool) -> CameraImage:
        return self._renderer.render(pose, camera, width, height, depth)

    def export(self, folder: Path) -> str:
        mujoco.mj_saveModel(self.model, str(folder / "scene.mjb"))
        np.save(folder / "start.npy", self.save())
        return (
            "```python\n"
            "import os, mujoco, numpy\n"
            'folder = os.environ["ROBOT_PRACTICE"]\n'
            'model = mujoco.MjModel.from_binary_path(f"{folder}/scene.mjb")\n'
            "data = mujoco.MjData(model)\n"
            'start = numpy.load(f"{folder}/start.npy")  # this scene at step 0\n'
            "mujoco.mj_setState(model, data, start, mujoco.mjtState.mjSTATE_INTEGRATION)\n"
            "mujoco.mj_forward(model, data)\n"
            "```\n\n"
            f"{self.practice_notes} One control step is then `mujoco.mj_step(model, data, {self.substeps})`."
        )

    def loose_bodies(self) -> list[str]:
        """List the named bodies that have a free joint, other than the robot."""
        free = self.model.jnt_bodyid[self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
        return [name for body in free if body not in self._robot and (name := self.model.body(body).name)]

    @contextmanager
    def displaced(self, shifts: Mapping[str, Floats]) -> Iterator[None]:
        """Shift bodies, each by (3,) metres and with all that it is mounted on, inside a `with` block.

        Fixed things go back when the block ends, and loose ones at the next `load`.
        """
        model, places = self.model, self.model.body_pos.copy()
        for name, shift in shifts.items():
            root = model.body(model.body(name).rootid[0])
            if root.jntnum[0] and model.jnt_type[root.jntadr[0]] == mujoco.mjtJoint.mjJNT_FREE:
                self.data.joint(root.jntadr[0]).qpos[:3] += shift
            else:
                root.pos += shift
        self._refresh()
        try:
            yield
        finally:
            model.body_pos[:] = places

    # Questions for stage checks.

    def position(self, body: str) -> Floats:
        """Return a body's origin, (3,) in metres in the world frame."""
        return np.array(self.data.body(body).xpos)

    def moved(self, body: str) -> Floats:
        """Return a body's displacement from where it started, (3,) in metres in the world frame."""
        return np.asarray(self.position(body) - self._start[self.model.body(body).id])

    def orientation(self, body: str) -> Floats:
        """Return a body's quaternion, (4,) with w first, in the world frame."""
        return np.array(self.data.body(body).xquat)

    def site(self, name: str) -> Floats:
        """Return a site's position, (3,) in metres in the world frame."""
        return np.array(self.data.site(name).xpos)

    def joint(self, name: str) -> float:
        """Return a hinge's angle in radians, or a slide's travel in metres."""
        return float(self.data.joint(name).qpos[0])

    def speed(self, body: str) -> float:
        """Return the speed of a body's origin, in metres per second."""
        return float(np.linalg.norm(state.twist(self.model, self.data, self.model.body(body).id)[3:]))

    def tilt(self, body: str) -> float:
        """Return the angle between a body's z axis and the vertical, in radians."""
        return float(np.arccos(np.clip(self.data.body(body).xmat[8], -1, 1)))

    def in_contact(self, one: str, other: str) -> bool:
        """Return whether two bodies touch. "world" stands for the world body's own geoms."""
        return self._meet(self._subtree(one), self._subtree(other))

    def touches(self, target: str) -> bool:
        """Return whether any part of the robot touches the body `target`."""
        return self._meet(self._robot, self._subtree(target))

    def grips(self, body: str) -> bool:
        """Return whether two fingers of one gripper touch the body."""
        return any(sum(self.in_contact(finger, body) for finger in hand) >= 2 for hand in self._grippers)

    def cast_ray(self, origin: Floats, direction: Floats) -> Floats | None:
        """Return the first point at which a ray meets a visible geom, or None.

        `origin` and the unit vector `direction` are (3,), in the world frame.
        """
        drawn, hit = mujoco.MjvOption().geomgroup, np.zeros(1, np.int32)
        along = mujoco.mj_ray(self.model, self.data, origin, direction, drawn, 1, -1, hit)
        return origin + along * direction if along >= 0 else None

    def contact_pairs(self) -> NDArray[np.int32]:
        """Return the two parts of each present contact, as (contacts, 2) ids.

        A body has its own id. A flex, such as a cloth, has `model.nbody` plus its id. `part_name` names both.
        """
        model, contact = self.model, self.data.contact
        if not model.nflex:
            return np.asarray(model.geom_bodyid[contact.geom])
        # On a flex's side the geom is -1, which as an index would blame the scene's last geom.
        owners = np.append(model.geom_bodyid, np.int32(0))[contact.geom]
        return np.asarray(np.where(contact.geom < 0, model.nbody + contact.flex, owners))

    def part_name(self, part: int) -> str:
        """Return the name of the body or flex that has an id of `contact_pairs`."""
        model = self.model
        if part < model.nbody:
            return str(model.body(part).name)
        return mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, part - model.nbody) or ""

    def _meet(self, ones: frozenset[int], others: frozenset[int]) -> bool:
        if self._contacts is None:
            self._contacts = set(map(tuple, self.contact_pairs().tolist()))
        return any((a in ones and b in others) or (b in ones and a in others) for a, b in self._contacts)

    def _subtree(self, name: str) -> frozenset[int]:
        if name not in self._subtrees:
            self._subtrees[name] = _parts_named(self.model, name)
        return self._subtrees[name]


def _parts_named(model: mujoco.MjModel, name: str) -> frozenset[int]:
    """Return the ids, as in `contact_pairs`, of what a name stands for.

    That is the flex of that name; and the body, all that hangs from it, and any flex that is made of those.
    """
    named_flex = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_FLEX, name)
    flexes, bodies = {named_flex} - {-1}, set()
    if not flexes or mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_BODY, name) >= 0:
        bodies.add(root := model.body(name).id)
        for body in range(root + 1, model.nbody if root else 0):  # Parents precede their children.
            if model.body_parentid[body] in bodies:
                bodies.add(body)
    for flex in range(model.nflex):
        vertices = model.flex_vertbodyid[model.flex_vertadr[flex] :][: model.flex_vertnum[flex]]
        nodes = model.flex_nodebodyid[model.flex_nodeadr[flex] :][: model.flex_nodenum[flex]]
        if bodies.issuperset((nodes if len(nodes) else vertices).tolist()):
            flexes.add(flex)
    return frozenset(bodies | {model.nbody + flex for flex in flexes})
