"""The levels of loaded-stack, and its scene: crossed layers of bars, under a slab and a pillar."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.camera import Camera
from roboproctor.sim.geometry import polar
from roboproctor.sim.stages import cm
from roboproctor.sim.world import Floats

PITCH, THICKNESS, WIDTH = 0.03, 0.022, 0.09
"""In metres: from one bar's middle to its neighbour's, of a bar that bears weight, and of the stack."""
_LAYER_COLOURS, _BAR_COLOURS = ("blue", "green"), ("red", "purple", "orange")
_SLAB, _PILLAR, _POKER, _POKER_RADIUS = 0.026, 0.12, 0.16, 0.0035
_CONTACT = {"solref": (0.03, 1), "solimp": (0.995, 0.999, 0.001, 0.5, 2)}
"""Hard, so that thin bars stay clear of their load; and slow, or what slides fast would be kicked upwards."""


@dataclass(frozen=True)
class StackLevel:
    """What grows with the level. Lengths are in metres.

    Attributes:
        layers: How many the stack has.
        choices: The colours of the layers from which any one bar must go. Each has one that is loose.
        bearers: The colours of the single bars that must go. Each bears all that is above it.
        pillar: The width of the pillar.
        shift: How far the pillar may move, seen from above.
    """

    layers: int
    choices: tuple[str, ...]
    bearers: tuple[str, ...]
    pillar: float
    shift: float

    @classmethod
    def of(cls, level: int) -> "StackLevel":
        """Return the numbers of a level."""
        return cls(
            layers=3 if level <= 3 else 4,
            choices=_LAYER_COLOURS[: 2 if 2 <= level <= 4 else 1],
            bearers=_BAR_COLOURS[: max(level - 2, 0)],
            pillar=round(0.016 + 0.06 / (level + 2), 4),
            shift=round(0.004 + 0.016 / (1 + ((level - 1) / 2.1) ** 3), 4),
        )

    @property
    def colours(self) -> tuple[str, ...]:
        """One for each bar that must go."""
        return self.choices + self.bearers


def bars(world: Any, kind: str = "") -> list[str]:
    """Return the names of the bars, or of those that are painted in a colour, "loose" or "bearing"."""
    return [name for name in world.loose_bodies() if name.startswith("bar ") and kind in name]


def build_scene(level: StackLevel, scene: Any) -> None:
    """Stand the stack among clutter, with a corner towards the robot."""
    import mujoco

    # These contacts need no more, and the solver takes half the time.
    scene.spec.option.cone, scene.spec.option.impratio = mujoco.mjtCone.mjCONE_PYRAMIDAL, 1
    scene.workbench(1.15, 0.7)
    bearing = scene.uniform(-0.3, 0.45)
    foot = polar(scene.uniform(0.78, 0.88), bearing, scene.uniform(0.2, 0.28))
    heading = bearing + scene.uniform(0.48, 0.62) - math.pi / 2 * scene.random.integers(2)
    pedestal = scene.body("pedestal", foot, heading)
    solids = [
        scene.block(pedestal, (WIDTH / 2, WIDTH / 2, foot[2] / 2), "slate", (0, 0, -foot[2]), **_CONTACT)
    ]
    paints = [*level.colours, *["plain"] * (level.layers - len(level.colours))]
    for layer, paint in enumerate(scene.random.permutation(paints).tolist()):
        along = heading + layer % 2 * math.copysign(math.pi / 2, bearing - heading)
        solids += _add_layer(scene, layer, paint, foot + (0, 0, layer * THICKNESS), along)
    solids.append(_add_load(level, scene, foot + (0, 0, level.layers * THICKNESS), heading))
    scene.set_friction(solids, "the bars, the slab and the pedestal", 0.07, 0.1)
    scene.clutter(
        7, (0.35, -0.62, 0), (1.08, 0.62, 0), (0.012, 0.025), lambda at: math.dist(at[:2], foot[:2]) > 0.12
    )

    middle = tuple(foot.round(1) + (0, 0, 0.06))
    scene.fixed_cameras(middle, 0.65)
    _add_poker(scene, foot + (scene.uniform(-0.3, -0.24), scene.uniform(-0.1, 0.1), scene.uniform(0, 0.1)))
    scene.notes.append(
        f"The stack stands on a pedestal. It has {level.layers} layers of three bars, and each layer lies "
        f"across the last. In a layer, one or two bars are thinner than {cm(THICKNESS)}, and so bear no "
        "weight. A bar's colour is painted on its ends. On the stack lies a heavy yellow slab, and on that "
        f"stands the pillar, which is {cm(level.pillar)} square and {cm(_PILLAR)} tall. Nothing is fastened."
    )


def _add_layer(scene: Any, layer: int, paint: str, at: Floats, heading: float) -> list[Any]:
    """Add three bars whose x axes point along `heading`, away from the robot. Return their solid geoms."""
    thin = (-1, 1) if paint in _BAR_COLOURS else (int(scene.random.integers(-1, 2)),)
    axes, solids = rotations.as_matrix(rotations.from_rotvec((0, 0, heading))), []
    for slot in (-1, 0, 1):
        loose = slot in thin
        colour = "plain" if loose and paint in _BAR_COLOURS else paint
        length = scene.vary("each bar's length", 0.088, 0.096, "m")
        width = scene.vary("its width", 0.025, 0.028, "m")
        lack = scene.vary("by how much a thin one is thinner", 0.0005, 0.0009, "m") * loose
        half = np.array([length, width, THICKNESS - lack]) / 2
        place = at + axes @ (scene.uniform(-0.002, 0.002), slot * PITCH, half[2])
        name = f"bar {layer}{'abc'[slot + 1]} {colour} {'loose' if loose else 'bearing'}"
        bar = scene.free_body(name, place, heading + scene.uniform(-0.015, 0.015))
        solids.append(scene.box(bar, half, "wood", mass=scene.vary("its mass", 0.08, 0.12, "kg"), **_CONTACT))
        if colour != "plain":
            scene.box(bar, half + (0.0002, -0.001, -0.001), colour, solid=False)
    return solids


def _add_load(level: StackLevel, scene: Any, at: Floats, heading: float) -> Any:
    """Add the slab and the pillar, and return the slab's geom."""
    half, mass = level.pillar / 2, scene.vary("the pillar's mass", 0.15, 0.25, "kg")
    place = at + (*scene.random.uniform(-0.012, 0.012, 2), _SLAB + _PILLAR / 2)
    pillar = scene.free_body("pillar", place, scene.uniform(0, math.pi))
    grippy = {"friction": (0.8, 0.005, 0.0001), "priority": 2}
    scene.box(pillar, (half, half, _PILLAR / 2), "white", mass=mass, **grippy, **_CONTACT)
    slab = scene.free_body("slab", at + (*scene.random.uniform(-0.002, 0.002, 2), _SLAB / 2), heading)
    mass = scene.vary("the slab's mass", 2.2, 2.6, "kg")
    return scene.box(slab, (WIDTH / 2, WIDTH / 2, _SLAB / 2), "yellow", mass=mass, **_CONTACT)


def _add_poker(scene: Any, start: Floats) -> None:
    notes = f"The tip is the round end of the poker, which is {cm(2 * _POKER_RADIUS)} thick for {cm(_POKER)}."
    poker = scene.level_tool("poker", _POKER + 0.04, _POKER, start, notes)
    scene.spec.delete(scene.spec.add_actuator())  # MuJoCo finds the last servo by name only after a deletion.
    hard = {
        "friction": (0.1, 0.005, 0.0001),
        "priority": 3,
        "solref": (0.012, 1),
        "solimp": _CONTACT["solimp"],
    }
    scene.rod(
        poker, (-_POKER, 0, 0), (-_POKER_RADIUS, 0, 0), _POKER_RADIUS, "steel", "capsule", mass=0.05, **hard
    )
    scene.cameras["wrist"] = Camera(
        "On the wrist, looking past the tip.", (-0.17, 0, 0.055), (0.1, 0, 0.03), 55, "poker"
    )
