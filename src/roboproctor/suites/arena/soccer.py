"""The G1 with a football: a penalty, and a match against another G1."""

import math
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.planner import best_of, trial
from roboproctor.sim.stages import apart
from roboproctor.sim.task import Rule
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.define import Rows, bearing, event, polar, state, wrapped
from roboproctor.suites.arena.upright import FALL, FEET, G1, MEMORY, STANDING, biped_of, fallen, standing

if TYPE_CHECKING:
    from roboproctor.suites.arena.biped import Biped
    from roboproctor.suites.arena.legged import Gym

_BALL, _MOUTH, _BAR = 0.11, 0.9, 1.3
_LENGTH, _BREADTH = 3.0, 2.0
"""The pitch's half sizes."""
_CENTRE = np.array([1.5, 0, 0])
_MATCH, _TIME_DOWN, _STALL = 45.0, 3.0, 12.0
_RIVAL, _RIVAL_SPEED = "rival_", 0.3
_GOALS = {"": "goal", _RIVAL: "own_goal"}
"""By each player's prefix, the goal that it attacks."""


def _goal(s: "Gym", name: str, at: Any, yaw: float, colour: str) -> None:
    """Its origin is the middle of its line, and its x axis points into the net."""
    goal = s.body(name, at, yaw)
    for side in (-1, 1):
        y = side * (_MOUTH + 0.04)
        s.rod(goal, (0, y, 0), (0, y, _BAR), 0.04, colour)
        s.block(goal, (0.35, 0.02, 0.2), colour, (0.35, y, 0))
        s.rod(goal, (0, y, _BAR), (0.7, y, 0.4), 0.015, colour)
    s.rod(goal, (0, -_MOUTH - 0.08, _BAR), (0, _MOUTH + 0.08, _BAR), 0.04, colour)
    s.block(goal, (0.05, _MOUTH + 0.06, 0.2), colour, (0.7, 0, 0))
    s.mark(f"{name}_line", (0, 0, 0.002), (0.025, _MOUTH), on=goal, colour="white")


def _football(s: "Gym", at: Any) -> None:
    ball = s.ball(
        "ball",
        np.add(at, (0, 0, _BALL)),
        _BALL,
        0.43,
        "white",
        friction=(0.6, 0.01, 0.004),
        solref=(-12000, -60),
        priority=1,
    ).parent
    for axis in np.vstack([np.eye(3), -np.eye(3)]):
        s.shape(ball, "sphere", 0.075, "black", 0.04 * axis, solid=False)
    s.notes.append(
        f"The ball is {200 * _BALL:g} cm wide and 430 g. A goal is {2 * _MOUTH:g} m wide and {_BAR:g} m high."
    )


def _in_net(world: Any, goal: str) -> bool:
    x, y, z = world.seen_from(goal, "ball")
    return bool(_BALL < x < 0.7 and abs(y) < _MOUTH and z < _BAR)


def attack(biped: "Biped", aim: Floats, speed: float, kick: float, foot: int = 0) -> Floats:
    """The next row of a player who gets behind the ball, and walks through it towards `aim`.

    Args:
        foot: 1 lines up the right foot, -1 the left, and 0 the nearer.
    """
    ball = biped.world.position("ball")
    heading = bearing(aim - ball)
    ahead, left = polar(1, heading), polar(1, heading + math.pi / 2)
    along, across = (biped.centre - ball) @ ahead, (biped.centre - ball) @ left
    lane, askew = 0.1 * (foot or math.copysign(1, across)), wrapped(heading - biped.heading)
    if along > -0.15:
        return biped.towards(ball - 0.5 * ahead + math.copysign(0.55, across) * left, heading, speed)
    if along < -1 or abs(across - lane) > 0.15 or abs(askew) > 0.4:
        return biped.towards(ball - 0.45 * ahead + lane * left, heading, speed)
    from_foot = ball - biped.soles[biped.swinging]
    in_reach = abs(from_foot @ left) < 0.09 and from_foot @ ahead < 0.52
    velocity = (min(speed, 0.3), float(np.clip(1.5 * (lane - across), -0.15, 0.15)))
    return biped.walk(velocity, float(np.clip(2 * askew, -0.6, 0.6)), kick * in_reach)


