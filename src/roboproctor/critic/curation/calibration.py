"""Measure a critic on the user's own labels, and find the threshold between good and bad scores."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roboproctor.critic.episodes.episode import SPELLINGS, Label
from roboproctor.critic.metrics.ranking import order_shares
from roboproctor.critic.store.folder import CALIBRATION, FORMAT, CriticFolder
from roboproctor.critic.store.verdicts import Diagnosis, Preference, ProgressCurve, Score, Verdict
from roboproctor.errors import BadInput, require
from roboproctor.host.paths import PathLike
from roboproctor.host.storage import write_json
from roboproctor.stats import share
from roboproctor.tables import read_table

FOLDS = 10

Scores = NDArray[np.float64]
Flags = NDArray[np.bool_]


def episode_verdicts(folder: CriticFolder) -> list[Verdict]:
    """Return one verdict for each episode, made on all its frames. Of several kinds, scores are preferred."""
    whole = [v for v in folder.verdicts() if not (v.first_frames or v.variant or isinstance(v, Preference))]
    if not whole:
        raise BadInput(f"{folder.path} has no verdict on a whole episode. Use score, diagnose or progress.")
    return [v for v in whole if isinstance(v, Score)] or [v for v in whole if type(v) is type(whole[0])]


def quality(verdict: Verdict) -> float | None:
    """Return a verdict as a number from 0 to 1: its score, its last progress, or its success as 0 or 1."""
    match verdict:
        case Score(score=score):
            return score
        case ProgressCurve(progress=[*_, last]):
            return last
        case Diagnosis(success=bool(success)):
            return float(success)
    return None


def calibrate(
    out: PathLike,
    *,
    labels: PathLike | None = None,
    accept_suboptimal: bool = False,
    max_miss_rate: float | None = None,
) -> dict[str, Any]:
    """Find the threshold that best separates good episodes from bad, by stored verdicts. No call is made.

    A miss is a bad episode that the critic passes, and a false alarm a good one that it does not.

    Args:
        out: A critic's output folder. The result is also stored there, for `select`.
        labels: A file with rows of `episode` (or `video`) and `label`, in place of the source's labels
            and those given in the viewer.
        accept_suboptimal: Count suboptimal episodes as good.
        max_miss_rate: Take the lowest threshold that misses no more than this share. By default, the two
            error rates weigh the same.

    Returns:
        The `threshold`, `auroc`, `misses` and `false_alarms`; those errors again as `held_out` by
        cross-validation; and the `baselines` of keeping all and dropping all.
    """
    if max_miss_rate is not None:
        require("--max-miss-rate", max_miss_rate, 0, 1)
    folder = CriticFolder(out)
    verdicts = episode_verdicts(folder)
    known = (
        {v.episode: v.label for v in verdicts if v.label} | folder.labels()
        if labels is None
        else _read_labels(labels, verdicts)
    )
    labelled = [verdict for verdict in verdicts if verdict.episode in known]
    answered = [verdict for verdict in labelled if verdict.outcome == "answered"]
    accepted = ("successful", "suboptimal") if accept_suboptimal else ("successful",)
    scores = np.array([quality(verdict) for verdict in answered], float)
    good = np.array([known[verdict.episode] in accepted for verdict in answered], bool)
    if good.all() or not good.any():
        raise BadInput(
            f"Calibration needs verdicts on good and on bad episodes, and there are {good.sum()} and "
            f"{(~good).sum()}. Add a `label` column to the manifest, give --labels FILE, or label them in "
            f"`roboproctor view {folder.path}`."
        )
    binary = isinstance(verdicts[0], Diagnosis)
    if binary and max_miss_rate is not None:
        raise BadInput("A diagnosis is yes or no, so --max-miss-rate has no threshold to move. Use score.")
    threshold = 0.5 if binary else _best_threshold(scores, good, max_miss_rate)
    in_order, tied, _ = order_shares(scores[~good].tolist(), scores[good].tolist())
    result = {
        "format": FORMAT,
        "labelled": len(labelled),
        "answered": len(answered),
        "good": list(accepted),
        "threshold": threshold,
        "auroc": in_order + tied / 2,
        **_errors(scores >= threshold, good),
        "held_out": None if binary else _held_out(scores, good, max_miss_rate),
        "baselines": {
            "keep all": _errors(np.ones_like(good), good),
            "drop all": _errors(np.zeros_like(good), good),
        },
    }
    write_json(folder.path / CALIBRATION, result)
    return result


def _read_labels(path: PathLike, verdicts: Sequence[Verdict]) -> dict[str, Label]:
    episodes, known = {verdict.episode for verdict in verdicts}, dict[str, Label]()
    for row in read_table(path, ["label"]):
        name = (row.text("id") or row.text("video") or row.required("episode")).strip().replace("\\", "/")
        name = (
            f"episode_{int(name):06d}"
            if name not in episodes and name.isdecimal() and len(name) < 10
            else name
        )
        if name not in episodes:
            row.refuse(
                f"there is no verdict on {name!r}. Episodes have names such as {verdicts[0].episode!r}."
            )
        if (label := row.choice("label", SPELLINGS)) and known.setdefault(name, label) != label:
            row.refuse(f"{name} was labelled {known[name]} further up. Keep one.")
    return known


def _errors(passed: Flags, good: Flags) -> dict[str, Any]:
    return {
        "misses": share(int((passed & ~good).sum()), int((~good).sum())),
        "false_alarms": share(int((~passed & good).sum()), int(good.sum())),
    }


def _best_threshold(scores: Scores, good: Flags, max_miss_rate: float | None) -> float:
    """Choose a threshold midway between two neighbouring scores, or 0 to pass all, or 1.001 to pass none."""
    values = np.unique(scores)
    candidates = np.array([0.0, *((values[1:] + values[:-1]) / 2).round(9), 1.001])
    misses = ((~good).sum() - np.searchsorted(np.sort(scores[~good]), candidates)) / (~good).sum()
    false_alarms = np.searchsorted(np.sort(scores[good]), candidates) / good.sum()
    if max_miss_rate is not None:
        return float(candidates[np.argmax(misses <= max_miss_rate)])
    errors = (misses + false_alarms).round(12)
    return float(min(candidates[errors == errors.min()], key=lambda candidate: abs(candidate - 0.5)))


def _held_out(scores: Scores, good: Flags, max_miss_rate: float | None) -> dict[str, Any] | None:
    """Return the errors when each episode is judged by a threshold that was chosen without it."""
    if min(good.sum(), (~good).sum()) < 2:
        return None
    shuffled = np.random.default_rng(0).permutation(len(good))
    folds = np.empty(len(good), int)
    folds[shuffled[np.argsort(good[shuffled], kind="stable")]] = np.arange(len(good)) % FOLDS
    passed = np.empty_like(good)
    for fold in np.unique(folds):
        out = folds == fold
        passed[out] = scores[out] >= _best_threshold(scores[~out], good[~out], max_miss_rate)
    return _errors(passed, good)
