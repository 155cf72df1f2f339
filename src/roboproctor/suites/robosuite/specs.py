"""Descriptions of robots and scenes, shared by the tasks and the world. This module imports no simulator."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RobosuiteRobot:
    """One of upstream's robots.

    Attributes:
        name: Its name in the catalogue.
        description: What the brief calls it, such as "a Franka Panda arm".
        arms: How many arms it has.
        gripper_gap: The gap between its open fingers, in centimetres, as the brief prints it.
    """

    name: str
    upstream_name: str
    description: str
    arms: int = 1
    gripper_gap: str = ""


ROBOTS = {
    "panda": RobosuiteRobot("Panda", "Panda", "a Franka Panda arm", gripper_gap="7.8"),
    "ur5e": RobosuiteRobot("UR5e", "UR5e", "a Universal Robots UR5e arm", gripper_gap="8.5"),
    "sawyer": RobosuiteRobot("Sawyer", "Sawyer", "a Rethink Sawyer arm", gripper_gap="5.9"),
    "iiwa": RobosuiteRobot("iiwa", "IIWA", "a KUKA iiwa arm", gripper_gap="12.6"),
    "kinova": RobosuiteRobot("Kinova Gen3", "Kinova3", "a Kinova Gen3 arm", gripper_gap="8.5"),
    "baxter": RobosuiteRobot("Baxter", "Baxter", "a two-armed Rethink Baxter", arms=2, gripper_gap="5.9"),
    "gr1": RobosuiteRobot(
        "GR1", "GR1ArmsOnly", "a Fourier GR1 humanoid, of which only the arms move", arms=2
    ),
    "omron": RobosuiteRobot(
        "Panda on Omron", "PandaOmron", "a Franka Panda arm on an Omron base", gripper_gap="7.8"
    ),
}
"""By the name with which a task's id ends."""


@dataclass(frozen=True)
class RobosuiteScene:
    """One of upstream's environments, with our changes to it.

    Attributes:
        environment: Upstream's name for it, such as "Lift".
        objects: Pairs of upstream's name and ours, for each object that is kept. The others are deleted.
        notes: What the brief says about the scene.
        view_centre: The point that the fixed cameras look at, in the world frame.
        view_scale: How far away those cameras stand, where 1 suits the middle of a table.
        arms: How many arms the task needs. For two, a one-armed robot is doubled.
        area: The ranges of x and y over which objects start, in metres from the table's middle. By default
            they are upstream's.
        table_moves: The least and the most by which a seed moves the table and the fixtures on it. Each is a
            pair: a swing about the robot's mounting, in radians, and a rise, in metres.
        marks: How many blue marks lie beside the stain, in "Wipe".
        random_mounts: Whether the seed decides how the peg and the plate sit on the wrists.
        nuserdata: How many numbers the world keeps about the past, in MuJoCo's `userdata`.
    """

    environment: str
    objects: tuple[tuple[str, str], ...]
    notes: str
    view_centre: tuple[float, float, float] = (0.0, 0.0, 0.85)
    view_scale: float = 1.0
    arms: int = 1
    area: tuple[tuple[float, float], tuple[float, float]] | None = None
    table_moves: tuple[tuple[float, float], tuple[float, float]] | None = None
    marks: int = 0
    random_mounts: bool = False
    nuserdata: int = 0
