"""PyFlyt's Crazyflie and its flight controller, as a `World` on PyBullet.

Use it as a template for a world on any engine other than MuJoCo. The class attributes describe the robot for
the brief, and the methods come in four groups: stepping, saving and loading, sensing, and drawing.
"""

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from PyFlyt.core import Aviary

from roboproctor.sim import crossings, rotations
from roboproctor.sim.world import CameraImage, Column, Floats, World
from roboproctor.suites.pyflyt.bullet import (
    DRONE_URDF,
    BulletRendererProcess,
    add_props,
    camera_pose,
    to_xyzw,
)
from roboproctor.suites.pyflyt.props import GATE, Prop

VELOCITY_MODE = 6
"""PyFlyt's flight mode whose set point is (vx, vy, yaw rate, vz), in the world frame."""
CONTROLLER_HZ = 120
_GRAVITY = 9.81
_MAX_LEAD = 0.25
"""How far the point that the drone follows may get ahead of it, in metres along each axis."""
_FAR_AWAY = (0, 0, 1000)

# The layout of the saved vector. Velocities are in the world frame, and the quaternion has w first.
_POSITION, _QUATERNION, _VELOCITY, _SPIN = slice(0, 3), slice(3, 7), slice(7, 10), slice(10, 13)
_POSE, _BUFFERS = slice(0, 7), slice(13, None)

_CALLED_OFTEN = (
    "applyExternalForce",
    "applyExternalTorque",
    "getBasePositionAndOrientation",
    "getBaseVelocity",
    "getContactPoints",
    "getEulerFromQuaternion",
    "getLinkStates",
    "getMatrixFromQuaternion",
    "stepSimulation",
)


