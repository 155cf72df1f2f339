"""The report's charts, as SVG that stands alone in a paper, and takes a page's colours inside one."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from roboproctor.json_types import Json
from roboproctor.reports.names import agent_label, setting_label, shorten
from roboproctor.reports.rendering import render

MAX_ROWS, MAX_GROUPS, MAX_LABEL = 80, 6, 34
_AXES = {"cost_usd": "Dollars an attempt", "tokens": "Tokens an attempt", "seconds": "Seconds an attempt"}


class Chart(NamedTuple):
    name: str
    table: str
    """The name of the table that it stands with."""
    svg: str


def _short(text: str) -> str:
    return shorten(text.removesuffix(" *"), MAX_LABEL) + " *" * text.endswith(" *")


def intervals(axis: str, rows: Sequence[tuple[str, str, Json]]) -> str:
    """A dot and whiskers for each (group, label, estimate)."""
    lines: list[tuple[str, Json | None]] = []
    for group, members in groupby(
        (row for row in rows[:MAX_ROWS] if row[2]["rate"] is not None), lambda row: row[0]
    ):
        lines += [(_short(group), None), *((_short(label), estimate) for _, label, estimate in members)]
    left = 24 + 7 * max((len(label) for label, _ in lines), default=0)
    return render("intervals.svg", axis=axis, lines=lines, left=left, cut=len(rows) > MAX_ROWS)


def _frontier(rows: Sequence[Json], measure: str) -> str:
    """On a logarithmic axis, at whose left end anything that is free stands."""
    paid = [row[measure] for row in rows if row[measure] > 0] or [1]
    first, last = math.floor(math.log10(min(paid)) - 0.05), math.ceil(math.log10(max(paid)) + 0.05)
    points = [
        {
            "x": max(0, math.log10(row[measure] or 10.0**first) - first) / (last - first),
            "label": _short(agent_label(row)),
            "best": measure in row["frontier"],
            **row["success"],
        }
        for row in sorted(rows, key=lambda row: row[measure])
    ]
    ticks = [
        ((power - first) / (last - first), f"{10.0**power:,.{max(0, -power)}f}")
        for power in range(first, last + 1)
    ]
    return render(
        "frontier.svg",
        axis=f"{_AXES[measure]}, in {_short(setting_label(rows[0]))}",
        points=points,
        ticks=ticks,
    )


def leaderboard(found: Json) -> Chart:
    rows = [(setting_label(row), agent_label(row), row) for row in found["rates"]]
    return Chart("leaderboard", "leaderboard", intervals("Success rate, with 95% interval", rows))


def charts(found: Json) -> Iterator[Chart]:
    yield leaderboard(found)
    if rows := [
        (setting_label(r | {"setting": agent_label(r)}), r["rung"], r["success"]) for r in found["ladder"]
    ]:
        yield Chart("ladder", "ladder", intervals("Success rate on shared scenes", rows))
    if rows := [(setting_label(r), r["kind"], r["failure"]) for r in found["stage_failures"]]:
        yield Chart("stage-failures", "stage-failures", intervals("Failure rate once reached", rows))
    for number, group in enumerate(found["overlap"][:MAX_GROUPS], 1):
        agents, shares = (
            group["agents"][:12],
            {(pair["a"], pair["b"]): pair["rate"] for pair in group["pairs"]},
        )
        grid = [(_short(a), [shares.get((a, b)) for b in agents]) for a in agents]
        yield Chart(
            f"overlap-{number}",
            "overlap",
            render("overlap.svg", grid=grid, title=_short(setting_label(group))),
        )
    for number, (_, same) in zip(
        range(1, MAX_GROUPS + 1), groupby(found["costs"], setting_label), strict=False
    ):
        entrants = list(same)
        for measure in _AXES:
            if len(known := [row for row in entrants if row[measure] is not None]) > 1:
                yield Chart(
                    f"frontier-{measure.removesuffix('_usd')}-{number}",
                    "costs",
                    _frontier(known[:MAX_ROWS], measure),
                )
