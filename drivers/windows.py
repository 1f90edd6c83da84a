"""Cuts a stream of packets into windows of sensor time."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from .compiled import kernel
from .errors import SettingsError, SourceError
from .imu.sample_queue import ImuQueue
from .packets import Events, ImuSamples, Packet, join_events, make_events
from .source import Source

logger = logging.getLogger(__name__)

MAX_GAP_US = 10_000_000
"""A longer silence is jumped instead of being filled with empty windows."""
MAX_WINDOW_EVENTS = 1 << 26

_LEAP_US = 20_000
"""An event this far beyond the open window is believed only if the next events agree with it."""
CLOCK_RESTART_US = 100_000
"""An event this far behind the latest is more than late: it is wild, or the clock has started over."""
_WITNESSES_NEEDED = 5
_MAX_TIME_US = 1 << 62
_LIVE_IMU_WAIT_US = 5_000
_FILE_IMU_WAIT_US = 100_000
_NO_EVENTS = make_events()


@dataclass(frozen=True, slots=True)
class Window:
    """The events of one half-open span of sensor time, and any that came too late for the one before."""

    index: int
    """Rises by one for each period of the rate. Merged windows have the index of their last part."""
    start_us: int
    end_us: int
    events: Events
    imu: ImuSamples
    """The samples that no earlier window held, up to the first at or after `end_us` if it came in time."""
    restarted: bool = False
    """This window does not continue the one before: the clock started over, or a long gap was jumped."""
    epoch: int = 0
    """How many times the source's clock has started over."""

    @property
    def duration_s(self) -> float:
        return (self.end_us - self.start_us) / 1e6


def cut_windows(packets: Iterable[Packet], rate_hz: float) -> Iterator[Window]:
    """Yield every window of a stream. A damaged source raises its error after the last good window."""
    cutter = WindowCutter(rate_hz, imu_wait_us(packets))
    try:
        for packet in packets:
            cutter.feed(packet)
            yield from iter(cutter.pop, None)
    except SourceError:
        cutter.finish()
        yield from iter(cutter.pop, None)
        raise
    cutter.finish()
    yield from iter(cutter.pop, None)


def imu_wait_us(packets: Iterable[Packet]) -> int:
    """How far a stream's time may run past a window's end while the window waits for the IMU."""
    if not isinstance(packets, Source):
        return _FILE_IMU_WAIT_US
    if not packets.sensor.has_imu:
        return 0
    return _LIVE_IMU_WAIT_US if packets.live else _FILE_IMU_WAIT_US


class _Closed(NamedTuple):
    """A window that has all its events, and may still be waiting for the IMU."""

    number: int
    start_us: int
    end_us: int
    events: Events
    run: int
    epoch: int


