"""Find an OpenGL back end that works without a screen. A wrong one can hang, so each is tried in a child."""

import os
import subprocess
from functools import cache

from roboproctor.errors import HostError

PROBE_TIMEOUT = 60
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
    """Return the first value of MUJOCO_GL with which the command `python` can render.

    The user's own value is tried first, then EGL, then OSMesa.

    Raises:
        HostError: If none works.
    """
    failures = []
    for backend in dict.fromkeys(filter(None, [os.environ.get("MUJOCO_GL"), "egl", "osmesa"])):
        try:
            probe = subprocess.run(
                [*python, "-c", _PROBE],
                env=variables(backend),
                capture_output=True,
                text=True,
                timeout=PROBE_TIMEOUT,
            )
        except subprocess.TimeoutExpired:
            failures.append(f"{backend}: no answer in {PROBE_TIMEOUT} s")
            continue
        if probe.returncode == 0:
            return backend
        last_line = probe.stderr.strip().rpartition("\n")[2]
        failures.append(f"{backend}: {last_line or f'exit status {probe.returncode}'}")
    raise HostError(
        f"Cameras need OpenGL, and no back end works ({'; '.join(failures)}). "
        "On Debian or Ubuntu: apt install libegl1 libgl1 libgl1-mesa-dri"
    )


def describe(*python: str) -> str:
    """Name the working back end, and the device that draws with it.

    EGL prefers a GPU to Mesa's software renderer, llvmpipe.
    """
    backend = working_backend(*python)
    probe = subprocess.run(
        [*python, "-c", _PROBE, "name"], env=variables(backend), capture_output=True, text=True
    )
    return f"{backend}, on {probe.stdout.strip() or 'an unknown device'}"


def variables(backend: str) -> dict[str, str]:
    """Return this process's environment variables, with MUJOCO_GL set to `backend`.

    PYOPENGL_PLATFORM is left out, since MuJoCo sets it and refuses a different value.
    """
    return {name: value for name, value in os.environ.items() if name != "PYOPENGL_PLATFORM"} | {
        "MUJOCO_GL": backend
    }
