"""TASK.md: with the client, all that an examinee has."""

from functools import cache
from pathlib import Path

import jinja2

from roboproctor.client.robot import Message
from roboproctor.exam.session import arguments
from roboproctor.exam.session.settings import Setting
from roboproctor.sim.task import Task


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    return templates.get_template("brief.md.jinja")


def write_brief(task: Task, setting: Setting, facts: Message, time_limit: float, limits: str) -> str:
    """`facts` is what the worker told of the world; `limits` is a sentence on the agent's resources."""
    return _template().render(
        task=task, setting=setting, time_limit=time_limit, limits=limits, arguments=arguments, **facts
    )
