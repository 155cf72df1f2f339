"""The parts that scenes are built from. Lengths are in metres, and a box is given by its half sizes."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.mujoco.scenery import Camera, add_cameras, set_backdrop, tile_floor
from roboproctor.sim.mujoco.world import IMU
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import Predicate, polar
from roboproctor.suites.arena.live import Hook, LiveWorld

CONTROL_HZ = 50
COLOURS = {
    "red": (0.85, 0.1, 0.08),
    "orange": (1.0, 0.45, 0.03),
    "yellow": (0.95, 0.8, 0.1),
    "green": (0.1, 0.7, 0.2),
    "grass": (0.16, 0.4, 0.18),
    "blue": (0.12, 0.32, 0.85),
    "sky": (0.5, 0.7, 0.85),
    "purple": (0.5, 0.2, 0.7),
    "brown": (0.33, 0.2, 0.09),
    "wood": (0.66, 0.56, 0.43),
    "white": (0.92, 0.92, 0.9),
    "wall": (0.62, 0.65, 0.68),
    "steel": (0.5, 0.53, 0.57),
    "slate": (0.24, 0.27, 0.32),
    "black": (0.08, 0.08, 0.09),
}
_UNSEEN = 3
Body = Any


class Scene(ABC):
    """A robot's surroundings, to which a task adds its things. Each seed compiles a model of its own.

    Attributes:
        version: Of the task, known after `__init__`. An earlier one replays and draws stored attempts.
        notes: Sentences for the brief.
        machinery: Sentences for an examinee who practises, on what the compiled scene does not do by itself.
    """

    version = 1

    def __init__(self, seed: int, floor: float = 0.0) -> None:
        self.random = np.random.default_rng(seed)
        self.cameras: dict[str, Camera] = {}
        self.notes: list[str] = []
        self.machinery: list[str] = []
        self.before: list[Hook] = []
        self.during: list[Hook] = []
        self.after: list[Hook] = []
        self.floor = floor
        self._first_tallies: list[float] = []
        self._feelers: dict[str, Callable[[Any], ArrayLike]] = {}
        self._senses: dict[str, str] = {}
        self._tallies: dict[str, slice] = {}
        self._unsaved: dict[str, Floats] = {}
        self.spec = spec = mujoco.MjSpec()
        spec.compiler.degree, spec.nuserdata = False, 0
        spec.option.timestep, spec.option.integrator = 0.004, mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.default.geom.solref = (0.01, 1)
        spec.visual.map.znear, spec.visual.map.zfar, spec.stat.extent = 0.01, 40, 2
        spec.visual.headlight.ambient, spec.visual.headlight.diffuse = (0.35,) * 3, (0.35,) * 3
        spec.visual.headlight.specular = (0, 0, 0)
        spec.worldbody.add_light(
            type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            dir=(-0.25, 0.35, -1),
            diffuse=(0.5,) * 3,
            specular=(0.1,) * 3,
        )
        set_backdrop(spec)
        self.body("floor", (0, 0, floor)).add_geom(
            name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(15, 15, 0.1), friction=(0.8, 0.005, 0.0001)
        )
        tile_floor(spec, "floor")

    @abstractmethod
    def _inhabit(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> LiveWorld:
        """Start the robot in the compiled scene. `common` has `cameras` and `control_hz`."""

    def world(self) -> LiveWorld:
        shows = add_cameras(self.spec, self.cameras)
        model = self.spec.compile()
        world = self._inhabit(model, mujoco.MjData(model), cameras=shows, control_hz=CONTROL_HZ)
        world.data.time = 0
        world.before, world.during, world.after = self.before, self.during, self.after
        world.tallies = self._tallies
        world.sensors, world.senses = self._feelers, {**world.senses, **self._senses}
        world.data.userdata, world.unsaved = self._first_tallies, self._unsaved
        world.notes = "\n\n".join(filter(None, [world.notes, " ".join(self.notes)]))
        world.practice_notes = " ".join([*self.machinery, world.practice_notes])
        world.load(world.save())  # Step 0 is then the same before and after a reset.
        return world

    def uniform(self, low: float, high: float) -> float:
        return float(self.random.uniform(low, high))

    def sign(self) -> int:
        return int(self.random.choice((-1, 1)))

    def tally(self, name: str, size: int = 1, start: ArrayLike = 0.0, since: int = 1) -> None:
        """Make room for numbers that hooks keep. `since` is the task's first version that has them."""
        if self.version < since:
            self._unsaved[name] = np.array(np.broadcast_to(start, size), float)
            return
        self._first_tallies += np.broadcast_to(start, size).tolist()
        self._tallies[name] = slice(self.spec.nuserdata, self.spec.nuserdata + size)
        self.spec.nuserdata += size

    def feel(self, name: str, meaning: str, read: Callable[[Any], ArrayLike]) -> None:
        """Add a sensor to the robot's proprioception."""
        self._feelers[name], self._senses[name] = read, meaning

    def inertial_unit(self, body: str) -> None:
        """At the body's origin."""
        self.spec.body(body).add_site(name="imu", group=5)
        self.spec.add_sensor(
            name="imu",
            type=mujoco.mjtSensor.mjSENS_ACCELEROMETER,
            objtype=mujoco.mjtObj.mjOBJ_SITE,
            objname="imu",
        )
        meaning = f"The quaternion (w, x, y, z) of the {body} in the world frame."
        self.feel("orientation", meaning, lambda world: world.orientation(body))
        self.feel("gyro", IMU["gyro"], lambda world: world.imu(body)["gyro"])
        meaning = "Its accelerometer, along its own axes, in m/s². At rest that reads 9.81 upwards."
        self.feel("acceleration", meaning, lambda world: world.data.sensor("imu").data)

    def latch(self, name: str, check: Predicate, since: int = 1) -> None:
        """A tally that turns 1, for good, after the first step in which `check` holds."""

        def note(world: LiveWorld) -> None:
            world.tally(name)[0] = world.count(name) or bool(check(world))

        self.tally(name, since=since)
        self.after.append(note)

    def switch(self, name: str, on: Predicate, off: Predicate, since: int = 1) -> None:
        """A tally that turns 1 after a step in which `on` holds, and 0 after one in which `off` does."""

        def note(world: LiveWorld) -> None:
            world.tally(name)[0] = bool(world.count(name) or on(world)) and not off(world)

        self.tally(name, since=since)
        self.after.append(note)

    # Bodies and joints.

    def body(
        self, name: str, at: ArrayLike = (0, 0, 0), yaw: float = 0.0, on: Body = None, **rest: Any
    ) -> Body:
        """Fixed to `on`, or to the world."""
        rest.setdefault("quat", rotations.from_rotvec((0, 0, yaw)))
        return (on or self.spec.worldbody).add_body(name=name, pos=at, **rest)

    def loose(self, name: str, at: ArrayLike, yaw: float = 0.0) -> Body:
        body = self.body(name, at, yaw)
        body.add_freejoint(name=name)
        return body

    def joint(self, body: Body, kind: str, axis: ArrayLike, name: str = "", **rest: Any) -> None:
        """A "hinge", "slide" or "ball", named as its body unless told. `rest` is MuJoCo's."""
        kind = getattr(mujoco.mjtJoint, f"mjJNT_{kind.upper()}")
        body.add_joint(name=name or body.name, type=kind, axis=axis, **rest)

    def motor(self, joint: str, speed: float, gain: float = 2000.0) -> None:
        """Run a joint at a steady speed, to which its control adds. No action row sets that."""
        motor = self.spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.gainprm[0] = gain
        motor.biastype, motor.biasprm[:3] = mujoco.mjtBias.mjBIAS_AFFINE, (gain * speed, 0, -gain)

    def shove(self, body: str, at: float, impulse: ArrayLike, steps: int = 1) -> None:
        """Give a body an impulse, (3,) in newton seconds, over `steps` steps from `at` seconds."""
        first, force = round(at * CONTROL_HZ), np.multiply(impulse, CONTROL_HZ / steps)

        def push(world: LiveWorld) -> None:
            step = round(world.time * CONTROL_HZ)
            if step in (first, first + steps):
                world.data.body(body).xfrc_applied[:3] = force * (step == first)

        self.before.append(push)
        self.machinery.append(
            f"From step {first} until step {first + steps}, `xfrc_applied[:3]` of `{body}` is "
            f"{force.tolist()}."
        )

    # Shapes. With no colour, one is not drawn. `turn` is a rotation vector, and `rest` is MuJoCo's.

    def shape(
        self,
        body: Body,
        kind: str,
        size: ArrayLike,
        colour: str | None,
        at: ArrayLike = (0, 0, 0),
        turn: ArrayLike = (0, 0, 0),
        solid: bool = True,
        **rest: Any,
    ) -> Any:
        if not solid:
            rest |= {"contype": 0, "conaffinity": 0, "density": 0}
        rest.setdefault("quat", rotations.from_rotvec(turn))
        return body.add_geom(
            self.spec.default,
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}"),
            size=np.append(size, (0, 0))[:3],
            pos=at,
            rgba=(*COLOURS[colour or "steel"], 1),
            group=0 if colour else _UNSEEN,
            **rest,
        )

    def box(self, body: Body, half: ArrayLike, colour: str | None, *place: Any, **rest: Any) -> Any:
        return self.shape(body, "box", half, colour, *place, **rest)

    def block(self, body: Body, half: ArrayLike, colour: str, at: ArrayLike = (0, 0, 0), **rest: Any) -> Any:
        """A box that stands on `at`."""
        return self.box(body, half, colour, np.add(at, (0, 0, np.asarray(half)[2])), **rest)

    def rod(
        self,
        body: Body,
        start: ArrayLike,
        end: ArrayLike,
        radius: float,
        colour: str | None,
        kind: str = "cylinder",
        **rest: Any,
    ) -> Any:
        along, quaternion = np.subtract(end, start, dtype=float), np.empty(4)
        mujoco.mju_quatZ2Vec(quaternion, along)
        size = (radius, np.linalg.norm(along) / 2)
        return self.shape(body, kind, size, colour, np.add(start, along / 2), quat=quaternion, **rest)

    def ball(self, name: str, at: ArrayLike, radius: float, mass: float, colour: str, **rest: Any) -> Any:
        """A loose one. Rolling friction lets it come to rest."""
        rest.setdefault("friction", (0.8, 0.002, 0.0005))
        return self.shape(self.loose(name, at), "sphere", radius, colour, mass=mass, condim=6, **rest)

    def mark(
        self,
        name: str,
        at: ArrayLike,
        size: float | tuple[float, float],
        yaw: float = 0.0,
        on: Body = None,
        colour: str = "green",
    ) -> Body:
        """Paint: a disc of that radius, or a rectangle of those half sizes."""
        body, thickness = self.body(name, at, yaw, on), 0.0005 + 0.003 * np.max(size)
        kind = "box" if isinstance(size, tuple) else "cylinder"
        self.shape(body, kind, np.append(size, thickness), colour, solid=False)
        return body

    def walls(
        self,
        body: Body,
        inside: tuple[float, float],
        height: float,
        colour: str,
        thick: float = 0.006,
        at: ArrayLike = (0, 0, 0),
        **rest: Any,
    ) -> None:
        """Four, standing on `at`, round a space with the half sizes `inside`."""
        (x, y), half = inside, thick / 2
        for side in (-1, 1):
            self.block(
                body, (half, y + thick, height / 2), colour, np.add(at, (side * (x + half), 0, 0)), **rest
            )
            self.block(body, (x, half, height / 2), colour, np.add(at, (0, side * (y + half), 0)), **rest)

    def tray(
        self,
        body: Body,
        inside: tuple[float, float],
        height: float,
        colour: str,
        thick: float = 0.006,
        base: float = 0.01,
        **rest: Any,
    ) -> None:
        """An open box that stands on the body's origin, with a bottom `base` thick."""
        self.block(body, (*inside, base / 2), colour, **rest)
        self.walls(body, inside, height, colour, thick, **rest)

    def cup(
        self,
        body: Body,
        radius: float,
        height: float,
        colour: str,
        thick: float = 0.006,
        base: float = 0.01,
        **rest: Any,
    ) -> None:
        """Twelve-sided, standing on the body's origin. `radius` is inside."""
        self.rod(body, (0, 0, 0), (0, 0, base), radius + thick / 2, colour, **rest)
        half = (thick / 2, (radius + thick) * math.tan(math.pi / 12), height / 2)
        for angle in np.arange(12) * math.tau / 12:
            self.box(body, half, colour, polar(radius + thick / 2, angle, height / 2), (0, 0, angle), **rest)

    def table(self, name: str, top: ArrayLike, half: tuple[float, float], colour: str = "wood") -> Body:
        """`top` is the middle of its surface, and its origin."""
        body, drop = self.body(name, top), np.asarray(top)[2] - self.floor
        self.box(body, (*half, 0.025), colour, (0, 0, -0.025), friction=(0.5, 0.002, 0.0001))
        for corner in np.multiply([(1, 1), (1, -1), (-1, 1), (-1, -1)], np.subtract(half, 0.04)):
            self.block(body, (0.022, 0.022, drop / 2 - 0.025), "slate", (*corner, -drop))
        return body

    def room(self, middle: tuple[float, float], half: tuple[float, float], height: float) -> None:
        """Solid walls, with a dark skirting."""
        body = self.body("walls", (*middle, self.floor))
        self.walls(body, half, height, "wall", 0.2)
        self.walls(body, (half[0] - 0.02, half[1] - 0.02), 0.12, "slate", 0.02, solid=False)

    def overlook(self, middle: tuple[float, float], span: float, first: bool = False) -> None:
        """Add `room`, a high fixed camera that sees a square of floor `span` wide. Videos use the `first`."""
        at = (middle[0], middle[1] - 0.75 * span, 0.95 * span)
        room = {
            "room": Camera(
                "Fixed, high on the -y side: +x is right.", at, (middle[0], middle[1] - 0.05 * span, 0), 52
            )
        }
        self.cameras = room | self.cameras if first else self.cameras | room

    def attach(
        self,
        robot: mujoco.MjSpec,
        prefix: str = "",
        at: ArrayLike = (0, 0, 0),
        yaw: float = 0.0,
        on: Body = None,
    ) -> None:
        frame = (on or self.spec.worldbody).add_frame(pos=at, quat=rotations.from_rotvec((0, 0, yaw)))
        frame.attach_body(robot.copy().worldbody.first_body(), prefix, "")
