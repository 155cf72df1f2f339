"""Note each call on disk before it goes out, so that one which a kill cuts off is still counted."""

import secrets
from collections.abc import Iterator
from pathlib import Path

_PREFIX = ".call-"


def new_call_id() -> str:
    """Return an id that no other call has, on any machine."""
    return secrets.token_hex(8)


class CallsInFlight:
    """A file in `folder` for each call that has gone out and is not yet in the folder's own log."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def begin(self, call: str, line: str) -> None:
        """Keep the `line` that the log is to get if the call with this id never ends."""
        (self._folder / f"{_PREFIX}{call}").write_text(f"{line}\n", encoding="utf-8")

    def end(self, call: str) -> None:
        """Forget a call, once it is in the log or is known to be free."""
        (self._folder / f"{_PREFIX}{call}").unlink(missing_ok=True)

    def left(self) -> Iterator[tuple[str, str | None]]:
        """Yield the id and the line of each call that never ended. One that never went out has no line."""
        for file in sorted(self._folder.glob(f"{_PREFIX}*")):
            text = file.read_text(encoding="utf-8", errors="replace")
            yield file.name.removeprefix(_PREFIX), text[:-1] if text.endswith("\n") else None
