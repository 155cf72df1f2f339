"""Scenes and replays are the same whatever arithmetic the caller's processor would choose."""

import json
import os
import platform

import pytest

from support import cli, variant

# Each line takes a path that OpenBLAS, numpy or the C library picks by the processor's features.
SENSITIVE = """
    import math
    def sensitive(seed):
        world, rng = scene(seed), np.random.default_rng(seed)
        numbers = rng.normal(size=(200, 200))
        world.sums = [
            np.linalg.solve(numbers, numbers @ numbers),
            np.exp(numbers) + np.arctan2(numbers, numbers.T) + np.tanh(numbers),
            [math.sin(x) + math.exp(x) for x in numbers.flat],
        ]
        return world
    TASK = dataclasses.replace(TASK, scene=sensitive)
"""
FASTEST = {"OPENBLAS_NUM_THREADS": "2", "OMP_NUM_THREADS": "2", "OPENBLAS_CORETYPE": "Haswell"}
OLDEST = {
    "OPENBLAS_NUM_THREADS": "1",
    "OPENBLAS_CORETYPE": "Prescott",
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F",
}


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the kernels named here are x86-64's")
def test_a_run_made_with_one_set_of_kernels_verifies_with_another(tmp_path):
    task, made = variant(tmp_path, SENSITIVE), []
    for name, kernels in (("fastest", FASTEST), ("oldest", OLDEST)):
        cli("run", task, "-a", "reference", "-o", tmp_path / name, env=os.environ | kernels)
        (file,) = (tmp_path / name).rglob("record.json")
        made.append([json.loads(file.read_text())[key] for key in ("outcome", "scene", "digest")])
    assert made[0] == made[1] and made[0][0] == "passed"
    cli("verify", tmp_path / "fastest", env=os.environ | OLDEST)
