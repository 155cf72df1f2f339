"""Sort episodes into keep, drop and review lists, by stored verdicts."""

import json
from pathlib import Path
from typing import Any

from msgspec import Struct

from roboproctor.critic.curation.calibration import episode_verdicts, quality
from roboproctor.critic.store.folder import CALIBRATION, FORMAT, SELECTION, CriticFolder
from roboproctor.errors import BadInput, require
from roboproctor.host.paths import PathLike, user_path
from roboproctor.host.storage import read_json, write_atomically

THRESHOLD, MARGIN = 0.5, 0.1


class _Calibration(Struct):
    threshold: float


def select(
    verdicts: PathLike,
    out: PathLike | None = None,
    *,
    threshold: float | None = None,
    margin: float = MARGIN,
    repo_id: str | None = None,
    into_dataset: bool = False,
) -> dict[str, Any]:
    """Sort episodes into keep, drop and review lists, and write those as text files. No call is made.

    Args:
        verdicts: The output folder of `score`, `diagnose` or `progress`.
        out: Where to write the lists. By default, `selection` inside `verdicts`.
        threshold: Episodes that score this or more are kept. By default it is the one that `calibrate`
            stored, or else 0.5.
        margin: Scores closer than this to the threshold are for review, as are episodes with no verdict.
        repo_id: For LeRobot: the id under which the dataset is loaded, which its score file must name.
        into_dataset: For LeRobot: also put the score file in the dataset's own `scores` folder. Otherwise
            the source is left as it is.

    Returns:
        The episode ids to `keep`, `drop` and `review`, the `threshold` used, and the `files` written.
    """
    folder = CriticFolder(verdicts)
    terms, judged = folder.terms(), episode_verdicts(folder)
    calibrated = threshold is None and (folder.path / CALIBRATION).exists()
    if calibrated:
        threshold = read_json(folder.path / CALIBRATION, _Calibration, FORMAT, "Calibrate again.").threshold
    elif threshold is not None:
        require("--threshold", threshold, 0, 1)
    threshold = THRESHOLD if threshold is None else threshold
    require("--margin", margin, 0, 1)
    if terms.source_kind != "lerobot" and (repo_id or into_dataset):
        raise BadInput("--repo-id and --into-dataset apply only to verdicts on a LeRobot dataset.")

    lists: dict[str, list[str]] = {"keep": [], "drop": [], "review": []}
    for verdict in judged:
        score = quality(verdict)
        doubtful = score is None or round(abs(score - threshold), 9) < margin
        lists["review" if doubtful else "keep" if (score or 0) >= threshold else "drop"].append(
            verdict.episode
        )

    root = folder.path / SELECTION if out is None else user_path(out)
    files = {
        f"{name}.txt": "".join(f"{' '.join(e.splitlines())}\n" for e in found).encode()
        for name, found in lists.items()
    }
    result: dict[str, Any] = {"threshold": threshold, "calibrated": calibrated, "margin": margin, **lists}
    written = []
    if terms.source_kind == "lerobot":
        from roboproctor.critic.curation import lerobot_scores

        scores = lerobot_scores.ScoreFile(terms, repo_id)
        result |= {"repo_id": scores.repo_id, "exclude_episodes": scores.indices(lists["drop"])}
        files["exclude_episodes.json"] = f"{json.dumps(result['exclude_episodes'])}\n".encode()
        files[lerobot_scores.FILE] = scores.encode(judged)
        if into_dataset:
            written.append(_write(scores.place_in_dataset(), files[lerobot_scores.FILE]))
    written += [_write(root / name, content) for name, content in files.items()]
    return result | {"files": written}


def _write(path: Path, content: bytes) -> str:
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, [content])
    return str(path)
