"""Find an OpenGL back end that works without a screen. A wrong one can hang, so each is tried in a child."""

import os
import subprocess
from functools import cache

from roboproctor.errors import HostError

PATIENCE = 60
_PROBE = """
import os, sys, mujoco
gl = mujoco.GLContext(16, 16)
gl.make_current()
mujoco.MjrContext(mujoco.MjModel.from_xml_string("<mujoco/>"), 50)
if sys.argv[1:]:
    from OpenGL import GL
    print(GL.glGetString(GL.GL_RENDERER).decode(), flush=True)
os._exit(0)
"""


@cache
def working_backend(*python: str) -> str:
    """The first value for MUJOCO_GL with which the command `python` can render."""
    complaints = []
    for backend in dict.fromkeys(filter(None, [os.environ.get("MUJOCO_GL"), "egl", "osmesa"])):
        try:
            probe = subprocess.run(
                [*python, "-c", _PROBE],
                env=variables(backend),
                capture_output=True,
                text=True,
                timeout=PATIENCE,
            )
        except subprocess.TimeoutExpired:
            complaints.append(f"{backend}: no answer in {PATIENCE} s")
            continue
        if probe.returncode == 0:
            return backend
        last_line = probe.stderr.strip().rpartition("\n")[2]
        complaints.append(f"{backend}: {last_line or f'exit status {probe.returncode}'}")
    raise HostError(
        f"Cameras need OpenGL, and no back end works ({'; '.join(complaints)}). "
        "On Debian or Ubuntu: apt install libegl1 libgl1 libgl1-mesa-dri"
    )


def describe(*python: str) -> str:
    """The back end, and the device that draws. EGL takes a GPU before Mesa's software renderer, llvmpipe."""
    backend = working_backend(*python)
    said = subprocess.run(
        [*python, "-c", _PROBE, "name"], env=variables(backend), capture_output=True, text=True
    )
    return f"{backend}, on {said.stdout.strip() or 'an unknown device'}"


def variables(backend: str) -> dict[str, str]:
    """Our environment, set for `backend`. MuJoCo picks PyOpenGL's platform, and refuses a different one."""
    return {name: value for name, value in os.environ.items() if name != "PYOPENGL_PLATFORM"} | {
        "MUJOCO_GL": backend
    }
