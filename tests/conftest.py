import os
import sys

import pytest
from hypothesis import settings

from roboproctor.agents.bubblewrap import Bubblewrap
from roboproctor.exam import graphics

# Before anything imports mujoco, for the tests that render in their own process.
os.environ["MUJOCO_GL"] = graphics.working_backend(sys.executable, "-P")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def sandbox():
    """For tests that need bubblewrap. In CI its absence is a failure."""
    if problem := Bubblewrap().problem():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(problem)
