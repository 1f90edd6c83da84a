"""Ends a recording after a span of the source's own time."""

from ..packets import Events, ImuSamples, Packet
from ..timeline import LEAP_US, Timeline


class DurationCap:
    """The span runs on when the source's clock starts over, and a wild time does not end it."""

    def __init__(self, seconds: float) -> None:
        self.is_reached = False
        self._span_us = round(seconds * 1e6)
        self._end_us: int | None = None
        self._timeline = Timeline()

    def admit(self, packet: Packet, *, is_last: bool = False) -> tuple[list[Events], ImuSamples]:
        """What lies within the span. A few events after a leap in time may come only with the next packet."""
        timeline, parts = self._timeline, []
        if timeline.now_us is None and not len(packet.events) and packet.clock_us is not None:
            timeline.advance(packet.clock_us)
        timeline.feed(packet.events, packet.clock_us)
        timeline.finished = is_last
        while not self.is_reached:
            before_us, until_us = timeline.now_us, 0
            if before_us is not None:
                self._end_us = before_us + self._span_us if self._end_us is None else self._end_us
                self.is_reached, until_us = before_us >= self._end_us, min(before_us + LEAP_US, self._end_us)
            if self.is_reached or (stretch := timeline.read(until_us)) is None:
                break
            if stretch.rewound and self._end_us is not None:
                self._end_us += (timeline.now_us or 0) - (before_us or 0)
            parts.append(stretch.records)
        imu = packet.imu
        return parts, imu if self._end_us is None else imu[imu["t"] < self._end_us]
