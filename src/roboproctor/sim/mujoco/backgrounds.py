"""Draw what never moves once for each fixed camera, and then only what moves in front of it.

A software renderer spends most of a frame on shading tables, floors and the sky. Their colour and depth are
kept, and copied back at the start of each later frame. What moves is tested against that depth as usual.
"""

import re
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.sim.mujoco.framebuffers import SavedFrame, is_software_renderer
from roboproctor.sim.mujoco.scene_slots import SceneSlots

OPAQUE = 0.995
"""The least alpha that MuJoCo draws without blending."""
_APPEARANCE = re.compile(r"(body|geom|site)_(type|size|pos|quat|rgba|matid|dataid|group)|(mat|light|cam)_\w+")
"""The model's arrays that decide how fixed things look."""
_NONE, _PLANE = int(mujoco.mjtGeom.mjGEOM_NONE), int(mujoco.mjtGeom.mjGEOM_PLANE)
_SKY = mujoco.mjtRndFlag.mjRND_SKYBOX


def _fixed_bodies(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Return which bodies are fixed to the world, (nbody,)."""
    return np.asarray((model.body_weldid == 0) & (model.body_mocapid[model.body_rootid] < 0))


def is_still(model: mujoco.MjModel, camera: str | int) -> bool:
    """Return whether the camera of that name or id is fixed to the world."""
    found = model.camera(camera)
    return bool(
        _fixed_bodies(model)[found.bodyid[0]] and found.mode[0] == mujoco.mjtCamLight.mjCAMLIGHT_FIXED
    )


@dataclass
class _Background:
    """One camera's background.

    Attributes:
        frame: Its colour and depth.
        appearance: The picture's size and the model's arrays, as they were when it was drawn.
        shown: The indices of the scene's geoms that are in it.
    """

    frame: SavedFrame
    appearance: bytes = b""
    shown: frozenset[int] = frozenset()


class Backgrounds:
    """Keeps a background for each fixed camera. The renderer's GL context must be current."""

    def __init__(self, model: mujoco.MjModel, slots: SceneSlots, context: "mujoco.MjrContext") -> None:
        self._model, self._slots, self._context = model, slots, context
        self._fixed = _fixed_bodies(model)
        light = model.vis.headlight
        self._arrays = [getattr(model, name) for name in dir(model) if _APPEARANCE.fullmatch(name)]
        self._arrays += [light.ambient, light.diffuse, light.specular]
        self._kept: dict[int, _Background] = {}
        self._tested = False
        # A GPU gains nothing. A light that moves changes the shading of everything.
        self._usable = is_software_renderer() and bool(
            self._fixed[model.light_bodyid].all()
            and (model.light_mode == mujoco.mjtCamLight.mjCAMLIGHT_FIXED).all()
        )

    def forget(self) -> None:
        """Draw every background again when it is next needed. Call it after uploading a texture."""
        for background in self._kept.values():
            background.appearance = b""

    def substitute(self, camera: int, viewport: "mujoco.MjrRect") -> bool:
        """Replace the scene's fixed, opaque geoms by the camera's background, and return whether it could.

        The scene must have just been updated, and `mjr_render` must come next, without the skybox.
        """
        if not (self._usable and is_still(self._model, camera) and self._slots.spare):
            return False
        if camera not in self._kept:
            self._kept[camera] = _Background(SavedFrame(self._context))
        background = self._kept[camera]
        appearance = b"".join([b"%d %d" % (viewport.width, viewport.height), *self._arrays])
        if background.appearance != appearance:
            self._draw(background, viewport)
            background.appearance = appearance
        if not self._usable:
            return False
        for index, slot in enumerate(self._slots.filled()):
            slot.reflectance = 0  # MuJoCo would draw a reflective geom first, before the copy.
            if index in background.shown:
                slot.type = _NONE
        if 0 not in background.shown:
            self._slots.move_to_end(self._slots[0])
        background.frame.restore_through(self._slots[0])
        return True

    def _draw(self, background: _Background, viewport: "mujoco.MjrRect") -> None:
        """Draw and save a background, and leave the scene as it was."""
        slots = self._slots.filled()
        background.shown = frozenset(index for index, slot in enumerate(slots) if self._belongs(slot))
        hidden = [(slot, slot.type) for index, slot in enumerate(slots) if index not in background.shown]
        # An infinite plane brings haze with it, which is drawn with the sky.
        if not background.shown or any(kind == _PLANE and not slot.size[:2].any() for slot, kind in hidden):
            self._usable = False
            return
        for slot, _ in hidden:
            slot.type = _NONE
        self._slots.scene.flags[_SKY] = True
        mujoco.mjr_render(viewport, self._slots.scene, self._context)
        for slot, kind in hidden:
            slot.type = kind
        background.frame.save(viewport)
        if not self._tested:
            self._tested, self._usable = True, self._restores_exactly(background.frame, viewport)

    def _belongs(self, slot: "mujoco.MjvGeom") -> bool:
        """Return whether a geom of the scene is fixed and opaque."""
        if slot.objtype == mujoco.mjtObj.mjOBJ_GEOM:
            body = self._model.geom_bodyid[slot.objid]
        elif slot.objtype == mujoco.mjtObj.mjOBJ_SITE:
            body = self._model.site_bodyid[slot.objid]
        else:
            return False
        # From behind, MuJoCo draws a plane as transparent.
        behind = slot.type == _PLANE and (self._slots.scene.camera[0].pos - slot.pos) @ slot.mat[:, 2] < 0
        return bool(self._fixed[body] and slot.rgba[3] >= OPAQUE and not behind)

    def _restores_exactly(self, frame: SavedFrame, viewport: "mujoco.MjrRect") -> bool:
        """Return whether restoring the frame that was just saved gives the same colour and depth.

        It depends on how MuJoCo draws a mesh, and on Mesa, so another release of either could break it.
        """

        def pixels() -> bytes:
            shape = viewport.height, viewport.width
            colour, depth = np.empty((*shape, 3), np.uint8), np.empty(shape, np.float32)
            mujoco.mjr_readPixels(colour, depth, viewport, self._context)
            return colour.tobytes() + depth.tobytes()

        drawn = pixels()
        alone = mujoco.MjvScene(self._model, maxgeom=1)
        alone.ngeom, alone.flags[_SKY] = 1, False
        for eye in alone.camera:
            eye.frustum_near, eye.frustum_far, eye.frustum_top = 1, 2, 1
            eye.forward, eye.up = (0, 0, -1), (0, 1, 0)
        frame.restore_through(alone.geoms[0])
        mujoco.mjr_render(viewport, alone, self._context)
        return pixels() == drawn
