import numpy as np
import pytest

from evlive.drivers import Packet, make_events, make_imu
from evlive.drivers.windows import WindowCutter
from evlive.models.results import TASKS
from evlive.service.camera.clock import LiveClock, ReplayClock
from evlive.service.camera.ring import Arrival
from evlive.service.camera.scheduler import Scheduler

PERIOD_S = 0.005
FIRST = tuple(task for task, place in TASKS.items() if place == 1)
EVERYTHING = tuple(TASKS)


def arrival(index, events=10, since=0):
    """One window's packet, which arrives as the window ends. The camera's clock started at window `since`."""
    start_us = 5000 * (index - since)
    packet = Packet(
        make_events(np.full(events, start_us), 0, 0, 1), make_imu([start_us + 5000]), start_us + 5000
    )
    return Arrival(packet, (index + 1) * PERIOD_S)


def live():
    return Scheduler(LiveClock(WindowCutter(1 / PERIOD_S)))


def next_step(scheduler, ring, now_s):
    """What the camera's loop does."""
    while scheduler.needs_packet(now_s) and ring and ring[0].at_s <= now_s + 1e-9:
        scheduler.clock.feed(ring.pop(0))
    return scheduler.next_step(now_s)


@pytest.mark.parametrize(
    ("late_ms", "shed", "windows_skipped", "events_dropped"),
    [
        (0, (), 0, 0),
        (15, (), 0, 0),
        (25, FIRST, 0, 0),
        (65, EVERYTHING, 0, 0),
        (75, EVERYTHING, 0, 0),
        (85, EVERYTHING, 17, 0),
        (995, EVERYTHING, 199, 0),
        (1500, EVERYTHING, 300, 1010),
    ],
)
def test_work_is_given_up_in_step_with_lateness(late_ms, shed, windows_skipped, events_dropped):
    step = next_step(live(), [arrival(index) for index in range(400)], PERIOD_S + late_ms / 1e3)
    assert step[1:] == (shed, windows_skipped, events_dropped)


def test_the_action_goes_before_the_detector_and_the_landmarks_go_last():
    sheds = [next_step(live(), [arrival(0)], PERIOD_S + late_s).shed for late_s in (0.025, 0.045, 0.065)]
    shipped = [[task for task in shed if task in ("action", "detector", "landmarks")] for shed in sheds]
    assert shipped == [["action"], ["action", "detector"], ["action", "detector", "landmarks"]]


def test_a_window_that_is_on_time_leaves_later_packets_in_the_ring():
    ring = [arrival(index) for index in range(4)]
    assert (next_step(live(), ring, 0.02).due.window.index, len(ring)) == (0, 3)


def test_a_replay_waits_for_its_windows_time():
    scheduler, ring = Scheduler(ReplayClock(WindowCutter(1 / PERIOD_S), 1.0)), [arrival(0), arrival(1)]
    assert (next_step(scheduler, ring, 1.0), scheduler.clock.alarm_s, len(ring)) == (None, 1.005, 1)
    assert next_step(scheduler, ring, 1.005).due.window.index == 0


def test_a_merged_window_spans_its_parts_and_has_the_last_index():
    window = next_step(live(), [arrival(index) for index in range(30)], 0.15).due.window
    assert (window.index, window.start_us, window.end_us) == (29, 0, 150_000)
    assert (len(window.events), len(window.imu)) == (300, 30)


def test_merging_across_a_restart_keeps_only_the_new_clock():
    ring = [arrival(index, since=0 if index < 40 else 40) for index in range(50)]
    step = next_step(live(), ring, 0.25)
    assert (step.due.window.restarted, step.due.window.start_us, step.events_dropped) == (True, 0, 400)


@pytest.mark.parametrize("overload", [2, 5])
def test_under_lasting_overload_delay_levels_off_and_every_event_is_accounted_for(overload):
    scheduler, now_s, seconds_per_event = live(), 0.0, overload * PERIOD_S / 5000
    ring = [arrival(index, 5000 if index < 1000 else 10) for index in range(1400)]
    stepped = dropped = 0
    delays_s = {}
    while ring:
        now_s = max(now_s, ring[0].at_s)
        step = next_step(scheduler, ring, now_s)
        count = len(step.due.window.events)
        scheduler.learn(count, count * seconds_per_event)
        now_s += count * seconds_per_event
        stepped, dropped = stepped + count, dropped + step.events_dropped
        delays_s[now_s] = now_s - step.due.due_s

    assert dropped > 0
    assert stepped + dropped == 1000 * 5000 + 400 * 10
    assert max(delay_s for at_s, delay_s in delays_s.items() if at_s > 3) < 0.6
    assert max(delay_s for at_s, delay_s in delays_s.items() if at_s > 6.9) < PERIOD_S
