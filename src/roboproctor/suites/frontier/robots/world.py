"""A world with a drivetrain and late pictures, which can roll out plans in batches."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np
from mujoco import rollout
from numpy.typing import NDArray

from roboproctor.sim.mujoco.scene_world import SceneWorld
from roboproctor.sim.mujoco.servos import ServoWorld
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.robots.drivetrain import Drivetrain

_PHYSICS, _ALL_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS, mujoco.mjtState.mjSTATE_INTEGRATION
_PRACTICE = """\
```python
import os, mujoco, numpy
folder = os.environ["ROBOT_PRACTICE"]
model = mujoco.MjModel.from_binary_path(f"{folder}/scene.mjb")
data = mujoco.MjData(model)
start = numpy.load(f"{folder}/start.npy")  # this scene at step 0
mujoco.mj_setState(model, data, start, mujoco.mjtState.mjSTATE_INTEGRATION)
mujoco.mj_forward(model, data)
drive = dict(numpy.load(f"{folder}/drivetrain.npz"))  # "motor" and "joint" are part of the state


def step(row):  # one control step
    motor = numpy.clip(row, drive["motor"] - drive["stride"], drive["motor"] + drive["stride"])
    drive["motor"] = motor
    drive["joint"] = numpy.clip(drive["joint"], motor - drive["backlash"] / 2, motor + drive["backlash"] / 2)
    mujoco.mj_step(model, data, int(drive["delay"]))
    data.ctrl[drive["actuator"]] = drive["joint"][drive["column"]] * drive["gain"] + drive["offset"]
    mujoco.mj_step(model, data, int(drive["substeps"] - drive["delay"]))
```"""


@dataclass(frozen=True)
class Rollouts:
    """What a batch of plans led to. Arrays are (plans, steps, ...), with an entry after each control step.

    Attributes:
        rows: The plans.
        sensordata: What MuJoCo's sensors read, one of its time steps earlier than `qpos`.
        diverged: (plans,), whether the physics blew up.
    """

    model: mujoco.MjModel
    rows: Floats
    qpos: Floats
    qvel: Floats
    sensordata: Floats
    diverged: Floats

    def sensor(self, name: str) -> Floats:
        """Return the readings of one of MuJoCo's sensors, such as one from `RealScene.track`."""
        found = self.model.sensor(name)
        return self.sensordata[..., found.adr[0] : found.adr[0] + found.dim[0]]

    def pose(self, body: str) -> tuple[Floats, Floats]:
        """Return the positions (..., 3) and quaternions (..., 4) of a body that has a free joint."""
        first = self.model.jnt_qposadr[self.model.body(body).jntadr[0]]
        return self.qpos[..., first : first + 3], self.qpos[..., first + 3 : first + 7]

    def velocity(self, body: str) -> tuple[Floats, Floats]:
        """Return a free body's velocity in the world frame, and its angular velocity in its own."""
        first = self.model.body(body).dofadr[0]
        return self.qvel[..., first : first + 3], self.qvel[..., first + 3 : first + 6]


