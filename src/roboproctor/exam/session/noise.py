"""Sensor noise, for a setting with `+noise`. It changes what is read, and never the world."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roboproctor.sim import rotations
from roboproctor.sim.chains import Chain
from roboproctor.sim.world import CameraImage, Floats, World

COLOUR_LEVELS = 4.0
"""The standard deviation of colour, in levels of 255."""
DEPTH_AT_ONE_METRE = 0.002
"""The standard deviation of depth, in metres. Like a stereo camera's, it grows with the distance squared."""
GRAINS, PATCHES = 240, 12
"""How many cells of fine and of smooth noise span a picture's height. Each kind has half of the variance."""
_OFF_CENTRE = 0.3183
"""A shift, in cells, that keeps pixel centres off cell edges, where rounding would choose between two."""


class Noise:
    """The Gaussian noise of one step of one scene. It is the same however and however often it is read.

    Args:
        world: Whose sensors are read.
        scene: `Timeline.scene`. Unlike the seed, it cannot be guessed and then checked against the noise.
        step: The step at which they are read.
    """

    def __init__(self, world: World, scene: str, step: int) -> None:
        self._world, self._key = world, (scene, step)

    def generator(self, *sensor: str) -> np.random.Generator:
        """Return the random numbers of one sensor at this step. The same names give the same numbers."""
        digest = hashlib.sha256(repr((*self._key, *sensor)).encode()).digest()
        return np.random.default_rng(int.from_bytes(digest, "little"))

    def proprio(self, values: dict[str, Any] | None = None) -> dict[str, Any]:
        """Add noise to `values`, which by default are the world's exact proprioception."""
        values = self._world.proprio() if values is None else values
        for name, deviation in _deviations(self._world).items():
            values[name] = self.generator("proprio", name).normal(values[name], deviation)
            if name == "orientation":
                values[name] /= np.linalg.norm(values[name])
        return values

    def start_of(self, chain: Chain) -> Floats:
        """Return a chain's starting joints, with the errors that `joint_pos` has for those columns."""
        names = [column.name for column in self._world.columns]
        deviation = self._world.noise.get("joint_pos", 0.0)
        errors = self.generator("proprio", "joint_pos").normal(0, deviation, len(names))
        return np.asarray(chain.start + errors[[names.index(column) for column in chain.columns]])

    def view(self, camera: str, view: CameraImage) -> CameraImage:
        """Return a camera's image with noise on its colour and depth, and on its pose if it moves."""
        colours = view.rgb + COLOUR_LEVELS * self.field(view, 3, "colour", camera)
        depth = view.depth
        if depth is not None:
            error = DEPTH_AT_ONE_METRE * depth**2 * self.field(view, 1, "depth", camera)[..., 0]
            depth = np.maximum(depth + error, 0, dtype=np.float32)
        pose = view.world_from_camera.copy()
        if camera not in self._world.still_cameras:  # Its exact pose would be the robot's.
            (metres, radians), generator = _pose_deviations(self._world), self.generator("pose", camera)
            pose[:3, 3] += generator.normal(0, metres, 3)
            pose[:3, :3] @= rotations.as_matrix(rotations.from_rotvec(generator.normal(0, radians, 3)))
        return CameraImage(colours.round().clip(0, 255).astype(np.uint8, order="C"), depth, view.K, pose)

    def field(self, view: CameraImage, channels: int, *sensor: str) -> NDArray[np.float32]:
        """Return (H, W, channels) noise of unit variance. A ray gets one value at any picture size."""
        height, width = view.rgb.shape[:2]
        (fx, _, cx), (_, fy, cy), _ = view.K
        # Each pixel's ray, in picture heights from the optical axis. No size changes the vertical angle.
        down, right = (np.arange(height) - cy) / height, (np.arange(width) - cx) * fy / fx / height

        (rows, in_row), (columns, in_column) = (
            np.unique(np.floor(GRAINS * ray + _OFF_CENTRE), return_inverse=True) for ray in (down, right)
        )
        grain = self._grid(rows, columns, channels, *sensor, "grain")[:, :, in_column][:, in_row]
        (rows, from_rows), (columns, from_columns) = _blend(PATCHES * down), _blend(PATCHES * right)
        patches = from_rows @ self._grid(rows, columns, channels, *sensor, "patches") @ from_columns.T
        return np.asarray((grain + patches) * np.float32(0.5**0.5)).transpose(1, 2, 0)

    def _grid(self, rows: Floats, columns: Floats, channels: int, *sensor: str) -> NDArray[np.float32]:
        """Return standard normal values, (channels, rows, columns), at integer places of an endless grid.

        Each is a keyed hash of its place. A grid that repeated could be read off the sky of a wide picture.
        """
        places = (np.arange(channels)[:, None, None] << 56) + (rows.astype(np.int64)[:, None] << 28)
        bits = (places + columns.astype(np.int64)).view(np.uint64)
        for key, factor in self.generator(*sensor).integers(2**64, size=(4, 2), dtype=np.uint64):
            bits ^= key
            bits *= factor | np.uint64(1)
            bits ^= bits >> np.uint64(32)
        # Box and Muller's transform of two uniform numbers, of 24 bits each.
        radius, angle = (
            (bits >> np.uint64(shift) & 0xFFFFFF).astype(np.float32) / 2**24 for shift in (40, 8)
        )
        return np.asarray(np.sqrt(-2 * np.log(1 - radius)) * np.cos(2 * np.pi * angle))


