import struct

import lz4.frame
import numpy as np
import pytest

from evlive.drivers import SourceError
from evlive.drivers.files import open_file
from tests.drivers.files.samples import Played, random_events, write_aedat2, write_aedat4

EVENTS = random_events(200_000, mean_step_us=2)


@pytest.fixture
def path(tmp_path):
    return write_aedat4(tmp_path / "file.aedat4", EVENTS)


def _store(dv, events):
    store = dv.EventStore()
    for t, x, y, p in events.tolist():
        store.push_back(t, x, y, bool(p))
    return store


@pytest.mark.parametrize("damage", ["cut", "zeros", "one bit"])
def test_damaged_aedat4_plays_the_packets_before_the_damage(path, damage):
    data = bytearray(path.read_bytes())
    middle = len(data) * 5 // 8
    if damage == "cut":
        del data[middle:]
    elif damage == "zeros":
        data[middle : middle + 40_000] = bytes(40_000)
    else:
        data[middle] ^= 1
    path.write_bytes(data)
    played = Played(path)
    assert np.array_equal(played.events, EVENTS[:100_000])
    assert "packet at byte" in played.error


@pytest.mark.parametrize("claim", ["packed", "unpacked"])
def test_a_huge_packet_is_refused_with_the_limit(path, claim):
    data = path.read_bytes()
    start = 18 + struct.unpack_from("<I", data, 14)[0]
    packed = lz4.frame.compress(struct.pack("<II4s", 1 << 31, 16, b"EVTS") + bytes(1000))
    path.write_bytes(
        data[:start] + struct.pack("<iI", 0, 1 << 31 if claim == "packed" else len(packed)) + packed
    )
    assert "the limit is 128 MiB" in Played(path).error


def test_a_huge_sensor_is_refused_with_the_limit(path):
    data = (
        path.read_bytes().replace(b">640</attr>", b">65535</attr>").replace(b'version="2.0"', b'version="2"')
    )
    path.write_bytes(data)
    with pytest.raises(SourceError, match="65535x480 sensor is outside the limit"):
        open_file(path)


@pytest.mark.parametrize("compression", ["NONE", "LZ4", "LZ4_HIGH", "ZSTD", "ZSTD_HIGH"])
def test_dv_processings_files_are_read_and_an_empty_imu_stream_is_no_imu(tmp_path, compression):
    dv = pytest.importorskip("dv_processing")
    config = dv.io.MonoCameraWriter.DAVISConfig(
        "camera", (640, 480), getattr(dv.CompressionType, compression)
    )
    writer = dv.io.MonoCameraWriter(str(tmp_path / "dv.aedat4"), config)
    writer.writeEvents(_store(dv, EVENTS[:3000]))
    del writer
    played = Played(tmp_path / "dv.aedat4")
    assert played.is_exactly(EVENTS[:3000])
    assert not played.source.sensor.has_imu


def test_a_stereo_file_needs_a_choice_of_stream(tmp_path):
    dv = pytest.importorskip("dv_processing")
    configs = [dv.io.MonoCameraWriter.EventOnlyConfig(name, (640, 480)) for name in ("left", "right")]
    writer = dv.io.StereoCameraWriter(str(tmp_path / "two.aedat4"), *configs)
    writer.left.writeEvents(_store(dv, EVENTS[:100]))
    writer.right.writeEvents(_store(dv, EVENTS[100:300]))
    del writer
    with pytest.raises(SourceError, match=r"--stream.*left.*right"):
        open_file(tmp_path / "two.aedat4")
    assert Played(tmp_path / "two.aedat4", stream="right").is_exactly(EVENTS[100:300])


def test_aedat2_imu_words_become_si_samples_in_the_camera_frame(tmp_path):
    imu = Played(write_aedat2(tmp_path / "file", EVENTS[:500])).imu
    assert np.array_equal(imu["t"], EVENTS["t"][:500:50])
    assert np.allclose(imu["accel"], (-9.80665, 0, 0))
    assert np.allclose(imu["gyro"], (0, np.radians(10), 0))


def test_damage_to_the_first_imu_packet_is_not_taken_for_no_imu(path):
    data = bytearray(path.read_bytes())
    start = 18 + struct.unpack_from("<I", data, 14)[0]
    data[start + 200] ^= 1
    path.write_bytes(data)
    played = Played(path)
    assert np.array_equal(played.events, EVENTS)
    assert f"damaged in the packet at byte {start}" in played.error


def test_a_cut_in_the_index_gives_every_event_and_then_fails(path):
    path.write_bytes(path.read_bytes()[:-30])
    played = Played(path)
    assert np.array_equal(played.events, EVENTS)
    assert "in its index at byte" in played.error


def test_aedat2_data_may_start_like_a_comment(tmp_path):
    events = EVENTS[:500].copy()
    events["y"][0] = 479 - (ord("#") << 2)
    assert Played(write_aedat2(tmp_path / "file", events)).is_exactly(events)


@pytest.mark.parametrize("chunk_bytes", [8, 1 << 18])
def test_garbage_ends_an_aedat2_file_but_a_long_pause_does_not(tmp_path, chunk_bytes):
    events = EVENTS[:500].copy()
    events["t"][250:] += 600_000_000
    path = write_aedat2(tmp_path / "file", events)
    good = path.read_bytes()
    path.write_bytes(good + np.random.default_rng(0).bytes(4000))
    played = Played(path, chunk_bytes)
    assert np.array_equal(played.events[:500], events)
    assert len(played.events) <= 501
    assert f"damaged at byte {len(good)}" in played.error
