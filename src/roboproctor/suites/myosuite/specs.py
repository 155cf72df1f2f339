"""Descriptions of the models, which both the tasks and the world use. This module imports no simulator."""

from dataclasses import dataclass

KNUCKLES = {"index_knuckle": "2proxph_r", "little_knuckle": "5proxph_r"}
"""The sites that we add at two knuckles, each with the bone at whose root it sits."""
NEEDLE, NEEDLE_END = "needle", (-0.115, 0.04, 0.0)
"""The site that we add to the key, and its position in the key's frame, whose x axis is the hinge."""


@dataclass(frozen=True)
class MuscleModel:
    """One of upstream's musculoskeletal models, with the cameras' framing and the goal balls that we add.

    Attributes:
        robot: Its name in the catalogue.
        source: The name of upstream's XML file, or of the recipe from which upstream builds it.
        description: A sentence about it for the brief.
        view_centre: The point that the cameras look at, in the world frame.
        view_width: About how many metres the cameras take in.
        tips: The sites whose positions the robot senses.
        marked: For each goal ball, the site that must reach it. A site is drawn as a dot in the colour of its
            first ball.
    """

    robot: str
    source: str
    description: str
    view_centre: tuple[float, float, float]
    view_width: float
    tips: tuple[str, ...] = ()
    marked: tuple[str, ...] = ()