class WindowCutter:
    """Takes packets through `feed` and gives windows through `pop`, the same ones for any chunking.

    No event is lost. A late one joins the open window, and one with a wild timestamp takes the time of
    the event before it. The cutter holds what was fed until it is popped, and refuses a window of more
    than `MAX_WINDOW_EVENTS`.
    """

    def __init__(self, rate_hz: float, imu_wait_us: int = 0) -> None:
        self.wild_timestamps = 0
        self.run = 0
        """Rises when a gap is jumped or the clock starts over."""
        self.source_time_us: int | None = None
        """The latest time that the source has shown and that is believed."""
        self._imu_wait_us = imu_wait_us
        self._imu = ImuQueue()
        self._unread: deque[tuple[Events, int | None]] = deque()
        self._closed: deque[_Closed] = deque()
        self._finished = False
        self._popped_run: int | None = None

        self._parts: list[Events] = []
        self._part_events = 0
        self._index = self._origin_index = self._epoch = 0
        self._origin_us = self._start_us = self._end_us = 0
        self._latest_event_us = self._passed_us = self._believed_leap_us = -_MAX_TIME_US
        self._latest_clock_us, self._clock_was_behind = -_MAX_TIME_US, False
        self.set_rate(rate_hz)

    def set_rate(self, rate_hz: float) -> None:
        """Change the rate from the next window on; the open one keeps its end."""
        if not 0 < rate_hz <= 1e6:
            raise SettingsError(f"a rate of {rate_hz} Hz cannot cut microseconds into windows")
        self._period_us = (1_000_000 / Fraction(str(rate_hz))).as_integer_ratio()
        self._origin_index, self._origin_us = self._index + 1, self._end_us

    def feed(self, packet: Packet) -> None:
        self._unread.append((packet.events, packet.clock_us))
        self._imu.add(packet.imu)

    def advance(self, t_us: int) -> None:
        """Declare that the source's time has reached `t_us`, though no packet has said so."""
        if self.source_time_us is None:
            self._begin_run(t_us)
            self._latest_event_us = -_MAX_TIME_US
        self._passed_us = max(self._passed_us, t_us)

    def finish(self) -> None:
        """Declare the end of the stream, which closes the last, partial window."""
        self._finished = True

    def start_over(self) -> None:
        """Go on with a stream on a new clock, once the last one is finished and popped."""
        self.run += 1
        self._epoch += self.source_time_us is not None
        self.source_time_us = None
        self._finished = False
        self._imu = ImuQueue()

    @property
    def awaited_us(self) -> int:
        """The source's time at which `pop`, having returned None, will have a window."""
        return self._closed[0].end_us + self._imu_wait_us if self._closed else self._end_us

    def pop(self) -> Window | None:
        """The next window, or None if it needs more input."""
        while not (self._closed and self._has_waited(self._closed[0])):
            if not (self._read() or self._close_if_passed()):
                if self._finished and self._closed:
                    break
                return None
        index, start_us, end_us, events, run, epoch = self._closed.popleft()
        imu = self._imu.take(start_us, end_us, afresh=run != self._popped_run)
        restarted = self._popped_run not in (None, run)
        self._popped_run = run
        return Window(index, start_us, end_us, events, imu, restarted, epoch)

    def _has_waited(self, window: _Closed) -> bool:
        now_us = max(self._start_us, self._latest_event_us, min(self._passed_us, self._end_us))
        timed_out = now_us >= window.end_us + self._imu_wait_us
        return timed_out or window.run != self.run or self._imu.reaches(window.end_us)

    def _read(self) -> bool:
        """Take one step through the unread packets. False if they allow none."""
        if not self._unread:
            return False
        events, clock_us = self._unread[0]
        if not len(events):
            return self._read_clock(clock_us)
        if self.source_time_us is None:
            self._begin_run(max(-_MAX_TIME_US, min(int(events["t"][0]), _MAX_TIME_US)))
        count, self._latest_event_us = _count_ordinary(events, self._end_us, self._latest_event_us)
        if not count:
            return self._read_edge(int(events["t"][0]))
        self._keep(events[:count])
        self._saw_time(self._latest_event_us)
        return True

    def _read_clock(self, clock_us: int | None) -> bool:
        if clock_us is not None and self.source_time_us is not None and clock_us - self._end_us < MAX_GAP_US:
            self._saw_time(clock_us)
            if clock_us >= self._end_us:
                self._close()
                return True
            self._notice_rewind(clock_us)
        self._unread.popleft()
        return True

    def _notice_rewind(self, clock_us: int) -> None:
        """In a still scene, only the clock shows that it has started over. One reading may be wild."""
        if clock_us >= self._latest_clock_us - CLOCK_RESTART_US:
            self._latest_clock_us, self._clock_was_behind = clock_us, False
        elif self._clock_was_behind:
            self._rewind(clock_us)
        else:
            self._clock_was_behind = True

    def _read_edge(self, t_us: int) -> bool:
        """Deal with an event that does not simply belong to the open window."""
        if self._end_us <= t_us < max(self._end_us, self._passed_us, self._believed_leap_us) + _LEAP_US:
            self._saw_time(t_us)
            self._close()
            return True
        believed = self._is_believed(t_us)
        if believed is None:
            return False
        if not believed:
            self._mend_wild_event(t_us)
        elif t_us < self._end_us:
            self._rewind(t_us)
        elif (gap_us := t_us - max(self._latest_event_us, self._start_us)) > MAX_GAP_US:
            logger.warning("jumped a gap of %.1f s with no events, to %d us", gap_us / 1e6, t_us)
            self._restart(t_us)
        else:
            self._believed_leap_us = t_us
        return True

    def _is_believed(self, t_us: int) -> bool | None:
        """Whether most of the next events side with this one's leap in time. None until enough have come."""
        if abs(t_us) >= _MAX_TIME_US:
            return False
        witnesses: list[int] = []
        for events, _ in self._unread:
            witnesses += events["t"][: 2 * _WITNESSES_NEEDED - len(witnesses)].tolist()
            if len(witnesses) == 2 * _WITNESSES_NEEDED:
                break
        if t_us >= self._end_us:
            agreeing = sum(witness_us > t_us - _LEAP_US for witness_us in witnesses[1:])
        else:
            agreeing = sum(witness_us < self._latest_event_us - _LEAP_US for witness_us in witnesses[1:])
        disagreeing = len(witnesses) - 1 - agreeing
        if self._finished or max(agreeing, disagreeing) >= _WITNESSES_NEEDED:
            return agreeing >= disagreeing
        return None

    def _mend_wild_event(self, t_us: int) -> None:
        if not self.wild_timestamps:
            logger.warning("an event's time, %d us, is wild; such events take their neighbour's time", t_us)
        self.wild_timestamps += 1
        event = self._unread[0][0][:1].copy()
        event["t"] = max(self._latest_event_us, self._start_us)
        self._keep(event)

    def _keep(self, events: Events) -> None:
        """Put `events` into the open window, in place of as many unread ones."""
        unread, clock_us = self._unread[0]
        self._unread[0] = (unread[len(events) :], clock_us)
        self._parts.append(events)
        self._part_events += len(events)
        if self._part_events > MAX_WINDOW_EVENTS:
            self._parts, self._part_events = [], 0
            self._unread.clear()
            raise SourceError(
                f"the window at {self._start_us} us is over the limit of {MAX_WINDOW_EVENTS:,} events; "
                "check the time unit, or raise --rate"
            )

    def _saw_time(self, t_us: int) -> None:
        if self.source_time_us is None or t_us > self.source_time_us:
            self.source_time_us = t_us

    def _close_if_passed(self) -> bool:
        if self.source_time_us is None:
            return False
        passed = self._passed_us >= self._end_us or (self._finished and bool(self._parts))
        if passed:
            self._close()
        return passed

    def _close(self) -> None:
        events = join_events(self._parts) if self._parts else _NO_EVENTS
        self._closed.append(_Closed(self._index, self._start_us, self._end_us, events, self.run, self._epoch))
        self._parts, self._part_events = [], 0
        self._index += 1
        self._open_window(self._end_us)

    def _open_window(self, start_us: int) -> None:
        numerator, denominator = self._period_us
        periods = self._index + 1 - self._origin_index
        self._start_us, self._end_us = start_us, self._origin_us - (-periods * numerator // denominator)

    def _rewind(self, t_us: int) -> None:
        logger.warning("the source's clock started over, from %d to %d us", self.source_time_us, t_us)
        self._restart(t_us)
        self._epoch += 1

    def _restart(self, t_us: int) -> None:
        if self._parts:
            self._close()
        self.run += 1
        self._begin_run(t_us)

    def _begin_run(self, t_us: int) -> None:
        self._origin_index = self._index
        self.source_time_us = self._origin_us = t_us
        self._latest_event_us = self._passed_us = self._believed_leap_us = t_us
        self._latest_clock_us, self._clock_was_behind = -_MAX_TIME_US, False
        self._open_window(t_us)


@kernel
def _count_ordinary(events: Events, end_us: int, latest_us: int) -> tuple[int, int]:
    """How many leading events are neither past `end_us` nor far behind, and the latest time among them."""
    for index in range(len(events)):
        t_us = events[index]["t"]
        if t_us >= end_us or t_us < latest_us - CLOCK_RESTART_US:
            return index, latest_us
        latest_us = max(latest_us, t_us)
    return len(events), latest_us