class FlightWorld(World):
    """A Crazyflie quadrotor among fixed props, driven by velocity set points.

    `save` must return one vector, from which `load` continues exactly. PyBullet's own snapshots are not
    vectors, and it remembers contacts between steps. So this class keeps the whole state in a vector of its
    own, and every step sets PyBullet up from that vector.

    Args:
        props: The objects in the scene.
        height: The height at which the drone starts, in metres.
        version: The task's version. In version 1 the drone is still rising at step 0, and `crossings` is not
            part of the saved state.

    Attributes:
        props: The objects in the scene, by name.
        crossings: For each gate, by name, what `Crossing` remembers of the drone's path.
    """

    control_hz = 30
    columns = (
        Column("vx", "m/s", -1.5, 1.5, "Speed along the world's x axis."),
        Column("vy", "m/s", -1.5, 1.5, "Speed along the world's y axis."),
        Column("vz", "m/s", -1.0, 1.0, "Speed upwards."),
        Column("turn", "rad/s", -1.5, 1.5, "Rate of turn; positive is anticlockwise seen from above."),
    )
    senses = MappingProxyType(
        {
            "orientation": "Its quaternion (w, x, y, z) in the world frame. Its x axis is ahead, and z up.",
            "gyro": "Its angular velocity about its own axes, in radians a second.",
            "velocity": "Its velocity in the world frame, in metres a second.",
            "altitude": "Its height above the floor, in metres.",
        }
    )
    cameras = MappingProxyType(
        {
            "chase": "Goes along with the drone without turning, behind and above it, looking along +x.",
            "room": "Fixed, high on the -y side: +x is right.",
            "onboard": "On the drone's nose, looking ahead.",
        }
    )
    still_cameras = ("room",)
    notes = (
        "The robot is a Crazyflie quadrotor, 9 cm square and 27 g, which starts in the air above the "
        "origin. A row holds set points for its own flight controller, which takes about a second to reach "
        "a speed and overshoots a little. In the world frame +z "
        "is up, lengths are in metres, and the floor's squares are 1 m wide."
    )
    hold_notes = "It is all zeros, with which the drone brakes and then hovers within 5 cm of one place."
    state_notes = (
        "`bodies[name]` has `pos` and `quat` (w, x, y, z). The `drone` also has `velocity`. The others have "
        "`solid`, and `shapes`, each with `type`, `pos`, `quat` and `half_size`. All is in the world frame."
    )

    def __init__(self, props: Sequence[Prop], height: float, version: int = 2) -> None:
        self.props = {prop.name: prop for prop in props}
        with redirect_stdout(None):  # PyFlyt prints codes that move a terminal's cursor.
            self._bullet = Aviary(np.array([[0, 0, height]]), np.zeros((1, 3)), "quadx", seed=1)
        for name in _CALLED_OFTEN:  # PyBullet's client would otherwise wrap the function anew on every call.
            setattr(self._bullet, name, getattr(self._bullet, name))
        self._bullet.setPhysicsEngineParameter(deterministicOverlappingPairs=1)
        self._body_names = add_props(self._bullet, props) | {self._bullet.planeId: "floor"}
        self._bullet.register_all_new_bodies()
        self._bullet.set_mode(VELOCITY_MODE)
        self._drone = self._bullet.drones[0]
        self._drone.motors.noise_ratio[:] = 0  # With noise, its random generator would have to be saved too.

        # `World.fixed` hashes attributes that hold numbers by name, so renaming one changes every scene hash.
        self._touched = np.zeros(len(self._bullet.contact_array))  # 1 for each body touched in the last step.
        # The position before the last step, and the moving point that the drone follows.
        self._before, self._carrot = np.array([[0, 0, height]] * 2)
        self.crossings = {prop.name: np.zeros(crossings.MEMORY) for prop in props if prop.is_gate}
        self._saved_crossings = list(self.crossings.values()) if version > 1 else []
        if version > 1:
            self._trim_for_hover()
        self._now = self._read_state()  # The saved vector.

        seconds_to_settle = 1 if version > 1 else 4
        for _ in range(seconds_to_settle * self.control_hz):
            self.step(self.hold())

    def _trim_for_hover(self) -> None:
        """Start at the throttle that carries the drone's weight, which the controller takes 15 s to find."""
        motors, mass = self._drone.motors, self._bullet.getDynamicsInfo(self._drone.Id, -1)[0]
        full_thrust = (motors.thrust_coef.ravel() * motors.max_rpm**2).sum()
        motors.throttle[:] = self._drone.z_PIDs[0]._integral[:] = np.sqrt(mass * _GRAVITY / full_thrust)

    # Stepping.

    def step(self, row: Floats) -> None:
        """Fly for one control period. `row` is (vx, vy, vz, rate of turn), as `columns` describes."""
        self._write_motion()
        self._send_set_point(row)
        self._before[:], self._touched[:] = self._now[_POSITION], 0
        for _ in range(CONTROLLER_HZ // self.control_hz):
            self._bullet.step()
            self._touched[self._bullet.contact_array[self._drone.Id]] = 1
        position = self._bullet.getBasePositionAndOrientation(self._drone.Id)[0]
        for name, memory in self.crossings.items():
            GATE.follow(memory, self.props[name].to_local(position))
        self._now = self._read_state()

    def hold(self) -> Floats:
        """Return zero velocities, with which the drone brakes and hovers."""
        return np.zeros(4)

    def _send_set_point(self, row: Floats) -> None:
        """Move the point that the drone follows, and steer the flight controller towards it.

        PyFlyt's controller holds a velocity, so by itself it would let the drone drift.
        """
        velocity, turn, position = row[:3], row[3], self._now[_POSITION]
        lead = np.clip(self._carrot + velocity / self.control_hz - position, -_MAX_LEAD, _MAX_LEAD)
        self._carrot[:] = position + lead
        self._bullet.set_setpoint(0, np.insert(velocity + lead, 2, turn))

    # Saving and loading.

    def save(self) -> Floats:
        """Return the drone's pose and velocities, (13,), followed by the contents of `_buffers`."""
        return self._now.copy()

    def load(self, saved: Floats) -> None:
        """Go back to a vector from `save`. PyBullet itself is set up from it at the next step."""
        self._now = saved.copy()
        buffers = self._buffers()
        parts = np.split(saved[_BUFFERS], np.cumsum([len(buffer) for buffer in buffers])[:-1])
        for buffer, part in zip(buffers, parts, strict=True):
            buffer[:] = part

    def fixed(self) -> Iterator[bytes]:
        """Add the props' places, shapes and colours to the scene hash, since `save` leaves them out."""
        yield from super().fixed()
        yield json.dumps([(name, prop.colour, prop.describe()) for name, prop in self.props.items()]).encode()

    def _buffers(self) -> list[Floats]:
        """Return every array that carries over between steps, other than the drone's pose and velocities."""
        loops = [*self._drone.PIDs, *self._drone.z_PIDs]
        controller = [part for loop in loops for part in (loop._integral, loop._prev_error)]
        own = [self._before, self._carrot, self._touched]
        return [*own, self._drone.motors.throttle, *controller, *self._saved_crossings]

    def _read_state(self) -> Floats:
        """Build the saved vector from PyBullet and the buffers."""
        position, xyzw = self._bullet.getBasePositionAndOrientation(self._drone.Id)
        velocity, spin = self._bullet.getBaseVelocity(self._drone.Id)
        return np.concatenate([position, np.roll(xyzw, 1), velocity, spin, *self._buffers()])

    def _write_motion(self) -> None:
        """Set PyBullet's drone to the saved pose and velocities, with no remembered contacts."""
        bullet, drone, now = self._bullet, self._drone, self._now
        # A collision pass with the drone far from everything empties PyBullet's cache of contacts.
        bullet.resetBasePositionAndOrientation(drone.Id, _FAR_AWAY, (0, 0, 0, 1))
        bullet.performCollisionDetection()
        bullet.resetBasePositionAndOrientation(drone.Id, now[_POSITION], to_xyzw(now[_QUATERNION]))
        bullet.resetBaseVelocity(drone.Id, now[_VELOCITY], now[_SPIN])
        drone.update_state()

    # Sensing, for the examinee and for stage checks.

    @property
    def position(self) -> Floats:
        """The drone's centre, (3,) in metres in the world frame."""
        return self._now[_POSITION].copy()

    @property
    def orientation(self) -> Floats:
        """The drone's quaternion, (4,) with w first, in the world frame."""
        return self._now[_QUATERNION].copy()

    @property
    def velocity(self) -> Floats:
        """The drone's velocity, (3,) in metres a second in the world frame."""
        return self._now[_VELOCITY].copy()

    def proprio(self) -> dict[str, Any]:
        """Return the readings that `senses` describes. They leave out the drone's x and y."""
        return {
            "orientation": self.orientation,
            "gyro": self._now[_SPIN] @ rotations.as_matrix(self.orientation),
            "velocity": self.velocity,
            "altitude": self.position[2:],
        }

    def state(self) -> dict[str, Any]:
        """Return the exact poses of the drone and the props, laid out as `state_notes` describes."""
        drone = {
            "pos": self.position.tolist(),
            "quat": self.orientation.tolist(),
            "velocity": self.velocity.tolist(),
        }
        return {"bodies": {"drone": drone} | {name: prop.describe() for name, prop in self.props.items()}}

    def touches(self, target: str) -> bool:
        """Return whether the drone touched a prop, or the "floor", at any time during the last step."""
        return any(self._touched[body] for body, name in self._body_names.items() if name == target)

    def cast_ray(self, origin: Floats, direction: Floats) -> Floats | None:
        """Return the first point on a solid shape within 14 m along a ray, or None if there is none.

        `origin`, the unit vector `direction` and the result are (3,) in the world frame.
        """
        body, _, _, point, _ = self._bullet.rayTest(origin, origin + 14 * direction)[0]
        return np.array(point) if body >= 0 else None

    # Drawing and exporting.

    def pose(self) -> Floats:
        """Return the drone's position and quaternion, (7,). Nothing else in the scene moves."""
        return self._now[_POSE].copy()

    def render(self, pose: Floats, camera: str, width: int, height: int, depth: bool) -> CameraImage:
        """Draw the scene with the drone at `pose`.

        It reads nothing that `step` changes, so the two can run in different threads.
        """
        at, axes = pose[_POSITION], rotations.as_matrix(pose[_QUATERNION])
        world_from_camera, fovy = {
            "chase": (camera_pose(at + (-0.6, 0, 0.3), at + (0.4, 0, 0)), 70),
            "room": (camera_pose((0.5, -4.5, 3.5), (1.7, 0, 0.7)), 50),
            "onboard": (camera_pose(at + axes @ (0.05, 0, 0.01), at + axes @ (1, 0, -0.15), axes[:, 2]), 90),
        }[camera]
        return self._renderer.render(pose, world_from_camera, fovy, width, height, depth)

    @cached_property
    def _renderer(self) -> BulletRendererProcess:
        return BulletRendererProcess(self.props.values())

    def export(self, folder: Path) -> str:
        """Write the drone's model and the scene to `folder`, and return Markdown that describes the files."""
        for file in Path(DRONE_URDF).parent.iterdir():
            shutil.copyfile(file, folder / file.name)
        (folder / "scene.json").write_text(json.dumps(self.state()))
        return (
            "`$ROBOT_PRACTICE` holds `cf2x.urdf`, the drone for PyBullet; `cf2x.yaml`, the constants of its "
            "motors, drag and cascaded PID controller; and `scene.json`, what `state` returns at step 0. "
            f"The controller's code is not there. It runs at {CONTROLLER_HZ} Hz, and the physics at 240 Hz."
        )