def _penalty_scene(s: "Gym") -> None:
    s.room((2, 0), (6, 5), 3)
    s.overlook((2.1, 0), 4.8, first=True)
    s.mark("pitch", (2, 0, -0.009), (3, 2.5), colour="grass")
    spot = np.array([s.uniform(0.9, 1.3), s.uniform(-0.4, 0.4), 0])
    _football(s, spot)
    s.mark("limit", (spot[0] + 0.7, 0, 0), (0.025, 2.4), colour="yellow")
    goal = spot + (2.6, s.uniform(-0.6, 0.6), 0)
    _goal(s, "goal", goal, 0, "green")
    keeper = s.body("keeper", goal + (-0.15, s.sign() * s.uniform(0.25, 0.5), 0))
    s.block(keeper, (0.06, 0.3, 0.45), "red")
    s.shape(keeper, "sphere", 0.13, "red", (0, 0, 1.02))
    s.notes.append("The red keeper is a fixed dummy.")


def _take_penalty(world: Any) -> Rows:
    goal = world.position("goal")
    open_side = -math.copysign(1, world.seen_from("goal", "keeper")[1])

    def attempt(foot: int, kick: float, speed: float) -> Rows:
        biped = biped_of(world)
        while world.speed("ball") < 0.3 and world.time < 20 and not fallen(world):
            yield attack(biped, goal + (0, 0.4 * open_side, 0), speed, kick, foot)
        yield from biped.halt()
        while world.speed("ball") > 0.1 and not _in_net(world, "goal"):
            yield biped.stand()

    def missed(w: Any) -> bool:
        return not (_in_net(w, "goal") and standing(w) and w.seen_from("limit", "pelvis")[0] < -0.1)

    yield from best_of(
        world,
        (
            attempt(foot, kick, speed)
            for speed, kick, foot in product((0.4, 0.25, 0.55), (0.22, 0.15), (1, -1))
        ),
        missed,
    )


def _match_scene(s: "Gym") -> None:
    s.room((_CENTRE[0], 0), (7, 7), 3)
    s.overlook((_CENTRE[0], 0), 6.8, first=True)
    s.mark("pitch", _CENTRE - (0, 0, 0.011), (_LENGTH + 0.9, _BREADTH + 0.6), colour="grass")
    s.mark("halfway", _CENTRE, (0.025, _BREADTH), colour="white")
    for side in (-1, 1):
        s.mark(f"touchline{side}", _CENTRE + (0, side * _BREADTH, 0), (_LENGTH, 0.025), colour="white")
        s.mark(f"byline{side}", _CENTRE + (side * _LENGTH, 0, 0), (0.025, _BREADTH), colour="white")
    _goal(s, "goal", _CENTRE + (_LENGTH, 0, 0), 0, "green")
    _goal(s, "own_goal", _CENTRE - (_LENGTH, 0, 0), math.pi, "red")
    drops = _CENTRE + s.random.uniform((-0.2, -0.7, 0), (0.2, 0.7, 0), (16, 3))
    _football(s, drops[0])
    s.enter(_RIVAL, _kick_off(_RIVAL, s.breed.height, 0))
    s.box(s.spec.body(f"{_RIVAL}torso_link"), (0.085, 0.115, 0.1), "red", (0.005, 0, 0.17), solid=False)
    s.tally("gait", MEMORY)
    for name in ("goals", "conceded", "drops", "distance", "falls", "rival_falls", "down", "rival_down"):
        s.tally(name)
    s.tally("ball_was", 3)
    s.tally("pelvis_was", 2)
    s.before.append(_play_rival)
    s.after += [partial(_referee_ball, drops=drops), partial(_referee_players, height=s.breed.height)]
    s.notes.append(
        f"The pitch is {2 * _LENGTH:g} by {2 * _BREADTH:g} m, centred on x = {_CENTRE[0]:g}. You attack the "
        "green goal, at +x. The opponent is the G1 in the red bib, which walks slowly and dribbles. A goal "
        "is scored when the whole ball is over the line. Then, or when it has left the pitch, or not "
        f"moved 30 cm in {_STALL:g} s, it is dropped near the centre. A player has fallen when its pelvis is "
        f"under 40 cm high; {_TIME_DOWN:g} s later it is stood up in its starting stance, in its own half, "
        f"facing the other. Goals count for the first {_MATCH:g} s."
    )
    s.machinery.append(
        "The copy has no referee, and its opponent has no controller: set its controls yourself."
    )


