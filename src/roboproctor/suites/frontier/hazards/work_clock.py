"""The deadline that makes needless stops fail. A scene runs the tally "work clock", and latches `DONE`."""

from collections.abc import Iterator
from typing import Any

from roboproctor.sim.readings import Measured, Reading, holds, over
from roboproctor.sim.task import Rule

DONE = "done"


def late(allowance: float) -> Rule:
    """Return the rule that the work must be done before its clock passes `allowance` seconds."""

    @Measured
    def broken(world: Any) -> Iterator[Reading]:
        yield over("the work clock", world.count("work clock"), allowance, "s")
        yield holds("the work has never been done", not world.count(DONE))

    def run_the_clock_out(world: Any) -> None:
        while world.count("work clock") <= allowance:
            world.step(world.hold())

    condition = f"The work clock passes {allowance:g} s before the last stage's condition has first held."
    return Rule("late", condition, broken, example=run_the_clock_out)
