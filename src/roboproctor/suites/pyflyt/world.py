"""PyFlyt's Crazyflie and its flight controller, as a World on PyBullet."""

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
from roboproctor.suites.pyflyt.bullet import DRONE, RendererProcess, add_props, looking, xyzw
from roboproctor.suites.pyflyt.props import GATE, Prop

VELOCITY_MODE, CONTROLLER_HZ = 6, 120
_GRAVITY = 9.81
_LEASH = 0.25
_FAR_AWAY = (0, 0, 1000)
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
    """Between steps the truth is one vector, from which each step sets PyBullet up anew.

    PyBullet's own snapshots are not vectors, and it remembers contacts. This way `load` is exact.

    Args:
        height: At which the drone starts, in metres.
        version: Of the task. In version 1 the drone was still rising at step 0, and kept no crossings.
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
        with redirect_stdout(None):  # It prints codes that move a terminal's cursor.
            self._bullet = Aviary(np.array([[0, 0, height]]), np.zeros((1, 3)), "quadx", seed=1)
        for name in _CALLED_OFTEN:
            setattr(self._bullet, name, getattr(self._bullet, name))  # Or each call wraps it anew.
        self._bullet.setPhysicsEngineParameter(deterministicOverlappingPairs=1)
        self._names = add_props(self._bullet, props) | {self._bullet.planeId: "floor"}
        self._bullet.register_all_new_bodies()
        self._bullet.set_mode(VELOCITY_MODE)
        self._drone = self._bullet.drones[0]
        self._drone.motors.noise_ratio[:] = 0  # Its generator would have to be saved too.
        self._touched = np.zeros(len(self._bullet.contact_array))
        self._before, self._carrot = np.array([[0, 0, height]] * 2)
        self.crossings = {prop.name: np.zeros(crossings.MEMORY) for prop in props if prop.is_gate}
        self._saved_crossings = list(self.crossings.values()) if version > 1 else []
        if version > 1:
            self._trim_for_hover()
        self._now = self._read()
        for _ in range((1 if version > 1 else 4) * self.control_hz):
            self.step(self.hold())

    def _trim_for_hover(self) -> None:
        """Start at the throttle that carries its weight, which the controller would take 15 s to find."""
        motors, mass = self._drone.motors, self._bullet.getDynamicsInfo(self._drone.Id, -1)[0]
        full_thrust = (motors.thrust_coef.ravel() * motors.max_rpm**2).sum()
        motors.throttle[:] = self._drone.z_PIDs[0]._integral[:] = np.sqrt(mass * _GRAVITY / full_thrust)

    def _memories(self) -> list[Floats]:
        """The arrays that carry over from one step to the next, beside the drone's motion."""
        loops = [*self._drone.PIDs, *self._drone.z_PIDs]
        controller = [part for loop in loops for part in (loop._integral, loop._prev_error)]
        own = [self._before, self._carrot, self._touched]
        return [*own, self._drone.motors.throttle, *controller, *self._saved_crossings]

    def _read(self) -> Floats:
        position, turned = self._bullet.getBasePositionAndOrientation(self._drone.Id)
        velocity, spin = self._bullet.getBaseVelocity(self._drone.Id)
        return np.concatenate([position, np.roll(turned, 1), velocity, spin, *self._memories()])

    def load(self, saved: Floats) -> None:
        self._now = saved.copy()
        memories = self._memories()
        parts = np.split(saved[13:], np.cumsum([len(memory) for memory in memories])[:-1])
        for memory, part in zip(memories, parts, strict=True):
            memory[:] = part

    def step(self, row: Floats) -> None:
        bullet, drone, now = self._bullet, self._drone, self._now
        bullet.resetBasePositionAndOrientation(drone.Id, _FAR_AWAY, (0, 0, 0, 1))
        bullet.performCollisionDetection()
        bullet.resetBasePositionAndOrientation(drone.Id, now[:3], xyzw(now[3:7]))
        bullet.resetBaseVelocity(drone.Id, now[7:10], now[10:13])
        drone.update_state()
        # Upstream's controller holds a speed, and so would drift. It is made to follow a point instead.
        lead = np.clip(self._carrot + row[:3] / self.control_hz - now[:3], -_LEASH, _LEASH)
        self._carrot[:] = now[:3] + lead
        bullet.set_setpoint(0, np.insert(row[:3] + lead, 2, row[3]))
        self._before[:], self._touched[:] = now[:3], 0
        for _ in range(CONTROLLER_HZ // self.control_hz):
            bullet.step()
            self._touched[bullet.contact_array[drone.Id]] = 1
        position = bullet.getBasePositionAndOrientation(drone.Id)[0]
        for name, memory in self.crossings.items():
            GATE.follow(memory, self.props[name].seen(position))
        self._now = self._read()

    def save(self) -> Floats:
        return self._now.copy()

    def fixed(self) -> Iterator[bytes]:
        """Adds the props: their places, shapes and colours."""
        yield from super().fixed()
        yield json.dumps(
            [(name, prop.colour, prop.described()) for name, prop in self.props.items()]
        ).encode()

    def hold(self) -> Floats:
        return np.zeros(4)

    def pose(self) -> Floats:
        return self._now[:7].copy()

    @property
    def position(self) -> Floats:
        return self._now[:3].copy()

    @property
    def velocity(self) -> Floats:
        return self._now[7:10].copy()

    def proprio(self) -> dict[str, Any]:
        turned = self.pose()[3:]
        gyro = self._now[10:13] @ rotations.as_matrix(turned)
        return {"orientation": turned, "gyro": gyro, "velocity": self.velocity, "altitude": self.position[2:]}

    def state(self) -> dict[str, Any]:
        drone = {
            "pos": self.position.tolist(),
            "quat": self.pose()[3:].tolist(),
            "velocity": self.velocity.tolist(),
        }
        return {"bodies": {"drone": drone} | {name: prop.described() for name, prop in self.props.items()}}

    def touches(self, target: str) -> bool:
        """At any time during the last step."""
        return any(self._touched[body] for body, name in self._names.items() if name == target)

    def cast_ray(self, origin: Floats, direction: Floats) -> Floats | None:
        """The first point on a solid shape along the unit vector `direction`."""
        body, _, _, point, _ = self._bullet.rayTest(origin, origin + 14 * direction)[0]
        return np.array(point) if body >= 0 else None

    @cached_property
    def _studio(self) -> RendererProcess:
        return RendererProcess(self.props.values())

    def render(self, pose: Floats, camera: str, width: int, height: int, depth: bool) -> CameraImage:
        at, axes = pose[:3], rotations.as_matrix(pose[3:])
        lens, fovy = {
            "chase": (looking(at + (-0.6, 0, 0.3), at + (0.4, 0, 0)), 70),
            "room": (looking((0.5, -4.5, 3.5), (1.7, 0, 0.7)), 50),
            "onboard": (looking(at + axes @ (0.05, 0, 0.01), at + axes @ (1, 0, -0.15), axes[:, 2]), 90),
        }[camera]
        return self._studio.render(pose, lens, fovy, width, height, depth)

    def export(self, folder: Path) -> str:
        for file in Path(DRONE).parent.iterdir():
            shutil.copyfile(file, folder / file.name)
        (folder / "scene.json").write_text(json.dumps(self.state()))
        return (
            "`$ROBOT_PRACTICE` holds `cf2x.urdf`, the drone for PyBullet; `cf2x.yaml`, the constants of its "
            "motors, drag and cascaded PID controller; and `scene.json`, what `state` returns at step 0. "
            f"The controller's code is not there. It runs at {CONTROLLER_HZ} Hz, and the physics at 240 Hz."
        )
