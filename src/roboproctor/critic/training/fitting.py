"""`fit`: from episodes and what is known of them to a model's folder."""

import hashlib
import os
import random
from collections import defaultdict
from dataclasses import asdict
from typing import Any

import numpy as np
from numpy.typing import NDArray

from roboproctor.critic.callbacks import OnProgress
from roboproctor.critic.episodes.sources import SourceLike, open_source
from roboproctor.critic.episodes.view import View
from roboproctor.critic.store.folder import TERMS, CriticFolder
from roboproctor.critic.training import targets
from roboproctor.critic.training.stored import ABOUT, ENCODER, LAYERS, About, needing_torch
from roboproctor.critic.training.targets import Dataset
from roboproctor.errors import BadInput, require
from roboproctor.host.paths import PathLike, user_path
from roboproctor.host.storage import sole_writer, write_json, write_whole
from roboproctor.stats import share

LEAST_EPISODES, MAX_FRAMES = 10, 100_000
HELD_OUT = 0.15


def fit(
    source: SourceLike | None,
    out: PathLike,
    *,
    task: str | None = None,
    preferences: PathLike | None = None,
    verdicts: PathLike | None = None,
    view: View | None = None,
    encoder: str = ENCODER,
    layers: int = LAYERS,
    seed: int = 0,
    progress: OnProgress | None = None,
) -> dict[str, Any]:
    """Write a model that `Critic("fit:OUT")` loads, and return what its model.json holds.

    It learns from the source's labels, or else from one of:
        preferences: A file with rows of `a`, `b` and `winner`.
        verdicts: A critic's output folder. The source may then be None, for the one that the folder names.
    """
    view, folder, tell = view or View(), user_path(out).resolve(), progress or (lambda *_: None)
    require("--layers", layers, 1, 100)
    require("--seed", seed, 0, 2**32)
    if view.layout != "frames":
        raise BadInput("A fitted model reads separate frames. Leave out --layout.")
    syllabus = _syllabus(source, task, preferences, verdicts)
    require("The number of frames in all", len(syllabus.lessons) * view.frames, 1, MAX_FRAMES)
    _check(syllabus)
    with needing_torch():
        import torch
        from safetensors.torch import save

        from roboproctor.critic.training import loop
        from roboproctor.critic.training.encoder import Encoder
        from roboproctor.critic.training.head import Head

    leftovers = [file.name for file in folder.glob("head-*.safetensors")]
    with sole_writer(folder, ABOUT, "a fitted model", leftovers), torch.random.fork_rng([]):
        eyes = Encoder(encoder, layers)
        torch.manual_seed(seed)
        episodes = [lesson.episode for lesson in syllabus.lessons.values()]
        tasks: dict[str, list[str]] = defaultdict(list)
        for episode in episodes:
            tasks[episode.task] += [stage for stage in episode.stages if stage not in tasks[episode.task]]
        head = Head(eyes.grid, eyes.width, len(tasks), max(1, *map(len, tasks.values())))
        features = loop.encode(episodes, view, eyes, head, tell)
        _check(syllabus := syllabus.only(set(features)))
        if lost := set(tasks) - {lesson.episode.task for lesson in syllabus.lessons.values()}:
            raise BadInput(f"No episode of the task {min(lost)!r} can be read. Mend them, or leave them out.")
        taught, unseen = _split(syllabus, seed)
        loop.train(head, loop.Tensors.of(taught, features, tasks), tell)
        held_out = loop.Tensors.of(unseen, features, tasks)
        loop.calibrate(head, held_out)
        weights = save(head.state_dict())
        about = About(
            encoder=str(user_path(encoder).resolve()) if user_path(encoder).is_dir() else encoder,
            revision=eyes.revision,
            layers=layers,
            weights=f"head-{hashlib.sha256(weights).hexdigest()[:16]}.safetensors",
            view=asdict(view),
            tasks=dict(tasks),
            taught=taught.taught,
            episodes=len(taught.lessons),
            held_out=_measured(unseen, *(logits.sigmoid().numpy() for logits in held_out.endings(head))),
        )
        write_whole(folder / about.weights, [weights])
        write_json(folder / ABOUT, about)  # Last, so that a kill leaves the earlier model whole.
        for name in set(leftovers) - {about.weights}:
            (folder / name).unlink()
    return {name: getattr(about, name) for name in about.__struct_fields__}


