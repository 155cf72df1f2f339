"""Read rubrics. Their criteria are asked one by one and totalled in code, so the user sets their worth."""

import difflib
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from roboproctor.critic.store.verdicts import CriterionResult
from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike
from roboproctor.tables import read_table

log = logging.getLogger(__name__)

COLUMNS = ("criterion", "required", "weight")
MAX_CRITERIA = 50
MAX_LENGTH = 2000
MAX_WEIGHT = 1e6


@dataclass(frozen=True)
class Criterion:
    """One row of a rubric. If it is `required` and not met, the score is 0."""

    text: str
    required: bool
    weight: float


def read_rubric(path: PathLike) -> list[Criterion]:
    """Read rows of `criterion`, `required` and `weight`. The weight defaults to 0 if required, else 1."""
    rows = read_table(path, ["criterion"])
    if len(rows) > MAX_CRITERIA:
        raise BadInput(f"{path} has {len(rows)} criteria, over the limit of {MAX_CRITERIA}.")
    for column in sorted({column for row in rows for column in row.cells if column} - {*COLUMNS}):
        if meant := difflib.get_close_matches(column, COLUMNS, 1, 0.75):  # It would change every score.
            raise BadInput(f"{path} has a column {column!r}. If that is {meant[0]!r}, spell it so.")
        log.warning("The column %r of %s is not used. Those that are: %s.", column, path, ", ".join(COLUMNS))
    criteria = []
    for row in rows:
        text, required, weight = row.required("criterion"), bool(row.flag("required")), row.number("weight")
        weight = float(not required) if weight is None else weight
        if len(text) > MAX_LENGTH:
            row.refuse(f"the criterion is over the limit of {MAX_LENGTH} characters.")
        if not 0 <= weight <= MAX_WEIGHT:
            row.refuse(f"weight must be from 0 to {MAX_WEIGHT:,.0f}. To punish a fault, reward its absence.")
        criteria.append(Criterion(" ".join(text.split()), required, weight))
    if not any(criterion.required or criterion.weight for criterion in criteria):
        raise BadInput(f"No criterion in {path} counts. Make one required, or give it a weight.")
    return criteria


def total(checks: Sequence[CriterionResult]) -> float:
    """Return 0 if a required criterion is not met, and otherwise the share of the weight that is."""
    if any(check.required and not check.met for check in checks):
        return 0.0
    weight = sum(check.weight for check in checks)
    return sum(check.weight for check in checks if check.met) / weight if weight else 1.0


def explain(checks: Sequence[CriterionResult]) -> str:
    """List the criteria that were not met, with the model's reasons."""
    unmet = [f"Not met: {check.criterion} ({check.reason})" for check in checks if not check.met]
    return " ".join(unmet) or "Every criterion is met."
