"""Meta-World's scenes as worlds. Upstream builds and seeds each; its rewards and observations go unused."""

from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

from roboproctor.sim.mujoco.scenery import GREEN, Camera, add_cameras
from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.sim.world import Column, Floats
from roboproctor.suites.metaworld.trackers import Tracker

METRES_PER_UNIT = 0.01
FINGERS_DOWN = (1.0, 0.0, 1.0, 0.0)
TIP_BELOW_HAND = np.array([0.0, 0.0, 0.045])
STEPS_TO_REST = 40
TRACKER_SLOTS = 8
"""How many numbers a task's trackers may keep in all."""

COLUMNS = (
    *(
        Column(f"d{axis}", "cm/step", -1.0, 1.0, f"Moves the gripper's target along the world's {axis} axis.")
        for axis in "xyz"
    ),
    Column("grip", "effort", -1.0, 1.0, "From 0.1 up closes the fingers, hardest at 1; negative opens them."),
)

CAMERAS = {
    "right": Camera(
        "Fixed, at the robot's right (+x), looking forward and across the table.",
        position=(0.72, 0.08, 0.62),
        target=(0.0, 0.68, 0.1),
        fovy=44,
    ),
    # Further forward than the right one, or the elbow would fill a third of the picture.
    "left": Camera(
        "Fixed, at the robot's left (-x), looking forward and across the table.",
        position=(-0.82, 0.3, 0.62),
        target=(0.0, 0.7, 0.1),
        fovy=42,
    ),
    "front": Camera(
        "Fixed, high beyond the far edge, looking back at the robot: +x is left and +y is down. "
        "Tall objects hide what is on the robot's side of them.",
        position=(0.0, 1.25, 1.0),
        target=(0.0, 0.68, 0.05),
        fovy=50,
    ),
    # In the hand's frame x points down, y along the world's y, and z along the world's x.
    "wrist": Camera(
        "On the gripper, at its +x side, looking down between the fingers: +y is right and +x is down.",
        position=(-0.06, 0.0, 0.07),
        target=(0.09, 0.0, 0.0),
        fovy=80,
        body="hand",
        up=(-1, 0, 0),
    ),
}

NOTES = """\
A Sawyer arm with a two-finger gripper stands at the world's origin. Seen from the robot, +x is right, +y \
is forward and +z is up; lengths are in metres. The table top is at z = 0, unless the task says otherwise.

The gripper points straight down and cannot be turned. Its fingers open along y, and are 9 cm long, 3 cm \
wide (along x) and 0.9 cm thick. From 8 cm above their ends, the hand is about 11 cm across. `tip` is the \
point midway between the ends of the fingers. To grasp, put `tip` at or a little below the middle of the \
object.

An action row moves a target, `tip_target`, and a stiff spring pulls `tip` after it, about 3 steps behind \
and 4 mm lower. So 50 rows of `[0.2, 0, 0, -1]` go 10 cm along +x, and 10 rows of holding still let the \
gripper arrive. If something blocks the gripper, the target goes on and the push grows: keep the two \
within a few centimetres. The target stays within x {0[0]:g} to {1[0]:g}, y {0[1]:g} to {1[1]:g} and z \
{0[2]:g} to {1[2]:g}. Further than 0.8 m from the z axis the arm nears full stretch: the gripper tilts a \
little, and `tip` falls short (by 3 cm at 0.9 m) and, near the table, rises by up to 4 cm. Moving the \
target further makes up for it, until `tip` is about 0.91 m out.

Every row also sets the grip, so repeat its value to keep holding an object. It is an effort, not a width: \
at 1 or -1 the fingers close or open in about 20 steps, and smaller values do the same more slowly and \
weakly. They start open, 8.8 cm apart, and close no further than 1.8 cm."""


