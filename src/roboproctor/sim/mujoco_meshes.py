"""Coarser meshes, since triangles are what a software renderer spends its time on."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.sim import rotations
from roboproctor.sim.world import Floats


def coarsen(spec: mujoco.MjSpec, cell: float) -> None:
    """Merge each mesh's vertices within cubes of `cell` metres. For meshes that are only drawn.

    Afterwards the spec reads no files, so it also compiles quickly.
    """
    model = spec.copy().compile()
    for mesh in spec.meshes:
        built = model.mesh(mesh.name)
        vertices = model.mesh_vert[built.vertadr[0] :][: built.vertnum[0]]
        faces = model.mesh_face[built.faceadr[0] :][: built.facenum[0]]
        # The compiler has centred it, and turned it onto its principal axes.
        vertices = vertices @ rotations.as_matrix(model.mesh_quat[built.id]).T + model.mesh_pos[built.id]
        vertices, faces = _clustered(vertices, faces, min(cell, np.ptp(vertices, axis=0).max() / 6))
        mesh.file, mesh.scale, mesh.inertia = "", (1, 1, 1), mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        mesh.uservert, mesh.userface = vertices.ravel(), faces.ravel()


def _clustered(vertices: Floats, faces: NDArray[np.int32], cell: float) -> tuple[Floats, NDArray[np.intp]]:
    """`vertices` are (n, 3), and `faces` (m, 3) indices into them."""
    cubes = ((vertices - vertices.min(axis=0)) / cell).astype(np.int64) @ (1 << 40, 1 << 20, 1)
    _, cluster, counts = np.unique(cubes, return_inverse=True, return_counts=True)
    middles = np.column_stack([np.bincount(cluster, axis) / counts for axis in vertices.T])
    merged = cluster[faces]
    merged = merged[(merged != np.roll(merged, 1, axis=1)).all(axis=1)]
    # Duplicates go, but not the two sides of what has become a sheet.
    lowest_first = np.take_along_axis(merged, (merged.argmin(axis=1)[:, None] + range(3)) % 3, axis=1)
    return middles, np.unique(lowest_first, axis=0)
