"""A probe's report card, as tables."""

from collections.abc import Iterator

from roboproctor.json_types import Json
from roboproctor.reports.table import Table, TableColumn, format_cell

# By part and measure: its name in words, and whether it is a share.
_MEASURES = {
    ("success", "balanced_accuracy"): ("balanced accuracy of success", True),
    ("success", "misses"): ("misses: failures called a success", True),
    ("success", "false_alarms"): ("false alarms: successes called a failure", True),
    ("stage", "named"): ("names the failed stage", True),
    ("ranking", "kendall_tau_a"): ("tau-a of scores", False),
    ("preference", "accuracy"): ("preference accuracy", True),
    ("preference", "first_slot_wins"): ("first slot wins", True),
    ("preference", "flips"): ("flips when swapped", True),
    ("progress", "error"): ("progress error", False),
}


def _figure(one: Json, is_share: bool) -> str:
    if is_share or one["rate"] is None:
        return format_cell(one, "estimate")
    return f"{one['rate']:.3f}" + ("" if one["low"] is None else f" ({one['low']:.3f} to {one['high']:.3f})")


def _headlines(card: Json) -> Iterator[Json]:
    for (part, measure), (words, is_share) in _MEASURES.items():
        if part in card:
            blind = (
                f"{name} {format_cell(one[measure], 'share') if is_share else format(one[measure], '.3f')}"
                for name, one in card[part]["baselines"].items()
            )
            found = card[part][measure]
            yield {
                "measure": words,
                "of": found["of"],
                "critic": _figure(found, is_share),
                "blind": "; ".join(blind),
            }


def _points(change: Json) -> str:
    return "{:+.1f} ({:+.1f} to {:+.1f})".format(*(100 * change[end] for end in ("rate", "low", "high")))


def card_tables(card: Json) -> list[Table]:
    """Those that have rows."""
    success, of = card.get("success", {}), TableColumn("of", "of", "count")
    errors = [
        TableColumn("balanced accuracy", "balanced_accuracy", "estimate"),
        TableColumn("misses", "misses", "estimate"),
        TableColumn("false alarms", "false_alarms", "estimate"),
    ]
    tables = [
        Table(
            "card",
            "Report card",
            "Intervals are 95%, and clustered by family. Questions with no verdict are in no figure. "
            "Simulated results do not prove accuracy on real video.",
            [
                TableColumn("measure", "measure"),
                of,
                TableColumn("critic", "critic", "count"),
                TableColumn("blind baselines", "blind"),
            ],
            list(_headlines(card)),
        ),
        Table(
            "kinds",
            "Errors by kind of episode",
            "A disturbance that did not end as it was meant to is another success or failure.",
            [
                TableColumn("kind", "kind"),
                TableColumn("error", "error"),
                of,
                TableColumn("rate", lambda row: row, "estimate"),
            ],
            [
                {"kind": kind, "error": words, **one}
                for error, words in (("misses", "miss"), ("false_alarms", "false alarm"))
                for kind, one in success.get(f"{error}_by_kind", {}).items()
            ],
        ),
        Table(
            "effects",
            "Effect of what is shown",
            "The change is in points of balanced accuracy, paired by family.",
            [
                TableColumn("asked again", "variant"),
                *errors,
                TableColumn("change", lambda row: _points(row["change"]), "count"),
            ],
            card.get("effects", []),
        ),
        Table(
            "tasks",
            "By task",
            "Each interval is about that task alone.",
            [TableColumn("task", "task"), *errors],
            [{"task": task, **one} for task, one in success.get("by_task", {}).items()],
        ),
    ]
    return [table for table in tables if table.records]
