"""Meta-World's scenes as Worlds. Upstream builds and seeds each scene; its rewards and observations go unused."""

from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from metaworld.env_dict import ALL_V3_ENVIRONMENTS

from roboproctor.sim.mujoco_cameras import look_at
from roboproctor.sim.mujoco_world import MujocoWorld
from roboproctor.sim.world import Column, Floats

METRES_PER_UNIT = 0.01
FINGERS_DOWN = (1.0, 0.0, 1.0, 0.0)
TIP_BELOW_HAND = np.array([0.0, 0.0, 0.045])
MARKER_COLOUR = (0.0, 0.8, 0.1, 1.0)
STEPS_TO_REST = 40

COLUMNS = (
    *(
        Column(f"d{axis}", "cm/step", -1.0, 1.0, f"Moves the gripper's target along the world's {axis} axis.")
        for axis in "xyz"
    ),
    Column(
        "grip", "effort", -1.0, 1.0, "Positive closes the fingers and negative opens them; 1 grips hardest."
    ),
)

# name: what it shows, parent body, position, point looked at, up, vertical field of view in degrees
CAMERAS = {
    "right": (
        "Fixed, at the robot's right (+x), looking forward and across the table.",
        *("world", (0.72, 0.08, 0.62), (0.0, 0.68, 0.08), (0, 0, 1), 45),
    ),
    "left": (
        "Fixed, at the robot's left (-x), looking forward and across the table.",
        *("world", (-0.72, 0.08, 0.62), (0.0, 0.68, 0.08), (0, 0, 1), 45),
    ),
    "front": (
        "Fixed, high beyond the far edge, looking back at the robot: +x is left in the picture and +y is down.",
        *("world", (0.0, 1.25, 1.0), (0.0, 0.68, 0.05), (0, 0, 1), 50),
    ),
    # In the hand's frame x points down, y along the world's y, and z along the world's x.
    "wrist": (
        "On the gripper, at its +x side, looking down between the fingers.",
        *("hand", (-0.06, 0.0, 0.07), (0.09, 0.0, 0.0), (-1, 0, 0), 80),
    ),
}

NOTES = """\
A Sawyer arm with a two-finger gripper stands at the world's origin. Seen from the robot, +x is right, +y is \
forward and +z is up; lengths are in metres. The table top is at z = 0.

The gripper always points straight down, and its fingers open along y. They are 9 cm long, 3 cm wide (along \
x) and 1.2 cm thick; above them the hand is about 11 cm across. `tip` is the point midway between the ends \
of the fingers. To grasp, put `tip` at or a little below the middle of the object.

An action row moves a target, `tip_target`, and a stiff spring pulls `tip` after it, about 0.1 s behind. So \
50 rows of `[0.2, 0, 0, -1]` go 10 cm along +x, and 20 rows of holding still let the gripper arrive. If \
something blocks the gripper, the target goes on and the push grows: keep the two within a few centimetres. \
The target stays within x {0[0]:g} to {1[0]:g}, y {0[1]:g} to {1[1]:g} and z {0[2]:g} to {1[2]:g}; the arm \
falls short of the far corners of that box.

Every row also sets the grip, so repeat its value to keep holding an object. The fingers start open, and \
take about 30 steps to close or open."""


class SawyerWorld(MujocoWorld):
    """One Meta-World scene. The physics is upstream's, to the bit.

    Attributes:
        goal: Upstream's goal, (3,) in the world frame, until `mark` replaces it.
    """

    practice_notes = (
        "An action row adds `0.01 * row[:3]` to `data.mocap_pos[0]` (which is `tip_target` raised by 0.045), "
        "within the target's limits, and sets `data.ctrl = [row[3], -row[3]]`."
    )

    def __init__(self, name: str, seed: int, arrange: Callable[["SawyerWorld"], None] | None = None) -> None:
        env = upstream_scene(name, seed)
        self._low, self._high = env.mocap_low, env.mocap_high
        super().__init__(
            env.model,
            env.data,
            robot="base",
            control_hz=80,
            columns=COLUMNS,
            cameras={camera: shows for camera, (shows, *_) in CAMERAS.items()},
            notes=NOTES.format(self._low - TIP_BELOW_HAND, self._high - TIP_BELOW_HAND),
        )
        self.senses = {
            "tip": "(x, y, z) of the point midway between the ends of the fingers.",
            "tip_target": "(x, y, z) of the target that actions move and `tip` follows.",
            "opening": "The gap between the fingers, in metres: about 0.09 when open.",
            **self.senses,
        }
        self.goal: Floats = np.array(env._target_pos, float)
        # Upstream's sites give away goals that are not ours, and hang in the air where depth sees them.
        self.model.site_rgba[:, 3] = 0
        if arrange:
            arrange(self)
        # Upstream starts some objects in the air or inside the table.
        for _ in range(STEPS_TO_REST):
            self.step(self.hold())
        self._start = self.data.xpos.copy()

    def mark(self, position: Floats, radius: float, *, flat: bool) -> None:
        """Make `position` the goal, and show it as a green disc or ball that nothing collides with."""
        self.goal = np.array(position, float)
        site = self.model.site("target")
        site.pos, site.rgba = self.goal, MARKER_COLOUR
        site.type = mujoco.mjtGeom.mjGEOM_CYLINDER if flat else mujoco.mjtGeom.mjGEOM_SPHERE
        site.size = (radius, 0.0005, 0) if flat else (radius, 0, 0)

    def apply(self, row: Floats) -> None:
        target = self.data.mocap_pos[0]
        target[:] = np.minimum(np.maximum(target + row[:3] * METRES_PER_UNIT, self._low), self._high)
        self.data.mocap_quat[0] = FINGERS_DOWN
        self.data.ctrl = (row[3], -row[3])

    def hold(self) -> Floats:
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

    def tip(self) -> Floats:
        return (self.site("leftEndEffector") + self.site("rightEndEffector")) / 2

    def moved(self, body: str) -> Floats:
        """How far a body is from where it started, (3,) in metres."""
        return np.asarray(self.position(body) - self._start[self.model.body(body).id])

    def grips(self, body: str) -> bool:
        return self.in_contact("leftclaw", body) and self.in_contact("rightclaw", body)


def upstream_scene(name: str, seed: int) -> Any:
    """Upstream's environment, reset to the scene of `seed`, with our cameras and marker compiled in."""

    class Furnished(ALL_V3_ENVIRONMENTS[f"{name}-v3"]):  # type: ignore[misc]
        def _initialize_simulation(self) -> tuple[mujoco.MjModel, mujoco.MjData]:
            spec = mujoco.MjSpec.from_file(self.fullpath)
            for camera, (_, parent, position, target, up, fovy) in CAMERAS.items():
                spec.body(parent).add_camera(
                    name=camera, pos=position, quat=look_at(position, target, up), fovy=fovy
                )
            spec.worldbody.add_site(name="target", pos=(0, 0, -1))
            model = spec.compile()
            return model, mujoco.MjData(model)

    env = Furnished()
    # `reset(seed=...)` is ignored upstream; this is how a seed reaches the scene.
    env._freeze_rand_vec, env.seeded_rand_vec, env._set_task_called = False, True, True
    env.seed(seed)
    env.reset()
    return env
