"""The program that runs in the sandbox. A plan is a list of moves, such as `- {row: [0, 0.1], steps: 40}`."""

import sys
from pathlib import Path

import robot
import yaml

r = robot.connect()
for move in yaml.safe_load(Path(sys.argv[1]).read_text()):
    r.act([move["row"]] * move["steps"], wait=True)
r.finish(claim="done")
