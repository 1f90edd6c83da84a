import sqlite3

import numpy as np
import pytest

from evlive.drivers import SourceError
from evlive.drivers.files import companion_files, is_recording, open_file
from tests.drivers.files.bags import STORAGES, Bag
from tests.drivers.files.samples import Played, evt2_words, evt3_words, random_events, random_imu

UNIX_US = 1_700_000_000_000_000
EVENTS = random_events(600, start_us=UNIX_US, mean_step_us=100)
IMU = random_imu(EVENTS)
every_storage = pytest.mark.parametrize("storage", STORAGES)


@every_storage
@pytest.mark.parametrize(
    ("package", "frame_id", "per_message", "compress"),
    [
        ("dvs_msgs", "", 1, False),
        ("prophesee_event_msgs", "ab", 77, False),
        ("dvs_msgs", "camera", 600, True),
    ],
)
def test_a_bag_gives_its_events_imu_and_lens(tmp_path, storage, package, frame_id, per_message, compress):
    bag = Bag(storage, frame_id).events("/dvs/events", EVENTS, (640, 480), package, per_message)
    played = Played(bag.imu("/dvs/imu", IMU).camera_info("/dvs/camera_info").write(tmp_path / "a", compress))
    assert played.is_exactly(EVENTS)
    assert np.array_equal(played.imu, IMU)
    lens = played.source.sensor.lens
    assert (played.size, lens.fx_px, lens.cy_px, lens.distortion[0]) == ((640, 480), 500, 240, -0.3)


@every_storage
def test_a_stereo_bag_needs_a_choice_and_each_camera_keeps_its_own_imu_and_lens(tmp_path, storage):
    bag = Bag(storage).events("/davis/left/events", EVENTS[:200]).events("/davis/right/events", EVENTS[200:])
    path = bag.imu("/davis/left/imu", IMU).camera_info("/davis/right/camera_info").write(tmp_path / "a")
    with pytest.raises(SourceError, match="--stream: /davis/left/events, /davis/right/events"):
        open_file(path)
    left, right = Played(path, stream="left"), Played(path, stream="/davis/right/events")
    assert left.is_exactly(EVENTS[:200])
    assert right.is_exactly(EVENTS[200:])
    assert (len(left.imu), left.source.sensor.lens, len(right.imu)) == (len(IMU), None, 0)
    assert right.source.sensor.lens


@every_storage
@pytest.mark.parametrize(
    ("encoding", "encode", "dtype"), [("evt3", evt3_words, "<u2"), ("evt2", evt2_words, "<u4")]
)
def test_packets_are_one_stream_of_words_and_the_imu_moves_to_their_clock(
    tmp_path, storage, encoding, encode, dtype
):
    events, bag = random_events(600, mean_step_us=100), Bag(storage)
    for index, words in enumerate(np.array_split(np.array(encode(events), dtype), 7)):
        bag.packet("/cam/events", UNIX_US + int(events["t"][0]) + index * 20_000, encoding, words.tobytes())
    imu = random_imu(events)
    imu["t"] += UNIX_US
    bag.packet("/cam/trigger", UNIX_US, "trigger", bytes(8))
    played = Played(bag.imu("/cam/imu", imu).write(tmp_path / "a"))
    assert played.is_exactly(events)
    assert np.array_equal(played.imu["t"], imu["t"] - UNIX_US)


@pytest.mark.parametrize("encoding", ["mono", "libcaer"])
def test_packets_with_a_time_base_are_read(tmp_path, encoding):
    t, x, y, p = (EVENTS[name].astype(np.uint64) for name in "txyp")
    t -= UNIX_US
    words = (
        p << 63 | y << 48 | x << 32 | t * 1000
        if encoding == "mono"
        else t << 32 | x << 17 | y << 2 | p << 1 | 1
    )
    bag = Bag("mcap").packet("/cam/events", UNIX_US, encoding, words.tobytes(), UNIX_US * 1000)
    assert Played(bag.write(tmp_path / "a")).is_exactly(EVENTS)


def test_an_unknown_encoding_is_named(tmp_path):
    with pytest.raises(SourceError, match="libcaer_cmp"):
        open_file(Bag("bag").packet("/cam/events", 1, "libcaer_cmp", bytes(8)).write(tmp_path / "a"))


@pytest.mark.parametrize(
    ("lens", "warning"), [({"focal_px": 0.0}, ""), ({"model": "equidistant"}, "lens model")]
)
def test_an_uncalibrated_camera_or_a_fisheye_gives_its_size_but_no_lens(tmp_path, caplog, lens, warning):
    bag = Bag("bag").events("/dvs/events", EVENTS[:5], size=(0, 0)).camera_info("/dvs/camera_info", **lens)
    played = Played(bag.write(tmp_path / "a"))
    assert (played.size, played.source.sensor.lens, bool(caplog.text)) == ((640, 480), None, bool(warning))
    assert warning in caplog.text


def test_a_lens_is_not_taken_from_another_camera(tmp_path):
    bag = Bag("bag").events("/events", EVENTS).camera_info("/color/camera_info")
    for side, focal_px in (("left", 400.0), ("right", 600.0)):
        bag.events(f"/rig/events_{side}", EVENTS).camera_info(f"/rig/camera_info_{side}", focal_px)
    path = bag.write(tmp_path / "a")
    assert Played(path, stream="/events").source.sensor.lens is None
    assert Played(path, stream="events_right").source.sensor.lens.fx_px == 600


def test_another_devices_imu_is_used_with_a_word_about_its_axes(tmp_path, caplog):
    played = Played(Bag("bag").events("/dvs/events", EVENTS).imu("/imu/data", IMU).write(tmp_path / "a"))
    assert np.array_equal(played.imu, IMU)
    assert "--imu-axes" in caplog.text


def test_a_bags_folder_is_a_recording_and_one_without_events_is_not(tmp_path):
    path = Bag("db3").events("/dvs/events", EVENTS).write(tmp_path / "a")
    assert is_recording(path)
    assert [each.name for each in companion_files(path)] == ["a.db3", "metadata.yaml"]
    (path / "metadata.yaml").unlink()  # as a killed recorder leaves it
    assert Played(path).is_exactly(EVENTS)

    lidar = Bag("bag").imu("/imu", IMU).write(tmp_path / "lidar.bag")
    with pytest.raises(SourceError, match="its topics are /imu"):
        open_file(lidar)
    database = sqlite3.connect(tmp_path / "notes.db3")
    database.execute("create table notes (text)")
    database.close()
    assert not is_recording(lidar)
    assert not is_recording(tmp_path / "notes.db3")
