"""Measure how well progress follows time on successful episodes, as VOC and MSE.

VOC is the value-order correlation. A model that only counts frames does best on both.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from roboproctor.critic.episodes.episode import SPELLINGS
from roboproctor.critic.metrics.means import GroupedMean
from roboproctor.critic.metrics.metric import Metric, source_of
from roboproctor.tables import Row

MAX_MAGNITUDE = 1e6


def _aggregate(rows: Sequence[Row]) -> GroupedMean:
    totals = GroupedMean("voc", "mse")
    for row in rows:
        if row.choice("label", SPELLINGS) != "successful":
            continue
        frames = row.number("num_frames") or 0
        positions, values = (np.array(row.numbers(name) or []) for name in ("positions", "progress"))
        if len(positions) != len(values):
            row.refuse(
                f"there are {len(positions)} positions and {len(values)} progress values. Give one for each."
            )
        if not (positions.min() >= 0 and positions.max() < frames):
            row.refuse("positions must be from 0 to num_frames - 1.")
        if abs(values).max() > MAX_MAGNITUDE:
            row.refuse("progress must be on a scale from 0 to 1.")
        time = (positions + 1) / frames
        # An undefined correlation counts as 0 and stays in the mean, as it does officially.
        with np.errstate(all="ignore"):
            r = np.nan_to_num(np.corrcoef(values, time)[0, 1]) if np.ptp(values) and np.ptp(time) else 0.0
        name = row.text("episode") or row.text("id") or f"row {row.position}"
        totals.add(source_of(row), name, voc=100 * float(r), mse=float(np.mean((values - time) ** 2)))
    return totals


def _extras(rows: Sequence[Row]) -> dict[str, Any]:
    def blind(guess: Callable[[int], list[float]]) -> dict[str, float | None]:
        return _aggregate(
            [row.with_cells(progress=guess(len(row.numbers("progress") or []))) for row in rows]
        ).means()

    return {
        "baselines": {
            "frame counter": blind(lambda count: np.linspace(0, 1, count).tolist()),
            "constant score": blind(lambda count: [0.5] * count),
        }
    }


PROGRESS = Metric(
    "progress",
    ["label", "num_frames", "positions", "progress"],
    _aggregate,
    _extras,
    lambda row: bool(row.numbers("progress")),
    "a successful episode with progress values",
)
