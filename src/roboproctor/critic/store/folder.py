"""Read and write a critic's output folder. Replies are stored as they arrive, and the rest is derived."""

import itertools
import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import msgspec
from msgspec import Struct

from roboproctor import __version__
from roboproctor.critic.episodes.content import same_video
from roboproctor.critic.episodes.episode import Label
from roboproctor.critic.store import labels
from roboproctor.critic.store.labels import JudgedEpisode, LabelRow
from roboproctor.critic.store.verdicts import AnyVerdict, Verdict
from roboproctor.errors import BadInput
from roboproctor.host.paths import PathLike, user_path
from roboproctor.host.storage import (
    append_line,
    read_json,
    reserve_space,
    sole_writer,
    write_atomically,
    write_json,
)
from roboproctor.llm.in_flight import CallsInFlight, new_call_id

log = logging.getLogger(__name__)

FORMAT = 1
RESERVED_BYTES = 2**21
TERMS, REPLIES, VERDICTS, SUMMARY = "critic.json", "replies.jsonl", "verdicts.jsonl", "summary.json"
CALIBRATION, SELECTION, EARLIER = "calibration.json", "selection", "earlier"
LABELS_FILE = "labels.jsonl"
REVIEW_PLOT = "review.svg"
BATCHES = "batches"
PROBE_FILES = ("manifest.jsonl", "examples.jsonl", "scenes", "videos")
"""A probe writes these before any model is asked."""


class Terms(Struct, frozen=True, kw_only=True):
    """The settings under which a folder's verdicts were asked for, as critic.json holds them.

    Attributes:
        command: Such as "score" or "bench rbm".
        source: The source's absolute path or Hub id, or None for episodes in memory.
        source_kind: The source's format.
        model: The back end's identity.
        view: The fields of the `View`.
        options: Whatever else the verdicts depend on.
    """

    format: int = FORMAT
    version: str = __version__
    command: str
    source: str | None
    source_kind: str
    model: dict[str, Any]
    view: dict[str, Any]
    options: dict[str, Any]


class ModelCall(Struct, frozen=True, kw_only=True):
    """One try at one request, as a line of replies.jsonl. Only one with no `problem` is ever reused.

    Attributes:
        request: The cache key.
        at: When it began, in seconds since the epoch.
        text: A chat model's reply, or another back end's answer as JSON. None if the call failed.
        problem: Why it gave no answer.
        outage: Whether the fault lay with the provider or the account, and not with this request.
        served_by: The exact model that answered, where that is known.
        estimated_usd: What was charged to the budget, where the server gave no token counts, or the reply
            was cut off.
        confidence: The probability of the answer, where log-probabilities were asked for.
        batch: The name of the batch that it was in, if any.
    """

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
    confidence: float | None = None
    batch: str | None = None


