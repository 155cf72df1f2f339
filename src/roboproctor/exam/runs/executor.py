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
"""Is called with a label for the work, how many items are done, and how many there are."""


def job_count(jobs: int | None) -> int:
    """Check `-j`, or return its default: half the cores, since an attempt is a simulator and an agent."""
    if jobs is None:
        return max(1, usable_cores() // 2)
    require("-j", jobs, 1, 1024)
    return jobs


def prepare_each(suites: Iterable[Suite], prepare: Callable[[Suite], None]) -> dict[Suite, str]:
    """Call `prepare` once for each suite, and return why each that raised `HostError` did so.

    One suite's fault does not stop the others. Only if every suite fails is the error raised.
    """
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
    """Call `work` on every item with a pool of workers, and return the results in order.

    Args:
        items: What to work on.
        work: Takes an item and the pool. It is called from several threads.
        suites: Those whose simulators to start first, so that a fault shows at once.
        cameras: Whether any of the work renders.
        jobs: How many items to work on at once.
        label: What `progress` is told that the work is.
        progress: Told of each item that is done.
    """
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
    """Call `work` on every item, `jobs` at a time, and return the results in order.

    On an error or Ctrl-C it calls `abort`, which must end the work in flight, and then raises the error.
    """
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
