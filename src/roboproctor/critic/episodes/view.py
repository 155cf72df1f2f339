"""How an episode is shown to a model: which frames, from which cameras, how large, and in what layout."""

import io
import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

from PIL import Image, ImageDraw

from roboproctor.critic.episodes.episode import Episode, Unreadable, reading
from roboproctor.critic.episodes.sampling import evenly_spaced
from roboproctor.errors import BadInput, require

Layout = Literal["frames", "montage"]
JPEG_QUALITY = 90
MAX_SIDE = 8000
"""The longest side that every provider accepts."""
GAP = 4


class Picture(NamedTuple):
    """Encoded afresh from pixels, so that no metadata of its file can reach a model."""

    jpeg: bytes
    width: int
    height: int

    @classmethod
    def of(cls, image: Image.Image) -> "Picture":
        image.info.clear()
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        file = io.BytesIO()
        image.save(file, "JPEG", quality=JPEG_QUALITY)
        return cls(file.getvalue(), *image.size)

    def decode(self) -> Image.Image:
        return Image.open(io.BytesIO(self.jpeg))


class TaskLine(str):
    """The text that gives the task. A model that reads no text finds it by its type."""

    task: str

    @classmethod
    def of(cls, task: str) -> "TaskLine":
        line = cls(f"Task: {quoted(task)}")
        line.task = task
        return line


class VideoLine(str):
    """The caption after which a video's frames begin."""


Part = str | Picture


def quoted(text: str) -> str:
    """Marked off as data, whatever it holds."""
    return json.dumps(text, ensure_ascii=False)


@dataclass(frozen=True, kw_only=True)
class View:
    cameras: Sequence[str] = ()
    """Shown side by side in each frame. By default, the main one."""
    frames: int = 8
    size: int = 512
    """Frames are shrunk to fit this many pixels a side, and never enlarged."""
    layout: Layout = "frames"
    columns: int = 4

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

    def sample(self, episode: Episode) -> list[Picture]:
        """Evenly spaced frames, both ends included."""
        _, pictures = self.read(episode, lambda length: evenly_spaced(length, self.frames))
        return list(pictures.values())

    def read(
        self, episode: Episode, choose: Callable[[int], Sequence[int]]
    ) -> tuple[int, dict[int, Picture]]:
        """The episode's length, and by index the frames that `choose` picks for that length."""
        with reading():
            try:
                clips = [episode.open(camera) for camera in self.cameras] or [episode.open(None)]
            except BadInput as error:
                raise BadInput(f"{episode.id}: {error}") from None
            if not (length := min(map(len, clips))):
                raise Unreadable("it has no frames")
            indices = sorted(set(choose(length)))
            pictures = [
                Picture.of(_side_by_side([self._shrunk(image, clips[0].montage) for image in images]))
                for images in zip(*(clip.read(indices) for clip in clips), strict=True)
            ]
        return length, dict(zip(indices, pictures, strict=True))

    def _shrunk(self, image: Image.Image, montage: bool) -> Image.Image:
        """A ready-made montage gets as many pixels as its frames would have had apart."""
        by_area = math.sqrt(self.size**2 * self.frames / (image.width * image.height))
        scale = by_area if montage else self.size / max(image.size)
        size = max(1, round(image.width * scale)), max(1, round(image.height * scale))
        return image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2) if scale < 1 else image

    def show(self, videos: Mapping[str, Sequence[Picture]]) -> list[Part]:
        """Captions and pictures for videos by letter, or for one under "". A montage holds them all."""
        if self.layout == "montage" and sum(map(len, videos.values())) > 1:
            named = "".join(f" Video {v} is {v}1 to {v}{len(frames)}." for v, frames in videos.items() if v)
            return [f"The frames are on one sheet, numbered in time order.{named}", self._sheet(videos)]
        parts: list[Part] = []
        for letter, frames in videos.items():
            parts.append(
                VideoLine(f"Video {letter}, in time order:" if letter else "The video, in time order:")
            )
            for number, frame in enumerate(frames, 1):
                parts += [f"Frame {letter}{number}:", frame]
        return parts

    def _sheet(self, videos: Mapping[str, Sequence[Picture]]) -> Picture:
        """Each video starts a new row. Numbers stand above the frames, where they hide nothing."""
        width = max(frame.width for frames in videos.values() for frame in frames)
        height = max(frame.height for frames in videos.values() for frame in frames)
        band = max(16, height // 10)
        columns = min(self.columns, max(map(len, videos.values())))
        rows = [
            [(f"{letter}{at + 1}", frames[at]) for at in range(first, min(first + columns, len(frames)))]
            for letter, frames in videos.items()
            for first in range(0, len(frames), columns)
        ]
        sheet = Image.new("RGB", (columns * (width + GAP) - GAP, len(rows) * (band + height)))
        pen = ImageDraw.Draw(sheet)
        for y, row in enumerate(rows):
            for x, (caption, frame) in enumerate(row):
                left, top = x * (width + GAP), y * (band + height)
                pen.text((left + GAP, top + band / 2), caption, "white", anchor="lm", font_size=0.8 * band)
                sheet.paste(frame.decode(), (left, top + band))
        return Picture.of(sheet)


def _side_by_side(images: Sequence[Image.Image]) -> Image.Image:
    if len(images) == 1:
        return images[0]
    joined = Image.new("RGB", (sum(i.width + GAP for i in images) - GAP, max(i.height for i in images)))
    left = 0
    for image in images:
        joined.paste(image, (left, 0))
        left += image.width + GAP
    return joined
