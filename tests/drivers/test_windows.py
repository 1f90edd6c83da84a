import math
from itertools import pairwise

import numpy as np
import pytest

from evlive.drivers import Packet, Sensor, Source, SourceError, make_events, make_imu
from evlive.drivers.windows import ImuWait, WindowCutter, cut_windows

HOUR_US = 3_600_000_000


def events_at(times):
    """Events numbered by their x and y, so that each can be told from the others."""
    numbers = np.arange(len(times))
    return make_events(times, numbers % 1000, numbers // 1000, 1)


def cut(times, rate_hz=100, imu_times=()):
    return list(cut_windows([Packet(events_at(times), make_imu(imu_times))], rate_hz))


def outline(windows):
    return [
        (w.index, w.start_us, w.end_us, w.restarted, w.events.tolist(), w.imu["t"].tolist()) for w in windows
    ]


def assert_all_kept_in_order(windows, count):
    events = np.concatenate([window.events for window in windows])
    assert np.array_equal(events["x"] + 1000 * events["y"].astype(int), np.arange(count))


@pytest.mark.parametrize("first_us", [0, -5, 3_000_000_000, 1_798_866_000_123_456])
def test_edges_come_from_the_index_and_start_at_the_first_event(first_us):
    windows = cut(first_us + np.arange(0, 2_000_001, 100), rate_hz=240)
    assert [w.end_us - first_us for w in windows] == [math.ceil(k * 1_000_000 / 240) for k in range(1, 482)]
    assert all(w.start_us <= w.events["t"].min() and w.events["t"].max() < w.end_us for w in windows)
    assert len(windows[-1].events) == 1


def test_an_empty_stream_has_no_windows():
    assert cut([]) == []


def test_a_late_event_joins_the_next_window():
    assert [w.events["t"].tolist() for w in cut([0, 10_000, 9_000])] == [[0], [10_000, 9_000]]


def test_a_short_gap_is_filled_with_empty_windows():
    windows = cut([0, 1, 9_000_000, 9_000_001])
    assert len(windows) == 901
    assert not any(window.restarted for window in windows)


def test_a_long_gap_is_jumped_with_one_message(caplog):
    windows = cut([*range(100), *range(HOUR_US, HOUR_US + 100)])
    assert [(w.index, w.start_us, w.restarted) for w in windows] == [(0, 0, False), (1, HOUR_US, True)]
    assert len(caplog.records) == 1


@pytest.mark.parametrize("wild_us", [0, 5_000_000, HOUR_US, 2**63 - 1, -(2**63)])
def test_one_wild_timestamp_changes_no_window(wild_us):
    times = np.arange(1_000_000, 1_500_000, 100)
    damaged = times.copy()
    damaged[2550] = wild_us
    windows = cut(damaged)
    assert [(w.end_us, len(w.events)) for w in windows] == [(w.end_us, len(w.events)) for w in cut(times)]
    assert all(w.start_us <= w.events["t"].min() and w.events["t"].max() < w.end_us for w in windows)


def test_a_clock_that_starts_over_is_marked_once_and_keeps_its_imu():
    times, imu_times = np.arange(0, 2_000_000, 100), np.arange(0, 1_999_000, 1000)
    windows = cut(np.tile(times, 2), imu_times=np.tile(imu_times, 2))
    assert [w.index for w in windows] == list(range(400))
    assert [(w.index, w.start_us) for w in windows if w.restarted] == [(200, 0)]
    assert [w.imu["t"].tolist() for w in windows[:200]] == [w.imu["t"].tolist() for w in windows[200:]]


def test_100000_events_on_one_timestamp_are_neither_lost_nor_doubled():
    windows = cut([0, *[10_000] * 100_000, 20_000])
    assert [len(window.events) for window in windows] == [1, 100_000, 1]


def test_a_window_holds_imu_samples_up_to_the_first_at_or_after_its_end():
    windows = cut([0, 25_000], imu_times=[-3000, 4000, 11_000, 18_000, 31_000, 38_000])
    assert [w.imu["t"].tolist() for w in windows] == [[-3000, 4000, 11_000], [18_000, 31_000], []]


@pytest.mark.parametrize("wild_us", [0, HOUR_US])
def test_a_wild_imu_sample_blocks_no_other(wild_us):
    imu_times = np.arange(1_000_000, 1_100_001, 1000)
    windows = cut(np.arange(1_000_000, 1_100_000, 100), imu_times=np.insert(imu_times, 35, wild_us))
    assert np.array_equal(np.concatenate([w.imu["t"] for w in windows]), imu_times)


def test_the_wait_for_a_late_imu_is_bounded():
    cutter = WindowCutter(100, ImuWait(5000))
    cutter.feed(Packet(events_at([0, 14_999])))
    assert cutter.pop() is None
    cutter.feed(Packet(events_at([15_000])))
    assert cutter.pop().end_us == 10_000


@pytest.mark.parametrize(("live", "delays_us"), [(True, {0}), (False, {3000})])
def test_a_camera_does_not_wait_for_a_gyro_as_late_as_a_davis_has_but_a_file_does(live, delays_us):
    class Lagging(Source):
        sensor = Sensor(1000, 1000, has_imu=True)

        def __iter__(self):
            for self.now_us in range(0, 105_000, 1000):
                yield Packet(events_at([self.now_us]), make_imu([self.now_us - 2600]))

    source = Lagging()
    source.live = live
    seen = [(source.now_us - window.end_us, window.imu["t"]) for window in cut_windows(source, 100)]
    assert {delay_us for delay_us, _ in seen[:-1]} == delays_us
    assert np.array_equal(np.concatenate([t for _, t in seen]), np.arange(0, 105_000, 1000) - 2600)


def test_the_sources_clock_closes_windows_without_events():
    cutter = WindowCutter(100)
    cutter.feed(Packet(events_at([0]), clock_us=30_000))
    assert [window.end_us for window in iter(cutter.pop, None)] == [10_000, 20_000, 30_000]


@pytest.mark.parametrize(("readings_us", "epochs"), [([0, 5000, 20_000], [0, 1]), ([0, 1_020_000], [0])])
def test_a_clock_that_starts_over_in_a_still_scene_is_told_from_one_wild_reading(readings_us, epochs):
    packets = [
        Packet(events_at([0])),
        *(Packet(events_at([]), clock_us=t) for t in [1_000_000, *readings_us]),
    ]
    assert sorted({window.epoch for window in cut_windows(packets, 100)}) == epochs


def test_a_new_rate_starts_after_the_open_window():
    cutter = WindowCutter(100)
    cutter.feed(Packet(events_at([0, 12_000])))
    list(iter(cutter.pop, None))
    cutter.set_rate(1000)
    cutter.advance(22_000)
    assert [(w.index, w.end_us) for w in iter(cutter.pop, None)] == [(1, 20_000), (2, 21_000), (3, 22_000)]


def test_a_damaged_source_gives_its_good_windows_before_its_error():
    def packets():
        yield Packet(events_at([0, 15_000]))
        raise SourceError("cut short")

    windows = cut_windows(packets(), 100)
    assert [next(windows).index, next(windows).index] == [0, 1]
    with pytest.raises(SourceError, match="cut short"):
        next(windows)


@pytest.mark.parametrize("seed", range(20))
def test_any_chunking_of_a_faulty_stream_gives_the_same_windows(seed):
    random = np.random.default_rng(seed)
    steps = random.integers(-20, 300, 2000)
    steps[random.choice(2000, 4)] = [300_000, HOUR_US, -2_000_000, 50_000]
    times = np.cumsum(steps)
    times[random.choice(2000, 6)] = random.integers(-HOUR_US, HOUR_US, 6)
    events = events_at(times)
    edges = [0, *np.sort(random.integers(0, 2000, random.integers(1, 3000))), 2000]
    windows = list(cut_windows((Packet(events[a:b]) for a, b in pairwise(edges)), 240))
    assert outline(windows) == outline(cut(times, 240))
    assert [window.index for window in windows] == list(range(len(windows)))
    assert len(windows) < 400
    assert_all_kept_in_order(windows, 2000)


@pytest.mark.parametrize("lag_us", [-30_000, 0, 30_000])
def test_an_imu_that_runs_ahead_or_behind_gives_the_same_windows(lag_us):
    events, imu = events_at(np.arange(0, 500_000, 97)), make_imu(np.arange(-700, 510_000, 1250))
    packets = [
        Packet(events[events["t"] // 7000 == tick], imu[(imu["t"] + lag_us) // 7000 == tick])
        for tick in range(-10, 100)
    ]
    assert outline(cut_windows(packets, 240)) == outline(cut_windows([Packet(events, imu)], 240))


def test_a_polarity_of_minus_one_is_off():
    assert make_events([0, 1, 2], 0, 0, [-1, 1, 0])["p"].tolist() == [0, 1, 0]
