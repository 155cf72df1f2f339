"""Coarser meshes, since triangles are what a software renderer spends its time on."""

import copy

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.sim import rotations
from roboproctor.sim.world import Floats

FEW_FACES = 1000
CELLS_ACROSS, LARGEST_CELL = 20, 0.02


def for_drawing(model: mujoco.MjModel) -> mujoco.MjModel:
    """A copy whose dense meshes have fewer triangles. It is of no use for physics."""
    drawn = copy.copy(model)
    shown = (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH) & mujoco.MjvOption().geomgroup[
        model.geom_group.clip(0, mujoco.mjNGROUP - 1)
    ].astype(bool)
    for mesh in np.unique(model.geom_dataid[shown]):
        if model.mesh_facenum[mesh] > FEW_FACES:
            _thin_out(drawn, mesh)
    return drawn


def _thin_out(model: mujoco.MjModel, mesh: int) -> None:
    """In place. The faces that are left keep their corners' normals and texture coordinates."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    own = slice(model.mesh_faceadr[mesh], model.mesh_faceadr[mesh] + model.mesh_facenum[mesh])
    faces = model.mesh_face[own]
    cell = min(LARGEST_CELL, np.ptp(vertices, axis=0).max() / CELLS_ACROSS)
    cluster, middles = _clusters(vertices, cell)
    kept = _distinct(cluster[faces])
    vertices[:] = _on_surface(middles, vertices[faces], cluster[faces], cell)[cluster]
    for corners in (model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord):
        corners[own][: len(kept)] = corners[own][kept]
    model.mesh_facenum[mesh] = len(kept)


def _on_surface(middles: Floats, corners: Floats, clusters: NDArray[np.intp], cell: float) -> Floats:
    """Move each of `middles` (n, 3) to where the planes of its faces best meet, which keeps edges sharp.

    `corners` (m, 3, 3) are the faces' points, and `clusters` (m, 3) their indices into `middles`.
    """
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).astype(float)
    areas = np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    planes = np.column_stack([normals, (normals * corners[:, 0]).sum(axis=1)]) / areas
    terms = (normals[:, :, None] * planes[:, None]).reshape(-1, 12)
    sums = np.column_stack(
        [np.bincount(clusters.ravel(), term.repeat(3), len(middles)) for term in terms.T]
    ).reshape(-1, 3, 4)
    bends, pulls = sums[..., :3], sums[..., 3:]
    # Along a flat face any point would do, so a weak spring holds it to the middle.
    spring = (0.01 * np.trace(bends, axis1=1, axis2=2) + 1e-30)[:, None, None] * np.eye(3)
    shifts = np.linalg.solve(bends + spring, pulls - bends @ middles[..., None])[..., 0]
    return np.asarray(middles + shifts.clip(-cell / 2, cell / 2))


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
