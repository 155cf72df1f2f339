"""A kind of agent, `-a playback:PLAN.yaml`, which plays the action rows that a file lists."""

from pathlib import Path

from roboproctor import BadInput
from roboproctor.exam.agents import Agent, AgentRequest, Program


def make_agent(request: AgentRequest) -> Agent:
    if not request.argument:
        raise BadInput("playback needs a plan. Use -a playback:PLAN.yaml.")
    return Program(
        request,
        ["python", "main.py", "plan.yaml"],
        files={"main.py": Path(__file__).with_name("playback_main.py"), "plan.yaml": request.argument},
        packages=["pyyaml>=6"],
    )
