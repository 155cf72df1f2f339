"""Props and cameras in PyBullet."""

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
DRONE = str(metadata.distribution("pyflyt").locate_file("PyFlyt/models/vehicles/cf2x/cf2x.urdf"))


def xyzw(quaternion: Floats) -> Floats:
    return np.roll(quaternion, -1)


def add_props(client: Any, props: Iterable[Prop]) -> dict[int, str]:
    """Returns the name of the prop that each new body belongs to."""
    names = {}
    for prop in props:
        for shape in prop.shapes:
            kind = pybullet.GEOM_BOX if shape.kind == "box" else pybullet.GEOM_SPHERE
            size = {"halfExtents": shape.half_size, "radius": shape.half_size[0]}
            solid = client.createCollisionShape(kind, **size) if prop.solid else -1
            drawn = client.createVisualShape(kind, rgbaColor=prop.colour, **size)
            names[client.createMultiBody(0, solid, drawn, prop.place_of(shape), xyzw(prop.quaternion))] = (
                prop.name
            )
    return names


def looking(position: Any, target: Any, up: Any = (0, 0, 1)) -> Floats:
    """`world_from_camera`, (4, 4), as OpenCV has it."""
    ahead = np.subtract(target, position, dtype=float)
    right = np.cross(ahead, up)
    axes = np.column_stack([right, np.cross(ahead, right), ahead])
    return np.vstack([np.column_stack([axes / np.linalg.norm(axes, axis=0), position]), (0, 0, 0, 1)])


class Renderer:
    """Renders in a simulator of its own, so that it never waits for physics or disturbs it."""

    def __init__(self, props: Iterable[Prop]) -> None:
        self._client = BulletClient(pybullet.DIRECT)
        self._client.loadURDF(f"{pybullet_data.getDataPath()}/plane.urdf")
        add_props(self._client, props)
        self._drone = self._client.loadURDF(DRONE)

    def render(
        self, pose: Floats, camera: Floats, fovy: float, width: int, height: int, depth: bool
    ) -> CameraImage:
        """`pose` is the drone's position and quaternion, and `camera` is `world_from_camera`."""
        self._client.resetBasePositionAndOrientation(self._drone, pose[:3], xyzw(pose[3:]))
        view = np.diag([1.0, -1, -1, 1]) @ np.linalg.inv(camera)
        lens = self._client.computeProjectionMatrixFOV(fovy, width / height, NEAR, FAR)
        _, _, colours, buffer, _ = self._client.getCameraImage(
            width,
            height,
            view.T.ravel(),
            lens,
            renderer=pybullet.ER_TINY_RENDERER,
            flags=pybullet.ER_NO_SEGMENTATION_MASK,
        )
        rgb = np.asarray(colours, np.uint8).reshape(height, width, 4)[..., :3]
        metres = NEAR * FAR / (FAR - (FAR - NEAR) * np.reshape(buffer, (height, width))) if depth else None
        focal = height / 2 / math.tan(math.radians(fovy) / 2)
        # Its software renderer samples the lower left corner of each pixel, and not the middle.
        matrix = np.array([[focal, 0, width / 2], [0, focal, height / 2 - 1], [0, 0, 1]])
        return CameraImage(rgb, None if metres is None else metres.astype(np.float32), matrix, camera)


class RendererProcess:
    """A `Renderer` in a child process. PyBullet keeps Python's lock while it draws, and so stalls a clock."""

    def __init__(self, props: Iterable[Prop]) -> None:
        self._pipe, theirs = multiprocessing.Pipe()
        multiprocessing.get_context("fork").Process(target=_serve, args=(theirs, props), daemon=True).start()
        theirs.close()

    def render(self, *arguments: Any) -> CameraImage:
        self._pipe.send(arguments)
        view: CameraImage = self._pipe.recv()
        return view


def _serve(pipe: Connection, props: Iterable[Prop]) -> None:
    """Until the parent has gone. Its other files are closed here, so that their peers notice that too."""
    os.closerange(3, pipe.fileno())
    os.closerange(pipe.fileno() + 1, os.sysconf("SC_OPEN_MAX"))
    studio = Renderer(props)
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send(studio.render(*pipe.recv()))
