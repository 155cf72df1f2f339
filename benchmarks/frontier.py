"""For each frontier family's level 5: the slowdown that real time needs, and the cost of a frame.

    frontier.py [FAMILY...]

Run it on an idle machine. A frame is 480 pixels square with depth, from the task's first camera, through the
socket. It is compared with one of the arena's task on the same robot, measured just before it.
For a task with no camera, it is the time to read the other senses.
"""

import sys

from suites import examine, lowest_slowdown

from roboproctor.suites.suite import Suite

MOST_RATIO, FEWEST_IN_REAL_TIME = 3, 6

FRAMES = """
r.observe(cameras, depth=True)
spent = 0
for _ in range(10):
    r.act([action["hold"]])
    began = time.perf_counter()
    r.observe(cameras, depth=True)
    spent += time.perf_counter() - began
print(spent / 10)
"""


def measure(family):
    """Print a family's row of the table, and return its frame's ratio and its lowest slowdown."""
    task = family.task(5)
    baseline = next(one for one in Suite("arena").tasks.values() if one.robot == task.robot)
    theirs, ours = (float(examine(one.id, FRAMES)[1]) for one in (baseline, task))
    slowdown = lowest_slowdown(task.id)
    cells = [f"`{family.id}`", f"{1000 * ours:.0f}", f"{ours / theirs:.1f}", f"{slowdown or 'over 8'}"]
    print("|", " | ".join(cells), "|", flush=True)
    return ours / theirs, slowdown


def main():
    print("| Family | Frame, ms | Over the arena's | Lowest slowdown |\n|---|---|---|---|")
    families = [one for one in Suite("frontier").families if one.id in (sys.argv[1:] or [one.id])]
    ratios, slowdowns = zip(*map(measure, families), strict=True)
    if max(ratios) > MOST_RATIO:
        return f"MISSED: a frame costs {max(ratios):.1f} times the arena's"
    if not sys.argv[1:] and slowdowns.count(1) < FEWEST_IN_REAL_TIME:
        return f"MISSED: only {slowdowns.count(1)} families hold real time"
    return 0


if __name__ == "__main__":
    sys.exit(main())
