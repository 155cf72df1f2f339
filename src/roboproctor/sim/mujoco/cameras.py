"""Colour, metric depth and calibration from a MuJoCo model's cameras, at speed on a CPU."""

import atexit
import copy
import weakref

import mujoco
import numpy as np

from roboproctor.sim.mujoco.backgrounds import Backgrounds
from roboproctor.sim.mujoco.drawing import for_drawing, upload
from roboproctor.sim.mujoco.scene_slots import SceneSlots
from roboproctor.sim.world import CameraImage, Floats

OPENCV_FROM_OPENGL = np.diag([1.0, -1.0, -1.0])
LARGEST_TEXTURE = 512

_retired: list[tuple["mujoco.GLContext", mujoco.MjrContext]] = []
"""Freeing either harms whichever context is current, so the garbage collector may not choose the moment."""


def read_pose(data: mujoco.MjData) -> Floats:
    """Return all that decides how a scene looks: `qpos`, then mocap positions and quaternions."""
    return np.concatenate([data.qpos, data.mocap_pos.ravel(), data.mocap_quat.ravel()])


class Cameras:
    """Renders poses on an MjData of its own, so that it never waits for physics or disturbs it."""

    def __init__(self, model: mujoco.MjModel) -> None:
        # Shadows and multisampling take nine tenths of a software renderer's time, and triangles come next.
        quality = model.vis.quality
        quality.shadowsize, quality.offsamples = 0, 0
        quality.numslices, quality.numstacks, quality.numquads = 20, 10, 1
        self._model = model
        self._data = mujoco.MjData(model)
        self._gl = mujoco.GLContext(1, 1)
        atexit.register(self._gl.free)  # Before MuJoCo shuts EGL down.
        while _retired:
            self._gl.make_current()  # It has nothing to lose yet.
            for part in reversed(_retired.pop()):
                part.free()
        self._gl.make_current()
        drawn, meshes = copy.copy(model), for_drawing(model)
        drawn.mesh_facenum[list(meshes)] = 0
        _shrink_textures(drawn)
        self._context = mujoco.MjrContext(drawn, mujoco.mjtFontScale.mjFONTSCALE_50)
        upload(meshes, model, self._context)
        weakref.finalize(self, _retired.append, (self._gl, self._context))
        self._context.readDepthMap = mujoco.mjtDepthMap.mjDEPTH_ZEROFAR
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + model.nsite + 1000)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = False
        self._scene.flags[mujoco.mjtRndFlag.mjRND_REFLECTION] = False
        self._slots = SceneSlots(self._scene)
        self._backgrounds = Backgrounds(model, self._slots, self._context)
        self._planes = int((model.geom_type == mujoco.mjtGeom.mjGEOM_PLANE).sum())
        self._options = mujoco.MjvOption()
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._size = (0, 0)

    def render(self, pose: Floats, camera: str, width: int, height: int, depth: bool) -> CameraImage:
        """Render one camera's picture of a vector from `read_pose`, with depth if asked."""
        self._arrange(pose)
        self._camera.fixedcamid = self._model.camera(camera).id
        # MuJoCo centres an infinite floor on the scene's camera, which would still be the last picture's.
        mujoco.mjv_updateCamera(self._model, self._data, self._camera, self._scene)
        mujoco.mjv_updateScene(
            self._model,
            self._data,
            self._options,
            None,
            self._camera,
            mujoco.mjtCatBit.mjCAT_ALL,
            self._scene,
        )
        self._gl.make_current()
        if self._size != (width, height):
            self._size = (width, height)
            mujoco.mjr_resizeOffscreen(width, height, self._context)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)
        viewport = mujoco.MjrRect(0, 0, width, height)
        rgb = np.empty((height, width, 3), np.uint8)
        nearness = np.empty((height, width), np.float32) if depth else None
        self._save_shading(viewport)
        mujoco.mjr_render(viewport, self._scene, self._context)
        mujoco.mjr_readPixels(rgb, nearness, viewport, self._context)

        lens = self._scene.camera[0]
        near, far = lens.frustum_near, lens.frustum_far
        metres = None if nearness is None else near * far / (near + nearness[::-1] * (far - near))
        return CameraImage(rgb[::-1], metres, self._intrinsics(width, height), self._extrinsics())

    def textures_changed(self) -> None:
        """Take note that a texture was uploaded to this renderer's context."""
        self._backgrounds.forget()

    def _arrange(self, pose: Floats) -> None:
        model, data = self._model, self._data
        data.qpos, data.mocap_pos.flat, data.mocap_quat.flat = np.split(
            pose, [model.nq, model.nq + 3 * model.nmocap]
        )
        for place in (
            mujoco.mj_kinematics,
            mujoco.mj_comPos,
            mujoco.mj_camlight,
            mujoco.mj_flex,
            mujoco.mj_tendon,
        ):
            place(model, data)

    def _save_shading(self, viewport: mujoco.MjrRect) -> None:
        """Rearrange the scene so that the same picture takes less shading."""
        has_background = self._backgrounds.substitute(self._camera.fixedcamid, viewport)
        self._scene.flags[mujoco.mjtRndFlag.mjRND_SKYBOX] = not has_background
        if not has_background:
            self._slots.move_planes_to_end(self._planes)

    def _intrinsics(self, width: int, height: int) -> Floats:
        """Return K, (3, 3), from the frustum that was drawn, which holds however a lens was declared."""
        lens = self._scene.camera[0]
        tall = lens.frustum_top - lens.frustum_bottom
        wide = 2 * lens.frustum_width or tall * width / height
        fx, fy = lens.frustum_near * width / wide, lens.frustum_near * height / tall
        cx = width * (0.5 - lens.frustum_center / wide) - 0.5
        cy = height * lens.frustum_top / tall - 0.5
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def _extrinsics(self) -> Floats:
        camera = self._data.camera(self._camera.fixedcamid)
        pose = np.eye(4)
        pose[:3, :3] = camera.xmat.reshape(3, 3) @ OPENCV_FROM_OPENGL
        pose[:3, 3] = camera.xpos
        return pose


def _shrink_textures(model: mujoco.MjModel) -> None:
    """Halve large textures in place, since their mipmaps take most of a software renderer's start."""
    for index, channels in enumerate(model.tex_nchannel):
        data = model.tex_data[model.tex_adr[index] :]
        while (width := model.tex_width[index]) > LARGEST_TEXTURE:
            height = model.tex_height[index]
            sides = 6 if height == 6 * width else 1  # A cube's are stacked, and must stay square.
            pixels = data[: height * width * channels].reshape(sides, -1, width, channels)
            if (rows := pixels.shape[1] // 2) == 0:
                break
            quarters = [pixels[:, y : 2 * rows : 2, x : width // 2 * 2 : 2] for y in (0, 1) for x in (0, 1)]
            halved = (np.sum(quarters, axis=0, dtype=np.uint16) + 2) // 4
            data[: halved.size] = halved.ravel()
            model.tex_height[index], model.tex_width[index] = sides * rows, width // 2


def look_at(
    position: tuple[float, ...], target: tuple[float, ...], up: tuple[float, ...] = (0, 0, 1)
) -> Floats:
    """Return the quaternion (w, x, y, z) of a MuJoCo camera at `position` that faces `target`."""
    back = np.subtract(position, target, dtype=float)
    right = np.cross(up, back)
    axes = np.column_stack([right, np.cross(back, right), back])
    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, (axes / np.linalg.norm(axes, axis=0)).ravel())
    return quaternion
