"""Write TASK.md, the brief. With the client, it is all that an examinee is given."""

from functools import cache
from pathlib import Path

import jinja2

from roboproctor.exam.session import arguments
from roboproctor.exam.session.description import SceneDescription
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


def write_brief(task: Task, setting: Setting, scene: SceneDescription, time_limit: float, limits: str) -> str:
    """Return the text of the brief.

    Args:
        task: The task to describe.
        setting: What the examinee is granted.
        scene: What the worker told of the world.
        time_limit: The examinee's wall-clock seconds.
        limits: A sentence on the memory and processes that it may use, or nothing.
    """
    return _template().render(
        task=task, setting=setting, time_limit=time_limit, limits=limits, arguments=arguments, **vars(scene)
    )
