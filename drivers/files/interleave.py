"""Merges a file's IMU samples into its events, by time."""

import math
from collections.abc import Iterator

from ..errors import SourceError
from ..packets import ImuSamples, Packet, make_events, make_imu

NO_IMU = make_imu()

_PACKET_SAMPLES = 32
_DOUBTFUL_LEAP_US = 1_000_000


def interleave(packets: Iterator[Packet], imu_chunks: Iterator[ImuSamples]) -> Iterator[Packet]:
    """Keep the IMU just ahead of the events. Damage to it is reported after the last good event.

    Times are taken as the least of a few, so that one wild timestamp cannot run either stream ahead.
    """
    imu_errors: list[SourceError] = []
    batches = _small_batches(imu_chunks, imu_errors)
    imu_until_us, doubted = -math.inf, False
    for packet in packets:
        events, dropped = packet.events, packet.events_dropped
        while len(events) or dropped:
            imu, next_us = NO_IMU, min(events["t"][:4].tolist(), default=-math.inf)
            if len(events) == 1 and next_us > imu_until_us + _DOUBTFUL_LEAP_US and not doubted:
                doubted = True
            elif next_us > imu_until_us:
                imu = next(batches, NO_IMU)
                imu_until_us = min(imu["t"][-2:].tolist(), default=math.inf)
            else:
                doubted = False
            count = len(events)
            if count and events["t"][-1] > imu_until_us:
                count = max(int(events["t"].searchsorted(imu_until_us, "right")), int(imu is NO_IMU))
            yield Packet(events[:count], imu, events_dropped=dropped)
            events, dropped = events[count:], 0
    for imu in batches:
        yield Packet(make_events(), imu)
    if imu_errors:
        raise imu_errors[0]


def _small_batches(chunks: Iterator[ImuSamples], errors: list[SourceError]) -> Iterator[ImuSamples]:
    try:
        for samples in chunks:
            for start in range(0, len(samples), _PACKET_SAMPLES):
                yield samples[start : start + _PACKET_SAMPLES]
    except SourceError as error:
        errors.append(error)
