"""Cameras draw fewer triangles than a robot has, and the same whole surface."""

from collections import Counter

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from roboproctor.host.cache import remove_meshes
from roboproctor.host.paths import cache_folder, mesh_cache
from roboproctor.sim.mujoco import cameras as mujoco_cameras
from roboproctor.sim.mujoco import drawing as mujoco_drawing
from roboproctor.sim.mujoco.cameras import Cameras
from roboproctor.sim.mujoco.decimation import decimate
from roboproctor.sim.mujoco.drawing import for_drawing
from roboproctor.sim.mujoco.meshes import coarsen


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setenv("ROBOPROCTOR_CACHE", str(tmp_path))


def ring(wide=0.03, tall=0.03, ripple=0.0, around=64, across=32):
    """A closed ring of radius 0.1 with an elliptic section. A small `wide` makes it a thin-walled tube."""
    i, j = np.indices((around, across)).reshape(2, -1)
    u, v = 2 * np.pi * i / around, 2 * np.pi * j / across
    radius = 0.1 + wide * np.cos(v) + ripple * np.sin(5 * u)
    points = np.column_stack([radius * np.cos(u), radius * np.sin(u), tall * np.sin(v)])
    a, b, c, d = ((i + x) % around * across + (j + y) % across for x, y in ((0, 0), (1, 0), (1, 1), (0, 1)))
    return points, np.vstack([np.column_stack([a, b, c]), np.column_stack([a, c, d])])


def open_edges(faces):
    """Those that no face runs back along."""
    edges = Counter(map(tuple, np.stack([faces, np.roll(faces, -1, axis=1)], 2).reshape(-1, 2).tolist()))
    return [edge for edge, count in edges.items() if count != edges[edge[::-1]]]


def scene(*meshes):
    """A spec whose one body shows each of (points, faces), before a camera."""
    spec = mujoco.MjSpec()
    spec.worldbody.add_camera(
        name="eye", pos=(0, -0.3, 0.3), quat=mujoco_cameras.look_at((0, -1, 1), (0, 0, 0))
    )
    body = spec.worldbody.add_body(name="robot")
    for index, (points, faces) in enumerate(meshes):
        used, faces = np.unique(faces, return_inverse=True)
        spec.add_mesh(
            name=f"part{index}",
            uservert=points[used].ravel(),
            userface=faces.ravel(),
            inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
        )
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=f"part{index}", contype=0, conaffinity=0)
    return spec


def picture(model):
    return Cameras(model).render(np.empty(0), "eye", 256, 256, True)


