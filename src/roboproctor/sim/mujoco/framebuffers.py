"""Save MuJoCo's offscreen colour and depth, and put them back in the middle of `mjr_render`.

`mjr_render` always clears the buffer first. But it draws a mesh by calling an OpenGL display list, so a
mesh geom can stand for a list of our own, which copies the saved pixels.
"""

import ctypes
from functools import cache
from typing import Any

import mujoco
import numpy as np

# OpenGL's constants. PyOpenGL's module of them would add a tenth of a second to every attempt.
RENDERER, COMPILE, NEAREST, ALWAYS = 0x1F01, 0x1300, 0x2600, 0x0207
READ_FRAMEBUFFER, DRAW_FRAMEBUFFER, RENDERBUFFER, INTERNAL_FORMAT = 0x8CA8, 0x8CA9, 0x8D41, 0x8D44
COLOR_ATTACHMENT, DEPTH_STENCIL_ATTACHMENT = 0x8CE0, 0x821A
COLOR, DEPTH_STENCIL, DEPTH_TEST = 0x1800, 0x84F9, 0x0B71
DEPTH_BIT, STENCIL_BIT, COLOR_BIT = 0x0100, 0x0400, 0x4000


@cache
def _library() -> Any:
    from OpenGL import platform  # Only after MuJoCo has chosen the platform.

    return platform.PLATFORM.GL


def is_software_renderer() -> bool:
    """Return whether the current context draws with Mesa's llvmpipe."""
    describe = ctypes.CFUNCTYPE(ctypes.c_char_p, ctypes.c_uint)(("glGetString", _library()))
    return b"llvmpipe" in (describe(RENDERER) or b"")


def _result(function: Any, *arguments: int) -> int:
    """Call an OpenGL function whose last parameter points to one integer, and return that integer."""
    result = ctypes.c_int()
    function(*arguments, ctypes.byref(result))
    return result.value


class SavedFrame:
    """A copy of the offscreen buffer. The GL context must be current for each call, and frees it."""

    def __init__(self, context: "mujoco.MjrContext") -> None:
        gl, self._context = _library(), context
        self._framebuffer, self._list = _result(gl.glGenFramebuffers, 1), gl.glGenLists(1)
        self._colour, self._depth = _result(gl.glGenRenderbuffers, 1), _result(gl.glGenRenderbuffers, 1)

    def save(self, viewport: "mujoco.MjrRect") -> None:
        """Copy what was just rendered. The viewport must start at (0, 0)."""
        gl, context, area = _library(), self._context, (0, 0, viewport.width, viewport.height)
        gl.glBindFramebuffer(DRAW_FRAMEBUFFER, self._framebuffer)
        for original, copy, attachment in (
            (context.offColor, self._colour, COLOR_ATTACHMENT),
            (context.offDepthStencil, self._depth, DEPTH_STENCIL_ATTACHMENT),
        ):
            gl.glBindRenderbuffer(RENDERBUFFER, original)
            layout = _result(gl.glGetRenderbufferParameteriv, RENDERBUFFER, INTERNAL_FORMAT)
            gl.glBindRenderbuffer(RENDERBUFFER, copy)
            gl.glRenderbufferStorage(RENDERBUFFER, layout, viewport.width, viewport.height)
            gl.glFramebufferRenderbuffer(DRAW_FRAMEBUFFER, attachment, RENDERBUFFER, copy)
        gl.glBindFramebuffer(READ_FRAMEBUFFER, context.offFBO)
        gl.glBlitFramebuffer(*area, *area, COLOR_BIT | DEPTH_BIT | STENCIL_BIT, NEAREST)
        gl.glBindFramebuffer(DRAW_FRAMEBUFFER, context.offFBO)

        # In this state Mesa copies whole rows of memory. Depth without stencil is several times slower.
        gl.glNewList(self._list, COMPILE)
        gl.glPushAttrib(DEPTH_BIT)
        gl.glWindowPos2i(0, 0)
        gl.glDepthFunc(ALWAYS)
        gl.glCopyPixels(*area, DEPTH_STENCIL)
        gl.glDisable(DEPTH_TEST)
        gl.glCopyPixels(*area, COLOR)
        gl.glPopAttrib()
        gl.glEndList()

    def restore_through(self, slot: "mujoco.MjvGeom") -> None:
        """Make a scene's geom restore this frame in the next `mjr_render`, over all that precedes it."""
        mujoco.mjv_initGeom(
            slot, mujoco.mjtGeom.mjGEOM_MESH, np.ones(3), np.zeros(3), np.eye(3).ravel(), np.ones(4)
        )
        slot.dataid = self._list - self._context.baseMesh
        _library().glBindFramebuffer(READ_FRAMEBUFFER, self._framebuffer)
