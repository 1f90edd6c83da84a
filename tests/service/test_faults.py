"""Faults of sources and subscribers, against the real daemon."""

import socket
from contextlib import ExitStack
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from evlive.drivers import Packet, Sensor, make_events
from tests.drivers.cameras.rig import Rig, has_ended
from tests.service.harness import (
    STAND_IN,
    Daemon,
    is_state,
    only,
    peak_memory_mb,
    play_to_the_end,
    read_results,
    read_until,
    record,
    save_recording,
)
from tests.waiting import wait_until

HOUR_US = 3_600_000_000
UNIX_US = 1_798_866_000_123_456
BRIEF = np.arange(0, 200_000, 50)
ODD_TIMES = {
    "late_start": 3_000_000_000 + BRIEF,
    "unix": UNIX_US + BRIEF,
    "gap": np.concatenate([BRIEF, HOUR_US + BRIEF]),
    "wild": np.insert(BRIEF, 2100, HOUR_US),
    "one_timestamp": np.insert(BRIEF, 2100, [BRIEF[2100]] * 100_000),
}


def save_turning_car(path):
    """A driver's head in a still picture, while the gyro turns for two seconds and then rests for two."""
    chance = np.random.default_rng(0)
    t_us, imu_t = np.arange(0, 4_000_000, 50), np.arange(0, 4_001_000, 1000)
    angle = chance.uniform(0, 2 * np.pi, len(t_us))
    x, y = (120 + 30 * np.cos(angle)).astype(int), (90 + 40 * np.sin(angle)).astype(int)
    gyro = np.radians(np.outer(imu_t < 2_000_000, (0, 25, 0)) + chance.normal(0, 0.15, (len(imu_t), 3)))
    np.savez(path, t=t_us, x=x, y=y, p=angle < np.pi, width=240, height=180, imu_t=imu_t, gyro=gyro)


@pytest.fixture(scope="module", autouse=True)
def still_scene(tmp_path_factory):
    """Starts with the module, so that its ten seconds pass while the other tests run."""
    with ExitStack() as stack:
        with pytest.MonkeyPatch.context() as variables:
            rig = Rig(tmp_path_factory.mktemp("still"), variables)
            rig.set(serials=[])
            daemon = stack.enter_context(Daemon("prophesee:P1", *STAND_IN))
        absent = daemon.camera()
        rig.set(serials=["P1"])
        wait_until(lambda: daemon.camera()["last_event_age_s"])
        rig.set(mode="still")
        yield SimpleNamespace(rig=rig, daemon=daemon, absent=absent)


