"""A critic's verdicts as the viewer lists them, with those that disagree with the labels first."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from roboproctor.critic.curation.calibration import quality
from roboproctor.critic.episodes.episode import LABELS, Label
from roboproctor.critic.store.verdicts import Diagnosis, Preference, Verdict


class VerdictRow(NamedTuple):
    number: int
    verdict: Verdict
    episodes: tuple[str, ...]
    label: Label | None
    answer: str
    flag: str | None
    """How it disagrees with the labels or with itself."""


def row_of(number: int, verdict: Verdict, labels: Mapping[str, Label]) -> VerdictRow:
    """`labels` take the place of the source's."""
    label, value, flag = labels.get(verdict.episode, verdict.label), quality(verdict), None
    answer = "no verdict" if value is None else f"{value:.2f}"
    episodes: tuple[str, ...] = (verdict.episode,)
    if isinstance(verdict, Preference):
        episodes, better = (verdict.a, verdict.b), verdict.better
        if verdict.a in labels and verdict.b in labels:
            lead = LABELS.index(labels[verdict.a]) - LABELS.index(labels[verdict.b])
            better = "a" if lead > 0 else "b" if lead < 0 else None
        if verdict.winner:
            answer = f"{verdict.winner} wins"
            flag = (
                "inverted"
                if better not in (None, verdict.winner)
                else "flips when swapped"
                if verdict.flipped
                else None
            )
    elif isinstance(verdict, Diagnosis) and verdict.success is not None:
        answer = "success" if verdict.success else "failure"
        flag = "against its label" if label == ("failure" if verdict.success else "successful") else None
        if verdict.failed_stage and not verdict.success and verdict.stage != verdict.failed_stage:
            flag = "wrong stage"
    return VerdictRow(
        number,
        verdict,
        episodes,
        label,
        answer + f" on {verdict.first_frames} frames" * bool(verdict.first_frames),
        flag,
    )


def disordered_pairs(rows: Sequence[VerdictRow]) -> list[tuple[str, VerdictRow, VerdictRow]]:
    """("inverted" or "tied", the worse episode, the better), the widest inversions first.

    Each episode is set against the lowest-scored one of its task that has a better label.
    """
    tasks = defaultdict(list)
    for row in rows:
        verdict, value = row.verdict, quality(row.verdict)
        if row.label and value is not None and not verdict.first_frames:
            tasks[type(verdict), verdict.source, verdict.task].append((LABELS.index(row.label), value, row))

    def gaps(scored: list[tuple[int, float, VerdictRow]]) -> Iterator[tuple[float, VerdictRow, VerdictRow]]:
        for level in range(len(LABELS) - 1):
            if better := [(value, row) for rank, value, row in scored if rank > level]:
                least, rival = min(better)
                yield from (
                    (value - least, row, rival)
                    for rank, value, row in scored
                    if rank == level and value >= least
                )

    found = sorted((pair for scored in tasks.values() for pair in gaps(scored)), key=lambda pair: -pair[0])
    return [("inverted" if gap else "tied", worse, better) for gap, worse, better in found]
