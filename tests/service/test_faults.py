"""Faults of sources, subscribers and hosts, against the real daemon."""

import json
import socket
import sys
import time
from itertools import islice, pairwise

import numpy as np
import pytest

from evlive.drivers import Packet, Sensor, make_events
from evlive.drivers.recorder import Recorder
from evlive.drivers.simulator.demo import open_demo
from tests.drivers.cameras.rig import has_ended
from tests.service.harness import (
    Daemon,
    is_balanced,
    is_state,
    messages,
    only,
    read_results,
    read_until,
    run_evlive,
    save_recording,
    wait_until,
)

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
STAND_IN = ("--set", f"openeb_python={sys.executable}", "--rate", 100)


def patched(code):
    """A launcher for the daemon that first runs `code`."""
    return (sys.executable, "-c", f"{code}\nfrom evlive.service.cli import main\nmain()")


def play_to_the_end(daemon, camera):
    with daemon.stream(f"camera={camera}", max_queue=None) as stream:
        seen = read_until(stream, is_state("ended", "failed"))
    return only("result", seen), seen[-1]


def is_prompt(message):
    return message["type"] == "result" and message["latency_us"] < 20_000 and not message["skipped"]


@pytest.fixture(scope="module")
def odd_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    sources = {name: save_recording(folder / f"{name}.npz", times) for name, times in ODD_TIMES.items()}
    recorder = Recorder(folder / "cut.raw", Sensor(64, 48))
    recorder.write(Packet(make_events(BRIEF, 1, 1, 1)))
    recorder.close()
    recorder.path.write_bytes(recorder.path.read_bytes()[:-1001])
    sources["huge"] = save_recording(folder / "huge.npz", width=65535, height=65535)
    sources |= {"cut": recorder.path, "missing": folder / "missing.raw"}
    config = folder / "evlive.toml"
    config.write_text("".join(f"cameras.{name}.source = '{path.name}'\n" for name, path in sources.items()))
    with Daemon("--config", config, "--hold", "--rate", 50) as daemon:
        yield daemon


@pytest.mark.parametrize("name", ODD_TIMES)
def test_odd_times_are_the_sources_own_and_cost_no_event_and_no_flood(odd_files, name):
    times_us = ODD_TIMES[name]
    results, status = play_to_the_end(odd_files, name)
    assert (status["state"], status["events_in"], is_balanced(status)) == ("ended", len(times_us), True)
    assert sum(result["events"] for result in results) + status["events_dropped"] == len(times_us)
    assert (results[-1]["t_us"], results[-1]["epoch"]) == (times_us[-1] + 50, 0)
    assert results[-1]["seq"] == (19 if name == "gap" else 9)
    assert status["events_dropped"] == 0 or status["windows_skipped"]
    assert odd_files.log().count("jumped a gap") <= 1


def test_a_cut_file_plays_its_good_part_and_fails_alone(odd_files):
    results, status = play_to_the_end(odd_files, "cut")
    assert (status["state"], "byte" in status["error"]) == ("failed", True)
    assert 3000 < sum(result["events"] for result in results) < len(BRIEF)
    assert "missing.raw" in odd_files.wait_for_state("failed", -1)["error"]
    probes = ("/healthz", "/readyz", "/cameras/cut/result")
    assert [odd_files.http.get(path).status_code for path in probes] == [200, 503, 503]


def test_a_header_that_claims_a_huge_sensor_is_refused_with_the_limit(odd_files):
    assert "4096" in odd_files.wait_for_state("failed", len(ODD_TIMES))["error"]


@pytest.mark.parametrize("fault", ["raise RuntimeError('broken')", "return [each * nan for each in outputs]"])
def test_a_broken_model_stops_no_result_and_the_status_says_so(fault):
    broken_networks = f"""
from math import nan
from evlive.models.network import Network
run = Network.__call__
def broken(self, batch):
    outputs = run(self, batch)
    {fault}
Network.__call__ = broken"""
    with Daemon("demo", models=True, launcher=patched(broken_networks)) as daemon, daemon.stream() as stream:
        wait_until(lambda: {"detector", "action"} <= set(daemon.camera()["model_errors"]))
        windows = daemon.camera()["windows"]
        results = only("result", read_until(stream, lambda message: message.get("seq", 0) > windows + 5))
    assert all(result["faces"] == [] and result["action"] is None for result in results)


