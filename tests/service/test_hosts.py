"""The real daemon on a host that is too slow, pauses, steps its clock or lets it write nowhere.

The camera is the stand-in. Its clock is the host's monotonic one, and it sends events every 100 us, so
delay and the count of events are checked against the truth and not against the daemon's own word.
"""

import math
import os
import shutil
import signal
import statistics
import subprocess
import time
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from evlive.service import subscribe
from tests.drivers.cameras.rig import Rig, has_ended
from tests.service.harness import STAND_IN, Daemon, patched, read_results, read_until
from tests.soaking import IS_SOAK
from tests.waiting import wait_until

OVERLOAD_S = 60 if IS_SOAK else 3
"""Only the soak is long enough to show a leak, and quiet enough to time a recovery."""


def least_delay_s(daemon):
    """How far the newest result is behind the camera, at best, plus a constant."""
    with daemon.stream() as stream:
        return min(time.monotonic() - read_results(stream, 1)[0]["t_us"] / 1e6 for _ in range(5))


@contextmanager
def leaving_no_delay_and_no_event_uncounted(daemon, events_per_tick=1):
    def is_counted():
        result, camera = daemon.http.get("/cameras/cam0/result").json(), daemon.camera()
        windows_since = camera["windows"] + camera["windows_skipped"] - 1 - result["seq"]
        ticks = math.ceil((result["t_us"] + 10_000 * windows_since) / 100)
        return camera["events_in"] == ticks * events_per_tick

    wait_until(is_counted)
    before_s = least_delay_s(daemon)
    yield
    ended_s = time.monotonic()
    wait_until(lambda: least_delay_s(daemon) < before_s + 0.1)
    if IS_SOAK:
        assert time.monotonic() - ended_s < 1
    wait_until(is_counted)


@contextmanager
def serving_a_camera(folder, code, *options, events_per_tick=1, models=False):
    with pytest.MonkeyPatch.context() as variables:
        Rig(folder, variables).set(events_per_tick=events_per_tick)
        daemon = Daemon("prophesee", *STAND_IN, *options, launcher=patched(code), models=models)
    with daemon:
        wait_until(lambda: daemon.http.get("/cameras/cam0/result").is_success)
        yield daemon


@pytest.fixture(scope="module")
def small_host(tmp_path_factory):
    """One core. Python's wall clock is off by as many seconds as the daemon's `clock_offset` file says."""
    folder = tmp_path_factory.mktemp("host")
    offset = folder / "offset"
    offset.write_text("0")
    code = f"""
import os, pathlib, time
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
unstepped = time.time
time.time = lambda: unstepped() + float(pathlib.Path({str(offset)!r}).read_text() or 0)"""
    with serving_a_camera(folder, code, "--set=faces.enabled=false", models=True) as daemon:
        daemon.clock_offset = offset
        yield daemon


@pytest.mark.soak
def test_after_a_pause_of_five_seconds_the_delay_is_as_before(small_host):
    with leaving_no_delay_and_no_event_uncounted(small_host):
        small_host.process.suspend()
        time.sleep(5)
        small_host.process.resume()
    camera = small_host.camera()
    assert (camera["state"], camera["epoch"], camera["windows_skipped"] > 0) == ("streaming", 0, True)


@pytest.mark.parametrize("offset_s", [-3600, 3600])
def test_a_step_of_the_host_clock_moves_unix_time_and_nothing_else(small_host, offset_s):
    with leaving_no_delay_and_no_event_uncounted(small_host), small_host.stream() as stream:
        results = read_results(stream, 1)
        small_host.clock_offset.write_text(str(offset_s))
        stepped_s = time.time() + offset_s
        results += read_until(stream, lambda each: abs(each.get("unix_us", 0) / 1e6 - stepped_s) < 600)
        results += read_results(stream, 5)
    results = [each for each in results if each["type"] == "result"]
    assert all(0 <= each["latency_us"] < 600e6 and each["epoch"] == 0 for each in results)
    assert all(b["t_us"] - a["t_us"] == 10_000 * (b["seq"] - a["seq"]) > 0 for a, b in pairwise(results))


