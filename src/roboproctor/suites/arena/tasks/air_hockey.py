"""Air hockey: one clean shot at a moving puck, and a match against a machine."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from operator import methodcaller
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim.conditions import contact, event
from roboproctor.sim.control.arm import SERVO_LEAD, ArmController
from roboproctor.sim.control.planner import best_of
from roboproctor.sim.control.rows import Rows, wait
from roboproctor.sim.geometry import clip_norm
from roboproctor.sim.readings import Measured, Reading, at_least, holds, over
from roboproctor.sim.robots import UR5E
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats

if TYPE_CHECKING:
    from roboproctor.sim.robots.ur5e import ArmScene

NEAR, FAR, SIDE, MOUTH = 0.25, 1.45, 0.36, 0.12
"""The rink's ends along x, its half width, and half the width of a goal."""
MIDDLE = (NEAR + FAR) / 2
PUCK, MALLET = 0.03, 0.04
_MASS, _HOVER, _HOME = 0.03, 0.004, np.array([0.38, 0, 0.004])
_TO_WIN, _STALL_SECONDS = 3, 4.0
_MACHINE_SPEED, _STROKE_SECONDS = 0.7, 0.3
_FAR_GOAL, _NEAR_GOAL, _OUT = 1, 2, 3
"""How the puck has left the rink, in the tally `left`. That is 0 while it is in play."""


def _add_rink(scene: "ArmScene", puck: tuple[float, float]) -> None:
    scene.spec.option.timestep = 0.002
    scene.workbench(FAR + 0.15, 0.55)
    scene.fixed_cameras((0.85, 0, 0), 1.6)
    mallet = scene.tool(
        "mallet", 0.2, _HOME + (0, 0, 0.002), "The tip is the middle of the mallet's underside."
    )
    scene.rod(mallet, (0, 0, -0.03), (0, 0, 0), MALLET, "blue", density=500)
    scene.marker("ice", (MIDDLE, 0, -0.0018), (MIDDLE - NEAR, SIDE), colour="white")
    scene.marker("line", (MIDDLE, 0, 0), (0.004, SIDE), colour="sky")
    rails = scene.body("rails")
    for side in (-1, 1):
        scene.block(rails, (MIDDLE - NEAR + 0.05, 0.025, 0.015), "slate", (MIDDLE, side * (SIDE + 0.025), 0))
        for x in (NEAR - 0.025, FAR + 0.025):
            scene.block(rails, (0.025, (SIDE - MOUTH) / 2, 0.015), "slate", (x, side * (SIDE + MOUTH) / 2, 0))
    scene.marker("goal", (FAR + 0.05, 0, 0), (0.05, MOUTH))
    for x in (NEAR - 0.11, FAR + 0.11):
        scene.block(scene.body(f"pocket{x:.1f}"), (0.01, MOUTH, 0.015), "slate", (x, 0, 0), priority=2)
    body = scene.body("puck", (*puck, 0.01))
    for axis, name in zip(np.eye(3), "xy", strict=False):
        scene.joint(body, "slide", axis, f"puck_{name}", damping=0.08 * _MASS, ref=puck["xy".index(name)])
    scene.rod(body, (0, 0, -0.008), (0, 0, 0), PUCK, "red", solid=False)
    scene.shape(body, "sphere", PUCK, None, mass=_MASS, condim=1, priority=1, solref=(-40000, -25))
    scene.spec.add_exclude(bodyname1="puck", bodyname2="table")
    scene.tally("left", since=2)
    scene.notes.append(
        f"The rink runs from x = {NEAR} to {FAR}, between rails at y = ±{SIDE}, and each goal is "
        f"{200 * MOUTH:g} cm wide. The red puck, {200 * PUCK:g} cm wide and 1 cm thick, floats with hardly "
        "any friction, and is springy. It cannot leave the surface, and collides as a ball of that width "
        f"would, centred 1 cm up. The arm carries a blue mallet, {200 * MALLET:g} cm wide."
    )


def _record_exit(world: Any) -> None:
    """Record how the puck left the rink.

    It runs after each time step, since a puck that is forced through a rail comes out very fast.
    """
    x, y = world.joint("puck_x"), world.joint("puck_y")
    if world.count("left"):
        return
    if abs(y) > (SIDE if NEAR <= x <= FAR else MOUTH):
        world.tally("left")[0] = _OUT
    elif not NEAR - PUCK <= x <= FAR + PUCK:
        world.tally("left")[0] = _FAR_GOAL if x > MIDDLE else _NEAR_GOAL