def test_any_speed_gives_the_results_of_process(tmp_path):
    path = tmp_path / "demo.aedat4"
    with open_demo(1.5) as source:
        recorder = Recorder(path, source.sensor)
        for packet in source:
            recorder.write(packet, wait=True)
    recorder.close()
    expected = [json.loads(line) for line in run_evlive("process", path, models=True).stdout.splitlines()]
    assert any(result["faces"] for result in expected)

    speeds = {"half": 0.5, "real": 1, "unpaced": 0}
    options = [f"--set=cameras.{name}.speed={speed}" for name, speed in speeds.items()]
    # The promise holds unless the daemon is overloaded, which a busy test machine would otherwise decide.
    never_late = patched("from evlive.service.camera import shedding; shedding._MIN_STRIDE_S = 1e9")
    with (
        Daemon(f"--set=source={path}", *options, "--hold", models=True, launcher=never_late) as daemon,
        daemon.stream(max_queue=None) as stream,
    ):
        seen = [message for _ in speeds for message in read_until(stream, is_state("ended", "failed"))]
    for name in speeds:
        results = [result | {"camera": "cam0"} for result in only("result", seen) if result["camera"] == name]
        assert [{key: result[key] for key in expected[0]} for result in results] == expected


def test_overload_is_shed_and_accounted_for_and_then_the_delay_is_normal_again(tmp_path):
    slow_pipeline = """
import time
from evlive.models.pipeline import Pipeline
step = Pipeline.step
def slow_step(self, window, **options):
    time.sleep(len(window.events) * 2e-6)
    return step(self, window, **options)
Pipeline.step = slow_step"""
    times_us = np.concatenate([np.arange(1_500_000), np.arange(1_500_000, 200_000_000, 5000)])
    path = save_recording(tmp_path / "burst.npz", times_us)
    with (
        Daemon(path, "--hold", "--rate", 240, launcher=patched(slow_pipeline)) as daemon,
        daemon.stream() as stream,
    ):
        wait_until(lambda: is_balanced(camera := daemon.camera()) and camera["events_in"] > 1_500_000)
        results = only(
            "result", read_until(stream, lambda each: is_prompt(each) and each["t_us"] > 1_500_000)
        )
        camera = daemon.camera()
    assert ["action", "detector", "landmarks"] in [result["skipped"] for result in results]
    assert min(camera["windows_skipped"], camera["events_dropped"]) > 0
    windows = camera["windows"] + camera["windows_skipped"]
    assert camera["events_in"] == np.count_nonzero(times_us < windows * 1_000_000 / 240)


def test_a_stalled_subscriber_and_a_restless_one_do_not_touch_a_third(clip):
    narrow = socket.socket()
    narrow.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    with Daemon(clip, "--loop", "--rate", 1000) as daemon:
        narrow.connect(("127.0.0.1", int(daemon.port)))
        with daemon.stream(sock=narrow, max_queue=1) as stalled, daemon.stream(max_queue=None) as third:
            read_results(third, 1)
            files_before = daemon.process.num_fds()
            for _ in range(100):
                with daemon.stream() as restless:
                    restless.socket.shutdown(socket.SHUT_RDWR)
            seen = list(islice(messages(third), 2000))
            wait_until(lambda: daemon.process.num_fds() <= files_before + 1)

            *_, before, gap = read_until(stalled, lambda message: message["type"] == "gap")
            [after] = read_results(stalled, 1)
            assert 0 < gap["lost"] < after["seq"] - before["seq"]
            assert after["unix_us"] > seen[-1]["unix_us"] - 600_000
            assert not only("gap", seen)
            assert all(b["seq"] == a["seq"] + 1 or b["skipped"] for a, b in pairwise(only("result", seen)))
        wait_until(lambda: daemon.http.get("/status").json()["subscribers"] == 0)


def test_a_paused_daemon_and_a_stepped_host_clock_leave_no_delay(clip, tmp_path):
    stepping_clock = f"""
import os, time
unstepped = time.time
time.time = lambda: unstepped() - 3600 * os.path.exists({str(tmp_path / "step")!r})"""
    with (
        Daemon(clip, "--loop", "--rate", 240, launcher=patched(stepping_clock)) as daemon,
        daemon.stream() as stream,
    ):
        read_results(stream, 1)
        daemon.process.suspend()
        (tmp_path / "step").touch()
        time.sleep(0.6)
        daemon.process.resume()
        stepped_us = (time.time() - 1800) * 1e6
        results = only(
            "result", read_until(stream, lambda each: is_prompt(each) and each["unix_us"] < stepped_us)
        )
        assert all(result["latency_us"] >= 0 for result in results)
        assert is_balanced(daemon.camera())


def test_an_absent_camera_is_waited_for_and_a_still_scene_is_no_loss(rig):
    rig.set(serials=[])
    with Daemon("prophesee:P1", *STAND_IN) as daemon, daemon.stream() as stream:
        assert (daemon.camera()["state"], "not connected" in daemon.camera()["error"]) == ("connecting", True)
        rig.set(serials=["P1"])
        read_until(stream, lambda message: message.get("events"))
        rig.set(mode="still")
        read_until(stream, lambda message: message.get("events") == 0)
        wait_until(lambda: daemon.camera()["last_event_age_s"] > 2.5)  # longer than `lost_after_s`
        camera = daemon.camera()
        seen = read_until(stream, lambda message: message.get("seq", 0) > camera["windows"] + 10)
        assert camera["state"] == "streaming"
        assert len(only("result", seen)) > 20
        assert not only("camera", seen)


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
