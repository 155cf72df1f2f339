"""What a world declares of its sensors' errors. The session applies them, in every setting."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from roboproctor.sim.rotations import Floats


class SenseError(NamedTuple):
    """The standard deviations of one key of `proprio`, in its own unit. For `orientation`, in radians.

    Attributes:
        noise: Of the error that is new at each step.
        bias: Of the error that stays the same throughout a scene.
    """

    noise: float
    bias: float = 0.0


class CameraMount(NamedTuple):
    """Where a camera is fixed on the robot.

    Attributes:
        body: What the brief calls the part that carries it, such as "trunk" or "tip".
        body_from_camera: The camera's pose in that part's frame, (4, 4), with OpenCV's axes.
    """

    body: str
    body_from_camera: Floats


@dataclass(frozen=True)
class SensorModel:
    """The errors of a robot's sensors. Its cameras then also have those of a stereo depth camera.

    Attributes:
        senses: By key of `proprio`. A key that is not here is read exactly.
        mounts: By name, the cameras that the robot carries. Their poses in the world are withheld.
    """

    senses: Mapping[str, SenseError]
    mounts: Mapping[str, CameraMount]
