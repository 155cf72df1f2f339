"""An episode's content, which tells whether two episodes are one video.

It is "CAMERA:ENDS+MIDDLE". ENDS is a hash of the length and of the first and last frames, and MIDDLE one of
the frames between. Stored contents may lack "+MIDDLE", and are then compared by their ends alone.
"""

import hashlib
import re

from roboproctor.critic.episodes.sampling import evenly_spaced

HASHED_FRAMES = 8
"""The default view shows the same frames, so they cost it no decoding."""


class ContentHasher:
    """Makes the content of an episode of `length` frames, from those at `indices`, in their order."""

    def __init__(self, length: int) -> None:
        self._last = length - 1
        self.indices = frozenset({0, *evenly_spaced(length, HASHED_FRAMES), self._last})
        self._ends, self._middle = hashlib.sha256(str(length).encode()), hashlib.sha256()

    def add(self, index: int, pixels: bytes) -> None:
        """Take in the frame at one of `indices`."""
        (self._ends if index in (0, self._last) else self._middle).update(pixels)

    def content(self, camera: str) -> str:
        """Return the content. `camera` is empty for the default one."""
        return f"{camera}:{self._ends.hexdigest()[:20]}+{self._middle.hexdigest()[:12]}"


def ends_of(content: str) -> str:
    """Return a content without the hash of its middle."""
    return re.sub(r"\+[0-9a-f]+$", "", content)


def same_video(one: str | None, other: str | None) -> bool:
    """Return whether two contents are equal, as far as both go."""
    return one == other or bool(one and other and (one == ends_of(other) or other == ends_of(one)))
