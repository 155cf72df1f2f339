"""Wipe a stain off a table with a pad."""

from dataclasses import replace

from roboproctor.client.robot import Robot
from roboproctor.sim.control.handling import Handler
from roboproctor.sim.readings import Measured, at_least
from roboproctor.sim.task import Rule, Stage
from roboproctor.suites.robosuite.common import make_tasks
from roboproctor.suites.robosuite.specs import RobosuiteScene

V1_SCENE = RobosuiteScene(
    "Wipe",
    (),
    "In place of fingers it has a soft pad of 12 by 5 cm. The table's top is at z = 0.9. The stain is a "
    "line of brown spots. A spot goes when, at the end of a step, the pad touches the table, and the "
    "spot's centre is under the pad's face and within 4 mm of it.",
    view_centre=(0.1, 0, 0.9),
    view_scale=0.9,
)
# Without the marks, wiping the whole table would pass with no look at it.
SCENE = replace(V1_SCENE, marks=3, notes=f"{V1_SCENE.notes} Three blue marks go in the same way.")


def wipe_stage(name: str, condition: str, share: float) -> Stage:
    """Return the stage in which at least `share` of the spots, from 0 to 1, is gone."""
    check = Measured(
        lambda world: [at_least("the share of the spots that is gone", world.wiped_share(), share, "")]
    )
    return Stage(name, condition, check, category="material", target="table")


def wipe(robot: Robot) -> None:
    """Press the pad on to the table, and follow the line of spots."""
    arm = Handler(robot, height=1.0)
    spots = [body["pos"] for name, body in robot.state()["bodies"].items() if name.startswith("spot")]
    arm.over(spots[0], arm.neutral)
    for spot in [*spots[::3], spots[-1]]:
        arm.move((*spot[:2], 0.899), speed=0.12, rest=0.05)
    arm.rise()


STAGES = [
    wipe_stage("start", "At least one spot is gone.", 0.01),
    wipe_stage("half", "At least half of the spots are gone.", 0.5),
    wipe_stage("clean", "Every spot is gone.", 1),
]
TASKS = make_tasks(
    "wipe",
    ["panda", "ur5e", "iiwa"],
    SCENE,
    "Wipe the whole brown stain off the table, and leave the blue marks.",
    STAGES,
    wipe,
    rules=[Rule("mark-wiped", "A blue mark is gone.", lambda world: world.lost_a_mark())],
    version=2,
    v1_scene=V1_SCENE,
)
