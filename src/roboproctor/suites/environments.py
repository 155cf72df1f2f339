"""The Python in which each suite runs."""

import sys

from roboproctor.host.environments import Environment, installed_here
from roboproctor.suites.suite import Suite


def environment_of(suite: Suite) -> Environment | None:
    """The environment that a suite needs, or None if the running Python will do."""
    return None if installed_here(suite.requirements) else Environment(suite.source, suite.requirements)


def python_for(suite: Suite) -> list[str]:
    """The command that starts a Python in which the suite runs."""
    if environment := environment_of(suite):
        return [str(environment.build() / "bin" / "python"), "-I"]
    return [sys.executable, "-P"]
