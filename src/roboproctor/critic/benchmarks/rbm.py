"""Run RBM-EVAL-OOD: ranking, preference and progress, on the official data or any labelled source."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from PIL import Image

from roboproctor.critic.benchmarks import published, samplers
from roboproctor.critic.blocking import blocking
from roboproctor.critic.critic import SEED, Critic
from roboproctor.critic.episodes.episode import Clip, Episode, Unreadable, reading
from roboproctor.critic.episodes.sources import Source, SourceLike, open_source
from roboproctor.critic.metrics import as_rows, find_metric
from roboproctor.critic.questions import questions
from roboproctor.critic.questions.examples import Examples
from roboproctor.critic.questions.preparation import Preparation
from roboproctor.critic.questions.prompts import require_folder
from roboproctor.critic.questions.questions import Question
from roboproctor.critic.results import Result
from roboproctor.critic.store.verdicts import Verdict
from roboproctor.errors import BadInput, require
from roboproctor.host.paths import PathLike

log = logging.getLogger(__name__)

PARTS = ("ranking", "preference", "progress")
CACHED_FRAMES = 32
PROGRESS_STEPS = 4
OFFICIAL_CAPS = {
    "max_tasks": 20,
    "per_label": 1000,
    "max_pairs": 500,
    "pairs_per_task": 0,
    "max_progress": 30,
}


async def abench_rbm(
    critic: Critic,
    source: SourceLike,
    out: PathLike | None = None,
    *,
    only: str | Iterable[str] = PARTS,
    seed: int = SEED,
    max_tasks: int = OFFICIAL_CAPS["max_tasks"],
    per_label: int = OFFICIAL_CAPS["per_label"],
    max_pairs: int = OFFICIAL_CAPS["max_pairs"],
    pairs_per_task: int = OFFICIAL_CAPS["pairs_per_task"],
    max_progress: int = OFFICIAL_CAPS["max_progress"],
    swap: bool = False,
    examples: SourceLike | None = None,
    prompt: PathLike | None = None,
) -> Result[Verdict]:
    """Run the RBM-EVAL-OOD benchmark, drawing its questions as Robometer does.

    The caps apply to each source, and 0 means no cap. The defaults are the official ones.

    Args:
        critic: The critic to measure.
        source: The official data in any packaging, or any source with labels.
        out: The folder in which to store replies and verdicts. The same call again resumes it.
        only: Which of "ranking", "preference" and "progress" to run, as a list or joined by commas.
        seed: Decides the draws, and which video of a pair is shown first.
        max_tasks: The most tasks to rank.
        per_label: The most episodes to rank for each task and label.
        max_pairs: The most pairs to compare.
        pairs_per_task: The most pairs of one task.
        max_progress: The most episodes whose progress is traced.
        swap: Also ask each pair in the other order, to measure how often the answer flips.
        examples: A source of labelled episodes to show first.
        prompt: A folder of prompts to use in place of ours, or one file if only one part is run.

    Returns:
        The verdicts. The summary has each part's metrics under its name, and whether the set is `official`.
    """
    parts = _parts(only)
    caps = dict(
        zip(OFFICIAL_CAPS, (max_tasks, per_label, max_pairs, pairs_per_task, max_progress), strict=True)
    )
    for name, cap in caps.items():
        require(f"--{name.replace('_', '-')}", cap, 0, 1_000_000)
    critic.backend.require(*(find_metric(part).question for part in parts), text=(examples, prompt))
    if len(parts) > 1:
        require_folder(prompt)
    official = False

    def prepare() -> tuple[Preparation, list[Question[Verdict]]]:
        nonlocal official
        opened = open_source(source)
        official = _is_official(opened) and caps == OFFICIAL_CAPS
        prepared = Preparation("bench rbm", opened, critic.view, examples, prompt)
        prepared.record(only=parts, seed=seed, swap=swap, **caps)
        by_source = defaultdict(list)
        for episode in _thinned(opened).episodes:
            by_source[episode.source].append(episode)

        asked: list[Question[Verdict]] = []
        if "ranking" in parts:
            context = prepared.context("score", Examples.for_score)
            for episodes in by_source.values():
                drawn = samplers.for_ranking(episodes, seed, per_label, max_tasks)
                asked += [questions.score(episode, context) for episode in drawn]
        if "preference" in parts:
            context = prepared.context("prefer", Examples.for_score)
            for episodes in by_source.values():
                pairs = samplers.for_preference(episodes, seed, pairs_per_task, max_pairs)
                asked += [questions.prefer(pair, context, seed, swap) for pair in pairs]
        if "progress" in parts:
            context = prepared.context("progress", Examples.for_progress)
            for episodes in by_source.values():
                drawn = samplers.for_progress(episodes, seed, max_progress, _length)
                asked += [questions.progress(episode, context, PROGRESS_STEPS) for episode in drawn]
        if not asked:
            raise BadInput(
                "The benchmark needs labels: two different ones on a task for ranking and preference, and a "
                "successful episode for progress. Add a `label` column of successful, suboptimal or failure."
            )
        return prepared, asked

    def assess(verdicts: Sequence[Verdict]) -> dict[str, Any]:
        rows, found = as_rows(verdicts), dict[str, Any](official=official)
        for part in parts:
            metric = find_metric(part)
            found[part] = published.with_published(
                metric.summary(metric.relevant(rows)), published.RBM[part], official
            )
        return found

    return await critic.ask_all(prepare, out, assess)


bench_rbm = blocking(abench_rbm)


def _parts(only: str | Iterable[str]) -> list[str]:
    wanted = {name.strip().lower() for name in (only.split(",") if isinstance(only, str) else only)}
    if not wanted or wanted - set(PARTS):
        raise BadInput(f"--only takes one or more of: {', '.join(PARTS)}.")
    return [part for part in PARTS if part in wanted]


def _is_official(source: Source) -> bool:
    """Return whether a source has the official set's counts, and warn if it is RBM's and has not."""
    if source.kind != "rbm":
        return False
    labels = defaultdict(list)
    for episode in source.episodes:
        labels[episode.source, episode.task].append(episode.label)
    ranked = [len(group) for group in labels.values() if len(set(group) - {None}) > 1]
    counts = Counter(episode.source for episode in source.episodes)
    wanted = published.RBM_RANKED_ROWS, published.RBM_RANKED_TASKS
    if dict(counts) == published.RBM_ROWS and (sum(ranked), len(ranked)) == wanted:
        return True
    log.warning(
        "This has %d episodes, %d of them ranked in %d tasks. The official set has %d, %d and %d, "
        "so the published figures do not apply.",
        *(len(source.episodes), sum(ranked), len(ranked), sum(published.RBM_ROWS.values()), *wanted),
    )
    return False


def _length(episode: Episode) -> int:
    """Return an episode's length in frames.

    An unreadable one passes for long enough, so that it shows in the coverage and shifts no other draw.
    """
    try:
        with reading():
            return len(episode.open(None))
    except Unreadable:
        return samplers.MIN_PROGRESS_FRAMES


def _thinned(source: Source) -> Source:
    """Thin RBM's episodes to 32 frames, as in the cache from which the published figures come."""
    if source.kind != "rbm":
        return source
    return replace(source, episodes=[replace(e, open=partial(_ThinnedClip, e.open)) for e in source.episodes])


class _ThinnedClip(Clip):
    def __init__(self, open_clip: Callable[[str | None], Clip], camera: str | None) -> None:
        self._clip = open_clip(camera)

    def __len__(self) -> int:
        return min(len(self._clip), CACHED_FRAMES)

    def read(self, indices: Sequence[int]) -> Iterator[Image.Image]:
        return self._clip.read([index * len(self._clip) // len(self) for index in indices])
