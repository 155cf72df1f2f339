"""Textures, lighting and clutter that vary with the seed."""

from collections.abc import Callable

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from roboproctor.sim.mujoco.scene import Scene
from roboproctor.sim.world import Floats

_TEXTURES, _TEXELS = 5, 32
_TINT = 0.06
"""The most by which each channel of a body's colours is changed, as a share of it."""
_CLUTTER_COLOURS = ("red", "orange", "yellow", "green", "blue", "sky", "purple", "brown", "white", "slate")
_PLACES_TRIED = 40


def vary_looks(spec: mujoco.MjSpec, random: np.random.Generator) -> None:
    """Give every plain shape a mottled texture and its body's own tint, and change the light."""
    for index in range(_TEXTURES):
        texture = spec.add_texture(
            name=f"mottled{index}",
            type=mujoco.mjtTexture.mjTEXTURE_CUBE,
            width=_TEXELS,
            height=6 * _TEXELS,
            nchannel=3,
        )
        texture.data = _mottled(random).tobytes()
        material = spec.add_material(name=f"mottled{index}", specular=random.uniform(0, 0.4))
        material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = texture.name
    for body in spec.bodies:
        tint, pattern = 1 + random.uniform(-_TINT, _TINT, 3), f"mottled{random.integers(_TEXTURES)}"
        for geom in body.geoms:
            if geom.group == 0 and not geom.material and geom.type != mujoco.mjtGeom.mjGEOM_MESH:
                geom.material, geom.rgba[:3] = pattern, np.minimum(geom.rgba[:3] * tint * 1.15, 1)
    light = spec.lights[0]
    light.dir[:2] = random.uniform(-0.6, 0.6, 2)
    light.diffuse = random.uniform(0.4, 0.65) * (1 + random.uniform(-0.1, 0.1, 3))


def _mottled(random: np.random.Generator) -> NDArray[np.uint8]:
    """Return a cube's six faces, (6 * texels, texels, 3). Integers make them alike on any processor."""
    shade = np.zeros((6 * _TEXELS, _TEXELS, 3), np.int64)
    for _ in range(3):
        tall, wide = 2 ** random.integers(0, 4, 2)
        cells = (6 * _TEXELS // tall, _TEXELS // wide)
        layer = random.integers(0, 30, (*cells, 1)) + random.integers(0, 9, (*cells, 3))
        shade += layer.repeat(tall, axis=0).repeat(wide, axis=1)
    return (255 - shade).astype(np.uint8)


def add_clutter(
    scene: Scene,
    count: int,
    low: ArrayLike,
    high: ArrayLike,
    size: tuple[float, float],
    free: Callable[[Floats], object] = lambda place: True,
) -> None:
    """Scatter solid, fixed things of many shapes and colours, as parts of the body "clutter".

    Args:
        count: How many to add. One for which no place is found is left out.
        low: One corner of the box in which their undersides' middles lie, (3,) in the world frame.
        high: The opposite corner.
        size: The least and the greatest half size, in metres.
        free: Given such a place, (3,), returns whether a thing may stand there.
    """
    body, random = scene.spec.body("clutter") or scene.body("clutter"), scene.random
    for _ in range(count):
        places = random.uniform(np.asarray(low), np.asarray(high), (_PLACES_TRIED, 3))
        if (place := next(filter(free, places), None)) is None:
            continue
        half, yaw = random.uniform(*size, 3), (0, 0, random.uniform(0, np.pi))
        kind, colour = (
            str(random.choice(["box", "cylinder", "ellipsoid"])),
            str(random.choice(_CLUTTER_COLOURS)),
        )
        scene.shape(
            body, kind, half[1:] if kind == "cylinder" else half, colour, place + (0, 0, half[2]), yaw
        )
        if kind != "ellipsoid" and random.random() < 0.5:
            knob = half.min() * 0.6
            scene.shape(
                body, "sphere", knob, str(random.choice(_CLUTTER_COLOURS)), place + (0, 0, 2 * half[2])
            )
