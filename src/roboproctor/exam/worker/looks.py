"""Change how a MuJoCo scene looks: where its camera stands, its lights, and its surroundings."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.exam.worker.surroundings import Surroundings
from roboproctor.exam.worker.variation import ASPECTS, CannotVary, Variation
from roboproctor.exam.worker.viewpoints import Workspace
from roboproctor.sim.mujoco.cameras import look_at
from roboproctor.sim.mujoco.world import MujocoWorld
from roboproctor.sim.task import Task
from roboproctor.sim.world import Floats, World

BRIGHTNESS = (0.55, 1.25)
"""The range of the factor by which each light's strength changes."""
TINT = 0.12
"""The most by which one colour of the light gains or loses, as a share. More would change named colours."""
TILT = 0.6
"""The spread of what is added to each component of a light's unit direction."""


def require_variable(world: World, variation: Variation) -> MujocoWorld:
    """Return the world, or raise `CannotVary` if it cannot be varied in this way."""
    if not isinstance(world, MujocoWorld):
        raise CannotVary("only scenes that MuJoCo draws can be varied. Leave out this task, or --vary.")
    if moving := [name for name in variation.keep_out if name not in world.still_cameras]:
        still = ", ".join(world.still_cameras) or "none"
        raise CannotVary(
            f"the camera {moving[0]} moves, so it cannot be kept out. These stand still: {still}."
        )
    return world


class LookChanger:
    """Changes the model that a world draws, for good. So every rollout must be played before it is used.

    Args:
        task: The task, whose words say which colours must stay.
        world: Its scene.
        poses: The reference's poses. No other rollout has a say in a look.
        camera: The camera to move.
        variation: What to change.
    """

    def __init__(
        self, task: Task, world: MujocoWorld, poses: Sequence[Floats], camera: str, variation: Variation
    ) -> None:
        self._variation, self._renderer = variation, world._renderer
        self._model = model = self._renderer._model  # Some suites draw another model than they step.
        self._places = {
            name: world.render(poses[0], name, 2, 2, False).world_from_camera[:3, 3]
            for name in world.still_cameras
        }
        world.render(poses[0], camera, 2, 2, False)
        self._camera = self._renderer._camera.fixedcamid  # The model may have another name for it.
        self._workspace = Workspace(model, poses, world._robot, self._renderer._options.geomgroup)
        targets = {stage.target for stage in task.stages}
        kept = [*world._robot, *(body for body in range(model.nbody) if model.body(body).name in targets)]
        conditions = [stage.condition for stage in task.stages] + [rule.condition for rule in task.rules]
        text = " ".join([task.instruction, *conditions])
        self._surroundings = Surroundings(model, kept, text)
        self._lights = model.light_dir.copy(), model.light_diffuse.copy()
        self._headlight = model.vis.headlight.diffuse.copy(), model.vis.headlight.ambient.copy()

    def change(self, seed: Sequence[int]) -> dict[str, Any]:
        """Give the scene the look of a seed, and return a description of each aspect that was changed."""
        changes = {"viewpoint": self._move_camera, "light": self._relight, "textures": self._repaint}
        return {
            aspect: changes[aspect](np.random.default_rng([*seed, ASPECTS.index(aspect)]))
            for aspect in self._variation.aspects
        }

    def _move_camera(self, random: np.random.Generator) -> dict[str, Any]:
        model, camera, variation = self._model, self._camera, self._variation
        avoided = [self._places[name] for name in variation.keep_out]
        view = self._workspace.draw(random, avoided, variation.keep_out_degrees)
        model.cam_bodyid[camera], model.cam_mode[camera] = 0, mujoco.mjtCamLight.mjCAMLIGHT_FIXED
        model.cam_pos[camera] = view.position
        model.cam_quat[camera] = look_at(tuple(view.position), tuple(view.target))
        model.cam_fovy[camera], model.cam_sensorsize[camera] = view.field_of_view, 0
        return {name: np.round(value, 3).tolist() for name, value in view._asdict().items()} | {
            "degrees_from": {
                name: round(self._workspace.degrees_between(view.position, place), 1)
                for name, place in self._places.items()
            }
        }

    def _relight(self, random: np.random.Generator) -> dict[str, Any]:
        model, (directions, strengths) = self._model, self._lights
        tint, brightness = 1 + random.uniform(-TINT, TINT, 3), random.uniform(*BRIGHTNESS, model.nlight + 1)
        # A spotlight that is turned would leave the work in the dark.
        tilt = TILT * _is_directional(model)[:, None]
        turned = directions + tilt * random.normal(size=directions.shape) * (1, 1, 0)
        model.light_dir[:] = turned / np.linalg.norm(turned, axis=1, keepdims=True)
        model.light_diffuse[:] = strengths * tint * brightness[1:, None]
        headlight = model.vis.headlight
        headlight.diffuse, headlight.ambient = (part * tint * brightness[0] for part in self._headlight)
        return {
            "tint": tint.round(2).tolist(),
            "brightness": brightness.round(2).tolist(),
            "directions": model.light_dir.round(2).tolist(),
        }

    def _repaint(self, random: np.random.Generator) -> dict[str, Any]:
        self._renderer._gl.make_current()
        self._renderer.textures_changed()
        return self._surroundings.repaint(random, self._renderer._context)


def _is_directional(model: mujoco.MjModel) -> NDArray[np.bool_]:
    if hasattr(model, "light_directional"):  # LIBERO's MuJoCo is older.
        return np.asarray(model.light_directional, bool)
    return np.asarray(model.light_type == mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)
