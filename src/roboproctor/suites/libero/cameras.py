"""Draw a scene as upstream does, since a trained policy would notice coarser meshes or textures."""

import atexit
import weakref

import mujoco

from roboproctor.sim.mujoco import cameras
from roboproctor.sim.world import Floats

SHOWN_GROUPS = (0, 1, 1, 0, 0, 0)
"""Which groups of geoms are drawn. Group 0 has the collision shapes."""
_STOVE, _LIT_FROM = "flat_stove_1", 0.5


class UpstreamCameras(cameras.Cameras):
    """Renders with every triangle, whole textures, multisampling and reflections."""

    def __init__(self, model: mujoco.MjModel) -> None:
        # The parent's constructor would simplify the model.
        self._model, self._data = model, mujoco.MjData(model)
        self._gl = mujoco.GLContext(1, 1)
        atexit.register(self._gl.free)
        while cameras._retired:
            self._gl.make_current()
            for part in reversed(cameras._retired.pop()):
                part.free()
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        weakref.finalize(self, cameras._retired.append, (self._gl, self._context))
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + model.nsite)
        self._options = mujoco.MjvOption()
        self._options.geomgroup = SHOWN_GROUPS
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._size = (0, 0)
        self._has_stove = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_SITE, f"{_STOVE}_burner") >= 0

    def _arrange(self, pose: Floats) -> None:
        super()._arrange(pose)
        if self._has_stove:  # Its burner glows while it is on.
            lit = self._data.joint(f"{_STOVE}_button").qpos[0] >= _LIT_FROM
            self._model.site(f"{_STOVE}_burner").rgba[3] = lit

    def textures_changed(self) -> None:
        """Do nothing, since no backgrounds are kept."""

    def _save_shading(self, viewport: mujoco.MjrRect) -> None:
        """Keep upstream's order of drawing."""
