"""Meta-World's 50 table-top scenes for a Sawyer arm, with checks and solutions of our own."""

from roboproctor.suites.metaworld import controls, panels, placing, pushing, tools
from roboproctor.suites.suite import Origin

ORIGIN = Origin("Meta-World", "https://github.com/Farama-Foundation/Metaworld", "MIT", ("metaworld",))
TASKS = sorted(
    (task for family in (controls, panels, placing, pushing, tools) for task in family.TASKS),
    key=lambda task: task.id,
)


def warm() -> None:
    """Import the simulator and fill MuJoCo's cache of meshes and textures, once for many attempts."""
    from roboproctor.suites.metaworld.world import upstream_scene

    upstream_scene("reach", 0)
