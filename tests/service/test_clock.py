"""The window clocks, stepped by hand on a clock of our own."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pytest

from evlive.drivers import Packet, Window, make_events
from evlive.drivers.windows import WindowCutter, cut_windows
from evlive.service.camera.clock import LiveClock, ReplayClock
from evlive.service.camera.ring import Arrival


class Closing(NamedTuple):
    window: Window
    at_s: float
    latency_s: float
    lateness_s: float


def arrival(times_us, at_s):
    return Arrival(Packet(make_events(times_us, 0, 0, 1)), at_s)


def steady(start_s, end_s, first_us, period_s=0.002, delay_s=0.001):
    """A camera that sends one event every `period_s`."""
    offsets_s = np.arange(0, end_s - start_s, period_s)
    return [arrival([first_us + round(each * 1e6)], start_s + each + delay_s) for each in offsets_s]


def run(clock, arrivals, until_s=None):
    """Drive a clock as the camera's thread does, with a pipeline that takes no time."""
    closings, now_s, pending = [], 0.0, list(reversed(arrivals))
    until_s = arrivals[-1].at_s if until_s is None else until_s
    while now_s <= until_s:
        due = clock.pop(now_s)
        if not due and clock.wants_packets:
            if pending and pending[-1].at_s <= now_s:
                clock.feed(pending.pop())
                continue
            due = clock.pop_without_packets(now_s)
        if due:
            closings.append(Closing(due.window, now_s, now_s - due.due_s, now_s - due.ready_s))
        else:
            next_packet_s = pending[-1].at_s if pending and clock.wants_packets else np.inf
            now_s = min(next_packet_s, np.inf if clock.alarm_s is None else clock.alarm_s)
    return closings


def live(arrivals, rate_hz=100, until_s=None):
    return run(LiveClock(WindowCutter(rate_hz)), arrivals, until_s)


@pytest.mark.parametrize("speed", [0.5, 1, 4])
def test_a_replay_is_paced_by_sensor_time_from_its_first_event(speed):
    closings = run(ReplayClock(WindowCutter(240), speed), [arrival(3e9 + np.arange(0, 1_000_001, 500), 0)], 9)
    assert [each.at_s for each in closings] == pytest.approx(np.arange(1, 241) / 240 / speed, abs=1e-5)


def test_a_replay_does_not_wait_out_a_long_gap():
    times_us = np.concatenate([np.arange(0, 100_000, 500), 3.6e9 + np.arange(0, 100_001, 500)])
    closings = run(ReplayClock(WindowCutter(100), 1), [arrival(times_us, 0)], 9)
    assert [each.at_s for each in closings] == pytest.approx(np.arange(1, 21) / 100)


def test_a_source_slower_than_real_time_plays_slowly_with_bounded_latency():
    clock = ReplayClock(WindowCutter(100), 1)
    closings = run(
        clock, [arrival(np.arange(5000 * k, 5000 * k + 25_000, 1000), 0.01 * k) for k in range(0, 2000, 5)]
    )
    assert len(closings) == 999
    assert max(each.latency_s for each in closings) <= 0.25
    assert max(each.lateness_s for each in closings) == 0
    assert clock.postponed_s == pytest.approx(10, abs=0.3)


def test_results_keep_coming_in_a_still_scene_and_the_next_events_are_on_time():
    closings = live(steady(0, 1, 0) + steady(31, 32, 31_000_000))
    assert [each.window.index for each in closings] == list(range(3199))
    assert max(each.latency_s for each in closings) < 0.05
    assert not any(each.window.restarted for each in closings)
    assert all((each.window.events["t"] >= each.window.start_us).all() for each in closings)


@pytest.mark.parametrize("ppm", [-100, 100])
def test_a_clock_that_drifts_for_hours_neither_grows_the_latency_nor_makes_it_negative(ppm):
    host_s = np.arange(0, 3 * 3600, 0.2)
    delays_s = np.random.default_rng(0).uniform(0.001, 0.003, len(host_s))
    sensor_us = host_s * (1e6 + ppm)
    closings = live([arrival([t], at) for t, at in zip(sensor_us, host_s + delays_s, strict=True)], rate_hz=1)
    true_latencies_s = [each.at_s - each.window.end_us / (1e6 + ppm) for each in closings[10:]]
    assert len(closings) > 10_790
    assert 0 <= min(true_latencies_s) <= max(true_latencies_s) < 0.05
    assert [each.latency_s for each in closings[10:]] == pytest.approx(true_latencies_s, abs=0.003)
    assert min(each.latency_s for each in closings) >= 0


def test_a_clock_that_restarts_from_zero_is_marked_once():
    closings = live(steady(0, 1, 50_000_000) + steady(1, 2, 0))
    assert [(each.window.start_us, each.window.epoch) for each in closings if each.window.restarted] == [
        (0, 1)
    ]
    assert sum(len(each.window.events) for each in closings) > 990
    assert 0 <= min(each.latency_s for each in closings) <= max(each.latency_s for each in closings) < 0.05


def test_a_wild_timestamp_does_not_move_the_host_clock():
    arrivals = steady(0, 2, 0)
    arrivals[300] = arrival([5_000_000], arrivals[300].at_s)
    closings = live(arrivals)
    assert len(closings) == 199
    assert max(each.latency_s for each in closings) < 0.05


def test_a_camera_whose_clock_stood_still_is_taken_up_again():
    closings = live(steady(0, 1, 0) + steady(6, 10, 1_000_000))
    assert [each.window.epoch for each in closings if each.window.restarted] == [1]
    assert all(len(each.window.events) == 5 and each.latency_s < 0.01 for each in closings[-100:])


def test_a_stalled_transport_shows_as_late_events_and_not_as_a_new_clock():
    stalled = [each._replace(at_s=max(each.at_s, 2.0)) for each in steady(1, 4, 1_000_000)]
    closings = live(steady(0, 1, 0) + stalled)
    assert not any(each.window.restarted for each in closings)
    assert sum(len(each.window.events) for each in closings) == 1995
    assert closings[-1].latency_s < 0.005


@pytest.mark.parametrize("seed", range(10))
def test_steady_jitter_gives_the_windows_of_the_file(seed):
    random = np.random.default_rng(seed)
    times_us = np.cumsum(random.integers(0, 200, 20_000))
    edges = np.searchsorted(times_us, np.arange(0, times_us[-1], 2000))
    parts = [times_us[a:b] for a, b in pairwise(edges)]
    at_s = np.maximum.accumulate([part[-1] / 1e6 + random.uniform(0.001, 0.003) for part in parts])
    arrivals = [arrival(part, at) for part, at in zip(parts, at_s, strict=True)]
    closings = live(arrivals, rate_hz=240)
    expected = list(cut_windows([each.packet for each in arrivals], 240))[:-1]
    assert [(c.window.end_us, len(c.window.events)) for c in closings] == [
        (w.end_us, len(w.events)) for w in expected
    ]
    assert min(each.latency_s for each in closings) >= 0
