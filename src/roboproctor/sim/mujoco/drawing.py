"""What cameras draw in place of dense meshes, since a software renderer pays for every triangle."""

import hashlib
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from roboproctor.host.paths import mesh_cache
from roboproctor.sim import rotations
from roboproctor.sim.mujoco import decimation
from roboproctor.sim.mujoco.decimation import Indices
from roboproctor.sim.mujoco.meshes import whole_mesh
from roboproctor.sim.world import Floats

FEW_FACES = 300
"""A body with no more is drawn as it is."""
LENGTHS, TOLERANCES = (0.07, 0.25, 1.0), (0.0005, 0.0015, 0.003)
"""In metres: the tolerance for a mesh of each length. Others are interpolated."""
_CREASE = 0.75
"""The least cosine between two faces that are shaded as one curved surface."""
_METHOD = b"3"
"""Part of the cache's keys. Raise it when the same mesh would give other triangles."""

Triangles = NDArray[np.float32]
"""(faces, 3, 8): each corner's position and normal in the mesh's frame, and its texture coordinates."""


class _Part(NamedTuple):
    """A mesh, with its (3, 3) axes and its origin in the frame of a body that shows it."""

    vertices: NDArray[np.float32]
    faces: NDArray[np.int32]
    texture: NDArray[np.float32]
    """(faces, 3, 2), or empty if no texture is laid on by coordinates."""
    axes: Floats
    origin: Floats


def for_drawing(model: mujoco.MjModel) -> dict[int, Triangles]:
    """Return decimated triangles for the dense meshes of a model, by mesh id. The model is not changed."""
    drawn: dict[int, Triangles] = {}
    for parts in _assemblies(model):
        drawn.update(zip(parts, _remembered(list(parts.values())), strict=True))
    return drawn


def upload(meshes: Mapping[int, Triangles], model: mujoco.MjModel, context: "mujoco.MjrContext") -> None:
    """Replace meshes of `model` in the current `context`."""
    if not meshes:
        return
    # MuJoCo uploads only from a model, and the scene's may have too little room.
    carrier = _carrier(max(meshes) + 1, max(map(len, meshes.values())))
    for name in ("vertadr", "normaladr", "faceadr"):
        getattr(carrier, f"mesh_{name}")[:] = 0
    for corners in (carrier.mesh_face, carrier.mesh_facenormal, carrier.mesh_facetexcoord):
        corners.flat = np.arange(corners.size)
    for mesh, triangles in meshes.items():
        position, normal, texture = np.split(triangles.reshape(-1, 8), [3, 6], axis=1)
        carrier.mesh_vert[: len(position)], carrier.mesh_normal[: len(position)] = position, normal
        carrier.mesh_texcoord[: len(position)] = texture
        carrier.mesh_facenum[mesh] = len(triangles)
        carrier.mesh_texcoordadr[mesh] = min(0, model.mesh_texcoordadr[mesh])
        mujoco.mjr_uploadMesh(carrier, context, mesh)


def _carrier(meshes: int, faces: int) -> mujoco.MjModel:
    """A model with that many meshes, and room for that many faces that share no corners."""
    spec, scatter = mujoco.MjSpec(), np.random.default_rng(0)
    for index in range(meshes):
        corners = 3 * max(2, faces * (index == 0))
        spec.add_mesh(
            name=str(index),
            uservert=scatter.random(3 * corners).tolist(),
            usertexcoord=[0.0] * (2 * corners),
            userface=list(range(corners)),
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        )
    return spec.compile()


def _assemblies(model: mujoco.MjModel) -> Iterator[dict[int, _Part]]:
    """Yield the meshes to decimate together, by id. One body's often share seams, which must stay shut."""
    groups = np.flatnonzero(mujoco.MjvOption().geomgroup)
    shown = np.isin(model.geom_group.clip(0, mujoco.mjNGROUP - 1), groups)
    geoms = np.flatnonzero(shown & (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH))
    textured = {
        model.geom_dataid[geom]
        for geom in geoms
        if (material := model.geom_matid[geom]) >= 0 and model.mat_texid[material].max() >= 0
    }
    bodies: dict[int, dict[int, _Part]] = defaultdict(dict)
    restored = set()
    for mesh, first in zip(*np.unique(model.geom_dataid[geoms], return_index=True), strict=True):
        geom = geoms[first]
        vertices, faces, coarsened = whole_mesh(model, mesh)
        texture = np.empty((0, 3, 2), np.float32)
        if mesh in textured and model.mesh_texcoordadr[mesh] >= 0 and not coarsened:
            corners = model.mesh_facetexcoord[model.mesh_faceadr[mesh] :][: len(faces)]
            texture = model.mesh_texcoord[model.mesh_texcoordadr[mesh] + corners]
        place = rotations.as_matrix(model.geom_quat[geom]), model.geom_pos[geom]
        bodies[model.geom_bodyid[geom]][int(mesh)] = _Part(vertices, faces, texture, *place)
        if coarsened:
            restored.add(model.geom_bodyid[geom])
    for body, parts in bodies.items():
        if body in restored or sum(len(part.faces) for part in parts.values()) > FEW_FACES:
            yield parts