def _kick_off(player: str, height: float, y: float) -> Floats:
    side = 1 if player else -1
    return np.concatenate(
        [_CENTRE + (side * 1.5, y, height), rotations.from_turn((0, 0, math.pi * bool(player)))]
    )


def _play_rival(world: Any) -> None:
    biped = biped_of(world, _RIVAL, world.tally("gait"))
    down = world.count("rival_down")
    world.data.ctrl[biped.servos] = (
        world.stance if down else attack(biped, world.position("own_goal"), _RIVAL_SPEED, 0)
    )


def _outside(point: Floats, margin: float) -> bool:
    return bool((np.abs(point[:2] - _CENTRE[:2]) > np.add((_LENGTH, _BREADTH), margin)).any())


def _referee_ball(world: Any, drops: Floats) -> None:
    ball, was = world.data.joint("ball"), world.tally("ball_was")
    if math.dist(ball.qpos[:2], was[:2]) > 0.3:
        was[:] = *ball.qpos[:2], world.time
    goals = [tally for tally, goal in (("goals", "goal"), ("conceded", "own_goal")) if _in_net(world, goal)]
    out = _outside(ball.qpos, 2 * _BALL)
    if world.time <= _MATCH and (goals or out or world.time - was[2] > _STALL):
        for tally in (*goals, "drops"):
            world.tally(tally)[0] += 1
        spot = drops[int(world.count("drops")) % len(drops)]
        ball.qpos, ball.qvel, was[2] = (*spot[:2], 1.5, 1, 0, 0, 0), 0, world.time  # From above any player.


def _referee_players(world: Any, height: float) -> None:
    was, now = world.tally("pelvis_was"), world.position("pelvis")[:2]
    if (walked := math.dist(was, now)) > 0.25 and not world.count(
        "down"
    ):  # In strides, so swaying adds nothing.
        world.tally("distance")[0] += walked
        was[:] = now
    for player, other in (("", _RIVAL), (_RIVAL, "")):
        down = world.tally(f"{player}down")
        if not down[0] and world.position(f"{player}pelvis")[2] < 0.4:
            down[0] = world.time
            world.tally(f"{player}falls")[0] += 1
        elif down[0] and world.time - down[0] >= _TIME_DOWN:
            obstacles = [world.position(body)[:2] for body in ("ball", f"{other}pelvis")]
            poses = (_kick_off(player, height, y) for y in (0, 1.3, -1.3))
            pose = next(p for p in poses if all(math.dist(p[:2], o) > 0.64 for o in obstacles))
            world.stand_up(player, pose)
            down[0] = 0
            world.tally("gait" if player else "pelvis_was")[:] = 0 if player else pose[:2]


