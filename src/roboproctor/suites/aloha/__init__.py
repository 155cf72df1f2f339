"""gym-aloha's two scenes for the two-armed ALOHA, with checks and solutions of our own."""

from roboproctor.suites.aloha import two_handed
from roboproctor.suites.suite import Origin

ORIGIN = Origin("gym-aloha", "https://github.com/huggingface/gym-aloha", "Apache-2.0", ("gym-aloha",))
TASKS = two_handed.TASKS


def warm() -> None:
    """Import the simulator and compile both scenes, once for many attempts."""
    from roboproctor.suites.aloha.world import START_REGIONS, compile_scene

    for scene in START_REGIONS:
        compile_scene(scene, two_handed.VERSION)
