"""Makers' robot models, read from the wheels that hold them."""

from pathlib import PurePath

import mujoco

from roboproctor.sim.mujoco.meshes import coarsen
from roboproctor.sim.mujoco.scenery import upstream_spec


def stripped(package: str, path: str, cell: float) -> mujoco.MjSpec:
    """Its bodies, joints and primitive shapes. Meshes are only drawn, with vertices `cell` metres apart."""
    spec = upstream_spec(package, path)
    hulls = [g for g in spec.geoms if g.type == mujoco.mjtGeom.mjGEOM_MESH and (g.contype or g.conaffinity)]
    for part in [*spec.sensors, *spec.keys, *spec.cameras, *spec.lights, *spec.sites, *hulls]:
        spec.delete(part)
    drawn = {geom.meshname for geom in spec.geoms}
    for mesh in list(spec.meshes):
        mesh.name = mesh.name or PurePath(mesh.file).stem
        if mesh.name not in drawn:
            spec.delete(mesh)
    coarsen(spec, cell)
    return spec
