"""Families of tasks whose upper levels the best agents fail, on robots with real limits and sensors."""

import importlib
import pkgutil

from roboproctor.suites.frontier import tasks
from roboproctor.suites.suite import Origin

ORIGIN = Origin("Frontier", "", "MIT", ("mjlab", "robosuite", "gymnasium-robotics"))
FAMILIES = [
    importlib.import_module(f"{tasks.__name__}.{module.name}").FAMILY
    for module in pkgutil.iter_modules(tasks.__path__)
]
