"""The levels of toss-catch, and its scene: a pan, an uneven block, and a plate to serve it over."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.camera import Camera
from roboproctor.sim.stages import cm
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.tasks.toss_catch import referee

FACES = ("red", "orange", "green", "blue", "yellow", "purple")
"""The faces' colours. Those at 2k and 2k + 1 are opposite, and red and orange are the block's ends."""
COUNTER = -0.3
"""The height of the counter's top, in metres."""
_AXES = np.array([(0, -1, 0), (0, 1, 0), (-1, 0, 0), (1, 0, 0), (0, 0, -1), (0, 0, 1)], float)
"""Each face's outward normal in the pan's frame at the start, but for a turn or a mirror image."""
_HANDLE, _PAN_THICKNESS, _PLATE_RADIUS = 0.22, 0.03, 0.07
_CORNER_RADIUS, _CORNER_BIT = 0.002, 8


@dataclass(frozen=True)
class TossLevel:
    """What grows with the level. Lengths are in metres.

    Attributes:
        faces: The indices in `FACES` of the face that the block starts on, and of each that it must land on.
        spare: How many flights may be wasted.
        pan: Half the width of the pan's floor.
        rim: The height of its rim.
        length: The block's least length from end to end.
        slant: The most by which a face leans about each of two axes, in radians.
        ballast: The most by which the ballast is off the block's middle, along each axis.
    """

    faces: tuple[int, ...]
    spare: int
    pan: float
    rim: float
    length: float
    slant: float
    ballast: float

    @classmethod
    def of(cls, level: int) -> "TossLevel":
        """Return the numbers of a level."""
        growth = 1 - math.exp(-(((level - 1) / 3.3) ** 2))
        return cls(
            faces=_route(level),
            spare=(4, 2, 1, 0)[min(level, 4) - 1],
            pan=round(0.13 - 0.075 * growth, 3),
            rim=round(0.024 - 0.022 * growth, 3),
            length=round(0.044 + 0.034 * growth, 3),
            slant=round(0.03 + 0.11 * growth, 2),
            ballast=round(0.002 + 0.011 * growth, 3),
        )

    @property
    def tosses(self) -> int:
        """How many tosses must be made."""
        return len(self.faces) - 1


def _route(level: int) -> tuple[int, ...]:
    """Return a level's faces. Quarter turns go sideways and backwards in turn. Half turns start at 4."""
    axes, sideways = _AXES, itertools.cycle([(0, -1, 0), (-1, 0, 0)])
    faces = [int(axes[:, 2].argmin())]
    for index in range(max(level, 2 * level - 3)):
        half = index % 2 and level >= 4
        axes = _turned(axes, (0, 0, 1) if half else next(sideways))
        faces.append(int(axes[:, 2].argmin()))
    return tuple(faces)


def _turned(axes: Floats, normal: Any) -> Floats:
    """Return the faces' normals, (6, 3), once the face with `normal` is down. A half turn is backwards."""
    turn = (0, -np.pi, 0) if normal[2] > 0 else np.pi / 2 * np.cross((0, 0, 1), normal)
    return np.asarray((axes @ rotations.as_matrix(rotations.from_rotvec(turn)).T).round())


def _needs_no_forward_turn(axes: Floats, faces: tuple[int, ...]) -> bool:
    """Return whether a route avoids turns away from the robot, for which its wrist is too slow."""
    for face in faces[1:]:
        if axes[face, 0] > 0:
            return False
        axes = _turned(axes, axes[face])
    return True


