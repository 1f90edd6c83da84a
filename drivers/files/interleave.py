"""Merges a file's IMU samples into its events, by time."""

import math
from collections import deque
from collections.abc import Iterator
from itertools import islice

from ..errors import SourceError
from ..packets import Events, ImuSamples, Packet, make_events, make_imu
from ..windows import CLOCK_RESTART_US

NO_IMU = make_imu()

_PACKET_SAMPLES = 32
_DOUBTFUL_LEAP_US = 1_000_000
_MAX_BATCHES_AHEAD = 1024


def interleave(packets: Iterator[Packet], imu_chunks: Iterator[ImuSamples]) -> Iterator[Packet]:
    """Keep the IMU just ahead of the events. Damage to it is reported after the last good event.

    Times are taken as the least of a few, so that one wild timestamp cannot run either stream ahead.
    """
    cursor, previous_us, doubted = _ImuCursor(imu_chunks), -math.inf, False
    for packet in packets:
        events, dropped = packet.events, packet.events_dropped
        while len(events) or dropped:
            imu, next_us = NO_IMU, min(events["t"][:4].tolist(), default=previous_us)
            if next_us < previous_us - CLOCK_RESTART_US:
                yield from (Packet(make_events(), batch) for batch in cursor.finish_clock())
            previous_us = next_us
            if len(events) == 1 and next_us > cursor.until_us + _DOUBTFUL_LEAP_US and not doubted:
                doubted = True
            elif next_us > cursor.until_us:
                imu = cursor.take()
            else:
                doubted = False
            count = _count_on_first_clock(events)
            if count and events["t"][count - 1] > cursor.until_us:
                count = max(
                    int(events["t"][:count].searchsorted(cursor.until_us, "right")), int(imu is NO_IMU)
                )
            yield Packet(events[:count], imu, events_dropped=dropped)
            events, dropped = events[count:], 0
    while len(imu := cursor.take()):
        yield Packet(make_events(), imu)
    if cursor.error:
        raise cursor.error


def _count_on_first_clock(events: Events) -> int:
    if not len(events):
        return 0
    restart_us = int(events["t"][0]) - CLOCK_RESTART_US
    return int((events["t"] < restart_us).argmax()) if events["t"][-1] < restart_us else len(events)


class _ImuCursor:
    def __init__(self, chunks: Iterator[ImuSamples]) -> None:
        self.until_us = -math.inf
        """Events up to this time need no more samples."""
        self.error: SourceError | None = None
        self._batches = self._small_batches(chunks)
        self._ahead: deque[ImuSamples] = deque()
        self._latest_us = -math.inf
        self._restarted = False

    def take(self) -> ImuSamples:
        """The next batch. If its clock starts over, the events get a second to follow."""
        batch = self._ahead.popleft() if self._ahead else next(self._batches, NO_IMU)
        self._restarted = self._starts_over(batch)
        before_us, self._latest_us = self._latest_us, min(batch["t"][-2:].tolist(), default=math.inf)
        self.until_us = before_us + _DOUBTFUL_LEAP_US if self._restarted else self._latest_us
        return batch

    def finish_clock(self) -> list[ImuSamples]:
        """The events' clock has started over. If the IMU's soon does too, take what comes before that."""
        self._ahead.extend(islice(self._batches, _MAX_BATCHES_AHEAD - len(self._ahead)))
        falls = (index for index, batch in enumerate(self._ahead) if self._starts_over(batch))
        rest = [] if self._restarted else [self.take() for _ in range(next(falls, -1) + 1)]
        self.until_us, self._restarted = self._latest_us, False
        return rest

    def _starts_over(self, batch: ImuSamples) -> bool:
        return bool(max(batch["t"][-2:].tolist(), default=math.inf) < self._latest_us - CLOCK_RESTART_US)

    def _small_batches(self, chunks: Iterator[ImuSamples]) -> Iterator[ImuSamples]:
        try:
            for samples in chunks:
                for start in range(0, len(samples), _PACKET_SAMPLES):
                    yield samples[start : start + _PACKET_SAMPLES]
        except SourceError as error:
            self.error = error
