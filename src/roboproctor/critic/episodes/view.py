"""Choose how an episode is shown to a model: which frames and cameras, how large, and in what layout."""

import io
import json
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, lru_cache, partial
from typing import Any, Literal, NamedTuple, get_args

from PIL import Image, ImageDraw, ImageOps

from roboproctor.critic.episodes.content import ContentHasher
from roboproctor.critic.episodes.episode import Clip, Episode, Unreadable, reading
from roboproctor.critic.episodes.motion import motion_so_far
from roboproctor.critic.episodes.pixels import is_flat
from roboproctor.critic.episodes.sampling import evenly_spaced
from roboproctor.errors import BadInput, require

log = logging.getLogger(__name__)

Layout = Literal["frames", "montage"]
Sampling = Literal["even", "motion"]
Flip = Literal["vertical", "horizontal"]
ROTATIONS = (0, 90, 180, 270)
JPEG_QUALITY = 90
MAX_SIDE = 8000
"""The longest side that every provider accepts."""
GAP = 4


class Picture(NamedTuple):
    """A frame as JPEG, encoded afresh from its pixels so that no metadata of its file can reach a model."""

    jpeg: bytes
    width: int
    height: int

    @classmethod
    def of(cls, image: Image.Image) -> "Picture":
        """Encode an image, shrunk if a side is over `MAX_SIDE`. The image itself may be changed."""
        image.info.clear()
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        file = io.BytesIO()
        image.save(file, "JPEG", quality=JPEG_QUALITY)
        return cls(file.getvalue(), *image.size)

    def decode(self) -> Image.Image:
        """Return it as a PIL image."""
        return Image.open(io.BytesIO(self.jpeg))


Part = str | Picture
"""One piece of a message to a chat model."""


class Decoded(NamedTuple):
    """Some frames of an episode.

    Attributes:
        length: How many frames the episode has.
        pictures: The chosen ones by index.
        warnings: All that is doubtful about the episode, its clips and these frames.
        content: A hash of its length and 8 evenly spaced frames as the source has them. It tells
            whether two episodes are one video, whatever the view's other settings.
    """

    length: int
    pictures: dict[int, Picture]
    warnings: list[str]
    content: str


def quoted(text: str) -> str:
    """Quote text as a JSON string, so that a model takes it for data whatever it holds."""
    return json.dumps(text, ensure_ascii=False)


