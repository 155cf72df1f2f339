"""Coarse meshes for a model that is compiled for every scene. Cameras still draw the whole ones."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.sim import rotations
from roboproctor.sim.world import Floats

_wholes: dict[tuple[str, bytes], tuple[NDArray[np.float32], NDArray[np.int32]]] = {}
"""What `coarsen` replaced, in its file's frame, by the mesh's name and the faces that it was left with."""


def whole_mesh(model: mujoco.MjModel, mesh: int) -> tuple[NDArray[np.float32], NDArray[np.int32], bool]:
    """Return a mesh as it was before any `coarsen`.

    Returns:
        Its vertices (n, 3) in its own frame, its faces (m, 3), and whether it had been coarsened.
    """
    faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    name, left = model.mesh(mesh).name, faces.tobytes()
    for start in range(len(name)):  # Attaching a spec puts a prefix before its names.
        if whole := _wholes.get((name[start:], left)):
            vertices = (whole[0] - model.mesh_pos[mesh]) @ rotations.as_matrix(model.mesh_quat[mesh])
            return vertices.astype(np.float32), whole[1], True
    return model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]], faces, False


def coarsen(spec: mujoco.MjSpec, cell: float) -> None:
    """Merge each mesh's vertices within cubes of `cell` metres. For meshes that nothing collides with.

    Afterwards the spec reads no files and compiles quickly. A body with no inertia of its own takes its mass
    from the coarse mesh, so a change here changes physics.
    """
    model = spec.copy().compile()
    for mesh in spec.meshes:
        built = model.mesh(mesh.name)
        vertices = model.mesh_vert[built.vertadr[0] :][: built.vertnum[0]]
        faces = model.mesh_face[built.faceadr[0] :][: built.facenum[0]]
        # The compiler has centred it, and turned it onto its principal axes.
        vertices = vertices @ rotations.as_matrix(model.mesh_quat[built.id]).T + model.mesh_pos[built.id]
        whole = vertices.astype(np.float32), faces.copy()
        vertices, faces = _clustered(vertices, faces, min(cell, np.ptp(vertices, axis=0).max() / 6))
        _wholes[mesh.name, faces.astype(np.int32).tobytes()] = whole
        mesh.file, mesh.scale, mesh.inertia = "", (1, 1, 1), mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL
        mesh.uservert, mesh.userface = vertices.ravel(), faces.ravel()


def _clustered(vertices: Floats, faces: NDArray[np.int32], cell: float) -> tuple[Floats, NDArray[np.intp]]:
    """Merge the `vertices` (n, 3) in each cube, and return the new vertices and `faces` (m, 3)."""
    cluster, middles = _clusters(vertices, cell)
    return middles, _lowest_first(cluster[faces][_distinct(cluster[faces])])


def _clusters(vertices: Floats, cell: float) -> tuple[NDArray[np.intp], Floats]:
    """Each vertex's cube, as an index into the cubes' mean points."""
    cubes = ((vertices - vertices.min(axis=0)) / cell).astype(np.int64) @ (1 << 40, 1 << 20, 1)
    _, cluster, counts = np.unique(cubes, return_inverse=True, return_counts=True)
    return cluster, np.column_stack([np.bincount(cluster, axis) / counts for axis in vertices.T])


def _distinct(faces: NDArray[np.intp]) -> NDArray[np.intp]:
    """The indices of the faces that still have three corners, less duplicates. A sheet keeps both sides."""
    whole = np.flatnonzero((faces != np.roll(faces, 1, axis=1)).all(axis=1))
    _, first = np.unique(_lowest_first(faces[whole]) @ (1 << 42, 1 << 21, 1), return_index=True)
    return whole[first]


def _lowest_first(faces: NDArray[np.intp]) -> NDArray[np.intp]:
    return np.take_along_axis(faces, (faces.argmin(axis=1)[:, None] + range(3)) % 3, axis=1)
