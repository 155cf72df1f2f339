"""PyBullet helpers: add props to a simulation, and render camera images in a process of their own."""

import math
import multiprocessing
import os
from collections.abc import Iterable
from contextlib import suppress
from importlib import metadata
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
import pybullet
import pybullet_data
from pybullet_utils.bullet_client import BulletClient

from roboproctor.sim.world import CameraImage, Floats
from roboproctor.suites.pyflyt.props import Prop

NEAR, FAR = 0.02, 60.0
"""The distances of the cameras' clipping planes, in metres."""
DRONE_URDF = str(metadata.distribution("pyflyt").locate_file("PyFlyt/models/vehicles/cf2x/cf2x.urdf"))


def to_xyzw(quaternion: Floats) -> Floats:
    """Reorder a quaternion from (w, x, y, z) to PyBullet's (x, y, z, w)."""
    return np.roll(quaternion, -1)


def add_props(client: Any, props: Iterable[Prop]) -> dict[int, str]:
    """Add each shape of each prop to a PyBullet client, as a fixed body.

    Returns:
        The name of the prop that each new body belongs to, by the body's id.
    """
    names = {}
    for prop in props:
        for shape in prop.shapes:
            kind = pybullet.GEOM_BOX if shape.kind == "box" else pybullet.GEOM_SPHERE
            size = {"halfExtents": shape.half_size, "radius": shape.half_size[0]}
            collision = client.createCollisionShape(kind, **size) if prop.solid else -1
            visual = client.createVisualShape(kind, rgbaColor=prop.colour, **size)
            position, quaternion = prop.shape_position(shape), to_xyzw(prop.quaternion)
            body = client.createMultiBody(0, collision, visual, position, quaternion)
            names[body] = prop.name
    return names


def camera_pose(position: Any, target: Any, up: Any = (0, 0, 1)) -> Floats:
    """Return the pose of a camera at `position` that looks at `target`. All three vectors are (3,).

    Returns:
        `world_from_camera`, (4, 4), with OpenCV's axes: x right, y down and z forward.
    """
    ahead = np.subtract(target, position, dtype=float)
    right = np.cross(ahead, up)
    axes = np.column_stack([right, np.cross(ahead, right), ahead])
    return np.vstack([np.column_stack([axes / np.linalg.norm(axes, axis=0), position]), (0, 0, 0, 1)])


class BulletRenderer:
    """Draws the scene in a second simulation, so that it never waits for the physics or disturbs it."""

    def __init__(self, props: Iterable[Prop]) -> None:
        self._client = BulletClient(pybullet.DIRECT)
        self._client.loadURDF(f"{pybullet_data.getDataPath()}/plane.urdf")
        add_props(self._client, props)
        self._drone = self._client.loadURDF(DRONE_URDF)

    def render(
        self, pose: Floats, world_from_camera: Floats, fovy: float, width: int, height: int, depth: bool
    ) -> CameraImage:
        """Draw one image with PyBullet's software renderer.

        Args:
            pose: The drone's position and quaternion (w first), (7,) in the world frame.
            world_from_camera: The camera's pose, (4, 4), as `camera_pose` returns it.
            fovy: The vertical field of view, in degrees.
            width, height: The size of the image, in pixels.
            depth: Whether to return a depth image too.
        """
        self._client.resetBasePositionAndOrientation(self._drone, pose[:3], to_xyzw(pose[3:]))
        # OpenGL's cameras have y up and look along -z.
        view = np.diag([1.0, -1, -1, 1]) @ np.linalg.inv(world_from_camera)
        projection = self._client.computeProjectionMatrixFOV(fovy, width / height, NEAR, FAR)
        _, _, colours, buffer, _ = self._client.getCameraImage(
            width,
            height,
            view.T.ravel(),
            projection,
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
        )
        rgb = np.asarray(colours, np.uint8).reshape(height, width, 4)[..., :3]
        metres = NEAR * FAR / (FAR - (FAR - NEAR) * np.reshape(buffer, (height, width))) if depth else None
        focal = height / 2 / math.tan(math.radians(fovy) / 2)
        # The software renderer samples the lower left corner of each pixel, not its middle.
        intrinsics = np.array([[focal, 0, width / 2], [0, focal, height / 2 - 1], [0, 0, 1]])
        return CameraImage(
            rgb, None if metres is None else metres.astype(np.float32), intrinsics, world_from_camera
        )


class BulletRendererProcess:
    """Runs a `BulletRenderer` in a child process.

    PyBullet holds Python's global interpreter lock while it draws, so in this process it would stall a
    real-time clock.
    """

    def __init__(self, props: Iterable[Prop]) -> None:
        self._pipe, child_end = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(
            target=_serve, args=(child_end, props), daemon=True
        ).start()
        child_end.close()

    def render(self, *arguments: Any) -> CameraImage:
        """Call `BulletRenderer.render` in the child, and wait for the image."""
        self._pipe.send(arguments)
        image: CameraImage = self._pipe.recv()
        return image


def _serve(pipe: Connection, props: Iterable[Prop]) -> None:
    """Answer render requests until the parent closes the pipe."""
    # Close every other inherited file, or the parent's peers would never notice that it has gone.
    os.closerange(3, pipe.fileno())
    os.closerange(pipe.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    renderer = BulletRenderer(props)
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(renderer.render(*pipe.recv()))
