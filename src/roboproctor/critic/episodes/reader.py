"""The protocol by which a dataset format plugs in."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path

from roboproctor.critic.episodes.episode import Episode


class Reader(ABC):
    """Turns files or folders of one format into episodes.

    Name a subclass in the entry-point group `roboproctor.readers`, and every command that takes a source
    can read its format. A new instance is made for each source, with no arguments.

    Attributes:
        kind: The name of the format, which an output folder records. By default, the entry point's name.
    """

    kind: str | None = None

    @abstractmethod
    def recognises(self, path: Path) -> bool:
        """Return whether the file or folder `path` is in this format.

        It is asked about sources of other formats too, so it should be quick and claim only its own.
        """

    @abstractmethod
    def read(self, path: Path, task: str | None) -> Iterable[Episode]:
        """List the episodes at a path that `recognises` accepted, in the same order every time.

        Leave decoding to each episode's `open`, so that a large dataset need not fit in memory and a
        damaged episode costs only its own verdict.

        Args:
            path: An absolute path. A Hub dataset has been downloaded by then.
            task: If this is not None, the episodes need no instructions: theirs are replaced or not used.

        Raises:
            BadInput: If the source as a whole cannot be read. The user sees the message.
        """
