"""Merges a file's IMU samples into its events, by time."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from ..errors import SourceError
from ..packets import Events, ImuSamples, Packet, make_events, make_imu
from ..timeline import Stretch, judge_stream

NO_IMU = make_imu()

_TIME_TO_FOLLOW_US = 1_000_000
_MAX_STRETCHES_AHEAD = 4096


def interleave(packets: Iterator[Packet], imu_chunks: Iterator[ImuSamples]) -> Iterator[Packet]:
    """Keep the IMU just ahead of the events. Damage to it is reported after the last good event."""
    imu, dropped = _ImuCursor(imu_chunks), 0

    def event_chunks() -> Iterator[Events]:
        nonlocal dropped
        for packet in packets:
            dropped += packet.events_dropped
            yield packet.events

    if imu.is_empty:
        yield from packets
    for stretch, now_us in judge_stream(event_chunks()):
        if stretch.rewound:
            yield from _alone(imu.finish_clock())
        if len(stretch.records):
            samples = NO_IMU
            for later in imu.take_until(now_us):
                yield from _alone([samples])
                samples = later
            yield Packet(stretch.records, samples, events_dropped=dropped)
            dropped = 0
    if dropped:
        yield Packet(make_events(), events_dropped=dropped)
    yield from _alone(imu.take_until(math.inf))
    if imu.error:
        raise imu.error


def _alone(batches: Iterable[ImuSamples]) -> Iterator[Packet]:
    return (Packet(make_events(), samples) for samples in batches if len(samples))


class _ImuCursor:
    def __init__(self, chunks: Iterator[ImuSamples]) -> None:
        self.error: SourceError | None = None
        self._unread = self._stretches(chunks)
        self._ahead = deque(islice(self._unread, 1))
        self.is_empty = not self._ahead
        self._latest_us = self._enough_until_us = -math.inf

    def take_until(self, t_us: float) -> Iterator[ImuSamples]:
        """The samples up to just after this time. If their clock starts over, the events may follow."""
        while self._enough_until_us <= t_us and (item := self._next()):
            stretch, now_us = item
            self._enough_until_us = self._latest_us + _TIME_TO_FOLLOW_US if stretch.rewound else now_us
            self._latest_us = now_us
            if not stretch.rewound:
                yield stretch.records

    def finish_clock(self) -> Iterator[ImuSamples]:
        """The events' clock has started over. If the IMU's soon does too, take what comes before that."""
        if self._enough_until_us == self._latest_us:
            self._ahead.extend(islice(self._unread, _MAX_STRETCHES_AHEAD - len(self._ahead)))
            rewinds = (index + 1 for index, (stretch, _) in enumerate(self._ahead) if stretch.rewound)
            for _ in range(next(rewinds, 0)):
                stretch, self._latest_us = self._ahead.popleft()
                yield stretch.records
        self._enough_until_us = self._latest_us

    def _next(self) -> tuple[Stretch, int] | None:
        return self._ahead.popleft() if self._ahead else next(self._unread, None)

    def _stretches(self, chunks: Iterator[ImuSamples]) -> Iterator[tuple[Stretch, int]]:
        try:
            yield from (item for item in judge_stream(chunks) if len(item[0].records) or item[0].rewound)
        except SourceError as error:
            self.error = error
