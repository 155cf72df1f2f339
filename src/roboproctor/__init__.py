"""Examine coding agents on simulated robots, and judge robot videos.

The names in `__all__`, here and in `critic` and `gym`, are the public API. Each is imported on first
use, because workers import this package in environments that hold little more than numpy.
"""

import importlib
import sys
from typing import TYPE_CHECKING, Any

from roboproctor._aliases import AliasFinder

if TYPE_CHECKING:
    from roboproctor.client.robot import Robot as Robot
    from roboproctor.critic import Critic as Critic
    from roboproctor.critic.episodes.episode import Episode as Episode
    from roboproctor.errors import BadInput as BadInput
    from roboproctor.errors import HostError as HostError
    from roboproctor.exam.analysis.comparison import compare as compare
    from roboproctor.exam.analysis.report import report as report
    from roboproctor.exam.analysis.rows import export as export
    from roboproctor.exam.attempt.record import Record as Record
    from roboproctor.exam.proving.checking import check as check
    from roboproctor.exam.proving.listing import tasks as tasks
    from roboproctor.exam.runs.running import run as run
    from roboproctor.exam.runs.submitting import submit as submit
    from roboproctor.exam.runs.transferring import transfer as transfer
    from roboproctor.exam.runs.verifying import verify as verify
    from roboproctor.exam.runs.videos import video as video
    from roboproctor.exports.harbor import export_harbor as export_harbor
    from roboproctor.exports.lerobot import export_lerobot as export_lerobot
    from roboproctor.reports.paper.writing import write_paper as write_paper
    from roboproctor.reports.publishing import write_report as write_report
    from roboproctor.sim.family import Family as Family
    from roboproctor.sim.mujoco.gymnasium_world import GymnasiumWorld as GymnasiumWorld
    from roboproctor.sim.mujoco.world import MujocoWorld as MujocoWorld
    from roboproctor.sim.readings import Measured as Measured
    from roboproctor.sim.readings import at_least as at_least
    from roboproctor.sim.readings import at_most as at_most
    from roboproctor.sim.readings import holds as holds
    from roboproctor.sim.readings import over as over
    from roboproctor.sim.readings import under as under
    from roboproctor.sim.task import ProgressMeasure as ProgressMeasure
    from roboproctor.sim.task import Rehearsal as Rehearsal
    from roboproctor.sim.task import Rule as Rule
    from roboproctor.sim.task import Stage as Stage
    from roboproctor.sim.task import Task as Task
    from roboproctor.sim.world import Column as Column
    from roboproctor.sim.world import World as World
    from roboproctor.suites.suite import Origin as Origin
    from roboproctor.viewer.publishing.publishing import publish as publish

__version__ = "0.1.0"

sys.meta_path.insert(0, AliasFinder())

_HOMES = {
    "BadInput": "errors",
    "Column": "sim.world",
    "Critic": "critic",
    "Episode": "critic.episodes.episode",
    "Family": "sim.family",
    "GymnasiumWorld": "sim.mujoco.gymnasium_world",
    "HostError": "errors",
    "Measured": "sim.readings",
    "MujocoWorld": "sim.mujoco.world",
    "Origin": "suites.suite",
    "ProgressMeasure": "sim.task",
    "Record": "exam.attempt.record",
    "Rehearsal": "sim.task",
    "Robot": "client.robot",
    "Rule": "sim.task",
    "Stage": "sim.task",
    "Task": "sim.task",
    "World": "sim.world",
    "at_least": "sim.readings",
    "at_most": "sim.readings",
    "check": "exam.proving.checking",
    "compare": "exam.analysis.comparison",
    "export": "exam.analysis.rows",
    "export_harbor": "exports.harbor",
    "export_lerobot": "exports.lerobot",
    "holds": "sim.readings",
    "over": "sim.readings",
    "publish": "viewer.publishing.publishing",
    "report": "exam.analysis.report",
    "run": "exam.runs.running",
    "submit": "exam.runs.submitting",
    "tasks": "exam.proving.listing",
    "transfer": "exam.runs.transferring",
    "under": "sim.readings",
    "verify": "exam.runs.verifying",
    "video": "exam.runs.videos",
    "write_paper": "reports.paper.writing",
    "write_report": "reports.publishing",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
