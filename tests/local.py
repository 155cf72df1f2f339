"""Sit a task inside the test's own process. It imports only what a suite's Python can."""

from dataclasses import replace

from roboproctor.exam.session.local import SessionRobot
from roboproctor.exam.session.session import Session
from roboproctor.exam.session.settings import Setting
from roboproctor.exam.session.timeline import Timeline
from roboproctor.exam.worker import blind


def with_exact_sensors(task):
    """The task without its sensors' errors, for tests of what lies beneath them."""

    def scene(seed):
        world = task.scene(seed)
        world.sensor_model, world.pictured_pose = None, world.pose
        return world

    return replace(task, scene=scene) if task.suite == "frontier" else task


class LocalRobot(SessionRobot):
    """The real client's verbs on a session of its own, without the socket."""

    def __init__(self, task, seed=0, setting="privileged", slowdown=1.0):
        self.timeline = Timeline(task, seed)
        super().__init__(Session(self.timeline, Setting.parse(setting), slowdown, lambda cause: None))

    @classmethod
    def solved(cls, task, seed=0):
        """After the task's reference has passed it."""
        r = cls(task, seed)
        task.solve(r, seed)
        assert r.verdict()
        return r

    def failed_stage(self):
        """End the attempt, and name the first stage that is not met."""
        self.session.end("exit")
        assert self.session.fault is None
        self.timeline.settle()
        standings = zip(self.timeline.task.stages, self.timeline.progress, strict=True)
        return next((stage.name for stage, standing in standings if standing.step is None), None)


def blown_up_by_extreme_rows(task, seed=0):
    """Whether `check`'s rows that jump between the ends of their ranges blow up the physics."""
    timeline = Timeline(task, seed)
    for row in blind._generate(timeline, "random-extremes", 300):
        timeline.advance(row)
        if timeline.diverged:
            return True
    return False
