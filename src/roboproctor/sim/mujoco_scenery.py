"""What we add to an upstream model before it is compiled: cameras, and markers for goals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import mujoco

from roboproctor.sim.mujoco_cameras import look_at

Point = tuple[float, ...]
GREEN = (0.0, 0.8, 0.1, 1.0)


@dataclass(frozen=True)
class Camera:
    """`position`, `target` and `up` are in the frame of `body`. `shows` goes into the brief.

    Attributes:
        fovy: The vertical field of view, in degrees.
        follows: Whether it goes along with `body` without turning, as for a robot that walks.
    """

    shows: str
    position: Point
    target: Point
    fovy: float = 45.0
    body: str = "world"
    up: Point = (0, 0, 1)
    follows: bool = False


def add_cameras(spec: mujoco.MjSpec, cameras: Mapping[str, Camera]) -> dict[str, str]:
    """Returns what each shows, as `MujocoWorld` takes it. One that has the same name is renamed."""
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


def add_marker(
    spec: mujoco.MjSpec, name: str, position: Any, radius: float, *, flat: bool, colour: Point = GREEN
) -> None:
    """A disc or a ball that nothing collides with. `state` lists it under `markers`."""
    spec.worldbody.add_site(
        name=name,
        pos=position,
        type=mujoco.mjtGeom.mjGEOM_CYLINDER if flat else mujoco.mjtGeom.mjGEOM_SPHERE,
        size=(radius, 0.0005, 0) if flat else (radius, 0, 0),
        rgba=colour,
        group=0,
    )
