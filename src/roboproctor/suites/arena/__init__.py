"""roboproctor's own tasks: dynamics, materials, assembly, legs, flight, driving and duels."""

from roboproctor.suites.arena.tasks import (
    air_hockey,
    assembly,
    catching,
    conveyor,
    driving,
    flying,
    granular,
    humanoid,
    keyboard,
    mobile_manipulation,
    penalty,
    quadruped,
    racing,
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
    air_hockey,
    surfaces,
    granular,
    rope,
    assembly,
    keyboard,
    two_handed,
)
_MOBILE = (mobile_manipulation, quadruped, humanoid, penalty, soccer, flying, driving, racing)
TASKS = [task for module in (*_AT_A_TABLE, *_MOBILE) for task in module.TASKS]
