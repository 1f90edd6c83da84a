"""What holds for every format."""

import os
import sys
import tracemalloc

import numpy as np
import pytest

from evlive.drivers import SourceError
from evlive.drivers.files import open_file
from tests.drivers.files.samples import SIZES, WRITERS, Played, events_for, random_events

every_format = pytest.mark.parametrize("name", WRITERS)
CONTAINERS = ["npz", "hdf5", "hdf5 blosc", "text zip", "mat", "ros1", "ros2 db3", "ros2 mcap"]


@every_format
@pytest.mark.parametrize("seed", range(3))
def test_any_chunking_gives_the_events_that_were_written(tmp_path, name, seed):
    random = np.random.default_rng(seed)
    events = events_for(name, 400, seed=seed, mean_step_us=10**seed * 8)
    path = WRITERS[name](tmp_path / "misleading.mp4", events)
    whole = Played(path)
    assert whole.source.format == name.split()[0]
    for chunk_bytes in (1, int(random.integers(2, 100)), int(random.integers(100, 3000)), 1 << 20):
        played = Played(path, chunk_bytes)
        assert played.is_exactly(events)
        assert np.array_equal(played.imu, whole.imu)
        assert played.size == SIZES.get(name, (640, 480))
        assert played.source.progress == 1


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {"aedat2", "nmnist"}))
def test_events_outside_the_sensor_are_dropped_and_counted(tmp_path, name):
    events = random_events()
    inside = (events["x"] < 600) & (events["y"] < 400)
    played = Played(WRITERS[name](tmp_path / "file", events), width=600, height=400)
    assert played.is_exactly(events[inside])
    assert played.dropped == (~inside).sum() > 0


@pytest.mark.parametrize("name", sorted(WRITERS.keys() - {*CONTAINERS, "text gzip", "aedat4"}))
def test_a_cut_file_plays_its_good_part_and_then_fails_with_the_position(tmp_path, name):
    events = events_for(name)
    path = WRITERS[name](tmp_path / "file", events)
    data = path.read_bytes()
    path.write_bytes(data[: data.index(b"\n", 20_000) + 3] if name == "text" else data[:-2001])
    played = Played(path)
    assert 1000 < len(played.events) < len(events)
    assert np.array_equal(played.events, events[: len(played.events)])
    assert "cut" in played.error
    assert any(word in played.error for word in ("at byte", "at row", "line"))


@pytest.mark.parametrize("name", CONTAINERS)
def test_a_cut_container_is_refused(tmp_path, name):
    path = WRITERS[name](tmp_path / "file", random_events())
    path.write_bytes(path.read_bytes()[:-2001])
    with pytest.raises(SourceError, match="cut"), open_file(path) as source:
        list(source)


def test_cut_gzip_plays_its_good_part(tmp_path):
    events = random_events(100_000)
    path = WRITERS["text gzip"](tmp_path / "file", events)
    path.write_bytes(path.read_bytes()[:-2001])
    played = Played(path)
    assert "cut" in played.error
    assert np.array_equal(played.events[:50_000], events[:50_000])


@every_format
def test_a_second_pass_gives_the_same_packets_or_once_closed_an_error(tmp_path, name):
    with open_file(WRITERS[name](tmp_path / "file", events_for(name, 300))) as source:
        next(iter(source))
        first, second = ([(each.events.tolist(), each.imu.tobytes()) for each in source] for _ in range(2))
    assert sum(len(events) for events, _ in first) == 300
    assert first == second
    with pytest.raises(SourceError, match="is closed"):
        list(source)


@pytest.mark.skipif(sys.platform == "darwin", reason="its file names are always UTF-8")
@every_format
def test_a_name_need_not_be_utf8_nor_fit_in_a_uri(tmp_path, name):
    events = events_for(name, 300)
    path = WRITERS[name](tmp_path / "file", events).rename(tmp_path / os.fsdecode(b"caf\xe9 #1?%41"))
    assert Played(path).is_exactly(events)


@pytest.mark.parametrize("count", [2000, 3_000_000])
def test_a_file_that_drops_most_of_its_events_has_failed(tmp_path, count):
    played = Played(WRITERS["npy"](tmp_path / "file", random_events(count)), width=346, height=260)
    assert "of its events were dropped, being outside a 346x260 sensor" in played.error
    assert len(played.events) + played.dropped < 1_100_000


