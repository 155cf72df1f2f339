"""Do many jobs on this machine, a few at a time. The work is in other processes, so threads suffice."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from roboproctor.errors import HostError, require
from roboproctor.exam.worker.pool import WorkerPool
from roboproctor.host.cores import usable_cores
from roboproctor.suites.suite import Suite

log = logging.getLogger(__name__)

T = TypeVar("T")
R = TypeVar("R")

OnProgress = Callable[[str, int, int], None]
"""Told what is being done, how many are done, and of how many."""


def job_count(jobs: int | None) -> int:
    """By default half the cores, since an attempt is a simulator and an agent."""
    if jobs is None:
        return max(1, usable_cores() // 2)
    require("-j", jobs, 1, 1024)
    return jobs


def prepare_each(suites: Iterable[Suite], prepare: Callable[[Suite], None]) -> dict[Suite, str]:
    """Why each suite that could not be prepared could not. It stops the others only if none is left."""
    faults, wanted = {}, dict.fromkeys(suites)
    for suite in wanted:
        try:
            prepare(suite)
        except HostError as error:
            faults[suite] = str(error)
    if faults and len(faults) == len(wanted):
        raise HostError("\n".join(dict.fromkeys(faults.values())))
    for suite, fault in faults.items():
        log.warning("Going on without %s, whose attempts have no verdict. %s", suite.source, fault)
    return faults


def for_each(
    items: Sequence[T],
    work: Callable[[T, WorkerPool], R],
    *,
    suites: Iterable[Suite],
    cameras: bool,
    jobs: int,
    label: str,
    progress: OnProgress | None,
) -> list[R]:
    """`work` on every item, with workers that are ready for `suites`."""
    with WorkerPool(cameras=cameras) as workers:
        workers.unusable = prepare_each(suites, workers.prepare)
        return in_threads(items, lambda item: work(item, workers), jobs, label, progress, workers.close)


def in_threads(
    items: Sequence[T],
    work: Callable[[T], R],
    jobs: int,
    label: str,
    progress: OnProgress | None,
    abort: Callable[[], None],
) -> list[R]:
    """The results in order. On an error or Ctrl-C, `abort` must end the work in flight."""
    with ThreadPoolExecutor(jobs) as pool:
        try:
            futures = [pool.submit(work, item) for item in items]
            if progress and futures:
                progress(label, 0, len(futures))
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                if progress:
                    progress(label, done, len(futures))
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            abort()
            raise
    return [future.result() for future in futures]