@dataclass(frozen=True, kw_only=True)
class View:
    """Which frames of an episode a model is shown, and how.

    Attributes:
        cameras: The cameras to show side by side in each frame, as a list or as "top,wrist". By default, the
            main one.
        frames: How many frames to show, the first and the last included.
        size: Frames are shrunk to fit this many pixels a side, and never enlarged.
        layout: "frames" sends a chat model each frame as an image, and "montage" all on one sheet.
        columns: The frames in each row of a montage.
        flip: "vertical" swaps the top and bottom of each frame, and "horizontal" its left and right.
        rotate: Degrees by which to turn each frame clockwise, after any flip: 0, 90, 180 or 270.
        sampling: "even" spaces the frames in time. "motion" puts them where the robot moves, and just after
            its gripper opens or closes.
    """

    cameras: Sequence[str] = ()
    frames: int = 8
    size: int = 512
    layout: Layout = "frames"
    columns: int = 4
    flip: Flip | None = None
    rotate: int = 0
    sampling: Sampling = "even"

    def __post_init__(self) -> None:
        names = self.cameras.split(",") if isinstance(self.cameras, str) else self.cameras
        object.__setattr__(self, "cameras", tuple(name.strip() for name in names if name.strip()))
        require("--frames", self.frames, 1, 128)
        require("--size", self.size, 32, 2048)
        require("--columns", self.columns, 1, 128)
        require("The number of cameras", len(self.cameras), 0, 8)
        if self.layout not in get_args(Layout):
            raise BadInput(f"There is no layout {self.layout!r}. Choose from: {', '.join(get_args(Layout))}.")
        if self.columns != View.columns and self.layout != "montage":
            raise BadInput("--columns applies only to a montage. Add --layout montage, or leave it out.")
        if self.flip not in (None, *get_args(Flip)):
            raise BadInput(f"There is no flip {self.flip!r}. Choose from: {', '.join(get_args(Flip))}.")
        if self.rotate not in ROTATIONS:
            raise BadInput("--rotate takes 90, 180 or 270 degrees, clockwise.")
        if self.sampling not in get_args(Sampling):
            raise BadInput(
                f"There is no sampling {self.sampling!r}. Choose from: {', '.join(get_args(Sampling))}."
            )

    def as_stored(self) -> dict[str, Any]:
        """Return the fields for an output folder. The newer ones are left out while they are unused."""
        newer = ("flip", "rotate", "sampling")
        return {name: v for name, v in asdict(self).items() if name not in newer or v != getattr(View, name)}

    def turned(self, image: Image.Image) -> Image.Image:
        """Flip and rotate a frame."""
        if self.flip:
            image = ImageOps.flip(image) if self.flip == "vertical" else ImageOps.mirror(image)
        return image.rotate(-self.rotate, expand=True) if self.rotate else image

    def clips(self, episode: Episode) -> list[Clip]:
        """Open an episode's clip from each camera. Their frames are not yet `turned`."""
        try:
            return [episode.open(camera) for camera in self.cameras] or [episode.open(None)]
        except BadInput as error:
            raise BadInput(f"{episode.id}: {error}") from None

    def sample(self, episode: Episode) -> list[Picture]:
        """Return an episode's sampled frames, both ends included, or all of a short one's."""
        _, pictures = self.read(episode, self.sampler(episode))
        return list(pictures.values())

    def sampler(self, episode: Episode) -> Callable[[int], list[int]]:
        """Return the function that gives the indices to show, of an episode's first so many frames."""
        if self.sampling == "even":
            return partial(evenly_spaced, count=self.frames)
        motion = cache(lambda: motion_so_far(episode, self.clips(episode)[0]))
        return cache(lambda length: motion()(length).choose(length, self.frames))

    def read(
        self, episode: Episode, choose: Callable[[int], Sequence[int]]
    ) -> tuple[int, dict[int, Picture]]:
        """Return an episode's length and its chosen frames by index, like `decode`, and log any warnings."""
        length, pictures, warnings, _ = self.decode(episode, choose)
        for warning in warnings:
            log.warning("%s: %s.", episode.id, warning)
        return length, pictures

    def decode(self, episode: Episode, choose: Callable[[int], Sequence[int]]) -> Decoded:
        """Decode the chosen frames of an episode.

        Args:
            choose: Returns the indices to decode, given the episode's length in frames.

        Raises:
            Unreadable: If the episode is missing or corrupt.
        """
        with reading():
            clips = self.clips(episode)
            if not (length := min(map(len, clips))):
                raise Unreadable("it has no frames")
            indices = sorted(set(choose(length)))
            pictures, flat, hasher = {}, [], ContentHasher(length)
            read = sorted({*hasher.indices, *indices})
            for index, *images in zip(read, *(clip.read(read) for clip in clips), strict=True):
                if index in hasher.indices:
                    hasher.add(index, images[0].tobytes())
                if index in indices:
                    shrunk = [self.turned(self._shrunk(image, clips[0].montage)) for image in images]
                    flat.append(list(map(is_flat, shrunk)))
                    pictures[index] = Picture.of(_side_by_side(shrunk))
        warnings = list(dict.fromkeys([*episode.warnings, *self._warnings(clips, flat)]))
        return Decoded(length, pictures, warnings, hasher.content("".join(self.cameras[:1])))

    def _warnings(self, clips: Sequence[Clip], flat: Sequence[Sequence[bool]]) -> Iterator[str]:
        """Yield each camera's warnings. `flat[frame][camera]` says whether a picture is one colour."""
        for number, clip in enumerate(clips):
            found = list(clip.warnings)
            if flat and flat[-1][number]:
                which = "every frame" if all(frame[number] for frame in flat) else "the last frame"
                found.append(f"{which} that is shown is one flat colour")
            yield from (f"{self.cameras[number]}: {text}" if len(clips) > 1 else text for text in found)
        if len(set(lengths := list(map(len, clips)))) > 1:
            yield f"its cameras have {' and '.join(map(str, lengths))} frames, so the longer is cut"

    def _shrunk(self, image: Image.Image, montage: bool) -> Image.Image:
        """Shrink an image to `size`. A ready-made montage keeps the pixels that its frames would have."""
        by_area = math.sqrt(self.size**2 * self.frames / (image.width * image.height))
        scale = by_area if montage else self.size / max(image.size)
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2) if scale < 1 else image

    def show(self, videos: Mapping[str, Sequence[Picture]]) -> list[Part]:
        """Return the captions and pictures that show videos to a chat model. A montage holds all of them.

        Args:
            videos: The frames of each video by its letter, or of a single one under "".
        """
        if self.layout == "montage" and sum(map(len, videos.values())) > 1:
            named = "".join(f" Video {v} is {v}1 to {v}{len(frames)}." for v, frames in videos.items() if v)
            montage = _montage(
                tuple((letter, tuple(frames)) for letter, frames in videos.items()), self.columns
            )
            return [f"The frames are on one sheet, numbered in time order.{named}", montage]
        parts: list[Part] = []
        for letter, frames in videos.items():
            parts.append(f"Video {letter}, in time order:" if letter else "The video, in time order:")
            for number, frame in enumerate(frames, 1):
                parts += [f"Frame {letter}{number}:", frame]
        return parts


@lru_cache(32)  # A rubric shows the same sheet for each of its criteria.
def _montage(videos: tuple[tuple[str, tuple[Picture, ...]], ...], columns: int) -> Picture:
    """Lay out each video's frames on one sheet, from a new row."""
    columns = min(columns, max(len(frames) for _, frames in videos))
    rows = [
        [(f"{letter}{at + 1}", frames[at]) for at in range(first, min(first + columns, len(frames)))]
        for letter, frames in videos
        for first in range(0, len(frames), columns)
    ]
    return sheet(rows)


def sheet(rows: Sequence[Sequence[tuple[str, Picture]]]) -> Picture:
    """Lay out rows of pictures. Their captions stand above them, hiding nothing."""
    width = max(frame.width for row in rows for _, frame in row)
    height = max(frame.height for row in rows for _, frame in row)
    band, columns = max(16, height // 10), max(map(len, rows))
    page = Image.new("RGB", (columns * (width + GAP) - GAP, len(rows) * (band + height)))
    pen = ImageDraw.Draw(page)
    for y, row in enumerate(rows):
        for x, (caption, frame) in enumerate(row):
            left, top = x * (width + GAP), y * (band + height)
            pen.text((left + GAP, top + band / 2), caption, "white", anchor="lm", font_size=0.8 * band)
            page.paste(frame.decode(), (left, top + band))
    return Picture.of(page)


def _side_by_side(images: Sequence[Image.Image]) -> Image.Image:
    if len(images) == 1:
        return images[0]
    joined = Image.new("RGB", (sum(i.width + GAP for i in images) - GAP, max(i.height for i in images)))
    left = 0
    for image in images:
        joined.paste(image, (left, 0))
        left += image.width + GAP
    return joined
