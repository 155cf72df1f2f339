"""What a kind of agent is told when `-a` names it."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from roboproctor.errors import BadInput
from roboproctor.exam.agents.conditions import Conditions
from roboproctor.exam.attempt.agent import Agent
from roboproctor.exam.sandbox.isolation import Isolation
from roboproctor.host.paths import PathLike, user_path

MAX_FILE_BYTES = 50 * 2**20


@dataclass(frozen=True)
class AgentRequest:
    """One `-a NAME[:ARGUMENT]` of a command. A plug-in reads `argument`, and hands the request to `Program`.

    Attributes:
        spec: All that followed `-a`.
        argument: What follows the first colon, or "" if there is none.
        conditions: The command's limits, packages, model and budgets.
        sandbox: The sandbox that was chosen for the run.
    """

    spec: str
    argument: str
    conditions: Conditions
    sandbox: Isolation

    def read_file(self, path: PathLike) -> bytes:
        """Return the content that a file had when the command first read it.

        So editing the file during a run changes nothing, and a cluster's nodes get it from the driver.

        Raises:
            BadInput: If there is no such file, or it is over 50 MB.
        """
        files, given = self.conditions.files, os.fspath(path)
        if given not in files:
            file = user_path(given)
            if not file.is_file():
                raise BadInput(f"There is no agent file {file}.")
            if file.stat().st_size > MAX_FILE_BYTES:
                raise BadInput(f"{file} is over the limit of {MAX_FILE_BYTES >> 20} MB for an agent file.")
            files[given] = file.read_bytes()
        return files[given]


AgentFactory = Callable[[AgentRequest], Agent]
"""A kind of agent: a function, or a class, that makes the agent for a request."""
