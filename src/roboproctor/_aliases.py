"""Earlier names of modules and of what is in them, which users' programs may still import.

This is the only place for such aliases. tests/released_modules.txt pins what they must give.
"""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

_PREFIX = "roboproctor."
_ON_MUJOCO = ("arms", "cameras", "chains", "meshes", "scenery", "servos", "state", "world")

MOVED = {
    "agents": "exam.agents",
    "agents.harnesses.kits": "exam.agents.harnesses.installs",
    "agents.isolation": "exam.sandbox.isolation",
    "sim.gymnasium_world": "sim.mujoco.gymnasium_world",
    **{f"sim.{name}": f"sim.control.{name}" for name in ("handling", "mover", "planner")},
    **{f"sim.mujoco_{name}": f"sim.mujoco.{name}" for name in _ON_MUJOCO},
}
"""Today's module by its earlier name. A package takes its submodules along."""

RENAMED = {
    "exam.agents.harnesses": {"Kit": "HarnessInstall"},
    "exam.agents.harnesses.installs": {"Kit": "HarnessInstall"},
    "exam.sandbox.isolation": {"Room": "SandboxPaths"},
    "sim.mujoco.scenery": {"add_ghost": "add_marker", "put": "set_pose"},
    "sim.rotations": {"from_turn": "from_rotvec", "turn_between": "rotvec_between"},
    "sim.world": {"View": "CameraImage"},
}
"""For each of today's modules, today's names by the earlier ones."""


class _Moved:
    """Loads an earlier module name as the very module that has today's, so that classes exist once."""

    def __init__(self, today: str) -> None:
        self._today = _PREFIX + today

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(self._today)


class _Renamed(SourceFileLoader):
    """Loads a module, and adds its earlier names."""

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for earlier, today in RENAMED[module.__name__.removeprefix(_PREFIX)].items():
            setattr(module, earlier, getattr(module, today))


class AliasFinder:
    """An import hook for `MOVED` and `RENAMED`. It leaves every other import alone."""

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        inside = name.removeprefix(_PREFIX)
        if inside in RENAMED and (spec := PathFinder.find_spec(name, path)) and spec.origin:
            spec.loader = _Renamed(name, spec.origin)
            return spec
        if earlier := max((one for one in MOVED if f"{inside}.".startswith(f"{one}.")), key=len, default=""):
            return ModuleSpec(name, _Moved(MOVED[earlier] + inside.removeprefix(earlier)))  # type: ignore[arg-type]
        return None
