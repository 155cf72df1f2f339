"""Stored results of `check`. A task is proven only while its suite is the one that was checked."""

import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from roboproctor.errors import BadInput
from roboproctor.suites.suite import Suite

FORMAT = 1
SEEDS_FOR_PROOF = 10


@dataclass(frozen=True)
class Check:
    """How one task did on `seeds` scenes."""

    task: str
    seeds: int
    reference_passed: int
    noop_passed: int
    idle_passed: bool
    """Whether holding still until the horizon met the task at any time, on the first scene."""
    replay_exact: bool
    no_verdict: int

    @property
    def sound(self) -> bool:
        """The reference passes four scenes in five, doing nothing passes none, and replays are exact."""
        faults = self.noop_passed or self.idle_passed or self.no_verdict or not self.replay_exact
        return not faults and 5 * self.reference_passed >= 4 * self.seeds


def stored(suite: Suite) -> dict[str, Check]:
    """The results that still apply to the suite as it is now, by task id."""
    if not suite.proofs_file.exists():
        return {}
    try:
        proofs = json.loads(suite.proofs_file.read_bytes())
        fresh = proofs["checks"] if proofs["fingerprint"] == suite.fingerprint else []
        return {row["task"]: Check(**row) for row in fresh}
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(
            f"{suite.proofs_file} cannot be read ({error!r}). Delete it, and run `roboproctor check --save`."
        ) from None


def proven(suite: Suite) -> set[str]:
    return {task for task, check in stored(suite).items() if check.sound and check.seeds >= SEEDS_FOR_PROOF}


def store(suite: Suite, checks: Iterable[Check]) -> None:
    merged = stored(suite) | {check.task: check for check in checks}
    rows = ",\n".join(json.dumps(asdict(merged[task])) for task in sorted(merged))
    draft = suite.proofs_file.with_suffix(".draft")
    draft.write_text(
        f'{{"format": {FORMAT}, "fingerprint": "{suite.fingerprint}", "checks": [\n{rows}\n]}}\n'
    )
    draft.replace(suite.proofs_file)
