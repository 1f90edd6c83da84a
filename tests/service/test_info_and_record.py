import json
import signal
import subprocess
import sys
import time

import pytest

from tests.drivers.cameras.fake_usb import FakeUsb
from tests.drivers.files.samples import WRITERS, Played, random_events

EVLIVE = [sys.executable, "-m", "evlive.service.cli"]
EVENTS = random_events()


def evlive(*arguments):
    return subprocess.run([*EVLIVE, *map(str, arguments)], capture_output=True, text=True, timeout=300)


def test_info_prints_the_counts_and_times(tmp_path):
    path = WRITERS["npz"](tmp_path / "file", EVENTS)
    assert json.loads(evlive("info", path, "--json").stdout) == {
        "format": "npz",
        "width": 640,
        "height": 480,
        "events": len(EVENTS),
        "on_events": EVENTS["p"].sum(),
        "t_first_us": EVENTS["t"][0],
        "t_last_us": EVENTS["t"][-1],
        "imu_samples": len(Played(path).imu),
        "events_dropped": 0,
        "simulated": False,
        "lens": None,
        "grounds": {
            "columns": "t,x,y,p, from their names",
            "time_unit": "us, as is usual for its layout",
            "imu": "its gyro",
            "size": "the file states it",
        },
    }


def test_info_on_a_cut_file_counts_the_good_part_and_fails(tmp_path):
    path = WRITERS["evt2"](tmp_path / "file", EVENTS)
    path.write_bytes(path.read_bytes()[:-1])
    done = evlive("info", path)
    assert done.returncode == 1
    assert ["events", str(len(EVENTS) - 1)] in map(str.split, done.stdout.splitlines())
    assert done.stderr == f"evlive: {path}: cut inside a word at byte {path.stat().st_size - 3}\n"


def test_record_saves_a_stretch_of_a_source_and_will_not_overwrite_it(tmp_path):
    arguments = "record", WRITERS["npz"](tmp_path / "file", EVENTS), tmp_path / "a.aedat4"
    assert evlive(*arguments, "--seconds", 0.02).returncode == 0
    again = evlive(*arguments)
    assert again.returncode == 1
    assert "never overwrites" in again.stderr
    played = Played(tmp_path / "a.aedat4")
    assert played.is_exactly(EVENTS[EVENTS["t"] < EVENTS["t"][0] + 20_000])
    assert len(played.imu) == 20


def test_record_takes_a_camera_and_its_settings_from_a_file(tmp_path):
    WRITERS["npz"](tmp_path / "file", EVENTS)
    (tmp_path / "evlive.toml").write_text('[cameras.door]\nsource = "file"\nrotate = 90\n')
    options = "--config", tmp_path / "evlive.toml", "--set", "mirror=true"
    assert evlive("record", "door", tmp_path / "a.aedat4", *options).returncode == 0
    assert Played(tmp_path / "a.aedat4").events["x"].tolist() == EVENTS["y"].tolist()


@pytest.mark.parametrize("mode", ["moving", "still"])
def test_a_camera_is_recorded_with_its_imu_for_the_duration(tmp_path, monkeypatch, mode):
    FakeUsb(tmp_path, monkeypatch, gap_us=100 if mode == "moving" else 0)
    assert evlive("record", "davis", tmp_path / "a.aedat4", "--seconds", 0.3).returncode == 0
    played = Played(tmp_path / "a.aedat4")
    assert (played.error, played.size, played.source.simulated) == (None, (346, 260), False)
    assert len(played.imu) > 0
    assert (len(played.events) > 0) == (mode == "moving")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_recording_is_finished(tmp_path, number):
    path, deadline = tmp_path / "a.aedat4", time.monotonic() + 300
    with subprocess.Popen([*EVLIVE, "record", "demo", path], stderr=subprocess.PIPE, text=True) as process:
        try:
            while not (path.exists() and path.stat().st_size > 10_000):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            process.send_signal(number)
            messages = process.communicate(timeout=120)[1]
        finally:
            process.kill()
    played = Played(path)
    assert (process.returncode, played.error, played.source.simulated) == (0, None, True)
    assert f"saved {len(played.events):,} events" in messages
