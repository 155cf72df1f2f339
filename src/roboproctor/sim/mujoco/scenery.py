"""Add cameras, goal markers and backdrops to a MuJoCo model before it is compiled."""

from collections.abc import Mapping
from importlib import metadata

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from roboproctor.sim import rotations
from roboproctor.sim.camera import Camera as Camera
from roboproctor.sim.camera import Point as Point
from roboproctor.sim.mujoco.cameras import look_at

GREEN = (0.0, 0.8, 0.1, 1.0)


def add_cameras(spec: mujoco.MjSpec, cameras: Mapping[str, Camera]) -> dict[str, str]:
    """Add cameras to a model, and return what each shows, as `MujocoWorld` takes it.

    A camera of the model that has one of the same names is renamed.
    """
    for name, camera in cameras.items():
        if old := spec.camera(name):
            old.name = f"upstream_{name}"
        spec.body(camera.body).add_camera(
            name=name,
            pos=camera.position,
            quat=look_at(camera.position, camera.target, camera.up),
            fovy=camera.fovy,
            mode=mujoco.mjtCamLight.mjCAMLIGHT_TRACK
            if camera.follows
            else mujoco.mjtCamLight.mjCAMLIGHT_FIXED,
        )
    return {name: camera.shows for name, camera in cameras.items()}


def wrist_camera(spec: mujoco.MjSpec, tip: str) -> Camera:
    """Make a camera behind and beside the site `tip`, whose z axis points out along the fingers."""
    site = spec.site(tip)
    axes = rotations.as_matrix(site.quat / np.linalg.norm(site.quat))
    return Camera(
        "On the wrist, looking past the tip.",
        position=tuple(site.pos + axes @ (0, 0.085, -0.095)),
        target=tuple(site.pos + axes @ (0, 0.015, 0.05)),
        fovy=75,
        body=site.parent.name,
        up=tuple(axes[:, 1]),
    )


def add_marker(
    spec: mujoco.MjSpec, name: str, shape: str, size: Point, colour: Point = GREEN
) -> mujoco.MjsBody:
    """Add a marker: a mocap body that is drawn and collides with nothing. Each scene can place it.

    `shape`, `size` and `colour` are as for `add_shape`.
    """
    body = spec.worldbody.add_body(name=name, mocap=True)
    add_shape(body, shape, size, colour)
    return body


def add_shape(body: mujoco.MjsBody, shape: str, size: Point, colour: Point, at: Point = (0, 0, 0)) -> None:
    """Add a geom that is drawn, and has no mass or contacts.

    Args:
        body: The body that it belongs to.
        shape: A MuJoCo geom type, such as "sphere" or "box".
        size: MuJoCo's sizes for that type, in metres.
        colour: Red, green, blue and opacity, from 0 to 1.
        at: Its position in the body's frame, in metres.
    """
    kind = getattr(mujoco.mjtGeom, f"mjGEOM_{shape.upper()}")
    size = (*size, 0, 0)[:3]
    body.add_geom(type=kind, size=size, pos=at, rgba=colour, group=1, contype=0, conaffinity=0, density=0)


def set_backdrop(spec: mujoco.MjSpec) -> None:
    """Give a model a plain blue-grey sky, in place of its own."""
    for old in [one for one in spec.textures if one.type == mujoco.mjtTexture.mjTEXTURE_SKYBOX]:
        spec.delete(old)
    spec.add_texture(
        type=mujoco.mjtTexture.mjTEXTURE_SKYBOX,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_GRADIENT,
        rgb1=(0.3, 0.36, 0.45),
        rgb2=(0.16, 0.19, 0.25),
        width=32,
        height=192,
    )


def tile_floor(spec: mujoco.MjSpec, geom: str) -> None:
    """Give a plane grey squares, against which things and motion show."""
    spec.add_texture(
        name="tiles",
        type=mujoco.mjtTexture.mjTEXTURE_2D,
        builtin=mujoco.mjtBuiltin.mjBUILTIN_CHECKER,
        rgb1=(0.27, 0.29, 0.32),
        rgb2=(0.32, 0.34, 0.37),
        width=128,
        height=128,
    )
    material = spec.add_material(name="tiles", texuniform=True, texrepeat=(2, 2), specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "tiles"
    spec.geom(geom).material, spec.geom(geom).rgba = "tiles", (0.5, 0.5, 0.5, 1)


def set_pose(
    data: mujoco.MjData, body: str, position: ArrayLike, quaternion: ArrayLike = (1, 0, 0, 0)
) -> None:
    """Set the pose of a free or a mocap body: a position (3,) in metres, and a quaternion with w first."""
    found = data.model.body(body)
    if found.mocapid[0] >= 0:
        data.mocap_pos[found.mocapid[0]], data.mocap_quat[found.mocapid[0]] = position, quaternion
    else:
        data.joint(found.jntadr[0]).qpos = np.concatenate([position, quaternion])


def upstream_spec(package: str, path: str) -> mujoco.MjSpec:
    """Load the model at `path` in an installed package's files, without importing the package."""
    return mujoco.MjSpec.from_file(str(metadata.distribution(package).locate_file(path)))
