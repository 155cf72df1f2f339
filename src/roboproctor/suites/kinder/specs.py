"""The description of a scene, which both the tasks and the world use. This module imports no simulator."""

from collections.abc import Mapping
from dataclasses import dataclass

Area = tuple[tuple[float, float], tuple[float, float]]
"""A range of x and a range of y, in metres."""


@dataclass(frozen=True)
class KinderScene:
    """One of upstream's task files, with our camera framing and extra randomisation.

    Attributes:
        file: The file's name without its ending, such as "Shelf3D-o1".
        view_centre: The point (x, y) of the floor that the fixed camera looks at, in metres.
        view_width: About how many metres that camera takes in.
        shifts: By name, fixed bodies that a seed moves from where upstream puts them, and by how much.
    """

    file: str
    view_centre: tuple[float, float]
    view_width: float
    shifts: Mapping[str, Area]

    @property
    def path(self) -> str:
        """The file's path within upstream's package of 3D environments."""
        return f"tasks/{self.file.partition('-')[0]}/{self.file}.json"
