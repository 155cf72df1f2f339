"""The version of the rules that all tasks share, and the arithmetic that its workers use."""

import platform

EXAM_VERSION = 2
"""Raised when a change to shared code changes what an attempt senses or how it is judged.

In version 1 any stage could first be met while the world settled, the `scene` hash covered the state alone,
and workers used whichever arithmetic their processor was fastest at. Cameras drew torn meshes. Noise
followed from the seed and the size of the picture, and left out some senses and the poses of moving cameras.
"""

_X86_64 = {
    "OPENBLAS_CORETYPE": "Nehalem",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-FMA,-FMA4,-FMA_Usable,-FMA4_Usable",
}
_AARCH64 = {"OPENBLAS_CORETYPE": "ARMV8"}
_BASELINE = {
    "NPY_ENABLE_CPU_FEATURES": ",",  # An empty list leaves only the baseline. An empty text would be ignored.
    "NPY_DISABLE_CPU_FEATURES": "",  # numpy refuses to start if both are given.
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_CPU_FEATURES": "",
}


def arithmetic(exam_version: int = EXAM_VERSION) -> dict[str, str]:
    """Return environment variables with which every processor of one architecture computes the same bits.

    OpenBLAS, numpy, Numba and the C library's sin, exp and pow each pick code by the processor's features,
    and the choices round differently. Contacts amplify that last bit into a different outcome.
    """
    # A thread pool would not survive the fork, and its size could change the last bits of a sum.
    threads = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    kernels = {"x86_64": _X86_64, "aarch64": _AARCH64}.get(platform.machine(), {})
    return threads | _BASELINE | kernels if exam_version > 1 else threads
