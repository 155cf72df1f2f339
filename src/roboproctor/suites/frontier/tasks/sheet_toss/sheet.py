"""An elastic sheet that is slung between two grippers.

Its threads are springs that pull and never push. So it shears and creases freely, as woven cloth does, and
gives MuJoCo's solver nothing to do, which makes it many times quicker than a cloth from `add_cloth`.
"""

import math
from itertools import product
from typing import Any

import numpy as np

from roboproctor.sim.stages import cm

BARS = ("left_bar", "right_bar")
INWARDS, BELOW = 0.16, 0.04
"""Where a bar's middle is from its arm's tip, in metres: towards the other arm, and beyond the fingers."""
COLLIDES = 8
"""The bit of `conaffinity` that a shape needs in order to stop the sheet."""
_ALONG, _ACROSS = 7, 5
"""How many points there are from bar to bar, with those on the bars, and along each bar."""
_BAR, _WEFT, _GATHER = 0.32, 0.096, 0.19
"""A bar's length and a cross thread's, in metres; and the share by which a hem is shorter than the middle."""
_POINT_MASS, _THREAD_DAMPING = 0.01, 0.5
"""In kg, and in N s/m."""
_START = np.array([0.42, 0.45 - INWARDS, 0.3 - BELOW])
"""About where the left bar starts, in the world frame."""


def add_sheet(scene: Any) -> None:
    """Bolt a bar to each gripper of a scene with two arms, and sling the flex "sheet" between them."""
    length = scene.vary("the length of the sheet's middle line, from bar to bar", 0.7, 0.78, "m")
    scene.tally("sheet length", start=length)
    bars = [_add_bar(scene, name, side) for name, side in zip(BARS, (1, -1), strict=True)]
    places = np.linspace(-1, 1, _ACROSS)
    lengths = length * (1 - _GATHER * places**2)
    grid = np.arange(_ALONG * _ACROSS).reshape(_ALONG, _ACROSS)
    for index in range(grid.size):
        row, column = divmod(index, _ACROSS)
        name, x, along = f"sheet_{index}", places[column] * _BAR / 2, 1 - 2 * row / (_ALONG - 1)
        if abs(along) == 1:
            point = scene.body(name, (0, x, 0), on=bars[bool(row)])
        else:
            sag = math.sqrt(3 / 4 * _START[1] * max(lengths[column] - 2 * _START[1], 0)) * (1 - along**2)
            point = _add_free_point(scene, name, _START * (1, along, 1) + (x, 0, -sag))
        point.add_site(name=name, group=5)
        if row:
            _add_thread(scene, index - _ACROSS, index, lengths[column] / (_ALONG - 1))
        if column and abs(along) < 1:
            _add_thread(scene, index - 1, index, _WEFT)
    _add_surface(scene, grid)
    scene.notes.append(
        f"A bar {cm(_BAR)} long is bolted to each gripper, so the fingers have nothing to do. Its middle is "
        f"{cm(BELOW)} beyond the tip and {cm(INWARDS)} towards the other arm, and it lies along the tip's y "
        f"axis. An elastic sheet is slung between the bars. It is simulated as {_ALONG} by {_ACROSS} points, "
        f"of which those that are not on a bar weigh {_POINT_MASS:g} kg each. "
        f"Threads that only pull, with a damping of {_THREAD_DAMPING:g} N s/m, join "
        f"neighbours. Those across are {cm(_WEFT)} long when slack, and the sheet's hems are "
        f"{_GATHER:.0%} shorter than its middle line. It does not collide with itself or with the robot. "
        "The arms bear its pull, but the wrists' force and torque sensors leave that out."
    )


def _add_bar(scene: Any, name: str, side: int) -> Any:
    """Add a bar to the gripper on one side. At the start its x axis is the world's y, and its y is x."""
    tip = scene.spec.site(name.replace("bar", "tip"))
    bar = scene.body(name, tip.pos + (-side * INWARDS, 0, BELOW), on=tip.parent, gravcomp=1)
    scene.rod(bar, (0, -_BAR / 2, 0), (0, _BAR / 2, 0), 0.008, "steel", "capsule", mass=0.1)
    bend = np.array([side * INWARDS, 0, 0])
    scene.rod(bar, (0, 0, 0), bend, 0.006, "steel", "capsule", solid=False)
    scene.rod(bar, bend, bend - (0, 0, 2 * BELOW), 0.006, "steel", solid=False)
    return bar


def _add_free_point(scene: Any, name: str, at: Any) -> Any:
    point = scene.body(name, at, explicitinertial=True, mass=_POINT_MASS, ipos=(0, 0, 0), inertia=(1e-7,) * 3)
    drag = scene.vary("the air's drag on each of the sheet's points", 0.06, 0.1, "N s/m")
    for axis, letter in zip(np.eye(3), "xyz", strict=True):
        scene.joint(point, "slide", axis, f"{name}_{letter}", damping=drag)
    return point


def _add_thread(scene: Any, one: int, other: int, length: float) -> None:
    stiffness = scene.vary("the stiffness of each thread between two points", 180, 340, "N/m")
    thread = scene.spec.add_tendon(
        stiffness=stiffness, damping=_THREAD_DAMPING, springlength=(0, length), group=5
    )
    thread.wrap_site(f"sheet_{one}")
    thread.wrap_site(f"sheet_{other}")


def _add_surface(scene: Any, grid: Any) -> None:
    """Add the flex that is drawn and collides."""
    corners = []
    for row, column in product(range(_ALONG - 1), range(_ACROSS - 1)):
        ring = grid[[row, row + 1, row + 1, row], [column, column, column + 1, column + 1]]
        a, b, c, d = np.roll(ring, (row + column) % 2).tolist()
        corners += [a, b, c, a, c, d]
    scene.spec.add_flex(
        name="sheet",
        dim=2,
        vertbody=[f"sheet_{index}" for index in grid.flat],
        elem=corners,
        radius=0.004,
        rgba=(0.85, 0.8, 0.7, 1),
        contype=COLLIDES,
        conaffinity=0,
        selfcollide=0,
        edgedamping=1e-6,  # MuJoCo refuses a flex that has no forces at all.
        priority=10,
        friction=(scene.vary("the sheet's friction", 0.6, 1), 0, 0),
        solref=(0.01, 1),
        solimp=(0.99, 0.999, 0.001, 0.5, 2),
    )
