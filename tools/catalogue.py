"""Write docs/catalogue.md and its pictures from the shipped suites: `make catalogue`."""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
from PIL import Image

import roboproctor
from roboproctor.exam.workers import Workers
from roboproctor.runs.folder import place_of
from roboproctor.runs.videos import frames
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.suite import SHIPPED, Suite

PAGE = Path(__file__).parents[1] / "docs" / "catalogue.md"
SIZE, SHOWN = 180, 4
OPENING = """\
# Task catalogue

<!-- Written by `make catalogue`. -->

*Reference* is how many scenes the task's own solution passed in its stored check; eight of ten make it
[proven](tasks.md#proving-a-task). `roboproctor tasks ID` prints a task's instruction and conditions.
The pictures are rendered from each suite's own models, whose credit and licence are upstream's.
"""


def families(suite):
    """Its tasks, by the module that defines them."""
    found = defaultdict(list)
    for id, module in proofs.families(suite).items():
        found[module].append(suite.tasks[id])
    return dict(sorted(found.items()))


def shown(tasks):
    return [tasks[index] for index in np.unique(np.linspace(0, len(tasks) - 1, SHOWN).round().astype(int))]


def picture_of(suite, module):
    return f"catalogue/{suite.source}-{module.stem}.jpg"


def row(*cells):
    return f"| {' | '.join(map(str, cells))} |"


def table(headers, rows):
    return [row(*headers), "|---" * len(headers) + "|", *(row(*cells) for cells in rows), ""]


def summary(suites):
    def robots(*of):
        return sorted({task.robot for suite in of for task in suite.tasks.values()}, key=str.lower)

    def counts(*of):
        return sum(len(suite.tasks) for suite in of), sum(len(proofs.proven(suite)) for suite in of)

    for suite in suites:
        origin = suite.origin
        upstream = f"[{origin.title}]({origin.url}) {suite.pins[origin.packages[0].lower()]}"
        upstream = upstream if origin.url else "Our own"
        name = f"[`{suite.source}`](suites/{suite.source}.md)"
        yield name, upstream, origin.licence, *counts(suite), ", ".join(robots(suite))
    yield "All", "", "", *counts(*suites), f"{len(robots(*suites))} robots"


def page():
    suites = [Suite(name) for name in SHIPPED]
    lines = [OPENING, *table(["Suite", "Origin", "Licence", "Tasks", "Proven", "Robots"], summary(suites))]
    for suite in suites:
        checks, proven = proofs.stored(suite), proofs.proven(suite)
        lines += [f"## {suite.origin.title}", ""]
        for module, tasks in families(suite).items():
            about = sys.modules[f"roboproctor.suites.{suite.folder.name}.{module.stem}"].__doc__
            names = ", ".join(task.id.partition("/")[2] for task in shown(tasks))
            lines += [about.partition("\n")[0], "", f"![{names}]({picture_of(suite, module)})", ""]
            rows = []
            for task in tasks:
                check = checks.get(task.id)
                score = f"{check.reference_passed}/{check.seeds}" if check and task.reference else "none"
                stages = ", ".join(stage.name for stage in task.stages)
                rows.append(
                    [f"`{task.id}`", task.robot, stages, score + ", not proven" * (task.id not in proven)]
                )
            lines += table(["Task", "Robot", "Stages", "Reference"], rows)
    return "\n".join(lines)


def draw(suite, run):
    """For each family, a strip of its first scenes, as the first camera sees them."""
    strips = {module: shown(tasks) for module, tasks in families(suite).items()}
    records = roboproctor.run([task.id for tasks in strips.values() for task in tasks], "noop", run)
    places = {record.task: run / place_of(record) for record in records}
    with Workers(cameras=True) as workers:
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
