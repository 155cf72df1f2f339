"""Choose the key frames of an attempt, and set them side by side as one picture for a paper."""

import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from roboproctor.exam.attempt.record import Record
from roboproctor.exam.attempt.shortfall import closest_step

SIZES = 160, 1024
"""The least and the most pixels a side for a frame."""
ACROSS, MAX_FRAMES, MAX_EVENTS, MAX_NAME = 4, 12, 3, 40
INCHES, POINTS = 3.25, 7.5
"""The width at which a strip is printed, and the size of its text at that width."""


class KeyFrame(NamedTuple):
    """A step of an attempt, and a line of caption for its time and for each thing that happened at it."""

    step: int
    caption: list[str]


def key_frames(record: Record, last: int) -> list[KeyFrame]:
    """Return the start, the steps at which stages were met, and the end, in order.

    If the failed stage is an event, the step at which it came closest is there too. Steps from the longest
    gaps fill the last row. Of more than `MAX_FRAMES`, an even selection is kept.

    Args:
        record: An attempt with a verdict.
        last: The last step of its track, which is after the scene has settled.
    """
    events: dict[int, list[str]] = defaultdict(list, {0: [], last: []})
    for stage in record.stages:
        name = stage.name[:MAX_NAME]
        if stage.step is not None:
            events[stage.step].append(f"{name} met")
        elif stage.first_step is not None:
            events[stage.first_step].append(f"{name} met, later undone")
        elif stage is record.failed_stage and (closest := closest_step(stage)) is not None:
            events[closest].append(f"closest to {name}")
    steps = sorted(step for step in events if 0 <= step <= last)
    if len(steps) > MAX_FRAMES:
        steps = [steps[round(at)] for at in np.linspace(0, len(steps) - 1, MAX_FRAMES)]
    while len(steps) % ACROSS and len(steps) <= last:
        before, after = max(pairwise(steps), key=lambda gap: gap[1] - gap[0])
        steps = sorted([*steps, (before + after) // 2])

    frames = []
    for step in steps:
        lines = events[step]
        if len(lines) > MAX_EVENTS:
            lines = [*lines[: MAX_EVENTS - 1], f"and {len(lines) - MAX_EVENTS + 1} more"]
        time = f"{step / record.control_hz:.2f} s" if record.control_hz else f"step {step}"
        frames.append(KeyFrame(step, [time, *lines, *[_ending(record)] * (step == last)]))
    return frames


def _ending(record: Record) -> str:
    if record.outcome == "passed":
        return "passed"
    if record.blew_up:
        return "failed: the physics blew up"
    if record.broken_rule:
        return f"failed: broke {record.broken_rule[:MAX_NAME]}"
    return f"failed at {record.failed_stage.name[:MAX_NAME]}" if record.failed_stage else "failed"


def strip(pictures: Iterable[NDArray[np.uint8]], frames: Sequence[KeyFrame], size: int) -> bytes:
    """Return a PNG of the pictures, each (size, size, 3), in rows of `ACROSS` with their captions below."""
    gap = size // 40
    width = ACROSS * (size + gap) - gap
    pixels = math.ceil(POINTS / 72 * width / INCHES)
    font, leading = ImageFont.load_default(pixels), round(1.2 * pixels)
    captions = [[line for text in frame.caption for line in _wrap(text, font, size)] for frame in frames]
    tops = [0]
    for first in range(0, len(frames), ACROSS):
        tops.append(tops[-1] + size + 2 * gap + leading * max(map(len, captions[first : first + ACROSS])))
    sheet = Image.new("RGB", (width, tops[-1]), "white")
    pen = ImageDraw.Draw(sheet)
    for at, (picture, caption) in enumerate(zip(pictures, captions, strict=True)):
        left, top = at % ACROSS * (size + gap), tops[at // ACROSS]
        sheet.paste(Image.fromarray(picture), (left, top))
        for number, line in enumerate(caption):
            pen.text((left + size / 2, top + size + gap + number * leading), line, "black", font, "ma")
    file = io.BytesIO()
    sheet.save(file, "PNG", dpi=(math.ceil(width / INCHES),) * 2)
    return file.getvalue()


def _wrap(text: str, font: ImageFont.FreeTypeFont | ImageFont.ImageFont, width: int) -> list[str]:
    """Break a text into lines of at most `width` pixels. Pillow's font has little besides ASCII."""
    lines = [""]
    for word in re.split(r"(?<=[-_ ])", text.encode("unicode_escape").decode()):
        for part in [word] if font.getlength(word) <= width else word:
            if font.getlength(lines[-1] + part.rstrip()) > width:
                lines.append("")
            lines[-1] += part
    return [line.strip() for line in lines]
