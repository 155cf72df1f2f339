"""MuJoCo's own sensors, added to a scene as part of what the robot senses.

For a reading that is computed in Python, use `Scene.add_sensor`.
"""

from typing import Any, Literal, get_args

import mujoco

from roboproctor.errors import BadInput
from roboproctor.sim.mujoco.scene import Scene
from roboproctor.sim.mujoco.world import IMU

SiteSensor = Literal["accelerometer", "force", "gyro", "rangefinder", "torque", "touch", "velocimeter"]


def add_imu(scene: Scene, body: str) -> None:
    """Add an inertial unit at a body's origin, as the senses `orientation`, `gyro` and `acceleration`.

    A scene can have one. The legged robots, the car and the drone come with theirs.
    """
    _mount(scene, "imu", "accelerometer", body)
    meaning = f"The quaternion (w, x, y, z) of the {body} in the world frame."
    scene.add_sensor("orientation", meaning, lambda world: world.orientation(body))
    scene.add_sensor("gyro", IMU["gyro"], lambda world: world.imu(body)["gyro"])
    meaning = "Its accelerometer, along its own axes, in m/s². At rest that reads 9.81 upwards."
    scene.add_sensor("acceleration", meaning, lambda world: world.data.sensor("imu").data)


def add_site_sensor(
    scene: Scene, name: str, meaning: str, kind: SiteSensor, body: str, noise: float = 0.0, **site: Any
) -> None:
    """Add one of the sensors that MuJoCo reads at a site, as the sense `name`.

    Args:
        meaning: What it reads, with the unit and the frame. The brief quotes it.
        kind: MuJoCo's name for it. "touch" reads the normal force of the body's contacts inside the site,
            in newtons. "force" and "torque" read what the body's parent exerts on it, (3,) in the site's
            frame. "rangefinder" reads the distance along the site's z axis, or -1 if it meets nothing.
        body: The body that carries it.
        noise: As for `Scene.add_sensor`.
        site: MuJoCo's settings for the site, such as `pos`, `quat` and `size`. It is a sphere by default.
    """
    _mount(scene, name, kind, body, **site)
    scene.add_sensor(name, meaning, lambda world: world.data.sensor(name).data, noise)


def _mount(scene: Scene, name: str, kind: SiteSensor, body: str, **site: Any) -> None:
    """Add a hidden site to a body, and a sensor of the same name at it."""
    if kind not in get_args(SiteSensor):
        raise BadInput(f"The sensor {name} is a {kind!r}. Choose one of: {', '.join(get_args(SiteSensor))}.")
    if (carrier := scene.spec.body(body)) is None:
        known = ", ".join(one.name for one in scene.spec.bodies if one.name)
        raise BadInput(f"The sensor {name} is on {body!r}, but the scene has no such body. So far: {known}.")
    carrier.add_site(name=name, group=5, **site)
    sensor = scene.spec.add_sensor(
        name=name,
        type=getattr(mujoco.mjtSensor, f"mjSENS_{kind.upper()}"),
        objtype=mujoco.mjtObj.mjOBJ_SITE,
        objname=name,
    )
    if kind == "rangefinder":
        sensor.intprm[0] = 1  # A mask of what it reports: the distance alone.