def whole_picture(model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(mujoco_cameras, "for_drawing", lambda model: {})
        return picture(model)


@settings(max_examples=12)
@given(st.floats(0.0003, 0.04), st.floats(0.01, 0.04), st.floats(0, 0.01), st.floats(0.0005, 0.003))
def test_a_closed_surface_stays_closed_and_keeps_its_extent_and_area(wide, tall, ripple, tolerance):
    points, faces = ring(wide, tall, ripple, 48, 24)

    def area(faces):
        a, b, c = points[faces].transpose(1, 0, 2)
        return np.linalg.norm(np.cross(b - a, c - a), axis=1).sum()

    kept, left = decimate(points, faces, np.full(len(points), tolerance), np.zeros(len(faces), int))
    assert len(kept) == len(left) < 0.7 * len(faces)
    assert not open_edges(left)
    assert np.ptp(points[left.ravel()], axis=0) == pytest.approx(np.ptp(points, axis=0), abs=6 * tolerance)
    assert area(left) == pytest.approx(area(faces), rel=0.25)


def test_an_open_surface_gets_no_new_border_and_a_vertex_of_no_tolerance_stays():
    points, faces = ring()
    faces = faces[(points[faces, 2] > -1e-9).all(axis=1)]
    tolerance = np.where(np.arange(len(points)) == 200, 0, 0.002)
    _, left = decimate(points, faces, tolerance, np.zeros(len(faces), int))
    assert len(left) < len(faces) / 3 and 200 in left
    assert set(np.ravel(open_edges(left))) < set(np.ravel(open_edges(faces)))


def test_scraps_that_vanish_leave_nothing_to_loop_on():
    generator = np.random.default_rng(0)
    points, faces = generator.random((300, 3)) * (0.05, 0.001, 0.001), generator.integers(300, size=(400, 3))
    with np.errstate(all="raise"):
        kept, _ = decimate(points, faces, np.full(300, 0.002), np.zeros(400, int))
    assert len(kept) < 200


def test_meshes_that_share_a_seam_still_meet():
    points, faces = ring()
    upper = points[faces].mean(axis=1) @ (0.3, 0, 1) > 0
    model = scene((points, faces[upper]), (points, faces[~upper])).compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    placed = np.vstack(
        [
            triangles[..., :3].reshape(-1, 3) @ data.geom_xmat[mesh].reshape(3, 3).T + data.geom_xpos[mesh]
            for mesh, triangles in for_drawing(model).items()
        ]
    )
    distances = np.linalg.norm(placed[:, None] - points, axis=2)
    assert len(placed) / 3 < len(faces) / 3 and distances.min(axis=1).max() < 1e-6
    assert not open_edges(distances.argmin(axis=1).reshape(-1, 3))


@pytest.mark.parametrize("wall", [0.03, 0.001])
@pytest.mark.parametrize("coarse", [False, True])
def test_silhouette_depth_and_shading_are_those_of_the_whole_mesh(monkeypatch, wall, coarse):
    spec = scene(ring(wall, ripple=0.005))
    whole = whole_picture(spec.copy().compile(), monkeypatch)
    if coarse:  # As the arena does: coarsened, and then attached under a prefix.
        coarsen(spec, 0.04)
        spec, robot = scene(), spec
        spec.worldbody.add_frame().attach_body(robot.body("robot"), "left_")
    model = spec.compile()
    before = model.mesh_vert.copy(), model.mesh_face.copy()
    drawn, solid = picture(model), whole.depth < 1
    assert solid.mean() > 0.1
    # A pixel is 1.4 mm. So there is no hole, and the outline is within 3 mm.
    assert (drawn.depth < 1)[ndimage.binary_erosion(solid, iterations=2)].all()
    assert (drawn.depth > 1)[~ndimage.binary_dilation(solid, iterations=2)].all()
    assert np.quantile(np.abs(drawn.depth - whole.depth)[solid], 0.9) < 0.004
    assert np.median(np.abs(drawn.rgb - whole.rgb.astype(int))[solid]) < 10
    assert np.array_equal(model.mesh_vert, before[0]) and np.array_equal(model.mesh_face, before[1])


def test_a_texture_stays_where_it_was_even_at_its_seam(monkeypatch):
    points, faces = ring()
    spec = scene((points, faces))
    laid = np.stack(np.divmod(faces, 32), axis=2) / (64, 32)
    laid += np.ptp(laid, axis=1, keepdims=True).round() * (
        laid < 0.5
    )  # A face across the seam goes on past 1.
    spec.mesh("part0").usertexcoord, spec.mesh("part0").userfacetexcoord = laid.ravel(), range(faces.size)
    checks = {"builtin": mujoco.mjtBuiltin.mjBUILTIN_CHECKER, "rgb1": (1, 0, 0), "rgb2": (0, 0, 1)}
    spec.add_texture(name="checks", type=mujoco.mjtTexture.mjTEXTURE_2D, width=64, height=64, **checks)
    spec.add_material(name="checks").textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "checks"
    spec.geoms[0].material = "checks"
    model = spec.compile()
    whole, drawn = whole_picture(model, monkeypatch), picture(model)
    red, still_red = (view.rgb[..., 0] > view.rgb[..., 2] for view in (whole, drawn))
    assert len(for_drawing(model)[0]) < len(faces) / 2
    assert red.mean() > 0.05 and (red != still_red).sum() < 0.08 * red.sum()


def test_the_cache_gives_the_same_triangles_and_may_be_damaged_cleared_or_missing(monkeypatch, tmp_path):
    model = scene(ring(around=32, across=16)).compile()
    made = for_drawing(model)[0]
    with monkeypatch.context() as patch:
        patch.setattr(mujoco_drawing, "_decimated", None)
        assert np.array_equal(for_drawing(model)[0], made)
    (file,) = mesh_cache().iterdir()
    for damaged in (b"", b"not an archive", file.read_bytes()[:200]):
        file.write_bytes(damaged)
        assert np.array_equal(for_drawing(model)[0], made)
    assert not np.array_equal(for_drawing(scene(ring(0.02, around=32, across=16)).compile())[0], made)
    remove_meshes()
    assert not any(mesh_cache().iterdir())
    (tmp_path / "file").touch()
    monkeypatch.setenv("ROBOPROCTOR_CACHE", str(tmp_path / "file"))
    assert np.array_equal(for_drawing(model)[0], made)


@pytest.mark.parametrize("variable", ["ROBOPROCTOR_CACHE", "XDG_CACHE_HOME", "HOME"])
def test_meshes_are_kept_beside_the_environments(monkeypatch, tmp_path, variable):
    monkeypatch.delenv("ROBOPROCTOR_CACHE")
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    monkeypatch.setenv(variable, str(tmp_path))
    assert mesh_cache().parent == cache_folder()


def test_a_coarse_mesh_has_fewer_faces_and_stays_where_it_was():
    points = np.random.default_rng(0).normal(size=(4000, 3))
    egg = points / np.linalg.norm(points, axis=1, keepdims=True) * (0.1, 0.2, 0.05) + (1, 2, 3)
    spec = mujoco.MjSpec()
    spec.add_mesh(name="egg", uservert=egg.ravel())
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="egg")
    fine = spec.copy().compile().nmeshface
    coarsen(spec, 0.02)
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    placed = model.mesh_vert @ data.geom_xmat[0].reshape(3, 3).T + data.geom_xpos[0]
    assert model.nmeshface < fine / 4
    assert placed.min(axis=0) == pytest.approx(egg.min(axis=0), abs=0.01)
    assert placed.max(axis=0) == pytest.approx(egg.max(axis=0), abs=0.01)
