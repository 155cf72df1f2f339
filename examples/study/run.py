"""A small study with four scripted examinees, on which every analysis has something to show.

python examples/study/run.py runs/study && roboproctor report runs/study -o runs/study-report
"""

import sys
import tempfile
from pathlib import Path

import roboproctor

TASKS = [
    f"metaworld/{name}"
    for name in ("reach", "reach-wall", "pick-place", "pick-place-wall", "push", "push-wall")
]
LADDER = "standard+state,standard+resets,standard+resets+state,privileged"

script, out = Path(__file__).with_name("examinee.py").read_text(), sys.argv[1]
with tempfile.TemporaryDirectory() as folder:
    agents = {
        style: Path(folder, f"scripted-{style}.py") for style in ("steady", "noisy", "slow", "open-loop")
    }
    for style, file in agents.items():
        file.write_text(script.replace('STYLE = "steady"', f'STYLE = "{style}"'))
    roboproctor.run(TASKS, [*agents.values(), "reference"], out, seeds=3, repeats=2, jobs=4)
    roboproctor.run(TASKS, [agents["noisy"], agents["open-loop"]], out, settings=LADDER, seeds=3, jobs=2)
