import struct

import lz4.frame
import numpy as np
import pytest

from evlive.drivers import SourceError
from evlive.drivers.files import open_file
from tests.drivers.files.samples import (
    Played,
    aedat3_packet,
    polarity_records,
    random_events,
    write_aedat2,
    write_aedat3,
    write_aedat4,
)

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


@pytest.mark.parametrize("write", [write_aedat2, write_aedat3])
def test_imu_records_become_si_samples_in_the_camera_frame(tmp_path, write):
    imu = Played(write(tmp_path / "file", EVENTS[:500])).imu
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


def write_records(path, chip, addresses, t_us):
    header = "#!AER-DAT2.0\r\n" + (f"# AEChip: ch.unizh.ini.jaer.chip.{chip}\r\n" if chip else "")
    path.write_bytes(header.encode() + np.column_stack([addresses, t_us]).astype(">u4").tobytes())
    return path


@pytest.mark.parametrize("chip", ["retina.DVS128", "retina.Tmpdiff128", None])
def test_a_dvs128_is_known_by_its_name_or_its_addresses_and_its_sync_pulses_are_no_events(tmp_path, chip):
    events = random_events(width=128, height=128)
    t, x, y, p = (events[name].astype(np.int64) for name in "txyp")
    is_pulse = np.arange(len(t)) % 100 == 0
    played = Played(
        write_records(tmp_path / "a", chip, is_pulse << 15 | 127 - y << 8 | 127 - x << 1 | 1 - p, t)
    )
    assert played.is_exactly(events[~is_pulse])
    assert played.size == (128, 128)


@pytest.mark.parametrize("chip", ["multicamera.MultiDAVIS346BCameraChip", "davis.Davis346B"])
def test_several_cameras_in_aedat2_need_a_choice(tmp_path, chip):
    events = random_events(width=346, height=260)
    t, x, y, p = (events[name].astype(np.int64) for name in "txyp")
    path = write_records(tmp_path / "a", chip, 259 - y << 22 | 345 - x << 12 | p << 11 | t % 4, t)
    with pytest.raises(SourceError, match="--stream: 0, 1, 2, 3"):
        open_file(path)
    assert Played(path, stream="2").is_exactly(events[t % 4 == 2])


@pytest.mark.parametrize(("owner", "degrees"), [("Davis640", 328 / 131), ("Davis346red", 10)])
def test_the_gyros_range_is_that_of_the_files_own_chip(tmp_path, owner, degrees):
    entry = '\r\n#  <entry key="{}.IMU.GyroScale" value="GyroFullScaleDegPerSec{}"/>'
    header = "davis.Davis640" + entry.format("DAVIS240C", 2000) + entry.format(owner, 250)
    imu = Played(write_aedat2(tmp_path / "a", EVENTS[:500], header)).imu
    assert np.allclose(imu["gyro"][:, 1], np.radians(degrees))


def test_aedat3_has_sources_overflows_and_events_marked_invalid(tmp_path):
    events = random_events(400, start_us=(1 << 31) - 4000, width=128, height=128)
    records, before = polarity_records(events), int((events["t"] < 1 << 31).sum())
    records[5] -= 1
    header = b"#!AER-DAT3.1\r\n#Source 1: DAVIS240C\r\n#Source 2: DVS128\r\n"
    header += b"#-Source 1: DAVIS346\r\n#!END-HEADER\r\n"
    packets = [
        (1, 2, records[:before]),
        (1, 1, records[:9]),
        (0, 2, records[:3]),
        (1, 2, records[before:], 1),
    ]
    (tmp_path / "a").write_bytes(header + b"".join(aedat3_packet(*packet) for packet in packets))
    with pytest.raises(SourceError, match=r"--stream: 1 \(DAVIS240C\), 2 \(DVS128\)"):
        open_file(tmp_path / "a")
    played = Played(tmp_path / "a", stream="2")
    assert played.is_exactly(np.delete(events, 5))
    assert played.size == (128, 128)
