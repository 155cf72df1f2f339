"""Draw the report's charts as SVG, which stands alone in a paper and takes on the colours of a page.

What lies across a chart is placed in percent, so that a page can narrow it without shrinking its text.
"""

import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from roboproctor.json_types import Json
from roboproctor.reports.names import agent_label, setting_label, shorten
from roboproctor.reports.rendering import render

MAX_ROWS, MAX_GROUPS, MAX_LABEL = 80, 6, 200
_LINE, _SHORT_LABEL = 40, 14
"""On a phone, the characters that fit on a line, and those that fit to the left of a plot."""
_COST_AXES = {
    "cost_usd": "Dollars an attempt",
    "tokens": "Tokens an attempt",
    "seconds": "Seconds an attempt",
}


class Chart(NamedTuple):
    """One chart of a report.

    Attributes:
        name: The stem of its file's name.
        table: The name of the table that it is shown with.
        svg: The whole SVG document.
    """

    name: str
    table: str
    svg: str

    @property
    def fluid(self) -> str:
        """The SVG for a page, whose text keeps its size at any width."""
        return re.sub(r' viewBox="[^"]*"', "", self.svg, count=1)


def _lines(label: str) -> list[str]:
    """Break a label into lines that fit a phone."""
    return textwrap.wrap(shorten(label, MAX_LABEL), _LINE, break_on_hyphens=False) or [""]


def interval_chart(axis: str, rows: Sequence[tuple[str, str, Json]]) -> str:
    """Draw rates as dots, with their intervals as whiskers.

    Args:
        axis: The title of the axis.
        rows: A (group, label, estimate) for each dot. Neighbouring rows of one group share a heading.
    """
    drawn = [row for row in rows[:MAX_ROWS] if row[2]["rate"] is not None]
    groups = [
        (_lines(group), [(_lines(label), estimate) for _, label, estimate in members])
        for group, members in groupby(drawn, lambda row: row[0])
    ]
    beside = all(len(label) <= _SHORT_LABEL for _, label, _ in drawn)
    return render("intervals.svg", axis=axis, groups=groups, beside=beside, cut=len(rows) > MAX_ROWS)


def _frontier_chart(rows: Sequence[Json], measure: str) -> str:
    """Plot success against a cost, on a logarithmic axis. A cost of 0 is drawn at its left end."""
    paid = [row[measure] for row in rows if row[measure] > 0] or [1]
    first, last = math.floor(math.log10(min(paid)) - 0.05), math.ceil(math.log10(max(paid)) + 0.05)
    points = [
        {
            "x": max(0, math.log10(row[measure] or 10.0**first) - first) / (last - first),
            "label": _lines(agent_label(row)),
            "best": measure in row["frontier"],
            **row["success"],
        }
        for row in sorted(rows, key=lambda row: row[measure])
    ]
    # Points that nearly coincide share one label, since their numbers would be printed over each other.
    labels: list[tuple[Json, list[int]]] = []
    for number, point in enumerate(points, 1):
        near = (
            found for at, found in labels if all(abs(at[axis] - point[axis]) < 0.03 for axis in ("x", "rate"))
        )
        if numbers := next(near, None):
            numbers.append(number)
        else:
            labels.append((point, [number]))
    ticks = [
        ((power - first) / (last - first), f"{10.0**power:,.{max(0, -power)}f}")
        for power in range(first, last + 1, math.ceil((last - first) / 4))
    ]
    return render(
        "frontier.svg",
        axis=_lines(f"{_COST_AXES[measure]}, in {setting_label(rows[0])}"),
        points=points,
        labels=labels,
        ticks=ticks,
    )


def leaderboard(report: Json) -> Chart:
    """Draw each agent's success rate, grouped by setting."""
    rows = [(setting_label(row), agent_label(row), row) for row in report["rates"]]
    return Chart("leaderboard", "leaderboard", interval_chart("Success rate, with 95% interval", rows))


def charts(report: Json) -> Iterator[Chart]:
    """Yield every chart that a report has the data for."""
    yield leaderboard(report)
    if rows := [
        (f"{agent_label(r)}, {r['suite']}, {setting_label(r)}", f"level {r['level']}", r)
        for r in report.get("by_level", [])
    ]:
        yield Chart("by-level", "by-level", interval_chart("Success rate, with 95% interval", rows))
    if rows := [
        (setting_label(r | {"setting": agent_label(r)}), r["rung"], r["success"]) for r in report["ladder"]
    ]:
        yield Chart("ladder", "ladder", interval_chart("Success rate on shared scenes", rows))
    if rows := [(setting_label(r), r["kind"], r["failure"]) for r in report["stage_failures"]]:
        yield Chart("stage-failures", "stage-failures", interval_chart("Failure rate once reached", rows))
    for number, group in enumerate(report["overlap"][:MAX_GROUPS], 1):
        if not any(pair["of"] for pair in group["pairs"]):
            continue
        agents, shares = (
            group["agents"][:12],
            {(pair["a"], pair["b"]): pair["rate"] for pair in group["pairs"]},
        )
        grid = [(_lines(agent_label({"agent": a})), [shares.get((a, b)) for b in agents]) for a in agents]
        yield Chart(
            f"overlap-{number}",
            "overlap",
            render("overlap.svg", grid=grid, title=_lines(setting_label(group))),
        )
    for number, (_, same) in zip(
        range(1, MAX_GROUPS + 1), groupby(report["costs"], setting_label), strict=False
    ):
        entrants = list(same)
        for measure in _COST_AXES:
            if len(known := [row for row in entrants if row[measure] is not None]) > 1:
                yield Chart(
                    f"frontier-{measure.removesuffix('_usd')}-{number}",
                    "costs",
                    _frontier_chart(known[:MAX_ROWS], measure),
                )
