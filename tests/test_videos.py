"""The right frames come out of real video files, upright and in RGB, or the episode is unreadable."""

from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from media import frame, number_of, shown, write_video
from roboproctor.critic import View, read_episodes
from roboproctor.critic.episodes.episode import Unreadable
from roboproctor.critic.episodes.sampling import evenly_spaced, prefix_ends

EIGHT_OF_32 = [0, 4, 9, 13, 18, 22, 27, 31]


def only(path):
    (episode,) = read_episodes(path, "Any")
    return episode


@given(st.integers(1, 10**6), st.integers(2, 128))
def test_sampling_is_even_and_has_both_ends(length, count):
    indices = evenly_spaced(length, count)
    gaps = np.diff(indices)
    assert (indices[0], indices[-1], len(indices)) == (0, length - 1, min(length, count))
    assert not len(gaps) or (gaps.min() >= 1 and np.ptp(gaps) <= 2)
    assert prefix_ends(length, count)[::count] == [0, length - 1]


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("b-frames.mp4", "libx264", {"g": 7, "bf": 3}),
        ("open-gop.MOV", "libx265", {"x265-params": "keyint=7:open-gop=1:log-level=none"}),
        ("av1.mp4", "libsvtav1", {"g": 2, "preset": 12}),
        ("no-stated-length.webm", "libvpx-vp9", {"g": 10}),
        ("10:30 a.m.mkv", "libx264", {}),
        ("old.avi", "mpeg4", {"bf": 2, "b": 2_000_000}),
        ("broadcast.ts", "libx264", {"g": 7}),
        ("animation.gif", "gif", {}),
    ],
)
def test_each_kind_of_file(tmp_path, name, codec, options):
    assert shown(only(write_video(tmp_path / name, range(32), codec, **options))) == EIGHT_OF_32


def test_a_variable_frame_rate_is_sampled_by_frame(tmp_path):
    assert (
        shown(only(write_video(tmp_path / "a.mp4", range(32), times=[n * n for n in range(32)])))
        == EIGHT_OF_32
    )


def test_a_trimmed_clip_whose_stated_length_is_stale_ends_on_its_true_last_frame(tmp_path):
    path = write_video(tmp_path / "a.mp4", range(44), times=list(range(-12, 32)))
    assert shown(only(path)) == [12 + index for index in EIGHT_OF_32]


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_a_phone_video_keeps_its_rotation(tmp_path, quarters):
    path = write_video(
        tmp_path / "a.mp4",
        range(3),
        draw=lambda number: np.rot90(frame(number), -quarters),
        prepare=lambda stream: stream.set_display_rotation(90 * quarters),
    )
    assert shown(only(path)) == [0, 1, 2]


def test_wide_pixels_are_made_square(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    (picture,) = View().sample(only(write_video(tmp_path / "a.mp4", [5], prepare=widen)))
    assert picture[1:] == (256, 64)


def test_a_photo_keeps_its_rotation_and_loses_its_metadata(tmp_path):
    exif = Image.Exif()
    exif[0x0112], exif[0x010E] = 6, "a-failure"
    Image.fromarray(np.rot90(frame(9))).save(tmp_path / "a.jpg", exif=exif, comment="a-failure")
    (picture,) = View().sample(only(tmp_path / "a.jpg"))
    assert number_of(picture.decode()) == 9
    assert b"a-failure" not in picture.jpeg


def test_frames_shrink_to_fit_and_a_ready_montage_stays_legible(tmp_path):
    Image.new("RGB", (4000, 500)).save(tmp_path / "strip.png")
    video = write_video(tmp_path / "a.mp4", [1], draw=lambda number: frame(number, 1024, 768))
    assert View().sample(only(video))[0][1:] == (512, 384)
    assert View().sample(only(tmp_path / "strip.png"))[0][1:] == (4000, 500)
    assert View(size=128).sample(only(tmp_path / "strip.png"))[0][1:] == (1024, 128)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda whole: b"", "is empty"),
        (lambda whole: b"Not a video", "cannot be decoded"),
        (lambda whole: whole[:-150], "cut off"),
        (lambda whole: b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (lambda whole: b"ffconcat version 1.0\nfile whole.mp4\n", "cannot be decoded"),
        # It opens, and lists its frames, but none of them decodes.
        (lambda whole: whole[: whole.index(b"mdat") + 4].ljust(len(whole), b"\0"), "no frames"),
    ],
)
def test_damage_is_an_error_and_never_frames(tmp_path, damage, message):
    whole = write_video(tmp_path / "whole.mp4", range(32)).read_bytes()
    (tmp_path / "a.mp4").write_bytes(damage(whole))
    with pytest.raises(Unreadable, match=message):
        shown(read_episodes(tmp_path, "Any")[0])