def _record_rail_contact(world: Any) -> None:
    """Record a contact with a rail. Within one control step, a shot can glance off a post and go in."""
    if not world.count("left"):
        pair = {world.model.body("puck").id, world.model.body("rails").id}
        if pair in map(set, world.contact_pairs().tolist()):
            world.tally("railed")[0] = 1


def _record_first_touch(world: Any) -> None:
    if not world.count("struck_at") and world.touches("puck"):
        world.tally("struck_at")[0] = world.time


def _shot_scene(scene: "ArmScene") -> None:
    side = scene.sign()
    _add_rink(scene, (scene.uniform(0.56, 0.7), -side * 0.3))
    scene.impulse(
        "puck",
        scene.uniform(2.2, 3),
        _MASS * np.array([scene.uniform(-0.04, 0.04), side * scene.uniform(0.3, 0.42), 0]),
    )
    if scene.version == 1:
        scene.latch("in", _past_far_end)  # It was part of the saved state.
    scene.tally("railed", since=2)
    scene.tally("struck_at", since=2)
    scene.after_substep += [_record_rail_contact, _record_exit]
    scene.after_step.append(_record_first_touch)
    scene.notes.append("Between 2 and 3 s after the start, a jet of air sends the puck across the rink.")


def _strike(world: Any, delay: float, aim: float, speed: float) -> Rows:
    """Meet the puck in `delay` seconds, moving at `speed` towards y = `aim` on the far end."""
    arm, stroke = ArmController(world), 0.2
    facing, puck = arm.pose()[1], world.position("puck") + delay * world.velocity("puck")
    along = clip_norm(np.array([FAR - puck[0], aim - puck[1], 0]) * 100, 1)
    contact = np.append((puck - (PUCK + MALLET) * along)[:2], _HOVER)

    def place(travel: float) -> Floats:
        return np.asarray(
            np.clip(contact + travel * along, (NEAR + 0.05, 0.05 - SIDE, 0), (MIDDLE - 0.05, SIDE - 0.05, 1))
        )

    yield from arm.track(lambda: place(-speed * stroke / 2), None, delay - stroke - SERVO_LEAD)
    yield from arm.follow(lambda t: (place(speed * stroke / 2 * (t * t - 1)), facing), stroke)
    yield from arm.follow(lambda t: (place(speed * 0.06 * (2 * t - t * t)), facing), 0.12)
    yield from arm.track(lambda: _HOME, None, 0.45)


def _shoot(world: Any) -> Rows:
    def attempt(aim: float) -> Rows:
        yield from _strike(world, 0.8, aim, 1.0)
        yield from wait(world, 1.5, lambda w: w.count("railed") or w.count("left"))

    yield from wait(world, 4, lambda w: w.speed("puck") > 0.1)
    aims = sorted(np.arange(-0.6, 0.6, 0.03), key=lambda aim: abs(aim + world.velocity("puck")[1] / 2))
    yield from best_of(world, map(attempt, aims), lambda w: w.count("railed") or not _scored(w))


def _past_far_end(world: Any) -> bool:
    return bool(world.position("puck")[0] > FAR + PUCK)


@Measured
def _struck(world: Any) -> Iterator[Reading]:
    yield contact(world, "mallet", "puck")
    yield over("the puck's speed", world.speed("puck"), 0.5, "m/s")


@Measured
def _scored(world: Any) -> Iterator[Reading]:
    scored = holds("the puck has gone in by the goal's mouth", world.count("left") == _FAR_GOAL)
    if not scored:
        yield over("how far the whole puck is past the far end", world.joint("puck_x") - PUCK - FAR, 0)
    yield scored


def _touched_again(world: Any) -> bool:
    late = world.time > world.count("struck_at") + _STROKE_SECONDS
    return bool(late and world.touches("puck") and not world.count("left"))


def _touch_again(world: Any) -> None:
    world.tally("struck_at")[0], world.data.time = 3, 4
    _teleport_to_mallet("puck", world)


