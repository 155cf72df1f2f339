"""Whether the arena's dynamic tasks hold real time, and how `examples/reflexes.py` does on each clock.

Run it on an idle machine.
"""

import sys
import tempfile
from pathlib import Path

from suites import lowest_slowdown

import roboproctor

PROGRAM = Path(__file__).parents[1] / "examples" / "reflexes.py"
SKILLS = ["arena/catch-ball", "arena/conveyor-pick", "arena/balance-ball"]
SEEDS = 5


def main():
    moving = [
        task["id"]
        for task in roboproctor.tasks("arena")
        if any(stage["category"] in ("dynamic", "competition") for stage in task["stages"])
    ]
    slow = [task for task in moving if lowest_slowdown(task) != 1]
    print(f"{len(moving) - len(slow)} of {len(moving)} dynamic tasks and duels hold real time at slowdown 1.")
    for setting in ("standard", "realtime"):
        with tempfile.TemporaryDirectory() as folder:
            records = roboproctor.run(SKILLS, PROGRAM, folder, settings=setting, seeds=SEEDS, first_seed=100)
        for task in SKILLS:
            outcomes = [r.outcome for r in records if r.task == task and r.outcome != "no_verdict"]
            print(f"{setting:16}{task:22}{outcomes.count('passed')}/{len(outcomes)}", flush=True)
    return f"MISSED real time: {', '.join(slow)}" if slow else 0


if __name__ == "__main__":
    sys.exit(main())