class SawyerWorld(MujocoWorld):
    """One Meta-World scene, whose physics is upstream's to the bit.

    A row is (dx, dy, dz, grip): a step of the gripper's target, in centimetres, and the fingers' effort.

    Args:
        name: Upstream's name for the scene, without "-v3".
        seed: Decides where upstream puts the objects and the goal.
        edit_scene: Changes the scene before it comes to rest.
        trackers: The trackers to update after each step.
        save_trackers: Whether their numbers are part of the saved state. In version 1 they are not.

    Attributes:
        goal: The goal, (3,) in metres in the world frame. It is upstream's until `mark` replaces it.
        tallies: The present numbers of each tracker.
    """

    hold_notes = "It leaves the target where it is and repeats the grip, so the gripper arrives and stays."
    practice_notes = (
        "An action row adds `0.01 * row[:3]` to `data.mocap_pos[0]` (which is `tip_target` raised by 0.045), "
        "within the target's limits, and sets `data.ctrl = [row[3], -row[3]]`."
    )

    def __init__(
        self,
        name: str,
        seed: int,
        edit_scene: Callable[["SawyerWorld"], None] | None = None,
        trackers: Sequence[Tracker] = (),
        save_trackers: bool = True,
    ) -> None:
        slots = TRACKER_SLOTS if trackers and save_trackers else 0
        env = upstream_scene(name, seed, slots)
        # The past is kept in `userdata`, which is saved and loaded with the physics.
        self._highest, free_slots = np.split(env.data.userdata, [env.model.nbody])
        # `World.fixed` hashes this attribute by name, so renaming it changes the scene hashes.
        self.tallies: dict[Tracker, Floats] = {}
        self._low, self._high = env.mocap_low, env.mocap_high
        super().__init__(
            env.model,
            env.data,
            robot="base",
            control_hz=80,
            columns=COLUMNS,
            cameras={name: camera.shows for name, camera in CAMERAS.items()},
            grippers=[("leftclaw", "rightclaw")],
            notes=NOTES.format(self._low - TIP_BELOW_HAND, self._high - TIP_BELOW_HAND),
        )
        self.senses = {
            "tip": "(x, y, z) of the point midway between the ends of the fingers.",
            "tip_target": "(x, y, z) of the target that actions move and `tip` follows.",
            "opening": "The gap between the fingers, in metres: 0.088 when open, 0.018 when shut.",
            **self.senses,
        }
        loose = self.model.jnt_bodyid[self.model.jnt_type == mujoco.mjtJoint.mjJNT_FREE]
        if (self.model.body_inertia[loose] > 1).any():  # Upstream gives some 100,000 kg m².
            self.notes += "\n\nUnlike a real one, the loose object in this scene never tips or turns."
        self.goal: Floats = np.array(env._target_pos, float)
        # Upstream's sites give away goals that are not ours, and hang in the air where depth sees them.
        self.model.site_rgba[:, 3] = 0
        _brighten(self.model)
        if edit_scene:
            edit_scene(self)
        self.come_to_rest(STEPS_TO_REST)
        self._highest[:] = self._start[:, 2]
        free_slots = free_slots if slots else np.zeros(TRACKER_SLOTS)
        for tracker in trackers:
            first = tracker.start(self)
            self.tallies[tracker], free_slots = np.split(free_slots, [len(first)])
            self.tallies[tracker][:] = first

    def mark(self, position: Floats, radius: float, *, flat: bool) -> None:
        """Make `position` the goal, and show it as a green disc or ball that nothing collides with."""
        self.goal = np.array(position, float)
        site = self.model.site("target")
        site.pos, site.rgba = self.goal, GREEN
        site.type = mujoco.mjtGeom.mjGEOM_CYLINDER if flat else mujoco.mjtGeom.mjGEOM_SPHERE
        site.size = (radius, 0.0005, 0) if flat else (radius, 0, 0)

    def put(self, body: str, position: Floats, quaternion: Floats | None = None) -> None:
        """Start a free body at rest at `position`, (3,), and at `quaternion` if one is given."""
        joint = self.data.joint(self.model.body(body).jntadr[0])
        joint.qpos[:3], joint.qvel = position, 0
        if quaternion is not None:
            joint.qpos[3:] = quaternion

    def step(self, row: Floats) -> None:
        """Play one row, and then update each body's greatest height and the trackers."""
        super().step(row)
        np.maximum(self._highest, self.data.xpos[:, 2], out=self._highest)
        for tracker, numbers in self.tallies.items():
            numbers[:] = tracker.update(self, numbers)

    def apply(self, row: Floats) -> None:
        """Move the gripper's target, within its limits, and set the fingers' effort."""
        target = self.data.mocap_pos[0]
        target[:] = np.minimum(np.maximum(target + row[:3] * METRES_PER_UNIT, self._low), self._high)
        self.data.mocap_quat[0] = FINGERS_DOWN
        self.data.ctrl = (row[3], -row[3])

    def hold(self) -> Floats:
        """Return a row that leaves the target where it is, and repeats the grip."""
        return np.array([0.0, 0.0, 0.0, self.data.ctrl[0]])

    def proprio(self) -> dict[str, Any]:
        pad_thickness = 0.006
        between_pads = float(np.linalg.norm(self.position("leftpad") - self.position("rightpad")))
        return {
            "tip": self.tip(),
            "tip_target": self.data.mocap_pos[0] - TIP_BELOW_HAND,
            "opening": max(0.0, between_pads - pad_thickness),
            **super().proprio(),
        }

    def state(self) -> dict[str, Any]:
        described = super().state()
        del described["bodies"]["mocap"]  # The gripper's target: the robot's, though it hangs from the world.
        return described

    def tip(self) -> Floats:
        """Return the point midway between the ends of the fingers, (3,) in metres in the world frame."""
        return (self.site("leftEndEffector") + self.site("rightEndEffector")) / 2

    def greatest_lift(self, body: str) -> float:
        """Return the most that a body has ever been above where it started, in metres."""
        index = self.model.body(body).id
        return float(self._highest[index] - self._start[index, 2])

    def touches_scenery(self, body: str) -> bool:
        """Return whether a body touches anything other than the robot."""
        own = self._subtree(body)
        return self._meet(own, frozenset(range(self.model.nbody)) - own - self._robot)

    def holds_aloft(self, body: str) -> bool:
        """Return whether both fingers touch a body, and nothing other than the robot does."""
        return self.grips(body) and not self.touches_scenery(body)

    def touch_points(self, body: str) -> Floats:
        """Return the points at which the robot touches a body, (n, 3) in metres in the body's frame."""
        if not self.touches(body):
            return np.empty((0, 3))
        own, frame = self._subtree(body), self.data.body(body)
        pairs = self.model.geom_bodyid[self.data.contact.geom].tolist()
        touching = [not (own.isdisjoint(pair) or self._robot.isdisjoint(pair)) for pair in pairs]
        return np.asarray((self.data.contact.pos[touching] - frame.xpos) @ frame.xmat.reshape(3, 3))


def _brighten(model: mujoco.MjModel) -> None:
    """Lighten the table, against which upstream's brown blocks and walls would vanish."""
    wood = model.texture("T_table").data
    wood[:] = np.minimum(wood * np.float32(1.35), 255)


def upstream_scene(name: str, seed: int, slots: int = 0) -> Any:
    """Return upstream's environment, reset to the scene of `seed`, with our cameras and goal marker.

    Its `userdata` holds one number for each body, and `slots` more.
    """

    class WithCameras(ALL_V3_ENVIRONMENTS[f"{name}-v3"]):  # type: ignore[misc]
        def _initialize_simulation(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
            spec = mujoco.MjSpec.from_file(self.fullpath)
            add_cameras(spec, CAMERAS)
            spec.worldbody.add_site(name="target", pos=(0, 0, -1))
            spec.nuserdata = len(spec.bodies) + slots
            model = spec.compile()
            return model, mujoco.MjData(model)

    env = WithCameras()
    # `reset(seed=...)` is ignored upstream; this is how a seed reaches the scene.
    env._freeze_rand_vec, env.seeded_rand_vec, env._set_task_called = False, True, True
    env.seed(seed)
    env.reset()
    return env