def _touch_wide(world: Any) -> None:
    for row in ArmController(world).move(_HOME + (0, 0.25, 0)):
        world.step(row)
    _teleport_to_mallet("puck", world)


def _teleport_to_mallet(body: str, world: Any) -> None:
    x, y, _ = world.position("mallet")
    world.data.joint(f"{body}_x").qpos, world.data.joint(f"{body}_y").qpos = x + MALLET, y
    world.load(world.save())


@Measured
def _returned(world: Any) -> Iterator[Reading]:
    yield contact(world, "mallet", "puck")
    yield over("the puck's velocity along x", world.velocity("puck")[0], 0.8, "m/s")


def _goals(count: int) -> Measured:
    return Measured(lambda world: [at_least("your goals", world.count("goals"), count, "")])


def _record_exit_version_1(world: Any) -> None:
    """Record a goal wherever the puck has passed an end, as version 1 did."""
    x = world.joint("puck_x")
    world.tally("left")[0] = _FAR_GOAL if x > FAR + PUCK else _NEAR_GOAL if x < NEAR - PUCK else 0


def _referee(world: Any, serves: Floats) -> None:
    """Score a puck that has left the rink. Serve again then, or once it has stayed too long in one half."""
    x, y = world.data.joint("puck_x"), world.data.joint("puck_y")
    stay, at = world.tally("stay"), x.qpos[0]
    if _decided(world):
        return
    if (at > MIDDLE) != stay[0]:
        stay[:] = at > MIDDLE, world.time
    if left := int(world.count("left")):
        world.tally({_FAR_GOAL: "goals", _NEAR_GOAL: "conceded", _OUT: "outs"}[left])[0] += 1
        world.tally("left")[0] = 0
    first = not world.count("serves")
    if not _decided(world) and (left or world.time - stay[1] > (2.2 if first else _STALL_SECONDS)):
        x.qpos = MIDDLE + 0.1
        y.qpos, x.qvel, y.qvel = serves[int(world.count("serves")) % len(serves)]
        world.tally("serves")[0] += 1
        stay[:] = True, world.time


def _decided(world: Any) -> bool:
    return bool(max(world.count("goals"), world.count("conceded")) >= _TO_WIN)


def _drive_opponent(world: Any) -> None:
    """Guard the goal, and hit a slow puck in its own half towards the other."""
    puck, velocity = world.position("puck")[:2], world.velocity("puck")[:2]
    now = world.position("machine")[:2]
    goal = np.array([FAR - 0.08, np.clip(0.6 * puck[1], -MOUTH, MOUTH)])
    if world.count("serves") and MIDDLE + 0.15 < puck[0] < now[0] and -0.1 < velocity[0] < 0.5:
        goal = puck + 0.15 * velocity + clip_norm(puck - (NEAR, 0), 0.03)
    goal = np.clip(goal, (MIDDLE + 0.1, 0.05 - SIDE), (FAR - 0.05, SIDE - 0.05))
    world.data.actuator("machine_x").ctrl, world.data.actuator("machine_y").ctrl = clip_norm(
        12 * (goal - now), _MACHINE_SPEED
    )


def _match_scene(scene: "ArmScene") -> None:
    _add_rink(scene, (MIDDLE + 0.1, 0))
    home = (FAR - 0.08, 0.0)
    machine = scene.body("machine", (*home, _HOVER))
    scene.rod(machine, (0, 0, 0), (0, 0, 0.03), MALLET, "yellow", mass=1)
    scene.rod(machine, (0, 0, 0.03), (0, 0, 0.07), 0.016, "yellow", solid=False)
    for axis, name, start in zip(np.eye(3), ("machine_x", "machine_y"), home, strict=False):
        scene.joint(machine, "slide", axis, name, ref=start)
        scene.motor(name, 0, 50)
    for name, size in (("goals", 1), ("conceded", 1), ("serves", 1), ("stay", 2)):
        scene.tally(name, size)
    serves = scene.random.uniform((-0.2, -0.5, -0.15), (0.2, -0.35, 0.15), (16, 3))
    scene.tally("outs", since=2)
    scene.before_step.append(_drive_opponent)
    if scene.version == 1:
        scene.after_step.append(_record_exit_version_1)
    else:
        scene.after_substep.append(_record_exit)
    scene.after_step.append(partial(_referee, serves=serves))
    scene.notes.append(
        f"The yellow mallet is the opponent's, and moves at up to {_MACHINE_SPEED} m/s. The puck is served "
        f"towards you from x = {MIDDLE + 0.1:g} after about 2 s, after each goal, and whenever it has stayed "
        f"{_STALL_SECONDS:g} s in one half. If it is forced out through a rail, nobody scores and it is "
        "served again."
    )
    scene.practice_notes.append("The opponent's play and the serves are not in the copy.")