class RealWorld(SceneWorld, ServoWorld):
    """The base of this suite's worlds. It behaves as an ideal one until `fit` is called.

    Attributes:
        drivetrain: What its rows pass through.
    """

    drivetrain: Drivetrain | None = None
    hold_notes = ServoWorld.hold_notes

    def fit(self, drivetrain: Drivetrain, latency: int) -> None:
        """Put a drivetrain before the servos, and make pictures `latency` control steps old."""
        self._targets = np.tile(self.hold(), (3, 1))  # Commanded, at the motors, and at the joints.
        self._past_poses = np.tile(self.pose(), (latency, 1))
        self._until_applied = 0
        self.drivetrain = drivetrain
        self.after_substep = [RealWorld._apply_when_due, *self.after_substep]

    @cached_property
    def _driven(self) -> NDArray[np.intp]:
        """The ids of the actuators that rows drive. Any others are left to the scene's hooks."""
        return np.flatnonzero(self._gain)

    def _controls(self, targets: Floats) -> Floats:
        return np.asarray(targets[..., self._column] * self._gain + self._offset)[..., self._driven]

    def apply(self, row: Floats) -> None:
        if not self.drivetrain:
            self.data.ctrl[self._driven] = self._controls(row)
            return
        self._past_poses = np.vstack([self._past_poses[1:], self.pose()])
        self._targets = np.array([row, *self.drivetrain.advance(self._targets[1], self._targets[2], row)])
        self._until_applied = self.drivetrain.delay

    def _apply_when_due(self) -> None:
        self._until_applied -= 1
        if self._until_applied == 0:
            self.data.ctrl[self._driven] = self._controls(self._targets[2])

    def hold(self) -> Floats:
        """Return the last row that was commanded."""
        return np.array(self._targets[0]) if self.drivetrain else super().hold()

    def pictured_pose(self) -> Floats:
        return np.array(self._past_poses[0])

    def save(self) -> Floats:
        if not self.drivetrain:
            return super().save()
        return np.concatenate([super().save(), self._targets.ravel(), self._past_poses.ravel()])

    def load(self, saved: Floats) -> None:
        size = mujoco.mj_stateSize(self.model, _ALL_STATE)
        super().load(saved[:size])
        if self.drivetrain:
            targets, poses = np.split(saved[size:].copy(), [self._targets.size])
            self._targets, self._past_poses = targets.reshape(3, -1), poses.reshape(self._past_poses.shape)

    def fixed(self) -> Iterator[bytes]:
        yield from super().fixed()
        assert self.drivetrain
        yield np.append(self.drivetrain.backlash, self.drivetrain.delay).tobytes()

    def export(self, folder: Path) -> str:
        assert self.drivetrain
        mujoco.mj_saveModel(self.model, str(folder / "scene.mjb"))
        np.save(folder / "start.npy", super().save())
        np.savez(
            folder / "drivetrain.npz",
            **vars(self.drivetrain),
            motor=self._targets[1],
            joint=self._targets[2],
            substeps=self.substeps,
            actuator=self._driven,
            column=self._column[self._driven],
            gain=self._gain[self._driven],
            offset=self._offset[self._driven],
        )
        return f"{_PRACTICE}\n\n{self.practice_notes}".rstrip()

    @cached_property
    def _scratch(self) -> mujoco.MjData:
        return mujoco.MjData(self.model)

    def rollouts(self, rows: Floats) -> Rollouts:
        """Simulate plans, (plans, steps, columns), from the present state, and leave the world as it is.

        The result is that of `step`, to the bit, except that the scene's hooks do not run.
        """
        assert self.drivetrain
        model, (plans, steps, _) = self.model, rows.shape
        _, motor, joint = self._targets
        controls = np.tile(self.data.ctrl, (plans, steps + 1, 1))
        for step in range(steps):
            motor, joint = self.drivetrain.advance(motor, joint, rows[:, step])
            controls[:, step + 1, self._driven] = self._controls(joint)
        in_force = (np.arange(steps * self.substeps) - self.drivetrain.delay) // self.substeps + 1
        start = np.empty(mujoco.mj_stateSize(model, _PHYSICS))
        mujoco.mj_getState(model, self.data, start, _PHYSICS)
        state, sensed = rollout.rollout(
            model, self._scratch, start, controls[:, in_force], initial_warmstart=self.data.qacc_warmstart
        )
        state, sensed = (part[:, self.substeps - 1 :: self.substeps] for part in (state, sensed))
        # After a blow-up MuJoCo repeats the last state, so the clock falls short.
        diverged = np.abs(state[:, -1, 0] - start[0] - steps / self.control_hz) > model.opt.timestep / 2
        qpos, qvel = state[..., 1 : 1 + model.nq], state[..., 1 + model.nq : 1 + model.nq + model.nv]
        return Rollouts(model, rows, qpos, qvel, sensed, diverged)
