import mujoco
import numpy as np
import pytest

from roboproctor.sim.mujoco_meshes import coarsen, for_drawing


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


def test_a_model_for_drawing_has_fewer_faces_on_the_same_surface_and_leaves_physics_alone():
    points = np.random.default_rng(0).normal(size=(8000, 3))
    spec = mujoco.MjSpec()
    spec.add_mesh(
        name="ball", uservert=(0.1 * points / np.linalg.norm(points, axis=1, keepdims=True)).ravel()
    )
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname="ball")
    model = spec.compile()
    before = model.mesh_vert.copy(), model.mesh_face.copy()
    drawn = for_drawing(model)
    corners = drawn.mesh_vert[drawn.mesh_face[: drawn.mesh_facenum[0]]]
    assert len(corners) < model.nmeshface / 3
    assert np.linalg.norm(corners.mean(axis=1), axis=1) == pytest.approx(0.1, abs=0.001)
    assert (model.mesh_vert == before[0]).all() and (model.mesh_face == before[1]).all()