def _play(world: Any) -> Rows:
    def rally(delay: float, aim: float, speed: float) -> Rows:
        served = world.count("serves")
        yield from _strike(world, delay, aim, speed)
        yield from wait(world, 0.6, lambda w: w.count("serves") > served or _decided(w))

    while not _decided(world):
        yield world.hold()
        at, velocity = world.position("puck"), world.velocity("puck")
        if at[0] < MIDDLE + 0.05 and velocity[0] < 0 and 0.35 < (delay := (0.62 - at[0]) / velocity[0]) < 0.8:
            lead = world.count("goals") - world.count("conceded")
            shots = product(
                (1.4, 1.8), (0.7, -0.7, 0.12, -0.12, 0.6, -0.6, 0.8, -0.8, 0.95, -0.95, 0.5, -0.5)
            )
            tries = (rally(delay, aim, speed) for speed, aim in shots)
            yield from best_of(world, tries, partial(_goals_short_of, lead + 1))


def _goals_short_of(lead: float, world: Any) -> float:
    return float(lead - world.count("goals") + world.count("conceded"))


TASKS = [
    UR5E.task(
        "arena/strike-puck",
        "Strike the puck as it crosses the rink, so that it goes into the green goal without touching a "
        "rail.",
        _shot_scene,
        _shoot,
        [
            event(
                "strike",
                "dynamic",
                "The mallet touches the puck, which leaves at over 50 cm/s.",
                _struck,
                target="puck",
            ),
            event(
                "score",
                "dynamic",
                "The whole puck has gone past the far end of the rink, by the goal's mouth.",
                _scored,
                while_settling=True,
                target="puck",
            ),
        ],
        [
            Rule(
                "rail",
                "The puck touches a rail before it has gone in.",
                lambda w: w.count("railed") > 0,
            ),
            Rule(
                "wide",
                "The robot touches the puck while that is over 20 cm from the line y = 0.",
                lambda w: w.touches("puck") and abs(w.position("puck")[1]) > 0.2,
                example=_touch_wide,
            ),
            Rule(
                "second-touch",
                f"The robot touches the puck in play over {_STROKE_SECONDS:g} s after it first did.",
                _touched_again,
                example=_touch_again,
            ),
        ],
        horizon=60,
        settle=2,
        family="arena/puck",
        level=1,
        version=2,
    ),
    UR5E.task(
        "arena/air-hockey",
        f"Play air hockey against the machine, and be the first to score {_TO_WIN} goals. You attack the "
        "green goal.",
        _match_scene,
        _play,
        [
            event(
                "return",
                "dynamic",
                "Your mallet touches the puck, which leaves towards +x at over 80 cm/s.",
                _returned,
                target="puck",
            ),
            event(
                "score",
                "competition",
                "You have a goal: the whole puck has gone past the far end, by the goal's mouth.",
                _goals(1),
                target="puck",
            ),
            event(
                "win",
                "competition",
                f"You have {_TO_WIN} goals.",
                _goals(_TO_WIN),
                target="puck",
            ),
        ],
        [
            Rule("lost", f"The opponent has {_TO_WIN} goals.", lambda w: w.count("conceded") >= _TO_WIN),
            Rule(
                "foul",
                "Your mallet touches the opponent's.",
                lambda w: w.in_contact("mallet", "machine"),
                example=partial(_teleport_to_mallet, "machine"),
            ),
            Rule(
                "offside",
                f"Your mallet's tip is past the centre line, x = {MIDDLE:g}.",
                lambda w: w.position("mallet")[0] > MIDDLE,
            ),
        ],
        measures={name: methodcaller("count", name) for name in ("goals", "conceded", "outs")},
        family="arena/puck",
        level=2,
        version=2,
    ),
]
