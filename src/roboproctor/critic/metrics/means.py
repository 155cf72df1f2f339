"""Take means that weigh sources equally, with bootstrap intervals over independent groups."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

RESAMPLES = 2000

Groups = Mapping[str, tuple[float, float]]
"""For each group, such as a task: a total, and the count to divide it by."""


class GroupedMean:
    """Accumulates totals by measure, source and group. A source's value is its totals over its counts."""

    def __init__(self, *measures: str) -> None:
        self.measures: dict[str, dict[str, dict[str, tuple[float, float]]]] = {
            name: defaultdict(dict) for name in measures
        }

    def add(self, source: str, group: str, **values: float) -> None:
        """Add one observation of each named measure to a group."""
        for name, value in values.items():
            total, count = self.measures[name][source].get(group, (0.0, 0.0))
            self.measures[name][source][group] = total + value, count + 1

    def means(self) -> dict[str, float | None]:
        """Return each measure's mean over the sources, or None if it has no observation."""
        return {name: mean(sources.values()) for name, sources in self.measures.items()}

    def summary(self) -> dict[str, Any]:
        """Return each measure and its interval, overall and by source, and the first measure by group."""
        first = next(iter(self.measures.values()))
        by_source = {
            source: _figures(
                {name: [sources[source]] for name, sources in self.measures.items() if source in sources}
            )
            | {"groups": {group: total / count for group, (total, count) in groups.items()}}
            for source, groups in first.items()
        }
        overall = _figures({name: list(sources.values()) for name, sources in self.measures.items()})
        return overall | {"sources": by_source}


def _figures(measures: Mapping[str, list[Groups]]) -> dict[str, Any]:
    intervals = {name: interval(sources) for name, sources in measures.items()}
    return {name: mean(sources) for name, sources in measures.items()} | {"intervals": intervals}


def mean(sources: Iterable[Groups]) -> float | None:
    """Return the mean of the sources' values, or None if there is no source."""
    sums = [np.sum(list(groups.values()), axis=0) for groups in sources]
    return float(np.mean([total / count for total, count in sums])) if sums else None


def interval(sources: Iterable[Groups]) -> tuple[float, float] | None:
    """Return the 95% interval of `mean`, by resampling groups within each source. With no spread, None.

    Each resample has one group fewer than the source. With as many, the interval would be too narrow for
    the four to ten tasks that real sources have.
    """
    rng, draws = np.random.default_rng(0), []
    for groups in sources:
        if len(groups) < 2:  # Its error is unknown, and not zero.
            return None
        table = np.array([groups[name] for name in sorted(groups)])
        size, parts = len(table) - 1, min(RESAMPLES, 1 + len(table) // 250)
        batches = (len(batch) for batch in np.array_split(np.arange(RESAMPLES), parts))
        sums = np.concatenate([table[rng.integers(len(table), size=(n, size))].sum(axis=1) for n in batches])
        draws.append(sums[:, 0] / sums[:, 1])
    if not draws:
        return None
    low, high = np.percentile(np.mean(draws, axis=0), [2.5, 97.5]).tolist()
    return (low, high) if high - low > 1e-12 else None
