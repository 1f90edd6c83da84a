import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from evlive.drivers import Lens, Packet, Sensor, make_events, make_imu
from evlive.drivers.errors import SettingsError
from evlive.drivers.recording.recorder import Recorder
from evlive.drivers.windows import cut_windows
from tests.drivers.files.samples import Played, random_events, random_imu, record

EVENTS = random_events(150_000, start_us=1_700_000_000_000_000, mean_step_us=5)
IMU = random_imu(EVENTS)
LENS = Lens(fx_px=250.123456789, fy_px=251.5, cx_px=320.25, cy_px=239.5, distortion=(-0.38, 0.15, 1e-4, 0, 0))

both_formats = pytest.mark.parametrize("name", ["a.aedat4", "a.raw"])


def run_python(script, *arguments):
    root = Path(__file__).parents[2]
    return subprocess.run(
        [sys.executable, "-c", script, *arguments], cwd=root, capture_output=True, text=True
    )


def test_aedat4_gives_back_the_events_imu_and_sensor(tmp_path):
    sensor = Sensor(640, 480, has_imu=True, lens=LENS)
    report = record(tmp_path / "a.aedat4", EVENTS, IMU, sensor)
    played = Played(report.path)
    assert played.is_exactly(EVENTS)
    assert (played.source.sensor, played.source.simulated) == (sensor, False)
    assert np.array_equal(played.imu["t"], IMU["t"])
    assert all(np.allclose(played.imu[field], IMU[field], rtol=1e-6) for field in ("gyro", "accel"))
    assert report.complete
    assert (report.events, report.imu_samples) == (len(EVENTS), len(IMU))
    assert report.size_bytes == report.path.stat().st_size


@both_formats
@pytest.mark.parametrize("events", [EVENTS, make_events(np.zeros(100_000), 0, 0, 0), make_events()])
def test_a_recording_keeps_its_times_lens_and_that_it_was_simulated(tmp_path, name, events):
    record(tmp_path / name, events, sensor=Sensor(640, 480, lens=LENS), simulated=True)
    played = Played(tmp_path / name)
    assert played.is_exactly(events)
    assert (played.source.sensor.lens, played.source.simulated) == (LENS, True)


def test_dv_processing_reads_the_events_and_the_imu(tmp_path):
    dv = pytest.importorskip("dv_processing")
    reader = dv.io.MonoCameraRecording(str(record(tmp_path / "a.aedat4", EVENTS, IMU).path))
    first_us, last_us = reader.getTimeRange()
    events, imu = (
        reader.getEventsTimeRange(first_us, last_us + 1),
        reader.getImuTimeRange(first_us, last_us + 1),
    )
    assert reader.getEventResolution() == (640, 480)
    assert events.numpy().tolist() == EVENTS.tolist()
    assert np.allclose(
        [sample.getAngularVelocities() for sample in imu], IMU["gyro"] * (-1, 1, -1), rtol=1e-5
    )


def test_openeb_reads_a_raw_recording(tmp_path):
    pytest.importorskip("metavision_sdk_base")
    hal = pytest.importorskip("metavision_hal")
    events, config, batches = random_events(), hal.RawFileConfig(), []
    config.do_time_shifting = False
    device = hal.DeviceDiscovery.open_raw_file(str(record(tmp_path / "a.raw", events).path), config)
    device.get_i_event_cd_decoder().add_event_buffer_callback(batches.append)
    stream = device.get_i_events_stream()
    stream.start()
    while stream.wait_next_buffer() > 0:
        device.get_i_events_stream_decoder().decode(stream.get_latest_raw_data())
    stream.stop()
    assert np.concatenate(batches)[["t", "x", "y", "p"]].tolist() == events.tolist()


@both_formats
def test_faery_reads_the_events(tmp_path, name):
    faery = pytest.importorskip("faery")
    events = random_events()
    stream = faery.events_stream_from_file(record(tmp_path / name, events).path)
    assert stream.dimensions() == (640, 480)
    assert stream.to_array().tolist() == events.tolist()


@both_formats
def test_the_size_cap_is_nearly_reached_and_never_passed(tmp_path, name):
    report = record(tmp_path / name, EVENTS, max_bytes=100_000)
    assert 95_000 < report.path.stat().st_size <= 100_000
    assert (report.stopped_by, report.complete) == ("size", True)
    assert Played(report.path).is_exactly(EVENTS[: report.events])


def test_the_duration_counts_the_sources_time(tmp_path):
    report = record(tmp_path / "a.aedat4", EVENTS, IMU, max_seconds=0.25)
    end_us = EVENTS["t"][0] + 250_000
    played = Played(report.path)
    assert played.is_exactly(EVENTS[EVENTS["t"] < end_us])
    assert len(played.imu) == 250
    assert (report.stopped_by, report.complete) == ("duration", True)


def test_the_duration_runs_on_when_the_clock_starts_over(tmp_path):
    recorder = Recorder(tmp_path / "a.aedat4", Sensor(640, 480), max_seconds=1.0)
    for _ in range(3):
        recorder.write(Packet(EVENTS), wait=True)
    assert recorder.close().events == pytest.approx(200_000, rel=0.01)


@pytest.mark.parametrize("wild_us", [0, 1 << 60])
def test_a_wild_time_in_a_packet_of_its_own_does_not_end_the_recording(tmp_path, wild_us):
    recorder = Recorder(tmp_path / "a.aedat4", Sensor(640, 480), max_seconds=10)
    for events in (EVENTS[:100], make_events([wild_us], 1, 1, 1), EVENTS[100:200]):
        recorder.write(Packet(events), wait=True)
    report = recorder.close()
    assert report.stopped_by is None
    assert np.array_equal(Played(report.path).events[-100:], EVENTS[100:200])


