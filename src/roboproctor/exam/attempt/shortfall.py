"""Put readings into words and convenient units, so that a failure says by how much it fell short."""

import math

from roboproctor.exam.attempt.record import ReadingRecord, StageRecord

_RELATIONS = {"<": "under", "<=": "at most", ">": "over", ">=": "at least"}
_LEAST_DIGITS, _MOST_DIGITS = 3, 12


def measured_and_needed(reading: ReadingRecord) -> tuple[str, str]:
    """Return a reading's value and its limit in words, such as ("2.5 cm", "under 2 cm") or ("no", "yes").

    Both have the same unit, and enough digits that two different numbers do not look equal.
    """
    if reading.relation == "is":
        return "yes" if reading.value else "no", "yes" if reading.limit else "no"
    scale, unit = _handy_unit(reading)
    limit, relation = reading.limit * scale, _RELATIONS.get(reading.relation, reading.relation)
    if reading.value is None:
        return "not a finite number", f"{relation} {_number(limit, _LEAST_DIGITS)}{unit}"
    value, enough = reading.value * scale, range(_LEAST_DIGITS, _MOST_DIGITS)
    digits = next((n for n in enough if _number(value, n) != _number(limit, n)), _LEAST_DIGITS)
    return f"{_number(value, digits)}{unit}", f"{relation} {_number(limit, digits)}{unit}"


def shortfall(stage: StageRecord) -> str:
    """Return the end of a failure's reason: a colon and the stage's first unmet reading, or else nothing."""
    unmet = next((reading for reading in stage.readings if not reading.met), None)
    # A check that measures nothing has its whole condition, a sentence, as its one reading.
    if unmet is None or unmet.what.endswith("."):
        return ""
    if unmet.relation == "is":
        return f": it was not true that {unmet.what}"
    measured, needed = measured_and_needed(unmet)
    return f": {unmet.what} was {measured}, and had to be {needed}"


def closest_step(stage: StageRecord) -> int | None:
    """Return the step at which a failed event came closest, or None if its readings cannot tell.

    Conditions are compared in order. So if the first is a yes or no that was never met, all steps tie.
    """
    tied = all(reading.relation == "is" and not reading.met for reading in stage.readings[:1])
    return None if tied or stage.kind != "event" else stage.read_at


def _handy_unit(reading: ReadingRecord) -> tuple[float, str]:
    """Return the factor and the suffix of the unit in which a brief would state the limit."""
    size = abs(reading.limit or reading.value or 0)
    if reading.unit in ("m", "m/s") and size < 1:
        return (1000, f" m{reading.unit}") if 0 < size < 0.01 else (100, f" c{reading.unit}")
    if reading.unit in ("rad", "rad/s") and round(math.degrees(reading.limit) * 2, 6).is_integer():
        return math.degrees(1), reading.unit.replace("rad", " deg")
    return 1, f" {reading.unit}".rstrip()


def _number(value: float, digits: int) -> str:
    return f"{value:.0f}" if 10**digits - 1 <= abs(value) < 1e12 else f"{value + 0.0:.{digits}g}"
