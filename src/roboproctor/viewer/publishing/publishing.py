"""Verify runs, and write them and critics' outputs as a static site."""

import math
import os
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from roboproctor.critic.store.folder import CriticFolder
from roboproctor.errors import BadInput, require
from roboproctor.exam.analysis.source_paths import Sources, paths_of
from roboproctor.exam.runs.executor import OnProgress, job_count
from roboproctor.exam.runs.folder import RunFolder
from roboproctor.exam.runs.redaction import Redactor
from roboproctor.exam.runs.replay_cache import ReplayCache
from roboproctor.exam.runs.submitting import context_of
from roboproctor.host.paths import PathLike
from roboproctor.host.scratch import scratch_folder
from roboproctor.json_types import Json
from roboproctor.viewer.publishing.checked_runs import FAULTY, NOT_REPLAYED, VERIFIED, CheckedRun
from roboproctor.viewer.publishing.finding import find_sources
from roboproctor.viewer.publishing.media import place_media
from roboproctor.viewer.publishing.site_content import CriticOutput, SiteContent
from roboproctor.viewer.publishing.site_folder import SiteFolder, site_folder
from roboproctor.viewer.publishing.site_map import INDEX, SiteMap
from roboproctor.viewer.publishing.site_pages import SitePages
from roboproctor.viewer.publishing.static_html import MAX_NOTICE_BYTES, without_media

_NO_JEKYLL = ".nojekyll"
"""Tells GitHub Pages to serve the files as they are."""
_LISTING_BYTES = 200
"""What the site's listing takes, besides the names of the files."""


def publish(
    runs: Sources,
    out: PathLike,
    *,
    title: str = "Results",
    transcripts: bool = True,
    max_size: float | None = None,
    jobs: int | None = None,
    progress: OnProgress | None = None,
) -> Json:
    """Verify runs, and write a static site of them that works from a folder or from any web server.

    Keys, local paths and host names are struck from it. An attempt that fails verification is named, and is
    in no rate. Publishing again to the same folder replays and renders only what is new, and removes what has
    gone. docs/publishing.md has the details.

    Args:
        runs: The path of a run folder, a submission, a critic's output or a folder of them; or several paths.
        out: The site's folder: new, empty, or one that this function wrote.
        title: The name in each page's header.
        transcripts: Whether to show the agents' conversations, and what they printed.
        max_size: The most megabytes that the site may take. Videos and pictures are left out to keep to it.
        jobs: How many replays or videos to make in parallel. By default, half the cores.
        progress: A function that is called with a label, the number done, and the total.

    Returns:
        What `roboproctor publish --json` prints. All is well if `faults` and `broken_pages` are empty.

        - `index`, `bytes`: the path of the first page, and the size of the site.
        - `verified`: how many replays were exact and had no fault, those of handed-in programs included.
        - `replays_reused`: how many replays were not played again, since an earlier call found them exact.
        - `faults`, `not_replayed`: the `run`, `attempt` and `problems` of each other attempt or faulty file.
        - `broken_pages`: by file, why a page could not be made. A notice stands in for it.
        - `videos`, `videos_rendered`: how many the site has, and how many of those are new.
        - `left_out`: how many videos and pictures did not fit, or could not be made.
        - `files_written`, `files_removed`: how many other files were new or changed, and how many have gone.

    Raises:
        BadInput: If a path cannot be published, `out` holds something else, or the pages exceed `max_size`.
    """
    if max_size is not None:
        require("--max-size", max_size, 0.001, 1_000_000)
    jobs, found = job_count(jobs), list(find_sources(paths_of(runs)))
    if not found:
        raise BadInput("Give at least one run, submission or critic's output.")
    outputs = [CriticOutput(*one) for one in found if one[2] != "run"]
    with site_folder(out) as site, scratch_folder() as staging, scratch_folder() as scratch:
        with ReplayCache() as earlier:
            checked = [
                CheckedRun.verify(name, RunFolder(path), jobs, progress, earlier)
                for name, path, kind in found
                if kind == "run"
            ]
        content = SiteContent(checked, outputs, _redactor(checked, outputs, site.path))
        with closing(SitePages(content, scratch.resolve(), title, transcripts)) as pages:
            site_map = SiteMap(content, pages, staging)
            site_map.render_pages(progress)
            written = _write(site_map, staging, site, max_size, jobs, progress)
    return {
        "index": str(site.path / INDEX),
        "verified": sum(len(run.places(VERIFIED)) for run in checked),
        "replays_reused": len(earlier.reused),
        "faults": _problems(checked, FAULTY),
        "not_replayed": _problems(checked, NOT_REPLAYED),
        "broken_pages": site_map.broken,
        **written,
    }


def _redactor(runs: Sequence[CheckedRun], outputs: Sequence[CriticOutput], site: Path) -> Redactor:
    named, ordinary = (
        [os.fspath(site)],
        ["leaderboard tasks analyses verification critics video passed failed"],
    )
    # A submission was struck where it was made, and must not choose which words the whole site loses.
    for run in (run for run in runs if not run.folder.submitted):
        texts, words = context_of(run.folder, list(run.records.values()))
        named, ordinary = named + texts, [*ordinary, words]
    for output in outputs:
        named.append(str(output.folder))
        if output.kind == "critic":
            terms = CriticFolder(output.folder).terms()
            named += map(str, [terms.source, *terms.model.values(), *terms.options.values()])
    return Redactor(named, " ".join(ordinary))


def _write(
    site_map: SiteMap,
    staging: Path,
    site: SiteFolder,
    max_size: float | None,
    jobs: int,
    progress: OnProgress | None,
) -> Json:
    """Put the media that fit and then the pages in the site, and remove what it no longer has."""
    files, media = site_map.files, site_map.sources.media
    names = [*files, *media, _NO_JEKYLL]
    needed = sum((staging / name).stat().st_size for name in files) + MAX_NOTICE_BYTES * site_map.sources.uses
    needed += _LISTING_BYTES + sum(len(name) + 3 for name in names)
    if (room := math.inf if max_size is None else max_size * 1e6 - needed) < 0:
        raise BadInput(
            f"The pages alone take {math.ceil(needed / 1e4) / 100:g} MB, which is over --max-size. Raise "
            "that, add --no-transcripts, or publish fewer runs."
        )
    site.announce(names)
    placed = place_media(media, site, room, jobs, progress)
    for name in files:
        text = (staging / name).read_bytes().decode()
        site.write(
            name, (without_media(text, name, placed.absent) if name.endswith(".html") else text).encode()
        )
    site.write(_NO_JEKYLL, b"")
    kept = [name for name in names if name not in placed.absent]
    return {
        "bytes": site.finish(kept, placed.too_large),
        "videos": sum(name.endswith(".mp4") for name in kept),
        "videos_rendered": placed.rendered,
        "left_out": len(placed.absent),
        "files_written": site.written,
        "files_removed": site.removed,
    }


def _problems(runs: Sequence[CheckedRun], standing: str) -> list[Json]:
    return [
        {"run": run.name, "attempt": place, "problems": list(replay.faults) or [replay.problem]}
        for run in runs
        for place in run.places(standing)
        for replay in [run.replays[place]]
    ]
