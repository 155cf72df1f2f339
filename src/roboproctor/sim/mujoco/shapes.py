"""The geometry of a scene: bodies, joints, shapes and furniture."""

import math
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.errors import BadInput
from roboproctor.sim import rotations
from roboproctor.sim.geometry import polar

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
"""The colours that shapes can have, as red, green and blue from 0 to 1."""
_HIDDEN_GROUP = 3
Body = Any
"""A body that is being built: a `mujoco.MjsBody`."""


def rgba(colour: str) -> tuple[float, ...]:
    """Return the red, green, blue and alpha of one of `COLOURS`."""
    if colour not in COLOURS:
        raise BadInput(f"There is no colour {colour!r}. Choose one of: {', '.join(COLOURS)}.")
    return (*COLOURS[colour], 1)


class ShapeBuilder:
    """Adds bodies, joints and shapes to a MuJoCo model. `Scene` has all of these methods.

    Lengths are in metres and angles in radians. A box is given by its half sizes. `at` is a position, (3,) in
    the frame of the parent body, and `yaw` a turn about its z axis. Keywords in `rest` go on to MuJoCo,
    such as `mass`, `friction`, `damping` or `range`.

    Attributes:
        spec: The `mujoco.MjSpec` that is being built, for whatever has no method here.
        floor: The height of the floor.
    """

    def __init__(self, floor: float = 0.0) -> None:
        self.spec = mujoco.MjSpec()
        self.floor = floor

    def body(
        self, name: str, at: ArrayLike = (0, 0, 0), yaw: float = 0.0, on: Body = None, **rest: Any
    ) -> Body:
        """Add a body that is fixed to the body `on`, or to the world, until it is given a `joint`."""
        if np.shape(at) != (3,):
            raise BadInput(f"The position of {name!r} must be (x, y, z), and is {at!r}.")
        rest.setdefault("quat", rotations.from_rotvec((0, 0, yaw)))
        return (on or self.spec.worldbody).add_body(name=name, pos=at, **rest)

    def free_body(self, name: str, at: ArrayLike, yaw: float = 0.0) -> Body:
        """Add a body that moves freely. Its joint has the same name, and it needs a solid shape."""
        body = self.body(name, at, yaw)
        body.add_freejoint(name=name)
        return body

    def joint(self, body: Body, kind: str, axis: ArrayLike, name: str = "", **rest: Any) -> None:
        """Let a body move against its parent.

        Args:
            kind: "hinge", "slide" or "ball".
            axis: (3,), in the body's frame.
            name: By default, that of the body.
        """
        kind = getattr(mujoco.mjtJoint, f"mjJNT_{kind.upper()}")
        body.add_joint(name=name or body.name, type=kind, axis=axis, **rest)

    def motor(self, joint: str, speed: float, gain: float = 2000.0) -> None:
        """Run a joint at a steady `speed`, per second, by a velocity servo that has the joint's name.

        No action row drives it. A hook may set its control, which adds to the speed.
        """
        motor = self.spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        motor.gainprm[0] = gain
        motor.biastype, motor.biasprm[:3] = mujoco.mjtBias.mjBIAS_AFFINE, (gain * speed, 0, -gain)

    def attach(
        self,
        robot: mujoco.MjSpec,
        prefix: str = "",
        at: ArrayLike = (0, 0, 0),
        yaw: float = 0.0,
        on: Body = None,
    ) -> None:
        """Copy in another model's first body and all that hangs from it, with `prefix` before each name."""
        frame = (on or self.spec.worldbody).add_frame(pos=at, quat=rotations.from_rotvec((0, 0, yaw)))
        frame.attach_body(robot.copy().worldbody.first_body(), prefix, "")

    def shape(
        self,
        body: Body,
        kind: str,
        size: ArrayLike,
        colour: str | None,
        at: ArrayLike = (0, 0, 0),
        rotvec: ArrayLike = (0, 0, 0),
        solid: bool = True,
        **rest: Any,
    ) -> Any:
        """Add a geom to a body, and return it.

        Args:
            kind: "box", "sphere", "cylinder", "capsule" or "ellipsoid".
            size: As MuJoCo has it: half sizes, a radius, or a radius and a half length.
            colour: One of `COLOURS`. With None, the shape collides but is not drawn.
            rotvec: Its orientation, as a rotation vector.
            solid: With False, the shape is only drawn: it has no mass, and nothing collides with it.
        """
        if not solid:
            rest |= {"contype": 0, "conaffinity": 0, "density": 0}
        rest.setdefault("quat", rotations.from_rotvec(rotvec))
        return body.add_geom(
            self.spec.default,
            type=getattr(mujoco.mjtGeom, f"mjGEOM_{kind.upper()}"),
            size=np.append(size, (0, 0))[:3],
            pos=at,
            rgba=rgba(colour or "steel"),
            group=0 if colour else _HIDDEN_GROUP,
            **rest,
        )

    def box(self, body: Body, half: ArrayLike, colour: str | None, *place: Any, **rest: Any) -> Any:
        """Add a box with the half sizes `half`. `place` is its centre and rotation vector, as for `shape`."""
        return self.shape(body, "box", half, colour, *place, **rest)

    def block(self, body: Body, half: ArrayLike, colour: str, at: ArrayLike = (0, 0, 0), **rest: Any) -> Any:
        """Add a box that stands on `at`, which is the middle of its underside."""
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
        """Add a cylinder or a capsule whose axis runs from `start` to `end`."""
        along, quaternion = np.subtract(end, start, dtype=float), np.empty(4)
        mujoco.mju_quatZ2Vec(quaternion, along)
        size = (radius, np.linalg.norm(along) / 2)
        return self.shape(body, kind, size, colour, np.add(start, along / 2), quat=quaternion, **rest)

    def ball(self, name: str, at: ArrayLike, radius: float, mass: float, colour: str, **rest: Any) -> Any:
        """Add a free ball, with rolling friction that lets it come to rest. Return its geom."""
        rest.setdefault("friction", (0.8, 0.002, 0.0005))
        return self.shape(self.free_body(name, at), "sphere", radius, colour, mass=mass, condim=6, **rest)

    def marker(
        self,
        name: str,
        at: ArrayLike,
        size: float | tuple[float, float],
        yaw: float = 0.0,
        on: Body = None,
        colour: str = "green",
    ) -> Body:
        """Add a flat, painted mark that nothing collides with, and return its body.

        Args:
            size: A number is the radius of a disc, and a tuple the half sizes of a rectangle.
        """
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
        thickness: float = 0.006,
        at: ArrayLike = (0, 0, 0),
        **rest: Any,
    ) -> None:
        """Add four walls that stand on `at`, round a space with the half sizes `inside`."""
        (x, y), half = inside, thickness / 2
        for side in (-1, 1):
            self.block(
                body, (half, y + thickness, height / 2), colour, np.add(at, (side * (x + half), 0, 0)), **rest
            )
            self.block(body, (x, half, height / 2), colour, np.add(at, (0, side * (y + half), 0)), **rest)

    def tray(
        self,
        body: Body,
        inside: tuple[float, float],
        height: float,
        colour: str,
        thickness: float = 0.006,
        base: float = 0.01,
        **rest: Any,
    ) -> None:
        """Add an open box that stands on the body's origin.

        Args:
            inside: The half sizes of the space between its walls.
            base: The thickness of its bottom.
        """
        self.block(body, (*inside, base / 2), colour, **rest)
        self.walls(body, inside, height, colour, thickness, **rest)

    def cup(
        self,
        body: Body,
        radius: float,
        height: float,
        colour: str,
        thickness: float = 0.006,
        base: float = 0.01,
        **rest: Any,
    ) -> None:
        """Add a twelve-sided cup that stands on the body's origin.

        Args:
            radius: Of the space inside.
            base: The thickness of its bottom.
        """
        self.rod(body, (0, 0, 0), (0, 0, base), radius + thickness / 2, colour, **rest)
        half = (thickness / 2, (radius + thickness) * math.tan(math.pi / 12), height / 2)
        for angle in np.arange(12) * math.tau / 12:
            self.box(
                body, half, colour, polar(radius + thickness / 2, angle, height / 2), (0, 0, angle), **rest
            )

    def table(self, name: str, top: ArrayLike, half: tuple[float, float], colour: str = "wood") -> Body:
        """Add a table whose legs reach the floor, and return its body.

        Args:
            top: The middle of its surface, which is also the body's origin.
            half: The half sizes of that surface.
        """
        body, drop = self.body(name, top), np.asarray(top)[2] - self.floor
        self.box(body, (*half, 0.025), colour, (0, 0, -0.025), friction=(0.5, 0.002, 0.0001))
        for corner in np.multiply([(1, 1), (1, -1), (-1, 1), (-1, -1)], np.subtract(half, 0.04)):
            self.block(body, (0.022, 0.022, drop / 2 - 0.025), "slate", (*corner, -drop))
        return body

    def room(self, middle: tuple[float, float], half: tuple[float, float], height: float) -> None:
        """Enclose a rectangle of the floor with solid walls, which are the body "walls"."""
        body = self.body("walls", (*middle, self.floor))
        self.walls(body, half, height, "wall", 0.2)
        self.walls(body, (half[0] - 0.02, half[1] - 0.02), 0.12, "slate", 0.02, solid=False)