def _syllabus(
    source: SourceLike | None, task: str | None, preferences: PathLike | None, verdicts: PathLike | None
) -> Dataset:
    if preferences and verdicts:
        raise BadInput("Give --preferences or --verdicts, not both.")
    if isinstance(source, str | os.PathLike) and not (verdicts or preferences):
        path = user_path(source)
        if (path / TERMS).is_file() and CriticFolder(path).terms().command != "probe":
            source, verdicts = None, path
    if verdicts:
        terms = CriticFolder(verdicts).terms()
        source, task = source or terms.source, task or terms.options.get("task")
    if source is None:
        raise BadInput("Name the episodes to fit on: a manifest, a run folder or a probe's output.")
    episodes = open_source(source, task).episodes
    if verdicts:
        return targets.from_verdicts(episodes, CriticFolder(verdicts)).informative()
    found = targets.from_preferences(episodes, preferences) if preferences else targets.from_labels(episodes)
    return found.informative()


def _check(syllabus: Dataset) -> None:
    if len(syllabus.lessons) < LEAST_EPISODES:
        raise BadInput(
            f"A fit needs {LEAST_EPISODES} readable episodes with a label, a preference or a verdict, "
            "and there "
            f"are {len(syllabus.lessons)}. Hundreds do much better. `critic probe` makes some."
        )
    distinct = {(one.success, one.quality) for one in syllabus.lessons.values()}
    if len(distinct) < 2 and not {"preference", "progress"} & set(syllabus.taught):
        raise BadInput("All those episodes are equally good, so there is nothing to learn. Add others.")


def _split(syllabus: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Whole recordings are held out, from each task. A pair that would be torn apart goes with them."""
    groups: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, lesson in syllabus.lessons.items():
        groups[lesson.episode.task][lesson.episode.recording or name].append(name)
    unseen, draw = set(), random.Random(seed)
    for recordings in groups.values():
        for recording in draw.sample(
            sorted(recordings), min(len(recordings) - 1, 1 + int(HELD_OUT * len(recordings)))
        ):
            unseen.update(recordings[recording])
    taught = syllabus.only(set(syllabus.lessons) - unseen).informative()
    if not unseen or {one.episode.task for one in taught.lessons.values()} != set(groups):
        raise BadInput(
            "Too few episodes are left of a task once some are held out to calibrate on. Give more of each, "
            "from several recordings or seeds."
        )
    torn = [pair for pair in syllabus.pairs if unseen & {pair[0], pair[1]}]
    names = unseen | {name for a, b, _ in torn for name in (a, b)}
    partners = {name: targets.Targets(syllabus.lessons[name].episode) for name in sorted(names - unseen)}
    return taught, Dataset(syllabus.only(unseen).lessons | partners, torn)


def _measured(unseen: Dataset, success: NDArray[np.float32], quality: NDArray[np.float32]) -> dict[str, Any]:
    """On the episodes that were held out of the fit. They did set the calibration."""
    known = list(unseen.lessons.values())
    said = [
        (p >= 0.5, one.success >= 0.5)
        for p, one in zip(success, known, strict=True)
        if one.success is not None
    ]
    errors = [abs(q - one.quality) for q, one in zip(quality, known, strict=True) if one.quality is not None]
    scores = dict(zip(unseen.lessons, quality, strict=True))
    right = [(scores[a] > scores[b]) == won for a, b, won in unseen.pairs if won != 0.5]
    on_failures, on_successes = ([bool(yes) for yes, true in said if true == side] for side in (False, True))
    found = {
        "misses": on_failures and share(sum(on_failures), len(on_failures)),
        "false_alarms": on_successes and share(on_successes.count(False), len(on_successes)),
        "preferences": right and share(int(sum(right)), len(right)),
        "score_error": errors and float(np.mean(errors)),
    }
    return {"episodes": len(known)} | {name: value for name, value in found.items() if value != []}
