"""Playing a tune on seven keys with a Shadow Hand."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.conditions import event
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.readings import Measured, Reading, at_least, over
from roboproctor.sim.robots import SHADOW_HAND
from roboproctor.sim.task import Rule

if TYPE_CHECKING:
    from roboproctor.sim.robots.shadow_hand import ShadowHandScene

_KEYS, _PITCH, _NOTES, _SOUNDING_DEPTH = 7, 0.0235, 5, 0.006
_FINGERS = {"FF": -0.033, "MF": -0.011, "RF": 0.011, "LF": 0.034}
"""Where each finger lies along x, in metres."""
_WRIST_TO_KEYS = 0.2


def _scene(scene: "ShadowHandScene") -> None:
    middle = scene.uniform(0.012, 0.024)
    case = scene.body("case", (middle, 0.18, 0))
    scene.block(case, (_KEYS * _PITCH / 2 + 0.012, 0.06, 0.008), "black", (0, 0.01, 0), solid=False)
    scene.block(case, (_KEYS * _PITCH / 2 + 0.012, 0.012, 0.02), "black", (0, 0.06, 0))
    for index in range(_KEYS):
        key = scene.body(f"key{index}", ((index - _KEYS // 2) * _PITCH, 0, 0.03), on=case)
        scene.joint(
            key,
            "slide",
            (0, 0, -1),
            range=(0, 0.01),
            stiffness=60,
            springref=-0.005,
            damping=1.5,
            armature=0.02,
        )
        scene.box(
            key, (_PITCH / 2 - 0.001, 0.045, 0.006), "white", mass=0.01, friction=(0.3, 0, 0), priority=1
        )
    tune = scene.random.permutation(_KEYS)[:_NOTES].tolist()
    scene.shape(
        scene.body("lamp", case.pos + ((tune[0] - _KEYS // 2) * _PITCH, 0.06, 0.04), mocap=True),
        "sphere",
        0.008,
        "green",
        solid=False,
    )
    scene.tally("played")
    scene.tally("wrong")
    scene.tally("down", _KEYS)
    scene.after_step.append(partial(_record_key_presses, tune=tune))
    scene.practice_notes.append("The lamp does not move in the copy.")
    scene.notes.append(
        f"The {_KEYS} keys are {1000 * _PITCH:g} mm apart. One sounds as it goes down past "
        f"{1000 * _SOUNDING_DEPTH:g} mm, which takes about 0.6 N. The lamp stands behind the key that is "
        "due, and moves on when that sounds."
    )


def _record_key_presses(world: Any, tune: Sequence[int]) -> None:
    down, depths = world.tally("down"), np.array([world.joint(f"key{index}") for index in range(_KEYS)])
    for key in np.flatnonzero((depths > _SOUNDING_DEPTH) & (down == 0)):
        played = int(world.count("played"))
        world.tally("played" if played < _NOTES and key == tune[played] else "wrong")[0] += 1
    # A key must rise half way before it can sound again.
    down[:] = depths > np.where(down, _SOUNDING_DEPTH / 2, _SOUNDING_DEPTH)
    played = int(world.count("played"))
    world.data.mocap_pos[0] = (
        world.position(f"key{tune[played]}") * (1, 0, 0) + (0, 0.24, 0.04) if played < _NOTES else (0, 0, -3)
    )


def _play(world: Any) -> Rows:
    names, flat = [column.name for column in world.columns], world.hold()

    def strike(finger: str, nudge: float) -> Rows:
        aim, played = flat.copy(), world.count("played")
        aim[names.index("WRJ1")] = (
            _FINGERS[finger] - world.position("lamp")[0]
        ) / _WRIST_TO_KEYS * world.data.joint("robot0:WRJ1").xaxis[2] + nudge
        press = aim.copy()
        press[names.index(f"{finger}J2")] = 1.2
        yield from np.linspace(world.hold(), aim, 20)
        yield from wait(world, 0.3)
        for row in np.linspace(aim, press, 40):
            if world.count("played") == played:
                yield row
        yield from np.linspace(world.hold(), aim, 20)
        yield from wait(world, 0.2)

    for count in range(1, _NOTES + 1):
        fingers = sorted(_FINGERS, key=lambda finger: abs(_FINGERS[finger] - world.position("lamp")[0]))
        tries = (strike(finger, nudge) for nudge, finger in product((0, 0.03, -0.03), fingers))
        yield from best_of(world, tries, partial(_note_errors, count))


def _note_errors(count: int, world: Any) -> float:
    return float(count - world.count("played") + 2 * world.count("wrong"))


def _sounded(count: int, world: Any) -> Iterator[Reading]:
    played = at_least("notes played", world.count("played"), count, "")
    if not played:
        due = round(world.position_in("case", "lamp")[0] / _PITCH) + _KEYS // 2
        yield over("the travel of the key that is due", world.joint(f"key{due}"), _SOUNDING_DEPTH)
    yield played


TASKS = [
    SHADOW_HAND.task(
        "arena/play-keys",
        f"Play the {_NOTES} keys that the green lamp shows, one after another, and no others.",
        _scene,
        _play,
        [
            event(
                f"note-{count}",
                "mechanism",
                f"Note {count} has sounded.",
                Measured(partial(_sounded, count)),
                precise=True,
            )
            for count in range(1, _NOTES + 1)
        ],
        [Rule("wrong-note", "A key sounds that is not due.", lambda w: w.count("wrong") > 0)],
    )
]
