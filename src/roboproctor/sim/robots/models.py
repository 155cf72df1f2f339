"""Robot models, read from the installed packages that hold their files. Those packages are never imported."""

from importlib import metadata
from pathlib import Path

import mujoco

from roboproctor.errors import BadInput
from roboproctor.sim.mujoco.meshes import coarsen
from roboproctor.sim.mujoco.scenery import upstream_spec

MODEL_PACKAGES = {"gymnasium-robotics": "1.4.2", "mjlab": "1.6.1", "robosuite": "1.5.2"}
"""The packages that the robots' models are read from, and the version of each that they were tuned on."""


def load_model(package: str, path: str, cell: float) -> mujoco.MjSpec:
    """Read a robot's MJCF file, and keep only what a scene needs of it.

    Its sensors, keyframes, cameras, lights, sites and collision meshes are dropped. So it collides by its
    primitive shapes alone, and its meshes are only drawn.

    Args:
        package: The name that the package is installed by.
        path: The file's path inside site-packages.
        cell: The meshes are coarsened to vertices about this many metres apart, so that scenes compile
            quickly. Cameras still draw the whole meshes.

    Raises:
        BadInput: The package is not installed, or lacks the file.
    """
    _require(package, path)
    spec = upstream_spec(package, path)
    hulls = [g for g in spec.geoms if g.type == mujoco.mjtGeom.mjGEOM_MESH and (g.contype or g.conaffinity)]
    for part in [*spec.sensors, *spec.keys, *spec.cameras, *spec.lights, *spec.sites, *hulls]:
        spec.delete(part)
    drawn = {geom.meshname for geom in spec.geoms}
    for mesh in list(spec.meshes):
        mesh.name = mesh.name or Path(mesh.file).stem
        if mesh.name not in drawn:
            spec.delete(mesh)
    coarsen(spec, cell)
    return spec


def _require(package: str, path: str) -> None:
    """Raise an error that gives the lines for a task file, unless the package has that file."""
    try:
        installed = metadata.distribution(package)
    except metadata.PackageNotFoundError:
        fault = f"This robot's model is in the package {package}, which is not installed."
    else:
        if Path(str(installed.locate_file(path))).exists():
            return
        fault = f"This robot's model is {path}, which {package} {installed.version} does not have."
    pin = f"{package}=={MODEL_PACKAGES.get(package, 'VERSION')}"
    raise BadInput(
        f"{fault} Put these lines at the top of the task file:\n"
        "# /// script\n"
        f'# dependencies = ["{pin}"]\n'
        "# [tool.roboproctor]\n"
        "# no-deps = true\n"
        "# ///\n"
        f"To build its scenes in your own Python as well: pip install --no-deps {pin}"
    )