def _remembered(parts: Sequence[_Part]) -> list[Triangles]:
    """Return `_decimated` through a cache on disk. A robot takes seconds, in every attempt's process."""
    key = hashlib.sha256(_METHOD + repr((LENGTHS, TOLERANCES)).encode())
    for array in (array for part in parts for array in part):
        key.update(repr((array.shape, zlib.crc32(array.tobytes()))).encode())  # A checksum is quick.
    file = mesh_cache() / f"{key.hexdigest()[:32]}.npz"
    with (
        suppress(OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile),
        file.open("rb") as opened,
        np.load(opened) as stored,
    ):
        return [stored[f"arr_{index}"] for index in range(len(parts))]
    made = _decimated(parts)
    with suppress(OSError):  # With no cache it is only slower.
        file.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=file.parent) as drafts:
            np.savez(Path(drafts, file.name), *made)
            Path(drafts, file.name).replace(file)
    return made


def _decimated(parts: Sequence[_Part]) -> list[Triangles]:
    counts = [len(part.vertices) for part in parts]
    points = np.vstack([_turned(part.vertices, part.axes) + part.origin for part in parts])
    unwelded = np.vstack([part.faces + sum(counts[:index]) for index, part in enumerate(parts)])
    owner = np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts])
    lengths = np.array([np.ptp(part.vertices, axis=0).max() for part in parts], float)
    # Each mesh was rounded in a frame of its own, so a vertex that two share differs in its last bits.
    welded = decimation.weld(np.round(points * 1e6))
    tolerance = np.full(len(points), np.inf)
    np.minimum.at(tolerance, welded, np.interp(lengths, LENGTHS, TOLERANCES).repeat(counts))
    faces = welded[unwelded]

    # A vertex with several texture coordinates lies on a seam of the texture, and stays.
    mapped = np.isin(owner, [index for index, part in enumerate(parts) if len(part.texture)])
    texture = np.zeros((len(faces), 3, 2), np.float32)
    texture[mapped] = np.vstack([part.texture for part in parts])
    usual = np.zeros((len(points), 2), np.float32)
    usual[faces[mapped]] = texture[mapped]
    tolerance[faces[mapped][(usual[faces[mapped]] != texture[mapped]).any(axis=2)]] = 0

    kept, corners = decimation.decimate(points, faces, tolerance, owner)
    shading, made = _shading(points, corners), []
    for index, part in enumerate(parts):
        own = owner[kept] == index
        laid = np.zeros((3 * own.sum(), 2))
        if len(part.texture):
            was, now = faces[owner == index].ravel(), corners[own].ravel()
            laid = _nearest_texture(was, part.texture.reshape(-1, 2), now, texture[kept[own]].mean(axis=1))
        positions = _turned(points[corners[own].ravel()] - part.origin, part.axes.T)
        facing = _turned(shading[own].reshape(-1, 3), part.axes.T)
        made.append(np.hstack([positions, facing, laid], dtype=np.float32).reshape(-1, 3, 8))
    return made


def _nearest_texture(was: Indices, texture: NDArray[np.float32], now: Indices, near: Floats) -> Floats:
    """Texture coordinates for the corners `now` (3 k,), from those of the original corners `was`.

    On a seam a vertex has several, and a face takes the nearest to its former middle in `near` (k, 2).
    """
    order = np.argsort(was, kind="stable")
    low, high = np.searchsorted(was[order], now), np.searchsorted(was[order], now, "right")
    near = near.repeat(3, axis=0)
    found, least = near.copy(), np.full(len(now), np.inf)
    for offset in range((high - low).max(initial=0)):
        at = np.flatnonzero(low + offset < high)
        offered = texture[order[low[at] + offset]]
        distance = np.abs(offered - near[at]).sum(axis=1)
        better = distance < least[at]
        found[at[better]], least[at[better]] = offered[better], distance[better]
    return found


def _shading(points: Floats, faces: Indices) -> Floats:
    """Each corner's normal, (m, 3, 3): the mean over the faces at its vertex that lie across no crease."""
    facing, areas = decimation.normals(points, faces)
    order = np.argsort(faces.ravel(), kind="stable")
    vertex, own = faces.ravel()[order], facing[order // 3]
    weighted = own * areas[order // 3, None]
    total, one = weighted.copy(), np.arange(len(order))
    for offset in range(1, len(order)):
        one = one[one + offset < len(order)]
        if not len(one := one[vertex[one] == vertex[one + offset]]):
            break
        smooth = one[decimation.dot(own[one], own[one + offset]) > _CREASE]
        total[smooth] += weighted[smooth + offset]
        total[smooth + offset] += weighted[smooth]
    total[order] = total / (np.sqrt(decimation.dot(total, total))[:, None] + 1e-30)
    return np.asarray(total.reshape(-1, 3, 3))


def _turned(vectors: NDArray[np.floating], axes: Floats) -> Floats:
    """`vectors @ axes.T`, without BLAS, whose last bits vary."""
    return np.asarray(
        vectors[:, :1] * axes[:, 0] + vectors[:, 1:2] * axes[:, 1] + vectors[:, 2:] * axes[:, 2]
    )
