"""Checks the gyro against the events: whether compensation helps, and whether a steady reading is bias."""

import math

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import EVENT_DTYPE, Events
from evlive.drivers.windows import Window

from .sharpness import close_pairs, raw_close_pairs, sharpness_cell_px
from .stabilizer import Stabilizer
from .stillness import STILL_RAD_S, Stillness

_MOVING_SPAN_US = 100_000
_STILL_SPAN_US = 500_000
_SAMPLE_EVENTS = 6000
_SUSPEND_BELOW = -0.04
_RESUME_ABOVE = 0.02
_MIN_EVENTS_PER_SWEPT_PIXEL = 0.02
"""A turn sweeps the image's width times its shift. Any edge in view makes far more events than this."""
_FIRST_RETRY_US = 1_000_000
_LAST_RETRY_US = 32_000_000

_BLURS = "it blurs the events: the scene turns with the camera, or the IMU needs `evlive calibrate`"
_NO_EVENTS = "the gyro turns but the scene does not move"


class GyroCheck:
    """Compares a sample of each span's events with and without compensation.

    While the camera turns, that suspends and resumes compensation. A suspension also ends after a rest,
    which must be twice as long each time until compensation is seen to help. While the camera seems still,
    the gyro's reading becomes its bias, unless undoing it sharpens the events: that is a slow pan.
    """

    def __init__(self, stabilizer: Stabilizer, may_suspend: bool) -> None:
        self._stabilizer, self._may_suspend = stabilizer, may_suspend
        self._optics, self._track = stabilizer.optics, stabilizer.track
        self._cell_px = sharpness_cell_px(self._optics.width, self._optics.height)
        self._stillness = Stillness()
        self._sample = np.zeros(2 * _SAMPLE_EVENTS, EVENT_DTYPE)
        self._retry_us = _FIRST_RETRY_US
        self._rested_us = 0
        self.gain = 0.0
        """Of late: (with - without) / (with + without), in close pairs of events."""
        self.objection: str | None = None
        """Why compensation is suspended."""
        self.reset()

    def reset(self) -> None:
        """Start over on a new clock. The verdict stands."""
        self._stillness.reset()
        self.still = True
        self._start_us: int | None = None
        self._sampled = self._seen = 0

    def allow_suspension(self, allowed: bool) -> None:
        """Forbidding it ends one that is in force."""
        self._may_suspend = allowed
        if not allowed:
            self.objection = None

    def observe(self, window: Window, gyro_known: bool) -> None:
        """Take the next window, whose gyro samples the stabilizer has."""
        was_still, self.still = self.still, self._stillness.update(self._track, window.end_us)
        if self._start_us is None or self.still != was_still or not gyro_known:
            self._start_us, self._sampled, self._seen = window.start_us, 0, 0
        if not gyro_known:
            self._start_us = None
            return
        span_us = _STILL_SPAN_US if self.still else _MOVING_SPAN_US
        wanted = _SAMPLE_EVENTS * min(1, (window.end_us - window.start_us) / span_us)
        self._sampled += _sample(window.events, max(1, int(wanted)), self._sample[self._sampled :])
        self._seen += len(window.events)
        if window.end_us - self._start_us >= span_us:
            judge = self._judge_rest if self.still else self._judge_turn
            judge(self._start_us, window.end_us)
            self._start_us = None

    def _judge_turn(self, start_us: int, end_us: int) -> None:
        self._rested_us = 0
        turned = self._track.orientation(start_us).T.dot(self._track.orientation(end_us))
        shift_px = math.hypot(turned[0, 2], turned[1, 2]) * self._optics.lens.fx_px
        expected = _MIN_EVENTS_PER_SWEPT_PIXEL * shift_px * self._optics.width
        silent = shift_px > self._cell_px and self._seen < expected
        self.gain += (-0.5 if silent else self._measure_gain(start_us, end_us)) / 3 - self.gain / 3
        if self.gain > _RESUME_ABOVE:
            self.objection, self._retry_us = None, _FIRST_RETRY_US
        elif self.gain < _SUSPEND_BELOW and self._may_suspend:
            self.objection = _NO_EVENTS if silent else _BLURS

    def _judge_rest(self, start_us: int, end_us: int) -> None:
        self._rested_us += end_us - start_us
        if self.objection and self._rested_us >= self._retry_us:
            self.objection, self.gain = None, 0.0
            self._retry_us = min(2 * self._retry_us, _LAST_RETRY_US)
        reading = self._track.rates_between(start_us, end_us).mean(axis=0)
        bias = self._stabilizer.bias_rad_s + reading
        if np.linalg.norm(bias) < STILL_RAD_S and self._measure_gain(start_us, end_us) <= 0:
            self._stabilizer.bias_rad_s = bias
            self._stillness.take_off(reading)

    def _measure_gain(self, start_us: int, end_us: int) -> float:
        """From -1 to 1, less what chance could explain."""
        events = self._sample[: self._sampled]
        x, y = self._stabilizer.warp(events, (start_us + end_us) // 2)
        warped, raw = close_pairs(events, x, y, self._cell_px), raw_close_pairs(events, self._cell_px)
        total = warped + raw + 1
        return math.copysign(max(0.0, abs(warped - raw) - math.sqrt(total)), warped - raw) / total


@kernel
def _sample(events: Events, wanted: int, sample: Events) -> int:
    """Copy evenly spaced events, and say how many."""
    count = min(wanted, len(events), len(sample))
    for i in range(count):
        sample[i] = events[i * len(events) // count]
    return count
