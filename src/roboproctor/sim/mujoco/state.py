"""The privileged view of a MuJoCo scene: what `robot.state()` returns."""

from collections.abc import Iterable
from typing import Any

import mujoco
import numpy as np

from roboproctor.sim.world import Floats

LAYOUT = """\
`bodies[name]` has `parent`, `pos`, `quat` (w, x, y, z), `velocity`, `angular_velocity`, `mass` and \
`shapes`; each shape has `name`, `type`, `pos`, `quat`, `half_size` (of its bounding box, along its \
own axes) and `solid` (false if it is only drawn). `joints[name]` has `type`, `body`, `value`, \
`velocity`, `range`, `axis` and `anchor`. `markers[name]` has `pos` and `size`. All is in the world frame, \
in metres, radians and seconds."""


def twist(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> Floats:
    """Return a body's angular (rad/s), then linear (m/s) velocity at its origin: (6,), in the world frame."""
    velocity = np.empty(6)
    mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, body, velocity, 0)
    return velocity


def describe(model: mujoco.MjModel, data: mujoco.MjData, bodies: Iterable[int]) -> dict[str, Any]:
    """Describe `bodies`, their hinges and slides, and their visible named sites, as `LAYOUT` says."""
    wanted = list(bodies)
    return {
        "bodies": {_body_name(model, body): _body(model, data, body) for body in wanted},
        "joints": {
            model.joint(joint).name or f"joint{joint}": _joint(model, data, joint)
            for joint in range(model.njnt)
            if model.jnt_bodyid[joint] in wanted and is_scalar_joint(model, joint)
        },
        "markers": {
            name: {"pos": data.site_xpos[site].tolist(), "size": model.site_size[site].tolist()}
            for site in range(model.nsite)
            if model.site_bodyid[site] in wanted
            and model.site_rgba[site, 3]
            and (name := model.site(site).name)
        },
    }


def is_scalar_joint(model: mujoco.MjModel, joint: int) -> bool:
    """Return whether a joint is a hinge or a slide."""
    return int(model.jnt_type[joint]) in (int(mujoco.mjtJoint.mjJNT_HINGE), int(mujoco.mjtJoint.mjJNT_SLIDE))


def _body_name(model: mujoco.MjModel, body: int) -> str:
    return model.body(body).name or f"body{body}"


def _body(model: mujoco.MjModel, data: mujoco.MjData, body: int) -> dict[str, Any]:
    velocity = twist(model, data, body).tolist()
    first = model.body_geomadr[body]
    return {
        "parent": _body_name(model, model.body_parentid[body]),
        "pos": data.xpos[body].tolist(),
        "quat": data.xquat[body].tolist(),
        "velocity": velocity[3:],
        "angular_velocity": velocity[:3],
        "mass": float(model.body_mass[body]),
        "shapes": [_shape(model, data, geom) for geom in range(first, first + model.body_geomnum[body])],
    }


def _shape(model: mujoco.MjModel, data: mujoco.MjData, geom: int) -> dict[str, Any]:
    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, data.geom_xmat[geom])
    centre, half_size = model.geom_aabb[geom].reshape(2, 3)
    if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_PLANE:  # Its box is as deep as the half-space.
        centre, half_size = np.zeros(3), model.geom_size[geom] * (1, 1, 0)
    return {
        "name": model.geom(geom).name,
        "type": mujoco.mjtGeom(model.geom_type[geom]).name.removeprefix("mjGEOM_").lower(),
        "pos": (data.geom_xpos[geom] + data.geom_xmat[geom].reshape(3, 3) @ centre).tolist(),
        "quat": quaternion.tolist(),
        "half_size": half_size.tolist(),
        "solid": bool(model.geom_contype[geom] or model.geom_conaffinity[geom]),
    }


def _joint(model: mujoco.MjModel, data: mujoco.MjData, joint: int) -> dict[str, Any]:
    return {
        "type": mujoco.mjtJoint(model.jnt_type[joint]).name.removeprefix("mjJNT_").lower(),
        "body": _body_name(model, model.jnt_bodyid[joint]),
        "value": float(data.qpos[model.jnt_qposadr[joint]]),
        "velocity": float(data.qvel[model.jnt_dofadr[joint]]),
        "range": model.jnt_range[joint].tolist() if model.jnt_limited[joint] else None,
        "axis": data.xaxis[joint].tolist(),
        "anchor": data.xanchor[joint].tolist(),
    }
