"""Write docs/catalogue.md and its pictures from the shipped suites: `make catalogue`."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

import roboproctor
from roboproctor.exam.runs.folder import place_of
from roboproctor.exam.runs.videos import frames
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.suite import SHIPPED, Suite

PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"
SIZE, SHOWN = 180, 4
OPENING = """\
# Task catalogue

<!-- Written by `make catalogue`. -->

*Reference* is how many scenes the task's own solution passed in its stored check; four in five make it
[proven](proofs.md). *Blind* is how many scenes a [blind program](proofs.md#blind-programs) passed; a task
is marked where that is more than one. *Family* is empty for a task that stands alone.
`roboproctor tasks ID` prints a task's instruction and conditions.
The pictures are rendered from each suite's own models, whose credit and licence are upstream's.
"""


def by_module(suite):
    """Return a suite's tasks, by the module that defines them."""
    found = defaultdict(list)
    for id, module in proofs.families(suite).items():
        found[module].append(suite.tasks[id])
    return dict(sorted(found.items()))


def shown(tasks):
    """Return up to `SHOWN` of a module's tasks, evenly spread, for its strip of pictures."""
    return [tasks[index] for index in np.unique(np.linspace(0, len(tasks) - 1, SHOWN).round().astype(int))]


def picture_of(suite, module):
    """Return the path of a module's strip of pictures, from the page's folder."""
    return f"catalogue/{suite.source}-{proofs.module_name(module).rpartition('.')[2]}.jpg"


def row(*cells):
    """Return one row of a Markdown table."""
    return f"| {' | '.join(map(str, cells))} |"


def table(headers, rows):
    """Return the lines of a Markdown table."""
    return [row(*headers), "|---" * len(headers) + "|", *(row(*cells) for cells in rows), ""]


def summary(suites):
    """Yield the cells of the opening table: a row for each suite, and then the totals."""

    def robots(*of):
        return sorted({task.robot for suite in of for task in suite.tasks.values()}, key=str.lower)

    def counts(*of):
        tasks = [task for suite in of for task in suite.tasks.values()]
        checks = [check for suite in of for check in proofs.stored(suite).values()]
        proven, blind = sum(check.proves for check in checks), sum(check.passes_blind for check in checks)
        return len(tasks), len({task.family_id for task in tasks}), proven, blind

    for suite in suites:
        origin = suite.origin
        upstream = f"[{origin.title}]({origin.url}) {suite.pins[origin.packages[0].lower()]}"
        upstream = upstream if origin.url else "Our own"
        name = f"[`{suite.source}`](suites/{suite.source}.md)"
        yield name, upstream, origin.licence, *counts(suite), ", ".join(robots(suite))
    yield "All", "", "", *counts(*suites), f"{len(robots(*suites))} robots"


def cells_of(task, check):
    """Return a task's row, given its stored check or None."""
    family = (task.family or "").partition("/")[2] + f", level {task.level}" * bool(task.level)
    stages = ", ".join(stage.name for stage in task.stages)
    score = f"{check.reference_passed}/{check.seeds}" if check and task.reference else "none"
    score += ", not proven" * (not (check and check.proves))
    blind = f"{check.blind_scenes}/{check.seeds}" + ", **passes blind**" * check.passes_blind if check else ""
    return f"`{task.id}`", task.version, family, task.robot, stages, score, blind


def page():
    """Return the whole catalogue as Markdown."""
    suites = [Suite(name) for name in SHIPPED]
    headers = ["Suite", "Origin", "Licence", "Tasks", "Families", "Proven", "Pass blind", "Robots"]
    lines = [OPENING, *table(headers, summary(suites))]
    for suite in suites:
        checks = proofs.stored(suite)
        lines += [f"## {suite.origin.title}", ""]
        for module, tasks in by_module(suite).items():
            about = sys.modules[proofs.module_name(module)].__doc__
            names = ", ".join(task.id.partition("/")[2] for task in shown(tasks))
            lines += [about.partition("\n")[0], "", f"![{names}]({picture_of(suite, module)})", ""]
            rows = [cells_of(task, checks.get(task.id)) for task in tasks]
            lines += table(["Task", "Version", "Family", "Robot", "Stages", "Reference", "Blind"], rows)
    return "\n".join(lines)


def draw(suite, run):
    """Save a strip of pictures for each module: its tasks' first scenes, as the first camera sees them."""
    strips = {module: shown(tasks) for module, tasks in by_module(suite).items()}
    records = roboproctor.run([task.id for tasks in strips.values() for task in tasks], "noop", run)
    places = {record.task: run / place_of(record) for record in records}
    with WorkerPool(cameras=True) as workers:
        for module, tasks in strips.items():
            seen = [
                next(frames(workers, Entry(t, suite), places[t.id], 0, None, 2 * SIZE, [0])) for t in tasks
            ]
            Image.fromarray(np.hstack(seen)).reduce(2).save(
                PAGE.parent / picture_of(suite, module), quality=80
            )


if __name__ == "__main__":
    PAGE.with_suffix("").mkdir(exist_ok=True)
    for name in sys.argv[1:] or SHIPPED:
        for old in PAGE.with_suffix("").glob(f"{name}-*"):
            old.unlink()
        with tempfile.TemporaryDirectory() as folder:
            draw(Suite(name), Path(folder))
    PAGE.write_text(page())
