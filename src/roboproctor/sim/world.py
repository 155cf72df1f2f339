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


class Diverged(Exception):
    """The physics blew up. Only actions drive a world, so the attempt has failed."""


@dataclass(frozen=True)
class Column:
    """One column of an action row. `meaning` goes into the brief, so it names the frame and the sign."""

    name: str
    unit: str
    low: float
    high: float
    meaning: str


@dataclass(frozen=True)
class CameraImage:
    """One camera's picture, with OpenCV's calibration: x right, y down, z forward, pixel centres whole."""

    rgb: NDArray[np.uint8]  # (H, W, 3), upright
    depth: NDArray[np.float32] | None  # (H, W), metres along z
    K: Floats  # (3, 3)
    world_from_camera: Floats  # (4, 4)


class World(ABC):
    """One scene of one task. The same seed and the same rows must give the same bits."""

    control_hz: float
    columns: Sequence[Column]
    senses: Mapping[str, str]
    """What each key of `proprio` holds, with its unit and frame."""
    cameras: Mapping[str, str]
    """What each camera shows. Videos use the first."""
    still_cameras: Collection[str] = ()
    """Those that never move. Where a setting asks for noise, the others' poses get some too."""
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

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "hold" in vars(cls) and "hold_notes" not in vars(cls):
            cls.hold_notes = ""  # The parent's describe the parent's `hold`.

    @abstractmethod
    def step(self, row: Floats) -> None:
        """Play one row, already within range, for one control period. May raise `Diverged`."""

    @abstractmethod
    def hold(self) -> Floats:
        """The row for when the examinee gives none: as near as one comes to keeping the pose and the grip."""

    @abstractmethod
    def proprio(self) -> dict[str, Any]:
        """What the robot senses of itself, as copies. Never an object's or a goal's pose."""

    @abstractmethod
    def state(self) -> dict[str, Any]:
        """Exact poses, velocities, sizes and joints of everything else, as JSON."""

    @abstractmethod
    def touches(self, target: str) -> bool:
        """Whether the robot is in contact with the named object."""

    @abstractmethod
    def save(self) -> Floats:
        """Everything that decides what happens next, as one vector."""

    def fixed(self) -> Iterable[bytes]:
        """All that the seed decides and `save` leaves out, for the `scene` hash. It is read at step 0.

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
        """Everything that decides how the scene looks, as one vector. A track is one of these per step."""

    @abstractmethod
    def render(self, pose: Floats, camera: str, width: int, height: int, depth: bool) -> CameraImage:
        """Picture a vector from `pose`. One thread makes all such calls, while another may call `step`."""

    @abstractmethod
    def export(self, folder: Path) -> str:
        """Write the compiled scene for private practice, and return Markdown on how to use it.

        The examinee finds `folder` at $ROBOT_PRACTICE.
        """


def _numbers(held: object) -> bytes:
    """The numbers in plain data, in their order. Objects of any other type count for nothing."""
    if isinstance(held, np.ndarray | np.generic):
        return held.tobytes() if held.dtype.kind in "biuf" else b""
    if isinstance(held, int | float):
        return f"{held!r},".encode()
    if isinstance(held, dict):
        return _numbers(list(held.values()))
    return b"".join(map(_numbers, held)) if isinstance(held, list | tuple) else b""
