"""The simulator as the exam sees it, whatever the engine."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roboproctor.sim.chains import Chain
from roboproctor.sim.rotations import Floats as Floats
from roboproctor.sim.sensor_model import SensorModel


class Diverged(Exception):
    """The physics blew up. Only actions drive a world, so the attempt has failed."""


@dataclass(frozen=True)
class Column:
    """One column of an action row.

    Attributes:
        name: Such as "joint1" or "gripper".
        unit: Such as "rad" or "m".
        low: The least value. Actions are clipped to the range.
        high: The greatest value.
        meaning: A sentence for the brief, which names the frame and the sign.
    """

    name: str
    unit: str
    low: float
    high: float
    meaning: str


@dataclass(frozen=True)
class CameraImage:
    """One camera's picture, with its calibration.

    The conventions are OpenCV's: x is right, y down and z forward, and pixel centres are at whole numbers.

    Attributes:
        rgb: (height, width, 3), upright.
        depth: (height, width) in metres along z, or None if it was not asked for.
        K: The intrinsic matrix, (3, 3).
        world_from_camera: The camera's pose, (4, 4).
    """

    rgb: NDArray[np.uint8]
    depth: NDArray[np.float32] | None
    K: Floats
    world_from_camera: Floats


class World(ABC):
    """One scene of one task, in any physics engine.

    The same seed and the same action rows must give the same bits. On MuJoCo, use `MujocoWorld`.
    """

    control_hz: float
    """Action rows per simulated second."""
    columns: Sequence[Column]
    """What each value of an action row means."""
    senses: Mapping[str, str]
    """What each key of `proprio` holds, with its unit and frame."""
    cameras: Mapping[str, str]
    """What each camera shows. Videos use the first, unless there are `video_cameras`."""
    video_cameras: Sequence[str] = ()
    """Further cameras, which videos can use and an examinee cannot."""
    still_cameras: Collection[str] = ()
    """The cameras that never move. Where a setting asks for noise, the poses of the others get some."""
    notes: str
    """Markdown for the brief: the robot, the world frame, and whatever else an examinee must know."""
    state_notes: str
    """Markdown for the brief, where `state` is allowed: the layout of what `state` returns."""
    hold_notes: str = ""
    """Markdown for the brief: what the row from `hold` does, and whether the robot then stays where it is."""
    chains: Mapping[str, Chain] = MappingProxyType({})
    """By name, the arms that are driven by their joints, for the `kinematics` call."""
    noise: Mapping[str, float] = MappingProxyType(
        {
            "joint_pos": 0.001,
            "joint_vel": 0.02,
            **dict.fromkeys(("tip", "left_tip", "right_tip", "tips", "fingertips"), 0.001),
            "opening": 0.001,
            "muscle_length": 0.001,
            "activation": 0.01,
            "orientation": 0.003,
            "gyro": 0.02,
            "acceleration": 0.2,
            "velocity": 0.03,
            "altitude": 0.01,
            "speed": 0.02,
            "steering": 0.003,
            "force": 0.2,
            "hitch": 0.005,
        }
    )
    """Standard deviations for the keys of `proprio`, each in its own unit, where a setting asks for noise.

    A key that is not here is read exactly, and the brief says so.
    """

    sensor_model: SensorModel | None = None
    """The errors that its sensors have in every setting. With None they are exact, but for `noise`."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "hold" in vars(cls) and "hold_notes" not in vars(cls):
            cls.hold_notes = ""  # The parent's describe the parent's `hold`.

    @abstractmethod
    def step(self, row: Floats) -> None:
        """Play one action row for one control period.

        Args:
            row: (columns,), already within range.

        Raises:
            Diverged: If the physics blew up.
        """

    @abstractmethod
    def hold(self) -> Floats:
        """Return the row to play when the examinee gives none, (columns,).

        It should keep the robot's pose and grip as well as one row can.
        """

    @abstractmethod
    def proprio(self) -> dict[str, Any]:
        """Return what the robot senses of itself, by the keys of `senses`.

        The values are copies, and never give an object's or a goal's pose.
        """

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Return the exact poses, velocities, sizes and joints of all but the robot, as JSON."""

    @abstractmethod
    def touches(self, target: str) -> bool:
        """Return whether the robot is in contact with the named object."""

    @abstractmethod
    def save(self) -> Floats:
        """Return everything that decides what happens next, as one vector."""

    def fixed(self) -> Iterable[bytes]:
        """Yield all that the seed decides and `save` leaves out, for the `scene` hash at step 0.

        By default, the attributes that hold numbers, or arrays, lists or dicts of them. Add what is kept
        elsewhere, such as in a closure.
        """
        return (
            name.encode() + found for name, held in sorted(vars(self).items()) if (found := _numbers(held))
        )

    @abstractmethod
    def load(self, saved: Floats) -> None:
        """Go back exactly to a vector from `save`."""

    @abstractmethod
    def pose(self) -> Floats:
        """Return everything that decides how the scene looks, as one vector. Videos are made from these."""

    def pictured_pose(self) -> Floats:
        """Return the vector from `pose` that the cameras show now. With latency, it is an earlier step's."""
        return self.pose()

    @abstractmethod
    def render(self, pose: Floats, camera: str, width: int, height: int, depth: bool) -> CameraImage:
        """Render a camera's picture of a vector from `pose`, with depth if asked.

        One thread makes all such calls, while another may call `step`.
        """

    @abstractmethod
    def export(self, folder: Path) -> str:
        """Write the compiled scene for private practice, and return Markdown on how to use it.

        The examinee finds `folder` at $ROBOT_PRACTICE.
        """


def _numbers(held: object) -> bytes:
    """Return the numbers in plain data, in their order. Objects of any other type count for nothing."""
    if isinstance(held, np.ndarray | np.generic):
        return held.tobytes() if held.dtype.kind in "biuf" else b""
    if isinstance(held, int | float):
        return f"{held!r},".encode()
    if isinstance(held, dict):
        return _numbers(list(held.values()))
    return b"".join(map(_numbers, held)) if isinstance(held, list | tuple) else b""