@pytest.mark.parametrize("name", ["evt2", "evt21", "evt3", "dat", "aedat2", "text"])
@pytest.mark.parametrize("chunk_bytes", [100, 1 << 17])
@pytest.mark.parametrize("fill", [b"\0", b"\xff"])
def test_a_blank_stretch_is_damage_not_events(tmp_path, name, chunk_bytes, fill):
    events = random_events(4000)
    path = WRITERS[name](tmp_path / "file", events)
    data = bytearray(path.read_bytes())
    data[12_288 : 12_288 + 1024] = fill * 1024
    path.write_bytes(data)
    played = Played(path, chunk_bytes)
    assert played.error
    assert len(played.events) > 500
    assert np.array_equal(played.events[:-1], events[: len(played.events) - 1])


@pytest.mark.parametrize("name", ["evt2", "evt3", "dat", "aedat4", "npz", "npy", "hdf5", "aedat3", "text"])
def test_memory_does_not_grow_with_the_file(tmp_path, name):
    def peak_bytes(count):
        path = WRITERS[name](tmp_path / str(count), random_events(count, mean_step_us=1))
        Played(path)  # compiles
        tracemalloc.start()
        with open_file(path) as source:
            assert sum(len(packet.events) for packet in source) == count
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    assert peak_bytes(480_000) < peak_bytes(120_000) + 1_000_000


@pytest.mark.parametrize("name", ["aedat2", "aedat3", "aedat4", "npz"])
def test_the_imu_keeps_just_ahead_of_the_events(tmp_path, name):
    played = Played(WRITERS[name](tmp_path / "file", random_events(50_000)))
    assert played.source.sensor.has_imu
    imu_us = 0
    for packet in played.packets:
        imu_us = packet.imu["t"].max(initial=imu_us)
        if len(packet.events) and imu_us < played.imu["t"][-1]:
            assert packet.events["t"][-1] <= imu_us < packet.events["t"][0] + 50_000


@every_format
def test_closing_ends_the_iteration(tmp_path, name):
    source = open_file(WRITERS[name](tmp_path / "file", events_for(name)), chunk_bytes=256)
    packets = iter(source)
    next(packets)
    source.close()
    source.close()
    assert not list(packets)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (bytes(range(256)), "unknown format"),
        (b"Dear diary,\nnothing moved today.\n", "unknown format"),
        (b"#ROSBAG V2.0\n", "ROS 1 bag"),
        (b"#!AER-DAT3.0\r\n", "AEDAT 1.0 or 3.0"),
        (b"#!AER-DAT3.1\r\n", "inside its header"),
        (b"#!AER-DAT3.1\r\n#Format: SerializedTS\r\n#!END-HEADER\r\n", "SerializedTS"),
        (b"Event Stream\x02\0\0", r"\.es"),
        (b"\x1f\x8b\x08\0", "unpack it"),
        ("t,x,y,p\n".encode("utf-16"), "save it as UTF-8"),
        (b"% format HISTO3D;height=320;width=320\n% end\n", "HISTO3D"),
        (b"% evt 2.0\n% geometry 65535x65535\n% end\n", "limit of 1 to 4096"),
        (b"% Width 65535\n% Height 65535\n\0\x08", "limit of 1 to 4096"),
        (b"% evt 2.0\n% geometry 640x4", "cut inside its header"),
        (b"% format EVT2;height=480;width=640\n% geometry 1280x720\n", "--width and --height"),
        (b"% Version 2\n\x0e\x08", "not pixel events"),
        (b"#!AER-DAT2.0\r\n# AEChip: ch.unizh.ini.jaer.chip.retina.DVS640\r\n", "DVS640"),
        (b"#!AER-DAT4.0\r\n\xff\xff\xff\x7f", "limit is 16 MiB"),
        (b"#!AER-DAT4.0\r\n\xff\0\0\0", "cut inside its header"),
        (b"1" * 200_000, "limit of 65536 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_played_is_refused_with_its_name_and_the_cause(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(SourceError, match=message) as refusal:
        open_file(tmp_path / "file")
    assert str(tmp_path / "file") in str(refusal.value)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(SourceError, match="No such file"):
        open_file(tmp_path / "absent.raw")
    with pytest.raises(SourceError, match="a folder"):
        open_file(tmp_path)


@pytest.mark.parametrize(("suffix", "codec"), [(".mp4", "mp4v"), (".avi", "MJPG"), (".mkv", "mp4v")])
def test_a_video_goes_to_the_simulator(tmp_path, suffix, codec):
    import cv2

    writer = cv2.VideoWriter(str(tmp_path / f"a{suffix}"), cv2.VideoWriter_fourcc(*codec), 30, (64, 48))
    for brightness in (40, 100, 200):
        writer.write(np.full((48, 64, 3), brightness, np.uint8))
    writer.release()
    played = Played(tmp_path / f"a{suffix}")
    assert played.source.simulated
    assert played.events["p"].mean() > 0.9
