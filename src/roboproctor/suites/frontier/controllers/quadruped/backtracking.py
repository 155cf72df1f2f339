"""A depth-first search, on the private copy, for a chain of moves of which each fails more often than not."""

from collections.abc import Callable, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from roboproctor.sim.control.planner import trial
from roboproctor.sim.control.rows import Rows
from roboproctor.sim.world import Floats, World


class Move(NamedTuple):
    """One link of the chain.

    Attributes:
        rows: Given how many times it has been tried, yields the rows of another try.
        succeeded: Whether the world is fit for the next move, once those rows have run out.
    """

    rows: Callable[[int], Rows]
    succeeded: Callable[[], bool]


def backtrack(
    world: World, moves: Sequence[Move], lost: Callable[[], bool], patience: int, budget: int
) -> list[Floats]:
    """Return rows that make the moves in order, or as many as it could. The world is left as it was.

    Args:
        lost: Whether a try has failed for good, as when a rule is broken.
        patience: After so many failures of one move, the move before it is made anew.
        budget: How many tries it makes in all.
    """
    starts, made, tries = [world.save()], list[list[Floats]](), [0] * len(moves)

    def failed(_: Any) -> float:
        starts.append(world.save())
        return float(lost() or not moves[index].succeeded())

    while (index := len(made)) < len(moves) and sum(tries) < budget:
        del starts[index + 1 :]
        world.load(starts[index])
        missed, rows = trial(world, takewhile(lambda _: not lost(), moves[index].rows(tries[index])), failed)
        tries[index] += 1
        if not missed:
            made.append(rows)
        elif index and tries[index] % patience == 0:
            made.pop()
    world.load(starts[0])
    return [row for rows in made for row in rows]
