"""Balance on a board and steer it, by a linear-quadratic regulator behind a Kalman filter."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from roboproctor.client.robot import Robot
from roboproctor.sim import rotations
from roboproctor.sim.world import Floats
from roboproctor.suites.frontier.controllers.humanoid.board import Board
from roboproctor.suites.frontier.controllers.humanoid.board_model import (
    PUSH,
    SLACK,
    SPEED,
    STATES,
    TARGETS,
    TRAVEL,
    BoardModel,
)
from roboproctor.suites.frontier.controllers.humanoid.whole_body import DRIVEN, UPRIGHT

Sizes = Mapping[str, float | tuple[float, ...]]
"""By the name of one of the model's outputs, a size for all of its numbers, or one for each."""

_TOLERATED: Sizes = {
    "travel": 0.021,
    "tilt": 0.041,
    "lean": 0.15,
    "joint_pos": 0.18,
    "joint_vel": 3.5,
    "both_soles": (100, 100, 200, 2.8, 24, 2),
    "between_soles": (6, 6, 400, 1, 4, 1),
}
"""The departures that cost as much as each other. Soles are narrow, and creep if the legs push apart."""
_TOLERATED_CHANGE = 0.016
"""The change of a target in one step that costs the same, in radians."""
_STEPS_TO_CONVERGE = 150
_STEPS_TO_TRIM = 240
"""The time constant with which a lasting error of the deck's place is taken out."""
_SENSED: Sizes = {"lean": 0.0023, "gyro": 0.056, "joint_pos": 0.0017, "joint_vel": 0.34, "joint_torque": 2.3}
"""How far each reading may be from the model's, by the sensor's error or the model's own."""
_EXACT: Sizes = {**_SENSED, "travel": 0.0003, "velocity": 0.005}
_FELT, _SEEN = (0.033, 0.0021), (0.1, 0.01)
_SLACK_A_STEP = 0.0006
"""How much a target's error changes in a step, in radians."""
_TYPICAL_DELAY, _TYPICAL_BACKLASH = 0.008, 0.002


def _stacked(model: BoardModel, sizes: Sizes) -> tuple[Floats, Floats]:
    """Return the matrix that gives those outputs, and the size of each of its rows."""
    matrices = [model.outputs[name] for name in sizes]
    each = [np.broadcast_to(size, len(rows)) for size, rows in zip(sizes.values(), matrices, strict=True)]
    return np.vstack(matrices), np.concatenate(each)


class Regulator:
    """Gives the targets that take the deck along a way, (steps, 2), with all of that in view."""

    def __init__(self, model: BoardModel, way: Floats) -> None:
        outputs, sizes = _stacked(model, _TOLERATED)
        cost, effort = outputs.T / sizes**2 @ outputs, np.eye(DRIVEN) / _TOLERATED_CHANGE**2
        # Its input is the change of the targets.
        control, transition = model.control, model.transition + model.control @ np.eye(STATES)[TARGETS]
        value = cost
        for _ in range(_STEPS_TO_CONVERGE):
            response = np.linalg.solve(effort + control.T @ value @ control, control.T)
            self._gain = response @ value @ transition
            closed = transition - control @ self._gain
            value = cost + self._gain.T @ effort @ self._gain + closed.T @ value @ closed
        pull, ahead = np.zeros(STATES), []
        for place in np.vstack([way, np.tile(way[-1], (_STEPS_TO_CONVERGE, 1))])[::-1]:
            pull = closed.T @ pull + place / sizes[:2] ** 2 @ model.outputs["travel"]
            ahead.append(response @ pull)
        self._way, self._ahead, self._trim = way, ahead[::-1], np.zeros(2)
        pull = np.zeros((STATES, 2))
        for _ in range(_STEPS_TO_CONVERGE):
            pull = closed.T @ pull + model.outputs["travel"].T / sizes[:2] ** 2
        self._per_metre = response @ pull

    def targets(self, step: int, state: Floats) -> Floats:
        """Return those of the driven joints, from their first ones."""
        self._trim += (self._way[step] - state[TRAVEL]) / _STEPS_TO_TRIM
        return np.asarray(
            state[TARGETS] - self._gain @ state + self._ahead[step] + self._per_metre @ self._trim
        )