def test_a_slow_loop_over_subscribe_skips_to_the_present_though_the_clock_steps_back(small_host):
    small_host.clock_offset.write_text("7200")
    results = iter(subscribe(small_host.url))
    first = next(result for result in results if result.unix_us / 1e6 > time.time() + 7000)
    wait_until(lambda: small_host.http.get("/cameras/cam0/result").json()["seq"] > first.seq + 10)
    small_host.clock_offset.write_text("0")
    wait_until(lambda: small_host.http.get("/cameras/cam0/result").json()["unix_us"] < first.unix_us)
    seq = small_host.camera()["windows"]
    wait_until(lambda: small_host.camera()["windows"] > seq + 20)
    assert next(results).unix_us < first.unix_us
    results.close()


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_on_one_core_the_delay_does_not_grow_at_1000_hz_with_every_model_on(small_host):
    def change(settings):
        small_host.http.patch("/cameras/cam0/settings", json=settings).raise_for_status()

    assert len(small_host.process.cpu_affinity()) == 1
    before, before_s = small_host.http.get("/cameras/cam0/settings").json(), least_delay_s(small_host)
    change({"rate_hz": 1000, "faces": {"enabled": True}, "surface": {"method": "fft", "recursive": False}})
    with small_host.stream() as stream:
        [first] = read_results(stream, 1)
        read_until(stream, lambda message: message.get("seq", 0) > first["seq"] + 2000)
    assert statistics.median(least_delay_s(small_host) for _ in range(5)) < before_s + 0.5
    change(before)


@pytest.mark.soak
def test_twice_the_sustainable_rate_is_shed_in_level_memory_and_then_the_delay_is_as_before(tmp_path):
    overloaded = tmp_path / "overloaded"
    two_seconds_for_a_second_of_events = f"""
import os, time
from evlive.models.pipeline import Pipeline
step = Pipeline.step
def slow_step(self, window, **options):
    time.sleep(len(window.events) * 4e-6 * os.path.exists({str(overloaded)!r}))
    return step(self, window, **options)
Pipeline.step = slow_step"""
    with serving_a_camera(tmp_path, two_seconds_for_a_second_of_events, events_per_tick=50) as daemon:
        with leaving_no_delay_and_no_event_uncounted(daemon, events_per_tick=50):
            memory_mb, dropped = [], daemon.camera()["events_dropped"]
            overloaded.touch()
            for _ in range(round(OVERLOAD_S * 10)):
                time.sleep(0.1)
                assert daemon.camera()["state"] == "streaming"
                memory_mb.append(daemon.process.memory_info().rss / 1e6)
            wait_until(lambda: daemon.camera()["events_dropped"] > dropped)
            overloaded.unlink()
        if IS_SOAK:  # kept, the surplus would add 4 MB each second
            assert max(memory_mb) - memory_mb[len(memory_mb) // 4] < 30


def test_hung_cameras_do_not_hold_up_a_stop_one_after_another(rig):
    serials = ["P1", "P2", "P3", "P4"]
    rig.set(serials=serials)
    sources = [f"prophesee:{serial}" for serial in serials]
    with Daemon(*sources, *STAND_IN, "--set=lost_after_s=3600") as daemon:
        wait_until(lambda: daemon.http.get("/readyz").is_success)
        children = daemon.process.children()
        for child in children:
            child.suspend()
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(len(serials)) == 0  # each is given a second to close
    assert len(children) == len(serials)
    wait_until(lambda: all(map(has_ended, children)))


def test_it_starts_with_a_read_only_install_and_home(clip, tmp_path):
    install, home = tmp_path / "install", tmp_path / "home"
    home.mkdir()
    for package in ("drivers", "models", "service", "training"):
        leave_out = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(__file__).parents[2] / package, install / "evlive" / package, ignore=leave_out)
    launcher = patched(f"""
import os, evlive.drivers
assert evlive.drivers.__file__.startswith({str(install)!r})
assert not any(os.access(folder, os.W_OK) for folder in (*evlive.drivers.__path__, os.environ["HOME"]))
from evlive.models import Pipeline
Pipeline.warm_up = lambda self: None  # with no cache, compile only the few kernels that this test uses""")
    if os.geteuid() == 0:  # root ignores permissions, unless it gives up that capability
        if not shutil.which("setpriv"):
            pytest.skip("as root, needs setpriv")
        launcher = ("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override", *launcher)
    places = {"HOME": home, "PYTHONPATH": install, "XDG_CACHE_HOME": home / ".cache", "NUMBA_CACHE_DIR": ""}
    variables = {name: str(place) for name, place in places.items()}
    little_work = ("--set=denoise=false", "--set=stabilization.enabled=false", "--set=surface.method=global")
    subprocess.run(["chmod", "-R", "a-w", install, home], check=True)
    try:
        with Daemon(clip, *little_work, launcher=launcher, **variables) as daemon:
            wait_until(lambda: daemon.camera()["events_used"])
    finally:
        subprocess.run(["chmod", "-R", "u+w", install, home], check=True)
