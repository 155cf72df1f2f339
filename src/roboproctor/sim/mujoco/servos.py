"""A World whose action columns are targets for position servos."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.sim.world import Column, Floats

LAG = 0.05
"""The time constant of a servo from `add_servo`, in seconds."""
_ERROR_AT_FULL_EFFORT = 0.02


@dataclass(frozen=True)
class Drive:
    """An action column and the actuators that it drives.

    Attributes:
        column: The column.
        actuators: By actuator, its controls at the column's low end and at its high end.
    """

    column: Column
    actuators: Mapping[str, tuple[float, float]]

    @classmethod
    def of_joint(cls, model: mujoco.MjModel, name: str, actuator: str, meaning: str) -> "Drive":
        """Make a column for one actuator, in its joint's own unit and over its whole range."""
        low, high = model.actuator(actuator).ctrlrange.tolist()
        slides = model.jnt_type[model.actuator(actuator).trnid[0]] == mujoco.mjtJoint.mjJNT_SLIDE
        return cls(Column(name, "m" if slides else "rad", low, high, meaning), {actuator: (low, high)})


def add_servo(
    spec: mujoco.MjSpec, joint: str, effort: float, travel: float = 2 * np.pi, top_speed: float = np.inf
) -> None:
    """Give a joint a stiff position servo with gravity compensation, as a robot's own controller has.

    The actuator takes the joint's name, and replaces any that the joint had.

    Args:
        spec: The model, before it is compiled.
        joint: The name of a hinge or a slide.
        effort: The most that it can exert, in newtons or newton metres.
        travel: How far it may go either way, if the joint has no limits.
        top_speed: The speed, per second, at which a drag that grows with its cube takes all of the effort.
            Without one, a far target can spin the joint up until the physics blows up.
    """
    for old in [actuator for actuator in spec.actuators if actuator.target == joint]:
        spec.delete(old)
    found = spec.joint(joint)
    stiffness = effort / _ERROR_AT_FULL_EFFORT
    limited = found.limited != mujoco.mjtLimited.mjLIMITED_FALSE and found.range.any()
    servo = spec.add_actuator(
        name=joint,
        target=joint,
        trntype=mujoco.mjtTrn.mjTRN_JOINT,
        ctrlrange=found.range if limited else (-travel, travel),
        ctrllimited=True,
        forcerange=(-effort, effort),
        forcelimited=True,
    )
    servo.set_to_position(kp=stiffness, kv=stiffness * LAG)
    # The motor's own inertia, without which a servo at full effort would chatter.
    found.armature = max(found.armature, stiffness * LAG * spec.option.timestep)
    found.damping[0] = found.frictionloss = 0
    if np.isfinite(top_speed):
        found.damping[2] = effort / top_speed**3
    for body in (found.parent, *found.parent.find_all("body")):
        body.gravcomp = 1
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST


class ServoWorld(MujocoWorld):
    """A `World` whose action columns are targets for position servos.

    Args:
        model: The compiled scene.
        data: The scene at step 0. Its `ctrl` must hold the first targets.
        drives: One for each action column. Every actuator follows one of them.
        **rest: The other arguments of `MujocoWorld`.
    """

    hold_notes = "It repeats the last targets, so the servos go on to them and then stay, keeping any grip."

    def __init__(self, model: mujoco.MjModel, data: mujoco.MjData, drives: Sequence[Drive], **rest: Any):
        columns = [drive.column for drive in drives]
        self._ends = np.array([(column.low, column.high) for column in columns]).T
        self._column, self._gain, self._offset = np.zeros(model.nu, int), *np.zeros((2, model.nu))
        for index, drive in enumerate(drives):
            for name, (at_low, at_high) in drive.actuators.items():
                actuator = model.actuator(name).id
                self._column[actuator] = index
                self._gain[actuator] = (at_high - at_low) / (drive.column.high - drive.column.low)
                self._offset[actuator] = at_low - self._gain[actuator] * drive.column.low
        self._first = [model.actuator(next(iter(drive.actuators))).id for drive in drives]
        super().__init__(model, data, columns=columns, **rest)
        self.senses = {
            "joint_pos": "Where each servo is, in the order and units of the action columns: "
            f"{', '.join(column.name for column in columns)}.",
            "joint_vel": "Their velocities, per second.",
        }
        self.practice_notes = (
            f"An action row sets `data.ctrl = row[{self._column.tolist()}] * {self._gain.tolist()} "
            f"+ {self._offset.tolist()}`."
        )

    def apply(self, row: Floats) -> None:
        self.data.ctrl = row[self._column] * self._gain + self._offset

    def hold(self) -> Floats:
        row = (self.data.ctrl - self._offset)[self._first] / self._gain[self._first]
        return np.asarray(np.clip(row, *self._ends))

    def proprio(self) -> dict[str, Any]:
        first, gain = self._first, self._gain[self._first]
        control_per_length = -self.model.actuator_biasprm[first, 1] / self.model.actuator_gainprm[first, 0]
        return {
            "joint_pos": (self.data.actuator_length[first] * control_per_length - self._offset[first]) / gain,
            "joint_vel": self.data.actuator_velocity[first] * control_per_length / gain,
        }
