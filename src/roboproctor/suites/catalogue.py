"""Find tasks by selector, without building any environment."""

import difflib
import logging
import os
from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from roboproctor.errors import BadInput
from roboproctor.host.paths import user_path
from roboproctor.sim.task import Task
from roboproctor.suites import core
from roboproctor.suites.suite import Suite, named_suites

log = logging.getLogger(__name__)

_OWN_TASKS = "For a task of your own, give the path of its file."

Selector = str | os.PathLike[str]
Selectors = Selector | Iterable[Selector]


@dataclass(frozen=True)
class Entry:
    """A task, and the suite that can run it.

    Attributes:
        stored: To replay or film a stored attempt, the versions of the task and the exam that made it.
    """

    task: Task
    suite: Suite
    stored: tuple[int, int] | None = None


def select(selectors: Selectors) -> list[Entry]:
    """Find the tasks that selectors name, each once and in order.

    A selector is a task's id, a suite's name, the id of a family with levels, a glob, `core` or `core-N`, the
    path of a task file, or `FILE.py:NAME` for one task or family of that file.

    Raises:
        BadInput: If a selector matches nothing, or two sources define the same id.
    """
    chosen: dict[str, Entry] = {}
    for selector in [selectors] if isinstance(selectors, str | os.PathLike) else selectors:
        for entry in _matches(os.fspath(selector)):
            first = chosen.setdefault(entry.task.id, entry)
            if first.suite != entry.suite:
                raise BadInput(f"{first.suite.source} and {entry.suite.source} both define {entry.task.id}.")
    if not chosen:
        raise BadInput("No task was named. `roboproctor tasks` lists them.")
    return list(chosen.values())


def _matches(selector: str) -> list[Entry]:
    if selector.endswith(".py"):
        suite = Suite(str(user_path(selector).resolve()))
        return [Entry(task, suite) for task in suite.tasks.values()]
    if (file := selector.rpartition(":"))[0].endswith(".py"):
        return _in_file(Suite(str(user_path(file[0]).resolve())), file[2])
    pattern = selector.lower().rstrip("/")
    suites = [suite for suite in named_suites() if suite.source == pattern.partition("/")[0]]
    suites = suites or list(filter(_loads, named_suites()))
    known = [Entry(task, suite) for suite in suites for task in suite.tasks.values()]
    if ids := core.versions().get(pattern):
        return [entry for entry in known if entry.task.id in ids]
    if found := [e for e in known if e.task.suite == pattern or fnmatchcase(e.task.id, pattern)]:
        return found
    if found := [entry for suite in suites for entry in _levels(suite, pattern)]:
        return found
    names = {e.task.id: e.task.id for e in known} | {e.task.suite: e.task.suite for e in known}
    names |= {e.task.id.partition("/")[2]: e.task.id for e in known}
    guess = "".join(f" Did you mean {names[name]}?" for name in difflib.get_close_matches(pattern, names, 1))
    raise BadInput(f"No task matches {selector!r}.{guess} `roboproctor tasks` lists them. {_OWN_TASKS}")


def _levels(suite: Suite, id: str) -> list[Entry]:
    """Return the task with this id, at any level, or else the listed levels of the family with this id."""
    if task := suite.find(id):
        return [Entry(task, suite)]
    return [Entry(task, suite) for task in suite.tasks.values() if task.level and task.family == id]


def _in_file(suite: Suite, name: str) -> list[Entry]:
    """Return what `name` selects in a task file. It is an id, with or without the part before the slash."""
    prefixes = dict.fromkeys(["", *(f"{task.suite}/" for task in suite.tasks.values())])
    if found := [entry for prefix in prefixes for entry in _levels(suite, prefix + name.lower())]:
        return found
    raise BadInput(f"{suite.source} has no task {name!r}. It has: {', '.join(suite.tasks)}.")


def _loads(suite: Suite) -> bool:
    """Return whether a suite can be loaded, and warn if not, so that a broken plug-in stops no other."""
    try:
        return bool(suite.tasks)
    except BadInput as error:
        log.warning("The suite %s is left out. %s", suite.source, error)
        return False