@pytest.mark.parametrize("imu_end_us", [2_900_000, 3_500_000])
def test_the_imu_plays_on_beside_the_events_after_the_clock_starts_over(tmp_path, imu_end_us):
    events, imu = random_events(30_000, mean_step_us=100), make_imu(np.arange(0, imu_end_us, 1000))
    played = Played(record(tmp_path / "a.aedat4", np.tile(events, 2), np.tile(imu, 2)).path)
    assert len(played.imu) == 2 * len(imu)
    second = [window for window in cut_windows(played.packets, 10) if window.epoch]
    assert len(second) >= 29
    assert all(99 <= len(window.imu) <= 101 for window in second[1:28])


def test_the_packet_may_be_changed_once_it_is_written(tmp_path):
    recorder, events = Recorder(tmp_path / "a.aedat4", Sensor(640, 480)), EVENTS[:100].copy()
    recorder.write(Packet(events))
    events["t"] = 0
    assert Played(recorder.close().path).is_exactly(EVENTS[:100])


@pytest.mark.parametrize("wait", [False, True])
def test_what_does_not_fit_the_buffer_is_counted_unless_the_writer_waits(tmp_path, wait):
    recorder = Recorder(tmp_path / "a.aedat4", Sensor(640, 480), buffer_bytes=50_000)
    for part in np.split(EVENTS[: 8000 if wait else None], 4 if wait else 75):
        recorder.write(Packet(part), wait=wait)
    report = recorder.close()
    assert len(Played(report.path).events) == report.events
    assert report.events + report.events_lost == (8000 if wait else len(EVENTS))
    assert report.complete == wait == ("too slow" not in str(report))


@both_formats
def test_a_full_disk_leaves_a_finished_file_and_a_count_of_the_loss(tmp_path, name):
    script = """
import resource, sys
from tests.drivers.files.samples import random_events, record
resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000))
report = record(sys.argv[1], random_events(500_000))
print(report.events, report.events_lost, report.stopped_by, report.complete)
"""
    saved, lost, *outcome = run_python(script, str(tmp_path / name)).stdout.split()
    assert (int(saved) + int(lost), outcome) == (500_000, ["disk", "False"])
    assert int(saved) > 50_000
    assert Played(tmp_path / name).is_exactly(random_events(500_000)[: int(saved)])


def test_a_killed_recording_is_readable_and_says_that_it_is_unfinished(tmp_path):
    script = """
import os, sys, time
from tests.drivers.files.samples import Packet, Recorder, Sensor, random_events
recorder = Recorder(sys.argv[1], Sensor(640, 480), buffer_bytes=1)
for _ in range(2):  # the second write returns once the first is on disk
    recorder.write(Packet(random_events()), wait=True)
os.kill(os.getpid(), 9)
"""
    assert run_python(script, str(tmp_path / "a.aedat4")).returncode == -9
    played = Played(tmp_path / "a.aedat4")
    assert np.array_equal(played.events[:2000], random_events())
    assert "before it could close it" in played.error
    dv = pytest.importorskip("dv_processing")
    assert len(dv.io.MonoCameraRecording(str(tmp_path / "a.aedat4")).getNextEventBatch()) == 2000


def test_without_a_folder_every_event_is_counted_as_lost(tmp_path):
    report = record(tmp_path / "absent/a.aedat4", EVENTS, IMU)
    assert (report.events, report.events_lost, report.imu_samples_lost) == (0, len(EVENTS), len(IMU))
    assert "No such file" in report.problem


def test_what_the_source_dropped_is_counted_as_lost_at_once(tmp_path):
    recorder = Recorder(tmp_path / "a.aedat4", Sensor(640, 480))
    recorder.write(Packet(EVENTS[:100], events_dropped=7))
    assert recorder.report().events_lost == 7
    assert (recorder.close().events, recorder.report().complete) == (100, False)


def test_a_file_is_never_overwritten(tmp_path):
    (tmp_path / "a.aedat4").write_text("precious")
    assert "exists" in Recorder(tmp_path / "a.aedat4", Sensor(640, 480)).close().problem
    renamed = [
        Recorder(tmp_path / "a.aedat4", Sensor(640, 480), next_free_name=True).close() for _ in range(2)
    ]
    assert [(report.path.name, report.complete) for report in renamed] == [
        ("a-2.aedat4", True),
        ("a-3.aedat4", True),
    ]
    assert (tmp_path / "a.aedat4").read_text() == "precious"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("a.mp4", {}, r"\.aedat4 or \.raw"),
        ("a.raw", {}, "no place for this source's IMU"),
        ("a.aedat4", {"max_bytes": 100}, "no room"),
        ("a.aedat4", {"max_seconds": 0}, "above 0"),
    ],
)
def test_a_recording_that_cannot_work_is_refused_and_leaves_nothing(tmp_path, name, options, message):
    with pytest.raises(SettingsError, match=message):
        Recorder(tmp_path / name, Sensor(640, 480, has_imu=True), **options)
    assert not list(tmp_path.iterdir())


def test_any_error_in_writing_is_reported_and_leaves_nobody_waiting(tmp_path):
    recorder = Recorder(tmp_path / "nul\0.aedat4", Sensor(8, 8))
    recorder.write(Packet(make_events([1, 2], 0, 0, 1)))
    report = recorder.close()
    assert (report.events_lost, "null" in report.problem) == (2, True)
