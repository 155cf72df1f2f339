"""Add a version of `core`, if the rule now picks other tasks than the newest holds."""

import json

from roboproctor.suites import core, proofs
from roboproctor.suites.suite import SHIPPED, Suite

stored = json.loads(core.FILE.read_bytes())
chosen = core.choose([suite.tasks[id] for suite in map(Suite, SHIPPED) for id in proofs.proven(suite)])
if chosen != stored.get(f"core-{len(stored)}"):
    stored[f"core-{len(stored) + 1}"] = chosen
    core.FILE.write_text(json.dumps(stored, indent=1) + "\n")
print(f"core is core-{len(stored)}")
