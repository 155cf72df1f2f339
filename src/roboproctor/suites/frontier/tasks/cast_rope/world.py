"""The world of an arm that carries a rope. Importing this loads the simulator."""

from roboproctor.suites.frontier.robots.ur5e import RealArmWorld
from roboproctor.suites.frontier.tasks.cast_rope.rig import LINKS


class RopeWorld(RealArmWorld):
    """A world whose exact state lists the rope, though it hangs from the robot."""

    mobile_bodies = (*LINKS, "bead")
