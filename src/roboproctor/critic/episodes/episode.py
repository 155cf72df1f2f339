"""What a critic reads. Listing episodes opens no video: frames are fetched when they are wanted."""

import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeVar, get_args

import numpy as np
from PIL import Image

from roboproctor.errors import BadInput, HostError

Label = Literal["failure", "suboptimal", "successful"]
LABELS: tuple[Label, ...] = get_args(Label)
"""From worst to best."""
SPELLINGS: dict[str, Label] = {
    **dict.fromkeys(["failure", "failed", "fail", "false", "no", "0", "0.0"], "failure"),
    **dict.fromkeys(["suboptimal", "sub-optimal"], "suboptimal"),
    **dict.fromkeys(["successful", "success", "true", "yes", "1", "1.0"], "successful"),
}
DEFAULT_SOURCE = "default"
MAX_TASK_LENGTH = 10_000
MAX_STAGES, MAX_STAGES_LENGTH = 100, 50_000

T = TypeVar("T")


class Unreadable(Exception):
    """One episode is missing or corrupt. It gets no verdict, and the rest go on."""


class Clip(ABC):
    """The frames of one camera."""

    montage = False
    """Whether its one picture already shows several moments."""

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, indices: Sequence[int]) -> Iterator[Image.Image]:
        """Upright RGB pictures, one at a time, for indices that rise strictly."""


class ArrayClip(Clip):
    """Frames in memory: PIL images, or (H, W, 3) uint8 RGB arrays."""

    def __init__(self, frames: Any) -> None:
        self._frames = frames

    def __len__(self) -> int:
        return len(self._frames)

    def read(self, indices: Sequence[int]) -> Iterator[Image.Image]:
        return (picture_of(self._frames[index]) for index in indices)


@dataclass(frozen=True, kw_only=True, slots=True)
class Episode:
    """Frames and an instruction. A model is shown those two, and nothing else of an episode that it judges.

    Attributes:
        open: Gives the clip of a camera, or of the main one for None.
        source: The dataset or robot that it comes from. Metrics weigh sources equally.
        score: As an example: its known quality, from 0 to 1.
        progress: As an example: its known progress at evenly spaced moments, both ends included.
        answer: The known diagnosis, as "Yes, ..." or "No, ...".
        recording: Shared by episodes that were cut from one recording, and so are not independent.
        stages: By name and in order, what must happen. A diagnosis then names the one that did not.
        failed_stage: The one of them at which it is known to have failed.
    """

    id: str
    task: str
    open: Callable[[str | None], Clip]
    label: Label | None = None
    source: str = DEFAULT_SOURCE
    score: float | None = None
    progress: Sequence[float] | None = None
    answer: str | None = None
    recording: str | None = None
    stages: Mapping[str, str] = field(default_factory=dict, hash=False)
    failed_stage: str | None = None

    def __post_init__(self) -> None:
        if self.label not in (None, *LABELS):
            raise BadInput(f"The label of {self.id} is {self.label!r}. Choose from: {', '.join(LABELS)}.")
        if len(self.task) > MAX_TASK_LENGTH:
            raise BadInput(f"The task of {self.id} is over the limit of {MAX_TASK_LENGTH} characters.")
        if (
            len(self.stages) > MAX_STAGES
            or sum(map(len, (*self.stages, *self.stages.values()))) > MAX_STAGES_LENGTH
        ):
            raise BadInput(
                f"{self.id} may have {MAX_STAGES} stages, of {MAX_STAGES_LENGTH} characters in all."
            )
        if self.stages and self.failed_stage not in (None, *self.stages):
            raise BadInput(f"The failed stage of {self.id} must be one of: {', '.join(self.stages)}.")

    @classmethod
    def from_frames(cls, frames: Any, task: str, *, id: str = "episode", **known: Any) -> "Episode":
        """From a (T, H, W, 3) uint8 RGB array, or a list of frames or PIL images."""
        return cls(id=id, task=task, open=one_camera(ArrayClip, frames), **known)


@dataclass(frozen=True)
class Source:
    """Episodes from one place. `kind` names its layout, such as "lerobot"; `name` is its path or Hub id."""

    kind: str
    episodes: Sequence[Episode]
    path: Path | None = None
    name: str | None = None
    task: str | None = None
    """The instruction that replaced those of its episodes, if one did."""


def one_camera(make: Callable[..., Clip], *arguments: Any) -> Callable[[str | None], Clip]:
    def open_clip(camera: str | None) -> Clip:
        if camera is not None:
            raise BadInput("This source has one view of each episode, with no name. Leave out --camera.")
        return make(*arguments)

    return open_clip


def choose_camera(cameras: Mapping[str, T], wanted: str | None) -> T:
    """By its name or the name's last part. The main camera is the first that does not ride on a hand."""
    if not cameras:
        raise Unreadable("it has no camera images")
    if wanted is None:
        return cameras[min(cameras, key=lambda name: any(w in name for w in ("wrist", "hand", "gripper")))]
    matches = [wanted] if wanted in cameras else [name for name in cameras if name.endswith(f".{wanted}")]
    if len(matches) != 1:
        raise BadInput(f"There is no one camera {wanted!r}. Choose from: {', '.join(cameras)}.")
    return cameras[matches[0]]


def picture_of(frame: Any) -> Image.Image:
    if isinstance(frame, Image.Image):
        return frame.convert("RGB")
    pixels = np.asarray(frame)
    if pixels.dtype != np.uint8 or pixels.shape[2:] not in ((3,), (4,)) or not pixels.size:
        raise Unreadable(f"a frame must be (H, W, 3) uint8, and this one is {pixels.shape} {pixels.dtype}")
    return Image.fromarray(pixels).convert("RGB")


def present(path: Path) -> Path:
    """`path`, if it holds real content."""
    if not path.is_file():
        raise Unreadable(f"{path} is missing")
    with path.open("rb") as file:
        start = file.read(40)
    if not start:
        raise Unreadable(f"{path} is empty")
    if start.startswith(b"version https://git-lfs"):
        raise Unreadable(f"{path} is a Git LFS pointer; fetch the real file with `git lfs pull`")
    return path


@contextmanager
def reading() -> Iterator[None]:
    """Turn whatever a decoder raises on damaged data into `Unreadable`."""
    import av

    damage = (OSError, ValueError, LookupError, TypeError, RuntimeError, EOFError, SyntaxError)
    try:
        yield
    except (BadInput, HostError):
        raise
    except (*damage, zipfile.BadZipFile, zlib.error, av.FFmpegError, Image.DecompressionBombError) as error:
        raise Unreadable(f"it cannot be decoded ({type(error).__name__}: {error})") from error
