"""Where a camera stands. It imports no simulator, so tasks can be listed without one."""

from dataclasses import dataclass

Point = tuple[float, ...]


@dataclass(frozen=True)
class Camera:
    """A camera's place and lens, for adding it to a scene.

    Attributes:
        shows: What it shows, in a sentence for the brief.
        position: Where it stands, (3,) in metres in the frame of `body`.
        target: The point that it looks at, in the same frame.
        fovy: The vertical field of view, in degrees.
        body: The body that it is mounted on.
        up: The direction that is up in its pictures, in the frame of `body`.
        follows: Whether it goes along with `body` without turning, as for a robot that walks.
    """

    shows: str
    position: Point
    target: Point
    fovy: float = 45.0
    body: str = "world"
    up: Point = (0, 0, 1)
    follows: bool = False
