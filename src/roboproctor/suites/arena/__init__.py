"""Our own tasks: dynamics, materials, assembly, legs, flight, driving and duels."""

from roboproctor.suites.arena import (
    assembly,
    catching,
    conveyor,
    driving,
    errands,
    flying,
    humanoid,
    keyboard,
    loose_stuff,
    penalty,
    quadruped,
    racing,
    rink,
    rope,
    soccer,
    surfaces,
    throwing,
    two_handed,
)
from roboproctor.suites.suite import Origin

ORIGIN = Origin("Arena", "", "MIT", ("mjlab", "robosuite", "gymnasium-robotics"))
_AT_A_TABLE = (
    catching,
    throwing,
    conveyor,
    rink,
    surfaces,
    loose_stuff,
    rope,
    assembly,
    keyboard,
    two_handed,
)
_AT_LARGE = (errands, quadruped, humanoid, penalty, soccer, flying, driving, racing)
TASKS = [task for family in (*_AT_A_TABLE, *_AT_LARGE) for task in family.TASKS]
