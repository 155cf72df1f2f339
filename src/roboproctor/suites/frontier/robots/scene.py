"""The base of this suite's scenes: what varies with the seed in every robot, and how the brief says so."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim.mujoco.cameras import OPENCV_FROM_OPENGL
from roboproctor.sim.mujoco.scene import CONTROL_HZ, Scene
from roboproctor.sim.sensor_model import CameraMount, SenseError, SensorModel
from roboproctor.sim.world import Column
from roboproctor.suites.frontier.robots import looks
from roboproctor.suites.frontier.robots.drivetrain import Drivetrain
from roboproctor.suites.frontier.robots.world import RealWorld

SPREAD = 0.1
"""The most by which a link's mass or a servo's gains differ from nominal, as a share of it."""
LATENCY = (2, 4)
"""The least and the greatest age of a picture, in control steps."""


class RealScene(Scene):
    """A scene whose robot and looks vary with the seed. Each robot's subclass says within what ranges.

    Attributes:
        hazard: For a task with twins, whether this scene has the hazard.
        backlash: The least and the greatest of a joint, in radians.
        delay: The least and the greatest time from a row to its effect, in seconds.
        errors: Those of the senses. A task that adds a sense adds its errors here.
        video_cameras: The names of those of `cameras` that only videos may use.
    """

    hazard = False
    backlash: tuple[float, float]
    delay: tuple[float, float]
    video_cameras: tuple[str, ...] = ()

    def __init__(self, seed: int, *args: Any, **options: Any) -> None:
        self._ranges: list[str] = []
        self.errors: dict[str, SenseError] = {}
        super().__init__(seed, *args, **options)

    clutter = looks.add_clutter

    def vary(self, what: str, low: float, high: float, unit: str = "") -> float:
        """Draw a number from the seed, and state its range in the brief.

        Args:
            what: The quantity, such as "the load's mass". To draw several from one range, repeat it.
        """
        stated = f"{what}, {low:g} to {high:g} {unit}".rstrip()
        if stated not in self._ranges:
            self._ranges.append(stated)
        return self.uniform(low, high)

    def track(self, body: str, *kinds: str) -> None:
        """Let a planner read a body in its rollouts, as the sensors "BODY pos", "BODY quat" and so on.

        Args:
            kinds: Of MuJoCo's frame sensors, such as "pos", "quat", "linvel" and "zaxis".
        """
        for kind in kinds:
            self.spec.add_sensor(
                name=f"{body} {kind}",
                type=getattr(mujoco.mjtSensor, f"mjSENS_FRAME{kind.upper()}"),
                objtype=mujoco.mjtObj.mjOBJ_XBODY,
                objname=body,
            )

    def track_contact(self, name: str, one: str, other: str) -> None:
        """Let a planner count the contacts between two bodies' subtrees, as the sensor `name`."""
        subtree = mujoco.mjtObj.mjOBJ_XBODY
        sensor = self.spec.add_sensor(
            name=name,
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            objtype=subtree,
            objname=one,
            reftype=subtree,
            refname=other,
        )
        sensor.intprm[:3] = (1, 0, 1)  # The count alone, unsorted, in one slot.

    def set_friction(self, geoms: Iterable[Any], what: str, low: float, high: float) -> None:
        """Give geoms one sliding friction, drawn by `vary`, that holds whatever they touch."""
        friction = self.vary(f"the friction of {what}", low, high)
        for geom in geoms:
            geom.friction[0], geom.priority = friction, max(geom.priority, 1)

    @abstractmethod
    def equip(self) -> Iterable[str]:
        """Give the robot its limits and sensors, just before it is compiled. Return its roots' names."""

    def target_speed(self, column: Column) -> float:
        """Return how fast a column's target may change, per second."""
        return np.inf

    def mount_of(self, camera: str) -> tuple[str, str]:
        """Return the frame that a camera is fixed in: its name in the brief, and its site or body."""
        return self.cameras[camera].body, self.cameras[camera].body

    def build(self) -> RealWorld:
        looks.vary_looks(self.spec, self.random)
        self._vary_links(self.equip())
        least, most = (round(end / self.spec.option.timestep) for end in self.delay)
        delay = int(self.random.integers(least, most, endpoint=True))
        latency = int(self.random.integers(*LATENCY, endpoint=True))
        practice_notes, self.practice_notes = " ".join(self.practice_notes), []
        world = super().build()
        assert isinstance(world, RealWorld)
        turns = np.array([column.unit == "rad" for column in world.columns])
        stride = np.array([self.target_speed(column) for column in world.columns]) / CONTROL_HZ
        world.fit(Drivetrain(stride, turns * self.random.uniform(*self.backlash, len(turns)), delay), latency)
        world.video_cameras, world.practice_notes = self.video_cameras, practice_notes
        world.cameras = {
            name: shows for name, shows in world.cameras.items() if name not in self.video_cameras
        }
        world.sensor_model = SensorModel(self.errors, self._mounts(world))
        world.notes += f"\n\n{self._variation_notes()}"
        return world

    def _vary_links(self, roots: Iterable[str]) -> None:
        bodies = [body for root in map(self.spec.body, roots) for body in (root, *root.find_all("body"))]
        for body in bodies:
            scale = 1 + self.uniform(-SPREAD, SPREAD)
            body.mass, body.inertia, body.fullinertia = (
                scale * part for part in (body.mass, body.inertia, body.fullinertia)
            )
        joints = {joint.name for body in bodies for joint in body.joints}
        for servo in self.spec.actuators:
            if servo.target in joints and "finger_joint" not in servo.target:  # Two fingers share one motor.
                scale = 1 + self.uniform(-SPREAD, SPREAD)
                servo.gainprm[0] *= scale
                servo.biasprm[1:3] *= scale

    def _mounts(self, world: RealWorld) -> Mapping[str, CameraMount]:
        mounts = {}
        for name in (name for name in world.cameras if name not in world.still_cameras):
            label, carrier = self.mount_of(name)
            is_site = mujoco.mj_name2id(world.model, mujoco.mjtObj.mjOBJ_SITE, carrier) >= 0
            frame, camera = (
                (world.data.site if is_site else world.data.body)(carrier),
                world.data.camera(name),
            )
            axes, pose = frame.xmat.reshape(3, 3), np.eye(4)
            pose[:3, :3] = axes.T @ camera.xmat.reshape(3, 3) @ OPENCV_FROM_OPENGL
            pose[:3, 3] = (camera.xpos - frame.xpos) @ axes
            mounts[name] = CameraMount(label, pose)
        return mounts

    def _variation_notes(self) -> str:
        ranges = [
            f"each link's mass and each servo's gains, within {SPREAD:.0%} of nominal",
            "each joint's backlash, which is the travel that its target loses when it reverses, "
            "{:g} to {:g} rad".format(*self.backlash),
            "the delay from a row to its effect, {:g} to {:g} s".format(*self.delay),
            "the age of every picture, {} to {} steps, so that what has just moved is not yet shown".format(
                *LATENCY
            ),
            *self._ranges,
        ]
        return "These differ from scene to scene, and stay the same within one:\n\n" + "\n".join(
            f"- {stated}" for stated in ranges
        )
