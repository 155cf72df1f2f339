"""Store the labels that are given in the viewer. A label follows an episode's content, and not its name."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from roboproctor.critic.episodes.content import ends_of, same_video
from roboproctor.critic.episodes.episode import SPELLINGS, Label
from roboproctor.critic.store.verdicts import Preference, Verdict
from roboproctor.host.storage import write_atomically
from roboproctor.tables import read_table

REPLACED = "replaced"
"""The content of a label from before contents were recorded, once its video is known to have changed."""


class JudgedEpisode(NamedTuple):
    """An episode as a folder's verdicts know it. `content` is None if it is not recorded."""

    id: str
    task: str
    content: str | None


class LabelRow(Struct, frozen=True, omit_defaults=True):
    """A line of labels.jsonl. One with no `content` goes by its episode's name alone."""

    episode: str
    label: Label
    task: str | None = None
    content: str | None = None


def judged_episodes(verdicts: Iterable[Verdict]) -> dict[str, JudgedEpisode]:
    """Return the verdicts' episodes by id. A probe's variants see other cameras, and are left out."""
    found: dict[str, JudgedEpisode] = {}
    for verdict in (one for one in verdicts if not one.variant):
        names = (verdict.a, verdict.b) if isinstance(verdict, Preference) else (verdict.episode,)
        for name, content in zip(names, verdict.content or [None] * len(names), strict=False):
            if content or name not in found:
                found[name] = JudgedEpisode(name, verdict.task, content)
    return found


def read_rows(file: Path) -> list[LabelRow]:
    """Read a file of labels, which need not exist."""
    rows = read_table(file, ["episode", "label"]) if file.exists() else []
    return [
        LabelRow(row.required("episode"), label, row.text("task"), row.text("content"))
        for row in rows
        if (label := row.choice("label", SPELLINGS))
    ]


def write_rows(file: Path, rows: Iterable[LabelRow]) -> None:
    """Replace a file of labels, through a draft of its own, since verdicts may be written meanwhile."""
    write_atomically(file, [msgspec.json.Encoder().encode_lines(rows)], draft=".labels-draft")


def labels_of(rows: Sequence[LabelRow], episodes: Mapping[str, JudgedEpisode]) -> dict[str, Label]:
    """Return the labels that hold for `episodes` as they are now, by id.

    A renamed episode keeps its label, and another video under an old name has none. Labels that were given
    through another camera cannot be checked, and go by name. So do those of episodes that share a content,
    since they may differ in frames that it leaves out.
    """
    by_content = {(row.task, row.content): row.label for row in rows}
    keys = [
        (one.id, (one.task, content))
        for one in episodes.values()
        if one.content
        for content in dict.fromkeys([ends_of(one.content), one.content])
    ]
    alike = Counter(key for _, key in keys)
    found = {id: by_content[key] for id, key in keys if alike[key] == 1 and key in by_content}
    for row in rows:
        now = episodes.get(row.episode)
        if not row.content or (now and row.content != REPLACED and not _differ(row.content, now.content)):
            found[row.episode] = row.label
    return found


def _differ(one: str | None, other: str | None) -> bool:
    """Return whether two contents, each "CAMERA:HASH", are known to be of different videos."""
    if not (one and other) or same_video(one, other):
        return False
    return one.rpartition(":")[0] == other.rpartition(":")[0]


def tied_to_content(
    rows: Iterable[LabelRow], before: Sequence[Verdict], after: Sequence[Verdict], same_terms: bool
) -> Iterator[LabelRow]:
    """Give rows that have no content that of the verdicts `before`, which `after` are about to replace.

    Older verdicts have none either. But under the same terms, other requests mean other frames.
    """
    episodes = judged_episodes(before)
    old, new = ({v.episode: v.requests for v in some if v.outcome == "answered"} for some in (before, after))
    for row in rows:
        known = None if row.content else episodes.get(row.episode)
        if known and known.content:
            yield LabelRow(row.episode, row.label, known.task, known.content)
        elif known and same_terms and new.get(known.id) and old.get(known.id) not in (None, new[known.id]):
            yield LabelRow(row.episode, row.label, known.task, REPLACED)
        else:
            yield row
