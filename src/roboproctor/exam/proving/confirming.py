"""Decide whether stored proofs still stand, by measuring the tasks' behaviour again."""

import json
import logging
import os
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from roboproctor.errors import HostError
from roboproctor.exam.runs.executor import for_each
from roboproctor.exam.worker.jobs.checks import DigestBehaviour, ReferenceDigest, WorldDigest
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.host.cores import usable_cores
from roboproctor.host.paths import cache_folder
from roboproctor.host.storage import write_json
from roboproctor.suites import proofs
from roboproctor.suites.catalogue import Entry
from roboproctor.suites.proofs import Behaviour, Proof
from roboproctor.suites.suite import Suite

log = logging.getLogger(__name__)

CACHE_FORMAT = 1
MAX_NAMED_TASKS = 5
"""Advice names up to this many of a suite's tasks by id. For more, it names the suite."""
_UNCHANGED = ""


def measure(entry: Entry, seed: int, workers: WorkerPool) -> Behaviour:
    """Digest the behaviour of a task on one scene, for a new proof."""

    def once() -> Behaviour:
        with workers.start(entry, DigestBehaviour(seed=seed)) as worker:
            return Behaviour(seed, worker.receive(WorldDigest).digest, worker.receive(ReferenceDigest).digest)

    found = once()
    # A user's reference may play differently each time. Its digest would then never be confirmed.
    repeatable = entry.suite.shipped or once() == found
    return found if repeatable else replace(found, reference=None)


def confirm(entries: Sequence[Entry], stored: Mapping[str, Proof]) -> set[str]:
    """Return the ids of the tasks that still behave as their proofs say, and warn of the others.

    Args:
        entries: The tasks. Each is measured again, unless it has been with this very source text.
        stored: The proof of each, by task id.
    """
    cached = {suite: _read_cache(suite) for suite in {entry.suite for entry in entries}}
    changes = {e.task.id: cached[e.suite].get(_key(stored[e.task.id])) for e in entries}
    if due := [entry for entry in entries if changes[entry.task.id] is None]:
        if any(entry.suite.folder for entry in due):
            log.info("The source has changed. Measuring whether %d proofs still stand.", len(due))
        for entry, change in zip(due, _measure_changes(due, stored), strict=True):
            changes[entry.task.id] = change
            if change is not None:
                cached[entry.suite][_key(stored[entry.task.id])] = change
        for suite in {entry.suite for entry in due}:
            _write_cache(suite, cached[suite])
    for change in sorted(set(filter(None, changes.values()))):
        changed = [entry for entry in entries if changes[entry.task.id] == change]
        first, *others = (entry.task.id for entry in changed)
        log.warning(
            "The %s of %s changed since the stored check. Run `%s`.",
            change,
            f"{first} and {len(others)} more" if others else first,
            command_to_prove(changed),
        )
    return {id for id, change in changes.items() if change == _UNCHANGED}


def command_to_prove(entries: Sequence[Entry]) -> str:
    """Return the shell command that checks these tasks again and stores their proofs."""
    selectors = []
    for suite in dict.fromkeys(entry.suite for entry in entries):
        ids = [entry.task.id for entry in entries if entry.suite == suite]
        # The tasks of a task file cannot be selected by id, but only by its path, which is its `source`.
        selectors += ids if suite.folder and len(ids) <= MAX_NAMED_TASKS else [suite.source]
    return shlex.join(["roboproctor", "check", *selectors, "--save"])


def restamp(suite: Suite) -> list[str]:
    """Store today's source digest in the proofs that still stand, and return the ids that need a check."""
    stored, source = proofs.read(suite), proofs.source_digest(suite)
    stale = [Entry(suite.task(id), suite) for id, proof in stored.items() if proof.source != source]
    if standing := confirm(stale, stored):
        proofs.store(suite, [replace(stored[id], source=source) for id in standing])
    return sorted(suite.tasks.keys() - proofs.stored(suite).keys())


def _measure_changes(entries: Sequence[Entry], stored: Mapping[str, Proof]) -> list[str | None]:
    """Return, for each task, what has changed in words, `_UNCHANGED`, or None if it cannot be measured."""

    def change(entry: Entry, workers: WorkerPool) -> str | None:
        before = stored[entry.task.id].behaviour
        assert before
        try:
            with workers.start(entry, DigestBehaviour(seed=before.seed)) as worker:
                if worker.receive(WorldDigest).digest != before.world:
                    return "scenes, physics or checks"
                same = before.reference is None or worker.receive(ReferenceDigest).digest == before.reference
                return _UNCHANGED if same else "reference, physics or checks"
        except HostError as error:
            log.warning("The proof of %s could not be confirmed: %s", entry.task.id, error)
            return None

    suites, jobs = (entry.suite for entry in entries), usable_cores()
    try:
        return for_each(entries, change, suites=suites, cameras=False, jobs=jobs, label="", progress=None)
    except HostError as error:
        log.warning("No proof could be confirmed. %s", error)
        return [None] * len(entries)


def _key(proof: Proof) -> str:
    assert proof.behaviour
    return f"{proof.check.task} {proof.behaviour.world} {proof.behaviour.reference}"


def _cache_file(suite: Suite) -> Path:
    return cache_folder() / "proofs" / f"{proofs.source_digest(suite)}-format-{CACHE_FORMAT}.json"


def _read_cache(suite: Suite) -> dict[str, str]:
    """Return what was measured earlier with this source text.

    A task file has no cache, since its behaviour may depend on other files.
    """
    with suppress(OSError, ValueError, TypeError):
        return dict(json.loads(_cache_file(suite).read_bytes())) if suite.folder else {}
    return {}


def _write_cache(suite: Suite, changes: Mapping[str, str]) -> None:
    if suite.folder:
        with suppress(OSError):  # A cache that cannot be written only costs time.
            _cache_file(suite).parent.mkdir(parents=True, exist_ok=True)
            write_json(_cache_file(suite), changes, f".{os.getpid()}.draft")
