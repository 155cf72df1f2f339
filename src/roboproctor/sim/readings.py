"""Stage checks that say what they measured, so that a failure can say by how much."""

import math
import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "is": operator.eq}


class Reading(NamedTuple):
    """One condition of a stage: a measured value beside its limit.

    Attributes:
        what: The quantity in a few words, or for a yes-or-no condition the statement that must be true.
        relation: How `value` must compare with `limit`: "<", "<=", ">", ">=", or "is" for yes or no.
        unit: An SI unit, such as "m", "m/s" or "rad". Empty for counts and shares.
    """

    what: str
    value: float
    relation: str
    limit: float
    unit: str

    @property
    def met(self) -> bool:
        """Whether the value is on the right side of the limit."""
        return bool(_COMPARE[self.relation](self.value, self.limit))

    @property
    def gap(self) -> float:
        """The distance between the value and the limit. Infinite if the value is not a number."""
        gap = abs(self.value - self.limit)
        return math.inf if math.isnan(gap) else gap

    def __bool__(self) -> bool:
        return self.met


def under(what: str, value: float, limit: float, unit: str = "m") -> Reading:
    """Make the condition `value < limit`.

    Args:
        what: The quantity in a few words, such as "the puck's distance from the goal".
        value: What was measured.
        limit: What it is compared with.
        unit: The SI unit of both, such as "m", "m/s" or "rad". Empty for counts and shares.
    """
    return Reading(what, float(value), "<", limit, unit)


def at_most(what: str, value: float, limit: float, unit: str = "m") -> Reading:
    """Make the condition `value <= limit`. The arguments are those of `under`."""
    return Reading(what, float(value), "<=", limit, unit)


def over(what: str, value: float, limit: float, unit: str = "m") -> Reading:
    """Make the condition `value > limit`. The arguments are those of `under`."""
    return Reading(what, float(value), ">", limit, unit)


def at_least(what: str, value: float, limit: float, unit: str = "m") -> Reading:
    """Make the condition `value >= limit`. The arguments are those of `under`."""
    return Reading(what, float(value), ">=", limit, unit)


def holds(statement: str, true: object) -> Reading:
    """Make a yes-or-no condition.

    Args:
        statement: What must be so, such as "the puck touches the table".
        true: Whether it is so.
    """
    return Reading(statement, float(bool(true)), "is", 1.0, "")


@dataclass(frozen=True)
class Measured:
    """A stage's check made of readings. It is true when all of them are met.

    Use it as a decorator on a generator, or on a function that returns a list. A generator is followed only
    as far as its first unmet reading on most steps, so put what is cheap or comes first at the top.

    Attributes:
        read: Gives one reading for each condition, always in the same order.
    """

    read: Callable[[Any], Iterable[Reading]]

    def __call__(self, world: Any) -> bool:
        return all(self.read(world))
