"""Play a frontier task's reference, and spoiled copies of its rows."""

from functools import cache

import numpy as np

from local import LocalRobot
from roboproctor.exam.session.timeline import Timeline
from roboproctor.suites.suite import Suite

FRONTIER = Suite("frontier")


def task(name):
    return FRONTIER.task(f"frontier/{name}")


def played(name, seed, rows):
    """The timeline after these rows, and the settling time. A generator function is given the world."""
    timeline = Timeline(task(name), seed)
    low, high = np.array([(column.low, column.high) for column in timeline.world.columns]).T
    for row in rows(timeline.world) if callable(rows) else rows:
        if timeline.step < timeline.horizon:
            timeline.advance(np.clip(row, low, high))
    timeline.settle()
    return timeline


def failure(timeline):
    """The first stage that is not met, and the rule that was broken."""
    standings = zip(timeline.task.stages, timeline.progress, strict=True)
    unmet = (stage.name for stage, standing in standings if standing.step is None)
    return next(unmet, None), timeline.broken_rule


def passes_from_sensors(name, seed):
    robot = LocalRobot(task(name), seed, "standard")
    task(name).sensor_reference(robot)
    return robot.failed_stage() is None and robot.timeline.met


@cache
def solution(name, seed):
    """The reference's rows, which must pass, and the step at which each stage was first met."""
    found = task(name)
    rows = np.array(found.reference.work_out(found.scene(seed), found.horizon))
    timeline = played(name, seed, rows)
    assert timeline.met, failure(timeline)
    return rows, {
        stage.name: one.first_step for stage, one in zip(found.stages, timeline.progress, strict=True)
    }
