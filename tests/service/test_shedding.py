from dataclasses import replace

import numpy as np
import pytest

from evlive.drivers import Window, make_events, make_imu
from evlive.service.camera.clock import DueWindow
from evlive.service.camera.shedding import Shedder

PERIOD_S = 0.005


def due_window(index, events=10):
    start_us, end_us = 5000 * index, 5000 * (index + 1)
    window = Window(
        index, start_us, end_us, make_events(np.full(events, start_us), 0, 0, 1), make_imu([end_us])
    )
    return DueWindow(window, end_us / 1e6, end_us / 1e6)


def plan(shedder, windows, now_s):
    rest = iter(windows[1:])
    return shedder.plan(windows[0], now_s, lambda: next(rest, None))


def test_work_is_given_up_in_the_order_of_the_design():
    outcomes = []
    for count in range(1, 300):
        work = plan(Shedder(), [due_window(index) for index in range(count)], count * PERIOD_S)
        outcomes.append((work.shed, work.windows_skipped > 0, work.events_dropped > 0))
    everything = ("action", "detector", "landmarks")
    assert list(dict.fromkeys(outcomes)) == [
        *((everything[:count], False, False) for count in range(4)),
        (everything, True, False),
        (everything, True, True),
    ]


def test_a_merged_window_spans_its_parts_and_has_the_last_index():
    window = plan(Shedder(), [due_window(index) for index in range(30)], 0.15).due.window
    assert (window.index, window.start_us, window.end_us) == (29, 0, 150_000)
    assert (len(window.events), len(window.imu)) == (300, 30)


def test_merging_across_a_restart_keeps_only_the_new_clock():
    windows = [due_window(index) for index in range(30)]
    windows[20] = windows[20]._replace(window=replace(windows[20].window, restarted=True))
    work = plan(Shedder(), windows, 0.15)
    assert (work.due.window.restarted, work.due.window.start_us, work.events_dropped) == (True, 100_000, 200)


@pytest.mark.parametrize("overload", [2, 5])
def test_under_lasting_overload_delay_levels_off_and_every_event_is_accounted_for(overload):
    shedder, now_s, seconds_per_event = Shedder(), 0.0, overload * PERIOD_S / 5000
    heavy = due_window(0, 5000).window.events
    index = stepped = dropped = 0
    delays_s = {}

    def next_due():
        nonlocal index
        if (index + 1) * PERIOD_S > now_s + 1e-9:
            return None
        due, index = due_window(index), index + 1
        return due._replace(window=replace(due.window, events=heavy)) if index <= 2000 else due

    while now_s < 12:
        now_s = max(now_s, (index + 1) * PERIOD_S)
        work = shedder.plan(next_due(), now_s, next_due)
        count = len(work.due.window.events)
        shedder.learn(count, count * seconds_per_event)
        now_s += count * seconds_per_event
        stepped, dropped = stepped + count, dropped + work.events_dropped
        delays_s[now_s] = now_s - work.due.due_s

    assert dropped > 0
    assert stepped + dropped == 2000 * 5000 + (index - 2000) * 10
    assert max(delay_s for at_s, delay_s in delays_s.items() if at_s > 3) < 0.6
    assert max(delay_s for at_s, delay_s in delays_s.items() if at_s > 11) < PERIOD_S