class Observer:
    """A Kalman filter, which starts at the balanced start.

    Args:
        errors: Those of the readings that it is given.
        pushes: How much the unexplained force and moment on the deck change in a step, in N and N m.
    """

    def __init__(self, model: BoardModel, errors: Sizes, pushes: tuple[float, float]) -> None:
        self._model, self._names = model, list(errors)
        self._outputs, sizes = _stacked(model, errors)
        drift = np.zeros(STATES)
        drift[SLACK], drift[PUSH] = _SLACK_A_STEP, np.repeat(pushes, 2)
        jolt = _SLACK_A_STEP * model.control * (np.arange(STATES) < SPEED.stop)[:, None]
        self._noise, self._drift = np.diag(sizes**2), np.diag(drift**2) + jolt @ jolt.T
        self._state, self._covariance = np.zeros(STATES), self._drift.copy()
        self._covariance[PUSH, PUSH] += 0.5**2 * np.eye(4)
        self._first: Floats | None = None

    def correct(self, readings: Mapping[str, Floats]) -> Floats:
        """Take in a step's readings, and return the state."""
        read, outputs = np.concatenate([readings[name] for name in self._names]), self._outputs
        if self._first is None:
            self._first = np.concatenate(
                [readings[name] * ("vel" not in name and name != "gyro") for name in self._names]
            )
        seen = outputs @ self._covariance
        gain = np.linalg.solve(seen @ outputs.T + self._noise, seen).T
        self._state = self._state + gain @ (read - self._first - outputs @ self._state)
        self._covariance = self._covariance - gain @ seen
        return self._state

    def predict(self, targets: Floats) -> None:
        """Advance by one step."""
        transition = self._model.transition
        self._state = transition @ self._state + self._model.control @ targets
        covariance = transition @ self._covariance @ transition.T
        self._covariance = (covariance + covariance.T) / 2 + self._drift


def _readings(sensed: Mapping[str, Any]) -> dict[str, Floats]:
    """Return the proprioception as the model's outputs."""
    joints = {name: np.asarray(sensed[name])[:DRIVEN] for name in ("joint_pos", "joint_vel", "joint_torque")}
    heading = rotations.from_rotvec((0, 0, -rotations.heading(sensed["orientation"])))
    lean = rotations.rotvec_between(UPRIGHT, rotations.compose(heading, sensed["orientation"]))
    return joints | {"lean": lean[:2], "gyro": np.asarray(sensed["gyro"])[:2]}


def _row(first: Floats, targets: Floats, state: Floats, backlash: Floats | float) -> Floats:
    """Return the row that gives the joints those targets through their backlash."""
    row = first.copy()
    row[:DRIVEN] += targets + np.sign(targets - state[TARGETS]) * backlash / 2
    return row


def balance(world: Any, board: Board, way: Floats) -> Iterator[Floats]:
    """Yield rows that take the deck along a way, (steps, 2), from the exact state."""
    model = BoardModel(board, world.drivetrain.delay * world.model.opt.timestep)
    regulator, observer, first = Regulator(model, way), Observer(model, _EXACT, _SEEN), world.hold()
    for step in range(len(way)):
        deck = {"travel": world.moved("deck")[:2], "velocity": world.velocity("deck")[:2]}
        state = observer.correct(_readings(world.proprio()) | deck)
        targets = regulator.targets(step, state)
        observer.predict(targets)
        yield _row(first, targets, state, world.drivetrain.backlash[:DRIVEN])


def balance_by_feel(robot: Robot, board: Board, way: Floats) -> None:
    """Take the deck along a way from the sensors alone. The joints' torques tell where the ball is."""
    model, first = BoardModel(board, _TYPICAL_DELAY), np.array(robot.spec()["action"]["hold"])
    regulator, observer = Regulator(model, way), Observer(model, _SENSED, _FELT)
    for step in range(len(way)):
        state = observer.correct(_readings(robot.observe([])["proprio"]))
        targets = regulator.targets(step, state)
        observer.predict(targets)
        robot.act([_row(first, targets, state, _TYPICAL_BACKLASH)])