def _blend(places: Floats) -> tuple[Floats, NDArray[np.float32]]:
    """Return the integers (k,) around `places` (n,), and weights (n, k) to mix them at constant variance."""
    knots = np.arange(np.floor(places[0]), np.floor(places[-1]) + 2)
    weights = np.maximum(1 - np.abs(places[:, None] - knots), 0)
    return knots, (weights / np.linalg.norm(weights, axis=1, keepdims=True)).astype(np.float32)


def _deviations(world: World) -> dict[str, float]:
    return {name: deviation for name, deviation in world.noise.items() if deviation and name in world.senses}


def _pose_deviations(world: World) -> tuple[float, float]:
    """Return the standard deviations of a moving camera's position and angle, in metres and radians.

    The camera must not tell the robot's pose any better than the robot's own sensors do.
    """
    deviations = _deviations(world)
    metres = max(0.001, deviations.get("tip", 0), deviations.get("altitude", 0))
    radians = max(0.003, 2 * deviations.get("orientation", 0))  # A quaternion's components hold half angles.
    return metres, radians


def notes(world: World) -> str:
    """Return the brief's paragraph on noise."""
    deviations = [f"`{name}` {deviation:g}" for name, deviation in _deviations(world).items()]
    if world.cameras:
        deviations += [f"colour {COLOUR_LEVELS:g} of 255", f"depth {DEPTH_AT_ONE_METRE:g} m times its square"]
    sentences = [
        f"The sensors have Gaussian noise, with these standard deviations: {', '.join(deviations) or 'none'}."
    ]
    if exact := [f"`{name}`" for name in world.senses if name not in _deviations(world)]:
        sentences.append(f"There is none on {', '.join(exact)}.")
    if moving := [f"`{name}`" for name in world.cameras if name not in world.still_cameras]:
        metres, radians = _pose_deviations(world)
        sentences.append(
            f"The `world_from_camera` of a camera that moves ({', '.join(moving)}) has {metres:g} m along "
            f"each axis, and {radians:g} rad about each."
        )
    sentences.append("The noise is new at each step, and the same if you read twice in one step.")
    if world.cameras:
        sentences.append(
            "In a picture it belongs to the direction that a pixel looks in, so every `size` has the same. "
            f"Half of its variance is grain, 1/{GRAINS} of the picture's height across, and half is smooth "
            f"over 1/{PATCHES} of it."
        )
    return " ".join(sentences)
