"""Where a camera stands. It imports no simulator, so tasks can be listed without one."""

from dataclasses import dataclass

Point = tuple[float, ...]


@dataclass(frozen=True)
class Camera:
    """`position`, `target` and `up` are in the frame of `body`. `shows` goes into the brief.

    Attributes:
        fovy: The vertical field of view, in degrees.
        follows: Whether it goes along with `body` without turning, as for a robot that walks.
    """

    shows: str
    position: Point
    target: Point
    fovy: float = 45.0
    body: str = "world"
    up: Point = (0, 0, 1)
    follows: bool = False