@pytest.fixture(scope="module")
def odd_files(tmp_path_factory):
    """A camera for each file, named after it. It waits for a subscriber; unless paced, it sheds nothing."""
    folder = tmp_path_factory.mktemp("odd")
    for name, times_us in ODD_TIMES.items():
        save_recording(folder / f"{name}.npz", times_us)
    save_recording(folder / "one_pixel.npz", np.arange(100_000) // 10, width=1, height=1)
    save_recording(folder / "huge_sensor.npz", width=65535, height=65535)
    save_turning_car(folder / "car.npz")
    cut, huge, packets = (
        folder / "cut.raw",
        folder / "huge_packet.aedat4",
        [Packet(make_events(BRIEF, 1, 1, 1))],
    )
    cut.write_bytes(record(cut, Sensor(64, 48), packets)[:-1001])
    data = record(huge, Sensor(64, 48), packets)
    size_at = 22 + int.from_bytes(data[14:18], "little")
    huge.write_bytes(data[:size_at] + b"\xff\xff\xff\x7f" + data[size_at + 4 :])
    paths = [*folder.iterdir(), folder / "missing.raw"]
    cameras = [f"--set=cameras.{path.stem}.source={path}" for path in paths]
    for name in ODD_TIMES:
        cameras += [
            f"--set=cameras.paced_{name}.{each}" for each in (f"source={folder / name}.npz", "speed=1")
        ]
    with Daemon(*cameras, "--hold", "--rate", 50, "--speed", 0) as daemon:
        yield daemon


def shared_memory_of(process):
    """The named kinds, which would outlive it. Only Linux shows them."""
    mapped = process.memory_maps() if hasattr(process, "memory_maps") else []
    return [each.path for each in mapped if each.path.startswith(("/dev/shm/", "/SYSV"))]


def error_of(daemon, name):
    def error():
        return next(
            each["error"] for each in daemon.http.get("/status").json()["cameras"] if each["id"] == name
        )

    return wait_until(error)


@pytest.mark.parametrize("name", ODD_TIMES)
def test_odd_times_are_the_sources_own_and_cost_no_event_and_no_flood(odd_files, name):
    times_us, logged = ODD_TIMES[name], len(odd_files.log())
    results, status = play_to_the_end(odd_files, name)
    assert (status["state"], status["events_in"]) == ("ended", len(times_us))
    assert sum(result["events"] for result in results) == len(times_us)
    assert (results[-1]["t_us"], results[-1]["epoch"]) == (times_us[-1] + 50, 0)
    assert results[-1]["seq"] == (19 if name == "gap" else 9)
    assert len(results) == results[-1]["seq"] + 1
    assert status["wild_timestamps"] == (name == "wild")
    assert odd_files.log()[logged:].count("jumped a gap") == (name == "gap")


@pytest.mark.parametrize("name", ODD_TIMES)
def test_odd_times_are_not_waited_for_in_real_time(odd_files, name):
    """Any such wait would far outlast the tests' patience."""
    results, status = play_to_the_end(odd_files, f"paced_{name}")
    assert (status["state"], status["events_in"]) == ("ended", len(ODD_TIMES[name]))
    assert results[-1]["t_us"] == ODD_TIMES[name][-1] + 50


def test_100000_events_on_one_pixel_are_neither_lost_nor_doubled(odd_files):
    [result], status = play_to_the_end(odd_files, "one_pixel")
    assert result["events"] == status["events_used"] + status["events_filtered"] == 100_000
    assert min(status["events_used"], status["events_filtered"]) >= 0


def test_a_turning_car_suspends_compensation_and_it_comes_back(odd_files):
    results, status = play_to_the_end(odd_files, "car")
    stabilized = [result["stabilized"] for result in results]
    assert (len(stabilized), any(stabilized[25:100]), all(stabilized[180:])) == (200, False, True)
    assert (status["stabilization"]["on"], status["stabilization"]["windows_suspended"] >= 75) == (True, True)


def test_a_cut_file_plays_its_good_part_and_fails_alone(odd_files):
    results, status = play_to_the_end(odd_files, "cut")
    assert (status["state"], "byte" in status["error"]) == ("failed", True)
    assert 3000 < sum(result["events"] for result in results) < len(BRIEF)
    assert "missing.raw" in error_of(odd_files, "missing")
    probes = ("/healthz", "/readyz", "/cameras/cut/result")
    assert [odd_files.http.get(path).status_code for path in probes] == [200, 503, 503]


def test_a_huge_sensor_or_packet_is_refused_with_the_limit_and_takes_no_memory(odd_files):
    assert "4096 pixels" in error_of(odd_files, "huge_sensor")
    assert "128 MiB" in error_of(odd_files, "huge_packet")
    assert peak_memory_mb(odd_files.process) < 1000


def test_a_stalled_subscriber_and_a_restless_one_do_not_touch_a_third(clip):
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    with Daemon(clip, "--loop", "--rate", 400) as daemon:
        narrow.connect(("127.0.0.1", int(daemon.port)))
        with daemon.stream(sock=narrow, max_queue=1) as stalled, daemon.stream(max_queue=None) as third:
            read_results(third, 1)
            files_before = daemon.process.num_fds()
            for _ in range(1000):
                daemon.bare_stream().close()
            last_seq = max(1000, daemon.http.get("/cameras/cam0/result").json()["seq"])
            seen = read_until(third, lambda message: message.get("seq", 0) > last_seq)
            wait_until(lambda: daemon.process.num_fds() <= files_before + 1)

            *_, before, gap = read_until(stalled, lambda message: message["type"] == "gap")
            [after] = read_results(stalled, 1)
            assert 0 < gap["lost"] < after["seq"] - before["seq"]
            assert after["unix_us"] > seen[-1]["unix_us"] - 600_000
            assert not only("gap", seen)
            missing = sum(b["seq"] - a["seq"] - 1 for a, b in pairwise(only("result", seen)))
            assert missing <= daemon.camera()["windows_skipped"]  # those are merged for everybody
        wait_until(lambda: daemon.http.get("/status").json()["subscribers"] == 0)


def test_a_lost_camera_comes_back_by_its_serial_and_dies_with_the_daemon(rig):
    rig.set(serials=["P2"])
    with Daemon("prophesee", *STAND_IN, "--set", "lost_after_s=1") as daemon, daemon.stream() as stream:
        [last] = read_results(stream, 1)
        rig.set(serials=["P1", "P2"])
        for fault in ("kill", "suspend"):
            child = rig.child()
            getattr(child, fault)()
            assert read_until(stream, is_state("lost"))[-1]["error"]
            assert read_until(stream, is_state("streaming"))[-1]["source"] == "prophesee:P2"
            [result] = read_results(stream, 1)
            assert (result["epoch"] > last["epoch"], result["seq"] > last["seq"]) == (True, True)
            wait_until(lambda child=child: has_ended(child))
            last = result
        child = rig.child()
        assert not shared_memory_of(daemon.process) + shared_memory_of(child)
        daemon.process.kill()
        wait_until(lambda: has_ended(child))


def test_a_clock_that_restarts_is_announced_once(rig):
    with Daemon("prophesee", *STAND_IN) as daemon, daemon.stream() as stream:
        read_until(stream, lambda message: message.get("events") and message["t_us"] > 400_000)
        rig.set(clock_starts=1)
        seen = read_until(
            stream, lambda message: message.get("epoch") == 1 and message.get("t_us", 0) > 300_000
        )
    assert [(each["state"], each["epoch"]) for each in only("camera", seen)] == [("streaming", 1)]


def test_a_named_camera_that_is_absent_is_waited_for(still_scene):
    assert (still_scene.absent["state"], "not connected" in still_scene.absent["error"]) == (
        "connecting",
        True,
    )


def test_ten_seconds_without_events_are_no_loss_and_results_keep_coming(still_scene):
    daemon = still_scene.daemon
    wait_until(lambda: daemon.camera()["last_event_age_s"] > 10)
    with daemon.stream() as stream:
        assert [result["events"] for result in read_results(stream, 20)] == [0] * 20
        still_scene.rig.set(mode="moving")
        assert read_until(stream, lambda message: message.get("events"))[-1]["epoch"] == 0
    assert " lost" not in daemon.log()
