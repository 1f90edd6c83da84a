import multiprocessing
import os
import sys
from fractions import Fraction

import av
import numpy as np
import pytest

from evlive.drivers import SourceError, open_source
from evlive.drivers.files.video import Video
from evlive.drivers.simulator import Pixels
from evlive.drivers.simulator.video import open_video

PERFECT = Pixels(threshold_spread=0, noise_hz=0, hot_pixels=0)
CODECS = {".avi": "mjpeg", ".mp4": "libx264", ".mkv": "libx264", ".webm": "libvpx"}


def write_frames(path, frames, times_ms=None, display=None, codec=None):
    """At 25 frames a second, unless they have times."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec or CODECS[path.suffix], 25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape
        stream.codec_context.pix_fmt = "yuvj420p" if path.suffix == ".avi" else "yuv420p"
        if times_ms is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if display:
            stream.set_display_rotation(**display)
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image, "gray")
            frame.pts = index if times_ms is None else int(times_ms[index])
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_video(path, frames=20, size=(64, 48)):
    """A bright bar that moves to the right."""
    images = np.full((frames, size[1], size[0]), 40, np.uint8)
    for index, image in enumerate(images):
        image[:, 2 * index : 2 * index + 8] = 220
    return write_frames(path, images)


def events_of(source):
    return np.concatenate([packet.events for packet in source]).tolist()


def test_a_video_plays_at_its_own_speed_and_is_marked_simulated(tmp_path):
    source = open_video(write_video(tmp_path / "bar.avi"), PERFECT)
    packets = list(source)
    assert (source.simulated, source.sensor.width, source.sensor.height) == (True, 64, 48)
    assert packets[-1].clock_us == 19 * 40_000
    last = packets[-1].events
    assert np.median(last["x"][last["p"] == 1]) == pytest.approx(44.5, abs=1)


def test_an_avi_whose_frames_are_stored_out_of_order_plays_at_its_own_speed(tmp_path):
    texture = np.random.default_rng(0).integers(0, 255, (6, 16), np.uint8).repeat(8, 0).repeat(8, 1)
    frames = [texture[:, shift : shift + 64].copy() for shift in range(40)]
    video = Video(write_frames(tmp_path / "h264.avi", frames, codec="libx264"))
    assert [t_s for t_s, _ in video.timed_frames()] == pytest.approx(np.arange(40) / 25)


def test_a_large_video_is_shrunk(tmp_path):
    sensor = open_video(write_video(tmp_path / "large.avi", 2, (1920, 1080))).sensor
    assert (sensor.width, sensor.height) == (640, 360)


def test_a_cut_video_plays_its_good_part_and_then_fails(tmp_path):
    path = write_video(tmp_path / "cut.avi", 60)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    packets = []
    with pytest.raises(SourceError, match=r"after frame \d+, at \d.\d s of 2.4"):
        packets.extend(open_video(path))
    assert len(packets) > 10


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".webm"])
@pytest.mark.parametrize("slow_ms", [200, 1000])
def test_frames_play_at_their_own_times(tmp_path, suffix, slow_ms):
    times_ms = [*range(0, 2000, slow_ms), *range(2000, 4000, 33)]
    frames = [np.full((48, 64), 200 if t_ms >= 2000 else 40, np.uint8) for t_ms in times_ms]
    packets = list(open_video(write_frames(tmp_path / f"flash{suffix}", frames, times_ms), PERFECT))
    flash_us = np.concatenate([packet.events["t"] for packet in packets])
    assert 1_750_000 <= np.percentile(flash_us, 1) < np.percentile(flash_us, 99) <= 2_000_000
    assert packets[-1].clock_us == 1000 * times_ms[-1]


@pytest.mark.parametrize("hflip", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_the_display_matrix_is_applied_as_a_player_does(tmp_path, degrees, hflip):
    stored = np.zeros((48, 64), np.uint8)
    stored[:16, :16] = 255
    path = write_frames(tmp_path / "turned.mp4", [stored] * 2, display={"degrees": degrees, "hflip": hflip})
    turned = np.rot90(stored, degrees // 90)  # FFmpeg turns anticlockwise, and then mirrors
    shown = next(iter(Video(path)))
    assert np.array_equal(shown > 0.5, (np.fliplr(turned) if hflip else turned) > 128)


def test_a_second_pass_gives_the_same_events(tmp_path):
    with open_source(write_video(tmp_path / "bar.mp4")) as source:
        first = events_of(source)
        assert len(first) > 1000
        assert events_of(source) == first


@pytest.mark.skipif(sys.platform != "linux", reason="forks, and names a file in Latin-1")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_it_plays_in_a_forked_worker_whatever_its_name(tmp_path):
    path = write_video(tmp_path / "bar.mp4").rename(tmp_path / os.fsdecode(b"caf\xe9.mp4"))
    with open_source(path) as source:
        expected = events_of(source)
        worker = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(events_of(source) != expected), daemon=True
        )
        worker.start()
        worker.join(30)
    assert worker.exitcode == 0
