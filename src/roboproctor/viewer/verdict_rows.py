"""Prepare a critic's verdicts for the viewer, and find those that disagree with the labels."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from roboproctor.critic.curation.calibration import quality
from roboproctor.critic.episodes.episode import LABELS, Label
from roboproctor.critic.store.verdicts import Diagnosis, Preference, Segmentation, Verdict


class VerdictRow(NamedTuple):
    """One verdict, as the viewer lists it.

    Attributes:
        number: Its index among the folder's verdicts.
        verdict: The stored verdict.
        episodes: The id of its episode, or of both for a preference, in the order in which they were shown.
        label: The episode's label, if it has one.
        answer: The verdict in a few words, such as "0.95" or "video A wins".
        flag: How it disagrees with the labels or with itself, if it does.
    """

    number: int
    verdict: Verdict
    episodes: tuple[str, ...]
    label: Label | None
    answer: str
    flag: str | None

    @property
    def question(self) -> str:
        """What was asked, such as "score"."""
        return str(self.verdict.__struct_config__.tag)


def verdict_row(number: int, verdict: Verdict, labels: Mapping[str, Label]) -> VerdictRow:
    """Return a verdict's row. `labels`, by episode id, override the labels that its source gave."""
    label, value, flag = labels.get(verdict.episode, verdict.label), quality(verdict), None
    answer = "no verdict" if value is None else f"{value:.2f}"
    episodes: tuple[str, ...] = (verdict.episode,)
    if isinstance(verdict, Preference):
        episodes = (verdict.a, verdict.b) if verdict.shown_first == "a" else (verdict.b, verdict.a)
        if verdict.tied:
            answer = "tie"
        elif verdict.winner:
            answer = f"video {'A' if verdict.winner == verdict.shown_first else 'B'} wins"
            flag = "flips when swapped" if verdict.flipped else None
            flag = "inverted" if _is_inverted(verdict, labels) else flag
    elif isinstance(verdict, Diagnosis) and verdict.success is not None:
        answer = "success" if verdict.success else "failure"
        flag = "against its label" if label == ("failure" if verdict.success else "successful") else None
        if verdict.failed_stage and not verdict.success and verdict.stage != verdict.failed_stage:
            flag = "wrong stage"
    elif isinstance(verdict, Segmentation) and verdict.segments is not None:
        count, mistake = len(verdict.segments), "no mistake" if verdict.first_mistake is None else "a mistake"
        answer = f"{count} segment{'s' * (count != 1)}, {mistake}"
        flag = "against its label" if (label, value) in (("failure", 1), ("successful", 0)) else None
    return VerdictRow(
        number,
        verdict,
        episodes,
        label,
        answer + f" on {verdict.first_frames} frames" * bool(verdict.first_frames),
        flag,
    )


def _is_inverted(verdict: Preference, labels: Mapping[str, Label]) -> bool:
    """Return whether the labels go against a winner. One does alone if it fails that or passes the loser."""
    if verdict.a not in labels and verdict.b not in labels and verdict.better:
        return verdict.better != verdict.winner
    known = [
        labels.get(name, given) for name, given in zip((verdict.a, verdict.b), verdict.labels, strict=True)
    ]
    winner, loser = known if verdict.winner == "a" else reversed(known)
    if winner and loser:
        return LABELS.index(winner) < LABELS.index(loser)
    return winner == "failure" or loser == "successful"


def misranked_pairs(rows: Sequence[VerdictRow]) -> list[tuple[str, VerdictRow, VerdictRow]]:
    """Find pairs of episodes in which the one with the worse label scored as high or higher.

    Each episode is compared with the lowest-scored one of its task that has a better label.

    Returns:
        "inverted" or "tied", the worse episode and the better one, with the widest inversions first.
    """
    tasks = defaultdict(list)
    for row in rows:
        verdict, value = row.verdict, quality(row.verdict)
        if row.label and value is not None and not verdict.first_frames:
            rank = LABELS.index(row.label)
            if isinstance(verdict, Diagnosis):  # It says only yes or no, and a suboptimal episode is a yes.
                rank = min(rank, 1)
            tasks[type(verdict), verdict.source, verdict.task].append((rank, value, row))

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
