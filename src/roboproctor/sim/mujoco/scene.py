"""The scene builder: a robot, its surroundings, and what happens in them of its own accord."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.errors import BadInput
from roboproctor.sim.conditions import Predicate
from roboproctor.sim.mujoco import cloth
from roboproctor.sim.mujoco.scene_world import Hook, SceneWorld
from roboproctor.sim.mujoco.scenery import Camera, add_cameras, set_backdrop, tile_floor
from roboproctor.sim.mujoco.shapes import ShapeBuilder
from roboproctor.sim.mujoco.world import log_warnings
from roboproctor.sim.world import Floats

CONTROL_HZ = 50
"""Action rows per simulated second."""


class Scene(ShapeBuilder, ABC):
    """One seed's scene, while it is being built. A task adds its objects, cameras, sensors and hooks.

    It starts with a light, a tiled floor that is the body "floor", and a time step of 4 ms. Each robot has a
    subclass, and the methods for geometry are those of `ShapeBuilder`. A hook is a function of the
    `SceneWorld`, which says when each kind is called.

    Args:
        seed: Seeds `random`.
        floor: The height of the floor, in metres.

    Attributes:
        random: A numpy generator. Draw all that varies from it, so that the seed alone decides the scene.
        version: The version of the task that is being built, which is set after `__init__`. An earlier one is
            asked for to replay and draw stored attempts.
        cameras: By name, the cameras that an examinee may use. Videos use the first.
        notes: Sentences for the brief.
        practice_notes: Sentences for an examinee who practises, on what the hooks do. The practice copy is
            the compiled model alone, without them.
        before_step: Hooks for before each control step, such as an opponent's controller.
        after_substep: Hooks for after each of MuJoCo's time steps.
        after_step: Hooks for after each control step, such as a referee.
    """

    version = 1

    def __init__(self, seed: int, floor: float = 0.0) -> None:
        log_warnings()
        super().__init__(floor)
        self.random = np.random.default_rng(seed)
        self.cameras: dict[str, Camera] = {}
        self.notes: list[str] = []
        self.practice_notes: list[str] = []
        self.before_step: list[Hook] = []
        self.after_substep: list[Hook] = []
        self.after_step: list[Hook] = []
        self._initial_tallies: list[float] = []
        self._sensors: dict[str, Callable[[Any], ArrayLike]] = {}
        self._senses: dict[str, str] = {}
        self._noise: dict[str, float] = {}
        self._tallies: dict[str, slice] = {}
        self._unsaved: dict[str, Floats] = {}
        spec = self.spec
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
    def make_world(self, model: mujoco.MjModel, data: mujoco.MjData, **common: Any) -> SceneWorld:
        """Put the robot in its starting state, and return its world. Each robot's subclass defines this.

        Args:
            common: `cameras` and `control_hz`, to pass on to the world's constructor.
        """

    def build(self) -> SceneWorld:
        """Compile the scene, and return its world at step 0."""
        if not self.cameras:
            raise BadInput("The scene has no camera. Call `overview_camera`, or add one to `scene.cameras`.")
        shows = add_cameras(self.spec, self.cameras)
        model = self.spec.compile()
        world = self.make_world(model, mujoco.MjData(model), cameras=shows, control_hz=CONTROL_HZ)
        world.data.time = 0
        world.before_step, world.after_substep, world.after_step = (
            self.before_step,
            self.after_substep,
            self.after_step,
        )
        world.tallies = self._tallies
        world.sensors, world.senses = self._sensors, {**world.senses, **self._senses}
        if cloth.vertex_bodies(model):
            world.state_notes += f" {cloth.LAYOUT}"
        if self._noise:
            world.noise = {**world.noise, **self._noise}
        world.data.userdata, world.unsaved = self._initial_tallies, self._unsaved
        world.notes = "\n\n".join(filter(None, [world.notes, " ".join(self.notes)]))
        world.practice_notes = " ".join([*self.practice_notes, world.practice_notes])
        world.load(world.save())  # Step 0 is then the same before and after a reset.
        return world

    def uniform(self, low: float, high: float) -> float:
        """Draw a number between `low` and `high` from the seed."""
        return float(self.random.uniform(low, high))

    def sign(self) -> int:
        """Draw 1 or -1 from the seed."""
        return int(self.random.choice((-1, 1)))

    def tally(self, name: str, size: int = 1, start: ArrayLike = 0.0, since: int = 1) -> None:
        """Reserve numbers in the saved state, for hooks to write and checks to read with `world.tally(name)`.

        Args:
            size: How many numbers.
            start: Their values at step 0.
            since: The task's first version that has the tally. Earlier versions keep it outside the saved
                state, so that their stored attempts still replay.
        """
        if self.version < since:
            self._unsaved[name] = np.array(np.broadcast_to(start, size), float)
            return
        self._initial_tallies += np.broadcast_to(start, size).tolist()
        self._tallies[name] = slice(self.spec.nuserdata, self.spec.nuserdata + size)
        self.spec.nuserdata += size

    def add_sensor(
        self, name: str, meaning: str, read: Callable[[Any], ArrayLike], noise: float = 0.0
    ) -> None:
        """Add a key to the robot's proprioception.

        Args:
            meaning: What it holds, with the unit and the frame. The brief quotes it.
            read: Given the world, returns a number or an array.
            noise: Its standard deviation in a setting with `noise`. With 0, that of `World.noise` for a key
                of this name applies, if there is one.
        """
        self._sensors[name], self._senses[name] = read, meaning
        if noise:
            self._noise[name] = noise

    def latch(self, name: str, check: Predicate, since: int = 1) -> None:
        """Add a tally that turns 1, for good, after the first step in which `check(world)` holds."""

        def update(world: SceneWorld) -> None:
            world.tally(name)[0] = world.count(name) or bool(check(world))

        self.tally(name, since=since)
        self.after_step.append(update)

    def switch(self, name: str, on: Predicate, off: Predicate, since: int = 1) -> None:
        """Add a tally that turns 1 after a step in which `on` holds, and 0 after one in which `off` does.

        Both are functions of the world. If both hold, it is 0.
        """

        def update(world: SceneWorld) -> None:
            world.tally(name)[0] = bool(world.count(name) or on(world)) and not off(world)

        self.tally(name, since=since)
        self.after_step.append(update)

    def impulse(self, body: str, at: float, impulse: ArrayLike, steps: int = 1) -> None:
        """Push a body at its centre of mass, with a steady force.

        Args:
            at: When the push starts, in seconds.
            impulse: (3,), in newton seconds in the world frame.
            steps: For how many control steps it lasts.
        """
        first, force = round(at * CONTROL_HZ), np.multiply(impulse, CONTROL_HZ / steps)

        def push(world: SceneWorld) -> None:
            step = round(world.time * CONTROL_HZ)
            if step in (first, first + steps):
                world.data.body(body).xfrc_applied[:3] = force * (step == first)

        self.before_step.append(push)
        self.practice_notes.append(
            f"From step {first} until step {first + steps}, `xfrc_applied[:3]` of `{body}` is "
            f"{force.tolist()}."
        )

    def overview_camera(self, middle: tuple[float, float], span: float, first: bool = False) -> None:
        """Add the camera "room": fixed, high up, and seeing a square of floor `span` metres wide.

        Args:
            middle: The square's x and y.
            first: Whether it goes before the other cameras, so that videos use it.
        """
        at = (middle[0], middle[1] - 0.75 * span, 0.95 * span)
        room = {
            "room": Camera(
                "Fixed, high on the -y side: +x is right.", at, (middle[0], middle[1] - 0.05 * span, 0), 52
            )
        }
        self.cameras = room | self.cameras if first else self.cameras | room
