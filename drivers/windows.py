"""Cuts a stream of packets into windows of sensor time."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from .errors import SettingsError, SourceError
from .imu.sample_queue import ImuQueue
from .packets import Events, ImuSamples, Packet, join_events, make_events
from .source import Source
from .timeline import Stretch, Timeline

logger = logging.getLogger(__name__)

MAX_WINDOW_EVENTS = 1 << 26

_NO_EVENTS = make_events()


class ImuWait(NamedTuple):
    """How a window waits for the IMU to reach its end."""

    longest_us: int = 0
    """How far the stream's time may run on meanwhile."""
    shortfall_us: int = 0
    """An IMU that is this close is not waited for. Stabilisation bridges up to 10 ms at the latest rate."""


_NO_WAIT, _FILE_WAIT = ImuWait(), ImuWait(100_000)
_LIVE_WAIT = ImuWait(5_000, shortfall_us=4_000)  # a DAVIS's gyro is 2.6 ms behind, and comes every 1 ms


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
        """Seconds of sensor time from its start to its end."""
        return (self.end_us - self.start_us) / 1e6


def cut_windows(packets: Iterable[Packet], rate_hz: float) -> Iterator[Window]:
    """Yield every window of a stream, the empty ones and the last, partial one included.

    Args:
        packets: An open source, or any packets.
        rate_hz: Windows in each second of sensor time.

    Raises:
        SettingsError: The rate is not above 0 and at most 1 MHz.
        SourceError: The source is damaged or lost. It comes after the last good window.
    """
    cutter = WindowCutter(rate_hz, imu_wait(packets))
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


def imu_wait(packets: Iterable[Packet]) -> ImuWait:
    """A file's windows wait for all their samples, and a camera's only for an IMU that is well behind."""
    if not isinstance(packets, Source):
        return _FILE_WAIT
    if not packets.sensor.has_imu:
        return _NO_WAIT
    return _LIVE_WAIT if packets.live else _FILE_WAIT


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

    def __init__(self, rate_hz: float, imu_wait: ImuWait = _NO_WAIT) -> None:
        self.wild_timestamps = 0
        self.run = 0
        """Rises when a gap is jumped or the clock starts over."""
        self._imu_wait = imu_wait
        self._timeline, self._imu = Timeline(), ImuQueue()
        self._closed: deque[_Closed] = deque()
        self._popped_run: int | None = None

        self._parts: list[Events] = []
        self._part_events = 0
        self._index = self._origin_index = self._epoch = 0
        self._origin_us = self._start_us = self._end_us = 0
        self.set_rate(rate_hz)

    @property
    def source_time_us(self) -> int | None:
        """The latest time that the source has shown and that is believed."""
        return self._timeline.now_us

    def set_rate(self, rate_hz: float) -> None:
        """Change the windows a second, from the next one on. Outside 0 to 1 MHz, raises `SettingsError`."""
        if not 0 < rate_hz <= 1e6:
            raise SettingsError(f"a rate of {rate_hz} Hz cannot cut microseconds into windows")
        self._period_us = (1_000_000 / Fraction(str(rate_hz))).as_integer_ratio()
        self._origin_index, self._origin_us = self._index + 1, self._end_us

    def feed(self, packet: Packet) -> None:
        """Take the source's next packet."""
        self._timeline.feed(packet.events, packet.clock_us)
        self._imu.add(packet.imu)

    def advance(self, t_us: int) -> None:
        """Declare that the source's time has reached `t_us`, though no packet has said so."""
        if self.source_time_us is None:
            self._begin_run(t_us)
        self._timeline.advance(t_us)

    def finish(self) -> None:
        """Declare the end of the stream, which closes the last, partial window."""
        self._timeline.finished = True

    def start_over(self) -> None:
        """Go on with a stream on a new clock, once the last one is finished and popped."""
        self.run += 1
        self._epoch += self.source_time_us is not None
        self._timeline, self._imu = Timeline(), ImuQueue()

    @property
    def awaited_us(self) -> int:
        """The source's time at which `pop`, having returned None, will have a window."""
        return self._closed[0].end_us + self._imu_wait.longest_us if self._closed else self._end_us

    def pop(self) -> Window | None:
        """The next window, or None if it needs more input. One that is too full raises `SourceError`."""
        while not (self._closed and self._has_waited(self._closed[0])):
            if not (self._read() or self._close_if_passed()):
                if self._timeline.finished and self._closed:
                    break
                return None
        index, start_us, end_us, events, run, epoch = self._closed.popleft()
        imu = self._imu.take(start_us, end_us, afresh=run != self._popped_run)
        restarted = self._popped_run not in (None, run)
        self._popped_run = run
        return Window(index, start_us, end_us, events, imu, restarted, epoch)

    def _has_waited(self, window: _Closed) -> bool:
        timeline = self._timeline
        now_us = max(self._start_us, timeline.latest_record_us, min(timeline.passed_us, self._end_us))
        timed_out = now_us >= window.end_us + self._imu_wait.longest_us
        needed_us = window.end_us - self._imu_wait.shortfall_us
        return timed_out or window.run != self.run or self._imu.reaches(needed_us)

    def _read(self) -> bool:
        """Take one step along the timeline. False if it allows none."""
        before_us = self.source_time_us
        if before_us is not None and before_us >= self._end_us:
            self._close()
            return True
        if (stretch := self._timeline.read(self._end_us)) is None:
            return False
        if stretch.wild:
            self._keep(self._mended(stretch.records))
        elif len(stretch.records):
            self._keep(stretch.records)
        elif (now_us := self.source_time_us) is not None:
            if before_us is None:
                self._begin_run(now_us)
            elif stretch.restarted:
                self._restart(stretch, before_us, now_us)
        return True

    def _mended(self, wild: Events) -> Events:
        if not self.wild_timestamps:
            logger.warning(
                "an event's time, %d us, is wild; such events take their neighbour's time", wild["t"][0]
            )
        self.wild_timestamps += 1
        event = wild.copy()
        event["t"] = max(self._timeline.latest_record_us, self._start_us)
        return event

    def _keep(self, events: Events) -> None:
        self._parts.append(events)
        self._part_events += len(events)
        if self._part_events > MAX_WINDOW_EVENTS:
            self._parts, self._part_events, self._timeline = [], 0, Timeline()
            raise SourceError(
                f"the window at {self._start_us} us is over the limit of {MAX_WINDOW_EVENTS:,} events; "
                "check the time unit, or raise --rate"
            )

    def _close_if_passed(self) -> bool:
        timeline = self._timeline
        passed = timeline.passed_us >= self._end_us or (timeline.finished and bool(self._parts))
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

    def _restart(self, stretch: Stretch, before_us: int, now_us: int) -> None:
        if stretch.rewound:
            logger.warning("the source's clock started over, from %d to %d us", before_us, now_us)
        else:
            logger.warning(
                "jumped a gap of %.1f s with no events, to %d us", (now_us - before_us) / 1e6, now_us
            )
        if self._parts:
            self._close()
        self.run += 1
        self._epoch += stretch.rewound
        self._begin_run(now_us)

    def _begin_run(self, t_us: int) -> None:
        self._origin_index, self._origin_us = self._index, t_us
        self._open_window(t_us)
