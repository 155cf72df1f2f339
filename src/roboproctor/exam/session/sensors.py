"""What an examinee's sensors read: the world, through its `SensorModel` and then any `+noise`."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from roboproctor.client.robot import Message
from roboproctor.exam.session.noise import Noise
from roboproctor.sim import rotations
from roboproctor.sim.world import CameraImage, Floats, World

DEPTH_RANGE = (0.07, 8.0)
"""The least and the greatest depth that is measured, in metres."""
DEPTH_SCALE = 0.01
"""The most by which a camera's depths are all too long or too short, as a share of them."""
DEPTH_ERROR = (0.0005, 0.002)
"""The standard deviation of each of the two patterns of error: in metres, plus metres times depth squared."""
BASELINE = 0.03
"""How far to the right of a camera its second lens is, in metres."""
DROPOUT = 2.3
"""Depth is lost where the error is this many standard deviations from zero, which is 2% of a picture."""
CALIBRATION = (0.002, 0.003)
"""The standard deviations of a camera's stated pose, in metres along each axis and radians about each."""
HEADING_DRIFT = 0.002
"""The standard deviation of the rate at which an inertial unit's heading drifts, in rad/s."""
_WHOLE_SCENE = -1
"""The step whose noise is used for errors that never change."""


class Sensors:
    """The sensors of one scene. A reading depends only on the world's state and the step.

    Args:
        world: Whose sensors are read.
        scene: `Timeline.scene`, which keys every error.
        noisy: Whether the setting has `+noise`.
    """

    def __init__(self, world: World, scene: str, noisy: bool) -> None:
        self._world, self._scene, self._noisy = world, scene, noisy
        self._lasting = Noise(world, f"{scene} sensor model", _WHOLE_SCENE)
        self._patterns: dict[str, NDArray[np.float32]] = {}

    def _fresh(self, step: int) -> Noise:
        return Noise(self._world, f"{self._scene} sensor model", step)

    def proprio(self, step: int) -> dict[str, Any]:
        """Read the robot's senses of itself."""
        values, model = self._world.proprio(), self._world.sensor_model
        for name, (noise, bias) in model.senses.items() if model else ():
            shape = 3 if name == "orientation" else np.shape(values[name])
            error = self._lasting.generator(name).normal(0, bias, shape)
            error += self._fresh(step).generator(name).normal(0, noise, shape)
            if name == "orientation":
                error[2] += self._lasting.generator("drift").normal(0, HEADING_DRIFT) * self._seconds(step)
                values[name] = rotations.compose(rotations.from_rotvec(error), values[name])
            else:
                values[name] = values[name] + error
        return Noise(self._world, self._scene, step).proprio(values) if self._noisy else values

    def _seconds(self, step: int) -> float:
        return step / self._world.control_hz

    def picture(
        self, pose: Floats, step: int, camera: str, size: tuple[int, int], depth: bool
    ) -> tuple[CameraImage, Message]:
        """Render a vector from `World.pictured_pose`. Return the image, and its calibration for the reply."""
        view, model = self._world.render(pose, camera, *size, depth), self._world.sensor_model
        mount = model.mounts.get(camera) if model else None
        if model:
            placed = self._miscalibrated(camera, mount.body_from_camera if mount else view.world_from_camera)
            view = CameraImage(view.rgb, self._stereo_depth(view, step, camera), view.K, placed)
        if self._noisy:
            view = Noise(self._world, self._scene, step).view(camera, view)
        if mount:
            return view, {"K": view.K, "body": mount.body, "body_from_camera": view.world_from_camera}
        return view, {"K": view.K, "world_from_camera": view.world_from_camera}

    def _miscalibrated(self, camera: str, pose: Floats) -> Floats:
        (metres, radians), generator = CALIBRATION, self._lasting.generator("calibration", camera)
        stated = pose.copy()
        stated[:3, 3] += generator.normal(0, metres, 3)
        stated[:3, :3] @= rotations.as_matrix(rotations.from_rotvec(generator.normal(0, radians, 3)))
        return stated

    def _stereo_depth(self, view: CameraImage, step: int, camera: str) -> NDArray[np.float32] | None:
        """Return the depth with a stereo camera's errors, and 0 in its holes."""
        if (exact := view.depth) is None:
            return None
        if camera not in self._patterns or self._patterns[camera].shape != exact.shape:
            self._patterns[camera] = self._lasting.field(view, 1, "depth", camera)[..., 0]
        error = self._patterns[camera] + self._fresh(step).field(view, 1, "depth", camera)[..., 0]
        scale = 1 + self._lasting.generator("scale", camera).uniform(-DEPTH_SCALE, DEPTH_SCALE)
        measured = scale * exact + error * (DEPTH_ERROR[0] + DEPTH_ERROR[1] * exact**2)
        valid = (exact >= DEPTH_RANGE[0]) & (exact <= DEPTH_RANGE[1]) & (np.abs(error) < DROPOUT * 2**0.5)
        return np.where(valid & _seen_by_second_lens(exact, float(view.K[0, 0])), measured, np.float32(0))


def _seen_by_second_lens(depth: NDArray[np.float32], focal_length: float) -> NDArray[np.bool_]:
    """Return which pixels, (H, W), are not hidden from the second lens by something nearer to their right."""
    column = np.arange(depth.shape[1], dtype=np.float32) - focal_length * BASELINE / depth
    return np.asarray(column <= np.minimum.accumulate(column[:, ::-1], axis=1)[:, ::-1])


def notes(world: World) -> str:
    """Return the brief's paragraphs on the errors of a world's sensors, or nothing if they have none."""
    if not (model := world.sensor_model):
        return ""
    senses = "; ".join(f"`{name}` {noise:g} and {bias:g}" for name, (noise, bias) in model.senses.items())
    drift = (
        " For `orientation` they are radians about each axis, and its heading also drifts, by about "
        f"{HEADING_DRIFT:g} rad/s."
    )
    paragraphs = [
        "These senses have Gaussian noise that is new at each step, and a bias that lasts. Their standard "
        f"deviations, in that order: {senses}.{drift * ('orientation' in model.senses)}",
        f"Depth is measured by stereo, with a second lens {BASELINE * 100:g} cm to the right. **It is 0 "
        "where there is no reading**, and `robot.points` is NaN there: where that lens cannot see, outside "
        f"{DEPTH_RANGE[0]:g} to {DEPTH_RANGE[1]:g} m, and in scattered patches. Each camera's depths are all "
        f"too long or too short by up to {DEPTH_SCALE:.0%}. They also have two patterns of error, partly "
        "smooth: one never changes, and one is new at each step. Each has a standard deviation of "
        f"{DEPTH_ERROR[0]:g} m plus {DEPTH_ERROR[1]:g} m times the depth squared. A camera's stated pose is "
        f"off by about {CALIBRATION[0]:g} m along each axis and {CALIBRATION[1]:g} rad about each, always in "
        "the same way.",
    ]
    if model.mounts:
        carried = ", ".join(f"`{name}` on the {mount.body}" for name, mount in model.mounts.items())
        paragraphs.append(
            f"A camera that the robot carries ({carried}) has `body_from_camera` in place of "
            "`world_from_camera`. **`robot.points` then gives points in the frame of that part.**"
        )
    return "\n\n".join(paragraphs)
