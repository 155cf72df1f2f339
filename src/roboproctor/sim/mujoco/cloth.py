"""Cloth: a grid of point masses joined by edges that stretch very little, as a MuJoCo flex."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.errors import BadInput
from roboproctor.sim import rotations
from roboproctor.sim.mujoco import state
from roboproctor.sim.mujoco.shapes import ShapeBuilder, rgba
from roboproctor.sim.world import Floats

LAYOUT = """\
`cloths[name]` has `vertices` and `velocities`, each (n, 3); `triangles`, which index them; and \
`thickness`."""
"""What the brief says of `describe`."""
_CONTACT = {
    # The cloth's settings must win over any geom's. With a sparse Jacobian, MuJoCo 3.8 gives NaN for a flex's
    # contact that has torsional friction, as a finger's pad asks for.
    "priority": 10,
    "solref": (0.01, 1),
    # A contact is as soft as its bodies are light, so with the usual impedance a finger sinks through.
    "solimp": (0.99, 0.999, 0.001, 0.5, 2),
}


def add_cloth(
    scene: ShapeBuilder,
    name: str,
    at: ArrayLike,
    half: tuple[float, float],
    colour: str,
    yaw: float = 0.0,
    grid: tuple[int, int] = (5, 5),
    mass: float = 0.05,
    thickness: float = 0.006,
    **rest: Any,
) -> None:
    """Add a rectangle of cloth that lies flat. It folds freely along its edges, and collides with itself.

    `world.vertices(name)` gives its shape, and `touches`, `grips`, `in_contact` and `touching` take its
    name. Vertex `i * grid[1] + j` is the i-th along the cloth's own x axis and the j-th along its y axis, and
    is also the body "NAME_INDEX".

    Against a box or a capsule, the middle of an edge may not collide, so a thin one can pass between two
    vertices. Make a rail or a post a cylinder.

    Args:
        at: The middle of its underside, (3,) in metres in the world frame.
        half: Its half sizes along its own x and y axes.
        colour: One of `COLOURS`.
        yaw: Its turn about the vertical, in radians.
        grid: How many vertices it has along those axes. Each adds three degrees of freedom.
        mass: Of the whole cloth, in kilograms.
        rest: MuJoCo's settings for the flex, such as `friction`, which then holds for all of its contacts.
    """
    if min(grid) < 2 or min(*half, mass, thickness) <= 0:
        raise BadInput(f"The cloth {name} needs a grid of 2 by 2 or more, and a size and a mass above 0.")
    axes = rotations.as_matrix(rotations.from_rotvec((0, 0, yaw)))
    lines = (np.linspace(-extent, extent, count) for extent, count in zip(half, grid, strict=True))
    bodies = []
    for index, (x, y) in enumerate(product(*lines)):
        body = scene.body(f"{name}_{index}", np.add(at, axes @ (x, y, thickness / 2)))
        body.explicitinertial, body.mass = True, mass / (grid[0] * grid[1])
        body.ipos, body.inertia = (0, 0, 0), (1e-7,) * 3  # It never turns, but MuJoCo wants an inertia.
        for axis, letter in zip(np.eye(3), "xyz", strict=True):
            scene.joint(body, "slide", axis, f"{body.name}_{letter}")
        bodies.append(body.name)
    scene.spec.add_flex(
        name=name,
        dim=2,
        vertbody=bodies,
        elem=_triangles(*grid),
        radius=thickness / 2,
        rgba=rgba(colour),
        **_CONTACT | rest,
    )
    # These keep MuJoCo's usual softness. With stiffer edges, a cloth thrashes when it is pinched.
    scene.spec.add_equality(type=mujoco.mjtEq.mjEQ_FLEX, name1=name)


def vertices(model: mujoco.MjModel, data: mujoco.MjData, name: str) -> Floats:
    """Return the positions of a flex's vertices, (n, 3) in metres in the world frame."""
    if (flex := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_FLEX, name)) < 0:
        raise KeyError(f"The scene has no cloth {name!r}.")
    return np.array(data.flexvert_xpos[model.flex_vertadr[flex] :][: model.flex_vertnum[flex]])


def vertex_bodies(model: mujoco.MjModel) -> dict[str, list[int]]:
    """Return, by the name of each cloth, the ids of the bodies that are its vertices."""
    return {
        name: model.flex_vertbodyid[model.flex_vertadr[flex] :][: model.flex_vertnum[flex]].tolist()
        for flex in range(model.nflex)
        if model.flex_dim[flex] == 2 and (name := mujoco.mj_id2name(model, mujoco.mjtObj.mjOBJ_FLEX, flex))
    }


def describe(model: mujoco.MjModel, data: mujoco.MjData, name: str, bodies: Sequence[int]) -> dict[str, Any]:
    """Describe a cloth whose vertices are `bodies`, as `LAYOUT` says."""
    flex = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_FLEX, name)
    corners = model.flex_elem[model.flex_elemdataadr[flex] :][: 3 * model.flex_elemnum[flex]]
    return {
        "vertices": vertices(model, data, name).tolist(),
        "velocities": [state.twist(model, data, body)[3:].tolist() for body in bodies],
        "triangles": corners.reshape(-1, 3).tolist(),
        "thickness": 2 * float(model.flex_radius[flex]),
    }


def _triangles(rows: int, columns: int) -> list[int]:
    """Return the corners of two triangles for each cell of the grid, in one flat list.

    The cells' diagonals alternate, since a cloth can crease only along edges.
    """
    corners = []
    for row, column in product(range(rows - 1), range(columns - 1)):
        first = row * columns + column
        across = first + columns
        a, b, c, d = np.roll([first, across, across + 1, first + 1], (row + column) % 2).tolist()
        corners += [a, b, c, a, c, d]
    return corners
