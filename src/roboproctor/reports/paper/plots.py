"""Choose the figures that a report has the data for, and word their captions."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from matplotlib.figure import Figure

from roboproctor.json_types import Json
from roboproctor.reports.names import agent_label, setting_label
from roboproctor.reports.paper import drawing
from roboproctor.reports.paper.drawing import PlottedEstimate

MAX_ROWS, MAX_SETTINGS, MAX_OVERLAP = 100, 6, 8
_SUCCESS = "Success rate (%)"
_PASSES = "Beside each are its passes, out of its attempts with a verdict."
_COSTS = {"cost_usd": "Dollars", "tokens": "Tokens", "seconds": "Seconds"}


class PaperFigure(NamedTuple):
    """One figure, with the stem of its files' names and its caption as plain text."""

    name: str
    caption: str
    figure: Figure


def figures(report: Json, width: float) -> Iterator[PaperFigure]:
    """Yield a report's figures, each `width` points wide. Call it, and save them, in `drawing.style()`."""
    rows = [_rate(setting_label(r), agent_label(r), r) for r in report["rates"] if r["rate"] is not None]
    yield from _intervals("leaderboard", f"Success rates. {_PASSES}", rows, _SUCCESS, width)

    if len({row["suite"] for row in report["by_suite"]}) > 1:
        rated = [row for row in report["by_suite"] if row["rate"] is not None]
        if len({row["agent"] for row in rated}) > 1:
            rows = [_rate(f"{r['suite']}, {setting_label(r)}", agent_label(r), r) for r in rated]
        else:
            rows = [_rate(_who(r), r["suite"], r) for r in rated]
        yield from _intervals("by-suite", f"Success rates by suite. {_PASSES}", rows, _SUCCESS, width)

    rows = [
        PlottedEstimate(
            f"{r['suite']}, {setting_label(r)}",
            agent_label(r),
            r["mean"],
            r["low"],
            r["high"],
            f"{r['mean']:.2f}/{r['highest']}",
            r["ceiling"],
        )
        for r in report["mean_level"]
    ]
    caption = (
        "The level reached, as a mean over families. Beside each is that mean, out of the highest level sat."
    )
    highest = max((row["highest"] for row in report["mean_level"]), default=1)
    yield from _intervals("mean-level", caption, rows, "Mean level reached", width, highest)

    rows = [_rate(f"{_who(r)}, {r['suite']}", f"level {r['level']}", r) for r in report["by_level"]]
    yield from _intervals("by-level", f"Success rates by level. {_PASSES}", rows, _SUCCESS, width)

    rows = [
        _rate(setting_label(r | {"setting": agent_label(r)}), r["rung"], r["success"])._replace(
            beside=f"n={r['scenes']}"  # Its rate is a mean over scenes, and no count of passes.
        )
        for r in report["ladder"]
    ]
    caption = "Success rates with more privileges, on the n scenes that an agent sat with each."
    yield from _intervals("ladder", caption, rows, _SUCCESS, width)

    rows = [_rate(setting_label(r), r["kind"], r["failure"]) for r in report["stage_failures"]]
    caption = (
        "How often a kind of stage was failed, out of the times that any contestant reached it. Each stage "
        "counts under its category, and again as coarse or precise."
    )
    yield from _intervals("stage-failures", caption, rows, "Failure rate (%)", width)

    yield from _costs(report["costs"], width)
    yield from _overlaps(report["overlap"], width)


def _who(row: Json) -> str:
    return f"{agent_label(row)}, {setting_label(row)}"


def _rate(group: str, label: str, estimate: Json) -> PlottedEstimate:
    rate, of = estimate["rate"], estimate.get("of") or estimate["passed"] + estimate["failed"]
    count, ceiling = f"{round(rate * of)}/{of}", estimate.get("ceiling", False)
    return PlottedEstimate(group, label, rate, estimate["low"], estimate["high"], count, ceiling)


def _intervals(
    name: str,
    caption: str,
    rows: Sequence[PlottedEstimate],
    axis: str,
    width: float,
    most: float | None = None,
) -> Iterator[PaperFigure]:
    if not rows:
        return
    caption += " Whiskers are 95% intervals."
    caption += " A hollow dot (*) is a ceiling, which had every privilege." * any(r.hollow for r in rows)
    caption += f" Only the first {MAX_ROWS} rows of {len(rows)} are drawn." * (len(rows) > MAX_ROWS)
    order = {group: at for at, group in enumerate(dict.fromkeys(row.group for row in rows))}
    drawn = sorted(rows, key=lambda row: order[row.group])[:MAX_ROWS]
    for number, figure in enumerate(drawing.intervals(drawn, axis, width, most), 1):
        first = number == 1
        yield PaperFigure(
            name if first else f"{name}-{number}", "Continued. " * (not first) + caption, figure
        )


def _costs(costs: Sequence[Json], width: float) -> Iterator[PaperFigure]:
    agents = list(dict.fromkeys(row["agent"] for row in costs))
    for number, setting in enumerate(list(dict.fromkeys(map(setting_label, costs)))[:MAX_SETTINGS], 1):
        for measure, unit in _COSTS.items():
            rows = [row for row in costs if setting_label(row) == setting and row[measure] is not None]
            if len(rows) < 2:
                continue
            rows.sort(key=lambda row: (measure not in row["frontier"], -row["success"]["rate"]))
            points = [
                (
                    r[measure],
                    _rate("", agent_label(r), r["success"])._replace(hollow=measure not in r["frontier"]),
                )
                for r in rows[: len(drawing.MARKERS)]
            ]
            caption = (
                f"Success against mean {unit.lower()} an attempt, in {setting}, with 95% intervals. Filled "
                "marks are on the frontier: no agent does as well for less, or better for the same."
            )
            caption += f" Only {len(points)} agents of {len(rows)} are drawn." * (len(points) < len(rows))
            # An agent keeps its mark from figure to figure, if there are marks enough.
            few = len(agents) <= len(drawing.MARKERS)
            marks = [agents.index(row["agent"]) for row in rows] if few else range(len(points))
            figure = drawing.against_cost(points, marks, f"{unit} an attempt", width)
            yield PaperFigure(f"{unit.lower()}-{number}", caption, figure)


def _overlaps(groups: Sequence[Json], width: float) -> Iterator[PaperFigure]:
    for number, group in enumerate(groups[:MAX_SETTINGS], 1):
        if not any(pair["of"] for pair in group["pairs"]):
            continue
        agents, shares = group["agents"][:MAX_OVERLAP], {(p["a"], p["b"]): p["rate"] for p in group["pairs"]}
        caption = (
            f"Of the scenes in {setting_label(group)} that a row's agent passed at its first attempt, the "
            "percentage that the column's agent did too."
        )
        if len(agents) < len(group["agents"]):
            caption += f" Only {len(agents)} agents of {len(group['agents'])} are drawn."
        names = [agent_label({"agent": agent}) for agent in agents]
        figure = drawing.matrix(names, [[shares.get((a, b)) for b in agents] for a in agents], width)
        yield PaperFigure(f"overlap-{number}", caption, figure)
