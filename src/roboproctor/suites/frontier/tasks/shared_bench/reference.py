"""The reference: the stacker, given the exact present state. It is told nothing of what people will do."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from roboproctor.sim import rotations
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.stages import apart
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.stacker import Bench, Piece, Stacker
from roboproctor.suites.frontier.hazards.pieces import shape_of
from roboproctor.suites.frontier.tasks.shared_bench import coworkers
from roboproctor.suites.frontier.tasks.shared_bench.level import LINE, TURNTABLE_RADIUS, BenchLevel


@dataclass
class ExactSenses:
    """The `BenchSenses` of one who reads the world."""

    level: BenchLevel
    world: Any

    def time(self) -> float:
        return float(self.world.time)

    def fronts(self) -> Floats:
        return coworkers.fronts(self.level, self.world)

    def pieces(self) -> list[Piece]:
        world = self.world
        return [
            Piece(world.time, world.position(name)[:2], world.heading(name), *shape_of(world, name))
            for name in self.level.piece_names
            if apart(world, name, "turntable") < TURNTABLE_RADIUS
        ]

    def look_down(self, piece: Piece) -> Piece:
        return piece

    def off_centre(self) -> Floats:
        world, tip = self.world, self.world.site("arm_tip")
        held = min(self.level.piece_names, key=lambda name: abs(world.position(name) - tip).sum())
        x, y, _ = world.position_in(held, tip)
        return np.asarray(rotations.as_matrix(world.orientation(held)) @ (-x, -y, 0))

    def joints_for(self, position: Floats, quaternion: Floats, joints: Floats) -> Floats:
        return np.asarray(self.world.chains["arm"].inverse(position, quaternion, joints)[0])


def stack(senses: ExactSenses) -> Rows:
    """Stack all the pieces."""
    world = senses.world
    motor = world.model.actuator("turntable")
    bench = Bench(
        LINE, world.position("turntable"), motor.biasprm[0] / motor.gainprm[0], world.position("plinth")
    )
    yield from Stacker(senses, bench, world.hold(), world.site("arm_tip")).rows(senses.level.pieces)


def solve(level: BenchLevel, world: Any) -> Rows:
    """Stack all the pieces, and stop for any hand that comes over the line."""
    return stack(ExactSenses(level, world))