def build_scene(level: TossLevel, scene: Any) -> None:
    """Put the block in the pan, and the plate among clutter on a low counter."""
    scene.spec.option.timestep = 0.002
    scene.workbench(reach=0.2, half_width=0.25)
    scene.table("counter", (0.8, 0, COUNTER), (0.45, 0.7))
    plate = np.array([scene.uniform(0.6, 0.95), scene.uniform(-0.4, 0.45), COUNTER])
    scene.marker("plate", plate, _PLATE_RADIUS, colour="white")
    corners = (0.42, -0.63, COUNTER), (1.18, 0.63, COUNTER)
    scene.clutter(8, *corners, (0.012, 0.025), lambda place: np.linalg.norm(place - plate) > 0.16)
    scene.cameras = {
        "side": Camera("Fixed, on the -y side: +x is right.", (0.95, -0.65, 0.65), (0.82, 0.1, 0.3), 55),
        "front": Camera("Fixed, beyond the pan, facing the robot.", (1.4, 0.4, 0.6), (0.85, 0.1, 0.3), 55),
        "top": Camera(
            "Fixed, looking down: +y is right.", (0.9, 0, 1.0), (0.8, 0, COUNTER), 60, up=(-1, 0, 0)
        ),
        "counter": Camera(
            "Fixed, beyond the counter, looking at it.", (1.65, 0, 0.4), (0.85, 0, COUNTER), 65
        ),
    }

    start = (scene.uniform(0.72, 0.9), scene.uniform(-0.15, 0.35), scene.uniform(0.1, 0.35))
    pan = scene.level_tool(
        "pan", _HANDLE, level.pan + 0.006, start, "The tip is the middle of the pan's floor."
    )
    scene.spec.delete(scene.spec.add_actuator())  # MuJoCo finds the last servo by name only after a deletion.
    floor = (level.pan + 0.006, level.pan + 0.006, _PAN_THICKNESS / 2)
    scene.box(pan, floor, "slate", (0, 0, -_PAN_THICKNESS / 2), mass=0.3, conaffinity=_CORNER_BIT)
    scene.walls(pan, (level.pan, level.pan), level.rim, "steel", mass=0.02)
    _add_block(level, scene, start)
    referee.add_to(scene, level.faces[0])
    scene.track("pan", "pos", "quat")
    scene.track_contact("block in pan", "block", "pan")
    scene.notes.append(
        f"The pan's floor is {cm(2 * level.pan)} square, inside a rim {cm(level.rim)} high. The plate is the "
        f"flat white disc, {cm(2 * _PLATE_RADIUS)} across, on the counter below. The block has six flat "
        "faces: red is opposite orange, green opposite blue, and yellow opposite purple. Half of its mass is "
        "spread evenly, and half is a small ballast that is fixed inside it."
    )


def _add_block(level: TossLevel, scene: Any, pan: tuple[float, float, float]) -> None:
    """Add the block, with its first face flat on the pan, and keep its faces' normals in a tally."""
    from roboproctor.sim.mujoco.shapes import rgba

    images = (
        _AXES[:, order] * (x, y, 1) for order in ((0, 1, 2), (1, 0, 2)) for x in (1, -1) for y in (1, -1)
    )
    choices = [axes for axes in images if _needs_no_forward_turn(axes, level.faces)]
    axes = choices[scene.random.integers(len(choices))]
    leans = [
        scene.vary("each face's lean, about two axes", -level.slant, level.slant, "rad") for _ in range(18)
    ]
    leans = np.reshape(leans, (6, 3)) * (axes == 0)
    leans[level.faces[0]] = 0
    normals = (axes + leans) / np.linalg.norm(axes + leans, axis=1, keepdims=True)
    length = scene.vary(
        "the block's length, from red to orange", level.length, round(level.length + 0.008, 3), "m"
    )
    widths = [scene.vary("its two other sizes", 0.04, 0.05, "m") for _ in range(2)]
    reach = np.repeat([length, *widths], 2) / 2
    meeting = np.array(list(itertools.product((0, 1), (2, 3), (4, 5))))

    def corners_within(depth: float) -> Floats:
        return np.linalg.solve(normals[meeting], reach[meeting][..., None] - depth)[..., 0]

    corners = corners_within(0)
    at = np.add(pan, (0, 0, reach[level.faces[0]]))
    block = scene.free_body("block", at, scene.uniform(-0.25, 0.25))
    mass = scene.vary("its mass", 0.05, 0.12, "kg")
    solids = [_add_hull(scene, block, "block", corners, rgba=rgba("black"), mass=mass / 2, conaffinity=0)]
    # A hull's contacts with a flat floor flicker, and rock it. So the pan's floor meets only its corners.
    for centre in corners_within(_CORNER_RADIUS):
        masks = {"contype": _CORNER_BIT, "conaffinity": 0, "density": 0}
        solids.append(scene.shape(block, "sphere", _CORNER_RADIUS, None, centre, **masks))
    scene.set_friction(solids, "the block", 0.6, 0.9)
    for face, colour in enumerate(FACES):
        outline = corners[(meeting == face).any(axis=1)]
        patch = outline + 0.08 * (outline.mean(axis=0) - outline) + 0.0003 * normals[face]
        _add_hull(
            scene,
            block,
            colour,
            np.vstack([patch, np.zeros(3)]),
            rgba=rgba(colour),
            contype=0,
            conaffinity=0,
            density=0,
        )
    what = "the ballast's place along each of the block's axes, from its middle"
    ballast = [scene.vary(what, -level.ballast, level.ballast, "m") for _ in range(3)]
    scene.shape(block, "sphere", 0.008, None, ballast, mass=mass / 2, contype=0, conaffinity=0)
    scene.tally("normals", normals.size, normals.ravel())


def _add_hull(scene: Any, body: Any, name: str, points: Floats, **rest: Any) -> Any:
    """Add the convex hull of points, (n, 3) in the body's frame, and return its geom."""
    import mujoco

    scene.spec.add_mesh(name=name, uservert=points.ravel())
    return body.add_geom(scene.spec.default, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, **rest)