def _play_match(world: Any) -> Rows:
    def spell(memory: Floats, speed: float, kick: float, foot: int, aside: float) -> Rows:
        """One style of play, until a kick has run its course, or for eight seconds."""
        biped, drops, steps_left = biped_of(world, memory=memory), world.count("drops"), 400
        while (steps_left := steps_left - 1) and world.time <= _MATCH:
            if world.count("drops") > drops:
                return
            if world.count("down"):
                memory[:] = 0
                yield world.stance
            else:
                steps_left = 150 if world.touches("ball") and world.speed("ball") > 1 else steps_left
                yield attack(biped, world.position("goal") + (0, aside, 0), speed, kick, foot)

    def lead(w: Any) -> float:
        return float(w.count("goals") - w.count("conceded"))

    def trouble(w: Any) -> float:
        return float(
            apart(w, "ball", "goal") + 0.5 * apart(w, "ball", "pelvis") + 3 * w.count("falls") - 20 * lead(w)
        )

    styles = [
        (0.6, 0.2, 0, 0.4),
        (0.5, 0.15, 1, -0.4),
        (0.6, 0.15, -1, 0),
        (0.45, 0.22, 0, -0.5),
        (0.55, 0.1, 1, 0.5),
        (0.65, 0.2, -1, -0.3),
    ]
    memory = np.zeros(MEMORY)
    while world.time <= _MATCH:
        tried, ahead = [], 3 * world.count("falls") - 20 + 3.5  # A goal up, with the ball in the other half.
        for style in styles:
            after = memory.copy()
            tried.append((*trial(world, spell(after, *style), trouble), after))
            if tried[-1][0] < ahead:
                break
        _, rows, memory = min(tried, key=lambda result: result[0])
        yield from rows


TASKS = [
    G1.task(
        "penalty-kick",
        "Kick the ball past the keeper into the goal, and stay on your feet.",
        _penalty_scene,
        _take_penalty,
        [
            event(
                "approach",
                "body",
                "The pelvis is within 50 cm of the ball's centre, measured horizontally.",
                lambda w: apart(w, "pelvis", "ball") < 0.5,
                target="ball",
            ),
            event(
                "kick",
                "dynamic",
                "A foot touches the ball, and that moves faster than 1 m/s.",
                lambda w: w.speed("ball") > 1 and any(w.in_contact(foot, "ball") for foot in FEET),
                target="ball",
            ),
            event(
                "score",
                "dynamic",
                "The whole ball is over the goal line, inside the goal.",
                lambda w: _in_net(w, "goal"),
                target="ball",
            ),
            state("stand", "body", f"The robot is {STANDING}.", standing),
        ],
        [
            FALL,
            Rule(
                "encroach",
                "The pelvis crosses the yellow line.",
                lambda w: w.seen_from("limit", "pelvis")[0] > 0,
            ),
        ],
        settle=2,
    ),
    G1.task(
        "humanoid-soccer",
        f"Play soccer against the other G1, and be ahead after {_MATCH:g} s. Play or hold still until then: "
        "a match that is left early is lost.",
        _match_scene,
        _play_match,
        [
            event(
                "walk",
                "body",
                "Your pelvis has travelled 1 m over the floor, counted in straight stretches of 25 cm.",
                lambda w: w.count("distance") >= 1,
            ),
            event(
                "touch",
                "dynamic",
                "A foot of yours touches the ball.",
                lambda w: any(w.in_contact(foot, "ball") for foot in FEET),
                target="ball",
            ),
            event("score", "competition", "You have a goal.", lambda w: w.count("goals") >= 1, target="ball"),
            event(
                "win",
                "competition",
                f"{_MATCH:g} s have gone by, and you have more goals than the opponent.",
                lambda w: w.time >= _MATCH and w.count("goals") > w.count("conceded"),
            ),
        ],
        [
            Rule(
                "walk-off",
                "Your pelvis is over 2 m outside the pitch.",
                lambda w: _outside(w.position("pelvis"), 2),
            )
        ],
        horizon=60,
        practice=True,
        measures={
            "goals": lambda w: w.count("goals"),
            "conceded": lambda w: w.count("conceded"),
            "metres_walked": lambda w: round(w.count("distance"), 2),
            "falls": lambda w: w.count("falls"),
            "opponent_falls": lambda w: w.count("rival_falls"),
        },
    ),
]
