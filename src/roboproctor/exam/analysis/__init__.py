"""Statistics of exam runs, as pure functions of the stored attempts.

`sources` reads run folders and tables into `AttemptFacts`, counting each attempt once and labelling what must
not be pooled. `reporting` runs every analysis on them, `comparison` pairs two sides, and `rows` exports them.
`report` first asks `report_index`, which keeps a large run's report for as long as the `stamps` of its
`report_inputs` stay the same. docs/analysis.md describes the methods.
"""

import time

LOADED_AT = time.time_ns()
"""When this process first imported an analysis. Code that has changed on disk since may not be what runs."""