class CriticFolder:
    """A critic's output folder at `path`, which need not exist yet."""

    def __init__(self, path: PathLike) -> None:
        self.path = user_path(path).resolve()

    def terms(self) -> Terms:
        """Read critic.json, or raise `BadInput` if this is not a critic's output or is of a newer format."""
        if not (self.path / TERMS).is_file():
            raise BadInput(
                f"{self.path} is not a critic's output: it has no {TERMS}. Give the folder that -o named."
            )
        return read_json(self.path / TERMS, Terms, FORMAT, "Restore it, or start again in a new folder.")

    def verdicts(self) -> list[AnyVerdict]:
        """Read the verdicts, in the source's order."""
        self.terms()
        fix = "Repeat the command that made the folder: it writes the file again from the stored replies."
        try:
            return msgspec.json.Decoder(AnyVerdict).decode_lines((self.path / VERDICTS).read_bytes())
        except (FileNotFoundError, msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise BadInput(f"{self.path / VERDICTS} cannot be read ({error}). {fix}") from None

    def labels(self, episodes: Mapping[str, JudgedEpisode] | None = None) -> dict[str, Label]:
        """Read the labels that were given in the viewer and hold for the verdicts as they are, by episode.

        Args:
            episodes: Those of the verdicts, if they have been read already.
        """
        if not (rows := labels.read_rows(self.path / LABELS_FILE)):
            return {}
        return labels.labels_of(rows, self._episodes() if episodes is None else episodes)

    def store_label(self, episode: str | JudgedEpisode, label: Label) -> None:
        """Add or replace the label of one episode. Those of other videos that had its name are kept."""
        if isinstance(episode, str):
            episode = self._episodes().get(episode, JudgedEpisode(episode, "", None))
        rows = labels.read_rows(self.path / LABELS_FILE)
        others = [
            row
            for row in rows
            if row.episode != episode.id or (row.content and not same_video(row.content, episode.content))
        ]
        given = LabelRow(episode.id, label, episode.content and episode.task, episode.content)
        labels.write_rows(self.path / LABELS_FILE, [*others, given])

    def _episodes(self) -> dict[str, JudgedEpisode]:
        return labels.judged_episodes(self.verdicts() if self.has_verdicts else ())

    def _tie_labels_to_content(self, verdicts: Sequence[Verdict], same_terms: bool) -> None:
        with suppress(BadInput):  # A damaged file of labels must not cost the verdicts.
            rows = labels.read_rows(self.path / LABELS_FILE)
            if not all(row.content for row in rows):
                tied = list(labels.tied_to_content(rows, self.verdicts(), verdicts, same_terms))
                if tied != rows:
                    labels.write_rows(self.path / LABELS_FILE, tied)

    def calls(self) -> Iterator[ModelCall]:
        """Yield the stored calls, oldest first. A damaged line is skipped with a warning."""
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
        """Create the folder or become its only writer, and yield the function that stores a call."""
        with sole_writer(
            self.path, TERMS, "a critic's output", PROBE_FILES if terms.command == "probe" else ()
        ):
            if (self.path / TERMS).exists():
                self.terms()  # Refuses a newer format.
            if not self.has_verdicts:
                write_json(self.path / TERMS, terms)
            (self.path / REPLIES).touch()
            self._settle_calls_in_flight()
            try:
                yield lambda call: append_line(self.path / REPLIES, msgspec.json.encode(call).decode())
            finally:
                os.truncate(self.path / REPLIES, (self.path / REPLIES).stat().st_size)  # Frees the reserve.

    def note_call(self, if_cut_off: ModelCall) -> Callable[[], None]:
        """Get ready for a call, and return the function to call once it is stored.

        Disk space is reserved, so that its reply cannot be lost. If the command is killed first, the next
        one stores `if_cut_off` in its place, so that it counts as spent.

        Raises:
            OSError: If the disk is full.
        """
        reserve_space(self.path / REPLIES, RESERVED_BYTES)
        in_flight, call = CallsInFlight(self.path), new_call_id()
        in_flight.begin(call, msgspec.json.encode(if_cut_off).decode())
        return partial(in_flight.end, call)

    def sync_calls(self) -> None:
        """Wait until the stored calls would outlast a power cut."""
        with (self.path / REPLIES).open("ab") as file:
            os.fsync(file.fileno())

    def _settle_calls_in_flight(self) -> None:
        """Store the calls that a killed command left in flight, unless it had stored them already."""
        in_flight = CallsInFlight(self.path)
        left = list(in_flight.left())
        stored = {(call.request, call.at) for call in self.calls()} if left else set()
        for call_id, line in left:
            with suppress(msgspec.DecodeError, RecursionError):
                call = msgspec.json.decode(line or "", type=ModelCall)
                if line and (call.request, call.at) not in stored:
                    append_line(self.path / REPLIES, line)
            in_flight.end(call_id)

    def _archive_verdicts(self, why: str) -> None:
        """Move the verdicts, and what was derived from them, to a new folder under earlier/."""
        places = (self.path / EARLIER / str(number) for number in itertools.count(1))
        (place := next(place for place in places if not place.exists())).mkdir(parents=True)
        (place / TERMS).write_bytes((self.path / TERMS).read_bytes())
        for name in (CALIBRATION, REVIEW_PLOT, SELECTION, SUMMARY, VERDICTS):
            if (self.path / name).exists():
                (self.path / name).rename(place / name)
        log.info("%s, so the earlier verdicts were moved to %s.", why, place)

    @property
    def has_verdicts(self) -> bool:
        return (self.path / VERDICTS).exists()

    def _would_lose(self, verdicts: Sequence[Verdict]) -> bool:
        """Return whether an episode that has an answer would have none, as when its video has since gone."""
        try:
            before = {verdict.episode for verdict in self.verdicts() if verdict.outcome == "answered"}
        except BadInput:
            return True
        return bool(before - {verdict.episode for verdict in verdicts if verdict.outcome == "answered"})

    def store_verdicts(self, terms: Terms, verdicts: Sequence[Verdict]) -> None:
        """Write the verdicts and their terms.

        The stored ones are first moved to earlier/ if their terms differ, or if they answer an episode that
        the new ones do not. So verdicts are never mixed, and never lost.
        """
        stored = msgspec.structs.replace(self.terms(), format=terms.format, version=terms.version)
        if self.has_verdicts:
            same_terms = msgspec.json.encode(stored) == msgspec.json.encode(terms)
            self._tie_labels_to_content(verdicts, same_terms)
            if msgspec.json.encode(stored.model) != msgspec.json.encode(terms.model):
                self._archive_verdicts("The model, its settings or its file have changed")
            elif not same_terms or self._would_lose(verdicts):
                self._archive_verdicts("The options or episodes have changed")
        write_json(self.path / TERMS, terms)
        write_atomically(self.path / VERDICTS, (msgspec.json.encode(verdict) + b"\n" for verdict in verdicts))
