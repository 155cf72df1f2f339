"""What the four metrics have in common."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from roboproctor.critic.episodes.episode import DEFAULT_SOURCE
from roboproctor.critic.metrics.tally import GroupedMean
from roboproctor.tables import Row


@dataclass(frozen=True)
class Metric:
    """
    Attributes:
        question: The kind of verdict that it scores.
        columns: Those that a file must have. The last holds the prediction.
        tally: Scores rows that have a prediction.
        extras: Baselines and counts, for the same rows.
        needs: What there must be for it to have a value, in words.
    """

    question: str
    columns: Sequence[str]
    tally: Callable[[Sequence[Row]], GroupedMean]
    extras: Callable[[Sequence[Row]], dict[str, Any]]
    answered: Callable[[Row], bool]
    needs: str

    def own(self, rows: Sequence[Row]) -> list[Row]:
        """From a file of our verdicts: those of this question that saw all frames, in the usual way."""
        return [
            row
            for row in rows
            if "outcome" not in row.cells
            or (
                row.cells.get("question", self.question) == self.question
                and not (row.cells.get("first_frames") or row.cells.get("variant"))
            )
        ]

    def judged(self, rows: Sequence[Row]) -> list[Row]:
        return [row for row in rows if row.cells.get("outcome") != "no_verdict" and self.answered(row)]

    def summary(self, rows: Sequence[Row]) -> dict[str, Any]:
        judged = self.judged(rows)
        summary = self.tally(judged).summary()
        asked, answered = Counter(map(source_of, rows)), Counter(map(source_of, judged))
        sources = {
            source: summary["sources"].get(source, {}) | {"rows": count, "answered": answered[source]}
            for source, count in asked.items()
        }
        coverage = {"rows": len(rows), "answered": len(judged), "coverage": len(judged) / (len(rows) or 1)}
        return summary | coverage | self.extras(judged) | {"sources": sources}


def source_of(row: Row) -> str:
    return row.text("source") or DEFAULT_SOURCE
