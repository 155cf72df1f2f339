"""Sensor noise, for a setting with `+noise`. It changes what is read, and never the world."""

import zlib
from dataclasses import replace
from typing import Any

import numpy as np

from roboproctor.sim.world import View, World

COLOUR_LEVELS = 4.0
DEPTH_AT_ONE_METRE = 0.002
"""In metres. It grows with the square of the distance, as a stereo camera's does."""


class Noise:
    """Gaussian, and fixed by the scene, the step and the sensor. So reading twice does not average it out."""

    def __init__(self, seed: int, step: int) -> None:
        self._seed, self._step = seed, step

    def _generator(self, sensor: str) -> np.random.Generator:
        return np.random.default_rng([self._seed, self._step, zlib.crc32(sensor.encode())])

    def proprio(self, world: World) -> dict[str, Any]:
        felt = world.proprio()
        for name, spread in _spreads(world).items():
            felt[name] = self._generator(name).normal(felt[name], spread)
            if name == "orientation":
                felt[name] /= np.linalg.norm(felt[name])
        return felt

    def view(self, camera: str, view: View) -> View:
        generator = self._generator(camera)
        colours = view.rgb + COLOUR_LEVELS * generator.standard_normal(view.rgb.shape, np.float32)
        depth = view.depth
        if depth is not None:
            grain = generator.standard_normal(depth.shape, np.float32)
            depth = np.maximum(depth + DEPTH_AT_ONE_METRE * depth**2 * grain, 0, dtype=np.float32)
        return replace(view, rgb=colours.round().clip(0, 255).astype(np.uint8), depth=depth)


def _spreads(world: World) -> dict[str, float]:
    return {name: spread for name, spread in world.noise.items() if name in world.senses}


def notes(world: World) -> str:
    """For the brief."""
    spreads = [f"`{name}` {spread:g}" for name, spread in _spreads(world).items()]
    spreads += [f"colour {COLOUR_LEVELS:g} of 255", f"depth {DEPTH_AT_ONE_METRE:g} m times its square"]
    return (
        f"The sensors have Gaussian noise, with these standard deviations: {', '.join(spreads)}. "
        "It is new at each step, and the same if you read twice in one step."
    )
