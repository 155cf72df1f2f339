"""Check what an examinee sends before any of it reaches the simulator.

Each function returns its argument in the form that the session uses, or raises `Refused` with the reason.
"""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from roboproctor.client.robot import Refused
from roboproctor.sim.world import Column, Floats

MAX_ROWS = 10_000
MIN_SIDE, MAX_SIDE = 16, 1024
MAX_CLAIM = 1000
MAX_COORDINATE = 1e6


def action_rows(rows: Any, columns: Sequence[Column]) -> Floats:
    """Check rows of finite numbers, (1 to MAX_ROWS, columns), given as an array or as JSON lists."""
    wanted = (
        f"rows must be a list of rows, each of {len(columns)} numbers ({', '.join(c.name for c in columns)})"
    )
    if (isinstance(rows, list) or (isinstance(rows, np.ndarray) and rows.ndim)) and len(rows) > MAX_ROWS:
        raise Refused(f"{len(rows)} rows are over the limit of {MAX_ROWS} a call; send them in parts")
    if not isinstance(rows, np.ndarray):
        if not isinstance(rows, list) or not all(
            isinstance(row, list) and len(row) == len(columns) and all(type(x) in (int, float) for x in row)
            for row in rows
        ):
            raise Refused(wanted)
        try:
            rows = np.array(rows, np.float64)
        except OverflowError:
            raise Refused("rows hold a number too large for a float") from None
    if rows.ndim != 2 or rows.shape[1] != len(columns) or not len(rows):
        hint = "; put a single row inside a list" if rows.shape == (len(columns),) else ""
        raise Refused(f"{wanted}, but their shape is {rows.shape}{hint}")
    if not np.isfinite(rows).all():
        row, column = np.argwhere(~np.isfinite(rows))[0]
        raise Refused(f"row {row} has {rows[row, column]} for {columns[column].name}; values must be finite")
    return np.asarray(rows, np.float64)


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    """Check that the argument `name` is an integer from `low` to `high`, both included."""
    if type(value) is not int or not low <= value <= high:
        raise Refused(f"{name} must be a whole number from {low} to {high}")
    return value


def flag(name: str, value: Any) -> bool:
    """Check that the argument `name` is true or false."""
    if type(value) is not bool:
        raise Refused(f"{name} must be true or false")
    return value


def image_size(size: Any) -> tuple[int, int]:
    """Check a size, given as one side or as both, and return (width, height)."""
    width, height = size if isinstance(size, list) and len(size) == 2 else (size, size)
    return whole_number("size", width, MIN_SIDE, MAX_SIDE), whole_number("size", height, MIN_SIDE, MAX_SIDE)


def camera_names(names: Any, known: Collection[str]) -> list[str]:
    """Check a list of `known` cameras, and return each once. None stands for all of them."""
    if names is None:
        return list(known)
    if not isinstance(names, list) or not all(isinstance(name, str) and name in known for name in names):
        raise Refused(f"cameras must be a list of names from: {', '.join(known)}")
    return list(dict.fromkeys(names))


def chain_name(name: Any, known: Collection[str]) -> str:
    """Check the name of a `known` kinematic chain. None stands for the only one."""
    if not known:
        raise Refused("this robot has no kinematics call; TASK.md says how it is driven")
    if name is None and len(known) == 1:
        return next(iter(known))
    if not isinstance(name, str) or name not in known:
        raise Refused(f"chain must be one of: {', '.join(known)}")
    return name


def vector(name: str, value: Any, length: int) -> Floats:
    """Check that the argument `name` is `length` numbers, none over MAX_COORDINATE in size."""
    numbers = value.tolist() if isinstance(value, np.ndarray) and value.shape == (length,) else value
    if not (
        isinstance(numbers, list | tuple)
        and len(numbers) == length
        and all(isinstance(x, int | float) and type(x) is not bool for x in numbers)
        and all(abs(x) <= MAX_COORDINATE for x in numbers)
    ):
        raise Refused(f"{name} must be a list of {length} numbers, none over {MAX_COORDINATE:g} in size")
    return np.array(numbers, np.float64)


def unit_quaternion(value: Any) -> Floats:
    """Check a quaternion (w, x, y, z), and return it normalised."""
    quaternion = vector("quaternion", value, 4)
    if (length := np.linalg.norm(quaternion)) < 1e-6:
        raise Refused("quaternion must not be zero; its order is w, x, y, z")
    return np.asarray(quaternion / length)


def claim_text(claim: Any) -> str | None:
    """Check the claim that is passed to `finish`, and return it as text that can be stored."""
    if claim is None:
        return None
    if not isinstance(claim, str) or len(claim) > MAX_CLAIM:
        raise Refused(f"claim must be text of at most {MAX_CLAIM} characters")
    # JSON can carry lone surrogates, which UTF-8 cannot store.
    return claim.encode(errors="replace").decode()
