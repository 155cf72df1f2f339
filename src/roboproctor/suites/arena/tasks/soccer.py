"""A soccer match between two G1 humanoids."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.conditions import Predicate, event
from roboproctor.sim.control.biped import GAIT_STATE_SIZE, BipedController
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.readings import Measured, Reading, at_least, over
from roboproctor.sim.robots import G1
from roboproctor.sim.stages import apart
from roboproctor.sim.task import Rehearsal, Rule
from roboproctor.sim.world import Floats
from roboproctor.suites.arena.tasks.football import (
    BALL,
    add_ball,
    add_goal,
    arm_on_ball,
    attack,
    foot_on_ball,
    in_net,
    parts_on_ball,
    scored,
)
from roboproctor.suites.arena.tasks.versions import keep_version_1_g1

if TYPE_CHECKING:
    from roboproctor.sim.robots.unitree import HumanoidScene

_HALF_LENGTH, _HALF_WIDTH = 3.0, 2.0
_CENTRE = np.array([1.5, 0, 0])
_MATCH_SECONDS, _TIME_DOWN, _STALL_SECONDS = 45.0, 3.0, 12.0
_RIVAL, _RIVAL_SPEED = "rival_", 0.3
_Style = tuple[float, float, int, float]
_STYLES: tuple[_Style, ...] = (
    (0.6, 0.2, 0, 0.4),
    (0.5, 0.15, 1, -0.4),
    (0.6, 0.15, -1, 0),
    (0.45, 0.22, 0, -0.5),
    (0.55, 0.1, 1, 0.5),
    (0.65, 0.2, -1, -0.3),
)
"""For the reference: its speed, the reach of its kick, its foot, and how far to one side it aims."""


def _match_scene(scene: "HumanoidScene") -> None:
    keep_version_1_g1(scene)
    scene.room((_CENTRE[0], 0), (7, 7), 3)
    scene.overview_camera((_CENTRE[0], 0), 6.8, first=True)
    scene.marker("pitch", _CENTRE - (0, 0, 0.011), (_HALF_LENGTH + 0.9, _HALF_WIDTH + 0.6), colour="grass")
    scene.marker("halfway", _CENTRE, (0.025, _HALF_WIDTH), colour="white")
    for side in (-1, 1):
        scene.marker(
            f"touchline{side}", _CENTRE + (0, side * _HALF_WIDTH, 0), (_HALF_LENGTH, 0.025), colour="white"
        )
        scene.marker(
            f"byline{side}", _CENTRE + (side * _HALF_LENGTH, 0, 0), (0.025, _HALF_WIDTH), colour="white"
        )
    add_goal(scene, "goal", _CENTRE + (_HALF_LENGTH, 0, 0), 0, "green")
    add_goal(scene, "own_goal", _CENTRE - (_HALF_LENGTH, 0, 0), math.pi, "red")
    drops = _CENTRE + scene.random.uniform((-0.2, -0.7, 0), (0.2, 0.7, 0), (16, 3))
    add_ball(scene, drops[0])
    scene.place_robot(_RIVAL, _kick_off(_RIVAL, scene.robot_model.height, 0))
    scene.box(
        scene.spec.body(f"{_RIVAL}torso_link"), (0.085, 0.115, 0.1), "red", (0.005, 0, 0.17), solid=False
    )
    scene.tally("gait", GAIT_STATE_SIZE)
    for name in ("goals", "conceded", "drops", "distance", "falls", "rival_falls", "down", "rival_down"):
        scene.tally(name)
    scene.tally("ball_was", 3)
    scene.tally("pelvis_was", 2)
    scene.tally("handled", since=2)
    scene.before_step.append(_play_rival)
    scene.after_step += [
        partial(_referee_ball, drops=drops, is_goal=_is_goal if scene.version > 1 else in_net),
        partial(_referee_players, height=scene.robot_model.height),
    ]
    scene.notes.append(
        f"The pitch is {2 * _HALF_LENGTH:g} by {2 * _HALF_WIDTH:g} m, centred on x = {_CENTRE[0]:g}. You "
        "attack the green goal, at +x. The opponent is the G1 in the red bib, which walks slowly and "
        "dribbles. A goal is scored when the whole ball is over the line, having crossed it between the "
        "posts and under the bar. Yours does not count if the last part of you to touch the ball was an arm. "
        f"After a goal, or when the ball has left the pitch, or not moved 30 cm in {_STALL_SECONDS:g} s, it "
        "is dropped near the centre. A player has fallen when its pelvis is under 40 cm high; "
        f"{_TIME_DOWN:g} s later it is stood up in its starting stance, in its own half, facing the other. "
        f"Goals count for the first {_MATCH_SECONDS:g} s."
    )
    scene.practice_notes.append(
        "The copy has no referee, and its opponent has no controller: set its controls yourself."
    )


def _kick_off(player: str, height: float, y: float) -> Floats:
    side = 1 if player else -1
    return np.concatenate(
        [_CENTRE + (side * 1.5, y, height), rotations.from_rotvec((0, 0, math.pi * bool(player)))]
    )


def _play_rival(world: Any) -> None:
    biped = BipedController(world, _RIVAL, world.tally("gait"))
    down = world.count("rival_down")
    world.data.ctrl[biped.servos] = (
        world.stance if down else attack(biped, world.position("own_goal"), _RIVAL_SPEED, 0)
    )


def _outside(point: Floats, margin: float) -> bool:
    return bool((np.abs(point[:2] - _CENTRE[:2]) > np.add((_HALF_LENGTH, _HALF_WIDTH), margin)).any())


def _is_goal(world: Any, goal: str) -> bool:
    return all(scored(world, goal)) and not (goal == "goal" and world.count("handled"))


def _referee_ball(world: Any, drops: Floats, is_goal: Predicate) -> None:
    if parts_on_ball(world):
        world.tally("handled")[0] = arm_on_ball(world)
    ball, was = world.data.joint("ball"), world.tally("ball_was")
    if math.dist(ball.qpos[:2], was[:2]) > 0.3:
        was[:] = *ball.qpos[:2], world.time
    goals = [tally for tally, goal in (("goals", "goal"), ("conceded", "own_goal")) if is_goal(world, goal)]
    out = _outside(ball.qpos, 2 * BALL)
    if world.time <= _MATCH_SECONDS and (goals or out or world.time - was[2] > _STALL_SECONDS):
        for tally in (*goals, "drops"):
            world.tally(tally)[0] += 1
        spot = drops[int(world.count("drops")) % len(drops)]
        ball.qpos, ball.qvel, was[2] = (*spot[:2], 1.5, 1, 0, 0, 0), 0, world.time  # From above any player.


def _referee_players(world: Any, height: float) -> None:
    was, now = world.tally("pelvis_was"), world.position("pelvis")[:2]
    # Distance is counted in strides, so that swaying adds nothing.
    if (walked := math.dist(was, now)) > 0.25 and not world.count("down"):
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


def _lead(world: Any) -> float:
    return float(world.count("goals") - world.count("conceded"))


def _play_period(world: Any, memory: Floats, style: _Style) -> Rows:
    """Play in one style until a kick has run its course, a fall or a drop ball, or for eight seconds."""
    speed, kick, foot, aside = style
    biped, drops, steps_left = BipedController(world, memory=memory), world.count("drops"), 400
    falls = world.count("falls")
    while (steps_left := steps_left - 1) and world.time <= _MATCH_SECONDS:
        if world.count("drops") > drops or world.count("falls") > falls:
            return
        if world.count("down"):
            memory[:] = 0
            yield world.stance
        else:
            steps_left = 150 if world.touches("ball") and world.speed("ball") > 1 else steps_left
            yield attack(biped, world.position("goal") + (0, aside, 0), speed, kick, foot)


def _match_cost(world: Any) -> float:
    """Return how badly the match stands for the examinee. A goal outweighs all else."""
    way_to_go = apart(world, "ball", "goal") + 0.5 * apart(world, "ball", "pelvis")
    return float(way_to_go + 3 * world.count("falls") - 20 * _lead(world))


def _is_safe(world: Any) -> bool:
    """Return whether the examinee leads by two, or by one with the ball too far off for a quick reply."""
    near = min(2.5, _RIVAL_SPEED * (_MATCH_SECONDS - world.time))
    return _lead(world) > 1 or (_lead(world) == 1 and apart(world, "ball", "own_goal") > near)


def _play_through(world: Any, styles: Sequence[_Style]) -> list[Floats]:
    """Return the rows of a whole match, and leave the world at its end.

    Each period is played in the first style that gains ground or keeps a lead safe, or else in the best.
    """
    memory, played = np.zeros(GAIT_STATE_SIZE), []
    while world.time <= _MATCH_SECONDS:
        start, cost, falls, tried = world.save(), _match_cost(world), world.count("falls"), []
        for style in styles:
            world.load(start)
            after = memory.copy()
            rows = Rehearsal(partial(_play_period, memory=after, style=style)).work_out(world, _MATCH_SECONDS)
            tried.append((_match_cost(world), rows, after, world.save()))
            no_costly_fall = world.count("falls") == falls or _lead(world) > 1
            if _match_cost(world) < cost - 2 or (no_costly_fall and _is_safe(world)):
                tried = tried[-1:]
                break
        _, rows, memory, end = min(tried, key=lambda result: result[0])
        world.load(end)
        played += rows
    return played


def _play_match(world: Any) -> Rows:
    """Play the match. If it is not won, try it again with the styles in another order."""
    start = world.save()
    for first in range(0, len(_STYLES), 2):
        rows, won = _play_through(world, _STYLES[first:] + _STYLES[:first]), _lead(world) > 0
        world.load(start)
        if won:
            break
    yield from rows


@Measured
def _won(world: Any) -> Iterator[Reading]:
    yield at_least("the time played", world.time, _MATCH_SECONDS, "s")
    yield over("your lead in goals", _lead(world), 0, "")


TASKS = [
    G1.task(
        "arena/humanoid-soccer",
        f"Play soccer against the other G1, and be ahead after {_MATCH_SECONDS:g} s. Play or hold still "
        "until then: a match that is left early is lost.",
        _match_scene,
        _play_match,
        [
            event(
                "walk",
                "body",
                "Your pelvis has travelled 1 m over the floor, counted in straight stretches of 25 cm.",
                Measured(lambda w: [at_least("the distance travelled", w.count("distance"), 1)]),
            ),
            event(
                "touch",
                "dynamic",
                "A foot of yours touches the ball.",
                Measured(lambda w: [foot_on_ball(w)]),
                target="ball",
            ),
            event(
                "score",
                "competition",
                "You have a goal.",
                Measured(lambda w: [at_least("your goals", w.count("goals"), 1, "")]),
                target="ball",
            ),
            event(
                "win",
                "competition",
                f"{_MATCH_SECONDS:g} s have gone by, and you have more goals than the opponent.",
                _won,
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
        family="arena/soccer",
        level=2,
        version=2,
        measures={
            "goals": lambda w: w.count("goals"),
            "conceded": lambda w: w.count("conceded"),
            "metres_walked": lambda w: round(w.count("distance"), 2),
            "falls": lambda w: w.count("falls"),
            "opponent_falls": lambda w: w.count("rival_falls"),
        },
    ),
]
