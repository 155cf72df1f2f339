"""A critic's output folder. Replies are stored as they arrive, and all else is derived from them."""

import itertools
import logging
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct

from roboproctor import __version__
from roboproctor.critic.episodes.episode import SPELLINGS, Label
from roboproctor.critic.store.verdicts import AnyVerdict, Verdict
from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike, user_path
from roboproctor.host.storage import append_line, make_room, read_json, sole_writer, write_json, write_whole
from roboproctor.tables import read_table

log = logging.getLogger(__name__)

FORMAT = 1
ROOM = 2**21
TERMS, REPLIES, VERDICTS, SUMMARY = "critic.json", "replies.jsonl", "verdicts.jsonl", "summary.json"
CALIBRATION, SELECTION, EARLIER = "calibration.json", "selection", "earlier"
LABELS_FILE = "labels.jsonl"
PROBE_FILES = ("manifest.jsonl", "examples.jsonl", "scenes", "videos")
"""A probe writes these before any model is asked."""


class Terms(Struct, frozen=True, kw_only=True):
    """What the folder's verdicts were asked under."""

    format: int = FORMAT
    version: str = __version__
    command: str
    source: str | None
    source_kind: str
    model: dict[str, Any]
    view: dict[str, Any]
    options: dict[str, Any]


class ModelCall(Struct, frozen=True, kw_only=True):
    """One try at one request. Only those with no `problem` are ever used again."""

    request: str
    episode: str
    at: float
    seconds: float
    text: str | None = None
    problem: str | None = None
    outage: bool = False
    served_by: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    cost_usd: float | None = None
    estimated_usd: float | None = None
    """What went against the budget, where the server gave no token counts."""


class CriticFolder:
    def __init__(self, path: PathLike) -> None:
        self.path = user_path(path).resolve()

    def terms(self) -> Terms:
        if not (self.path / TERMS).is_file():
            raise BadInput(
                f"{self.path} is not a critic's output: it has no {TERMS}. Give the folder that -o named."
            )
        return read_json(self.path / TERMS, Terms, FORMAT, "Restore it, or start again in a new folder.")

    def verdicts(self) -> list[AnyVerdict]:
        self.terms()
        fix = "Repeat the command that made the folder: it writes the file again from the stored replies."
        try:
            return msgspec.json.Decoder(AnyVerdict).decode_lines((self.path / VERDICTS).read_bytes())
        except (FileNotFoundError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BadInput(f"{self.path / VERDICTS} cannot be read ({error}). {fix}") from None

    def labels(self) -> dict[str, Label]:
        """Those given in the viewer, by episode."""
        if not (self.path / LABELS_FILE).exists():
            return {}
        rows = read_table(self.path / LABELS_FILE, ["episode", "label"])
        return {row.needed("episode"): label for row in rows if (label := row.choice("label", SPELLINGS))}

    def store_label(self, episode: str, label: Label) -> None:
        rows = (
            {"episode": name, "label": given} for name, given in (self.labels() | {episode: label}).items()
        )
        # It has a draft of its own, since a command may be writing verdicts meanwhile.
        write_whole(
            self.path / LABELS_FILE, [msgspec.json.Encoder().encode_lines(rows)], draft=".labels-draft"
        )

    def calls(self) -> Iterator[ModelCall]:
        if not (self.path / REPLIES).exists():
            return
        self.terms()
        with (self.path / REPLIES).open("rb") as file:
            for number, line in enumerate(file, 1):
                try:
                    yield msgspec.json.decode(line, type=ModelCall)
                except (msgspec.DecodeError, UnicodeError, RecursionError):
                    log.warning("%s, line %d, is damaged, and is skipped.", self.path / REPLIES, number)

    @contextmanager
    def claim(self, terms: Terms) -> Iterator[Callable[[ModelCall], None]]:
        """Become the folder's only writer. Gives the function that stores a call."""
        with sole_writer(
            self.path, TERMS, "a critic's output", PROBE_FILES if terms.command == "probe" else ()
        ):
            if (self.path / TERMS).exists():
                self.terms()  # Refuses a newer format.
            if not self.has_verdicts:
                write_json(self.path / TERMS, terms)
            (self.path / REPLIES).touch()
            try:
                yield lambda call: append_line(self.path / REPLIES, msgspec.json.encode(call).decode())
            finally:
                os.truncate(self.path / REPLIES, (self.path / REPLIES).stat().st_size)  # Gives the room back.

    def make_room(self) -> None:
        """For the replies that are in flight."""
        make_room(self.path / REPLIES, ROOM)

    def _set_aside(self) -> None:
        """Verdicts under other terms are never mixed with the new ones, and never lost."""
        places = (self.path / EARLIER / str(number) for number in itertools.count(1))
        (place := next(place for place in places if not place.exists())).mkdir(parents=True)
        (place / TERMS).write_bytes((self.path / TERMS).read_bytes())
        for name in (CALIBRATION, SELECTION, SUMMARY, VERDICTS):
            if (self.path / name).exists():
                (self.path / name).rename(place / name)
        log.info("The options or episodes have changed, so the earlier verdicts were moved to %s.", place)

    @property
    def has_verdicts(self) -> bool:
        return (self.path / VERDICTS).exists()

    def _would_lose(self, verdicts: Sequence[Verdict]) -> bool:
        """Whether an episode that has an answer would have none, as when its video has since gone."""
        try:
            before = {verdict.episode for verdict in self.verdicts() if verdict.outcome == "answered"}
        except BadInput:
            return True
        return bool(before - {verdict.episode for verdict in verdicts if verdict.outcome == "answered"})

    def store_verdicts(self, terms: Terms, verdicts: Sequence[Verdict]) -> None:
        stored = msgspec.structs.replace(self.terms(), format=terms.format, version=terms.version)
        if self.has_verdicts and (
            msgspec.json.encode(stored) != msgspec.json.encode(terms) or self._would_lose(verdicts)
        ):
            self._set_aside()
        write_json(self.path / TERMS, terms)
        write_whole(self.path / VERDICTS, (msgspec.json.encode(verdict) + b"\n" for verdict in verdicts))
