"""These tests run in a suite's own Python, which `inside.py` starts."""

import os

import pytest

from roboproctor.suites import proofs
from roboproctor.suites.suite import Suite

SUITE = Suite(os.environ["SUITE"])


def pytest_addoption(parser):
    parser.addoption("--every-task", action="store_true", help="not only the first of each module")


def pytest_generate_tests(metafunc):
    if "task" in metafunc.fixturenames:
        first = {module: id for id, module in reversed(proofs.families(SUITE).items())}
        ids = list(SUITE.tasks) if metafunc.config.getoption("every_task") else sorted(first.values())
        metafunc.parametrize("task", [SUITE.tasks[id] for id in ids], ids=ids, scope="module")


@pytest.fixture(scope="session", autouse=True)
def suite():
    SUITE.warm()
    return SUITE
