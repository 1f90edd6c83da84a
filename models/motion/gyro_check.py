"""Checks the gyro against the events: whether compensation helps, and whether a steady reading is bias."""

import math

import numpy as np

from evlive.drivers.packets import Events, ImuSamples, join_events
from evlive.drivers.windows import Window

from .event_gyro import EventGyro
from .event_sample import thin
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
_ASKING_US = (100_000, 700_000)
"""How often the events are asked for their own rotation: while they dispute the gyro's, and otherwise."""
_LEAST_COMPARED_RAD_S = math.radians(15)
_AGREEMENT_COSINE = math.cos(math.radians(35))
_DISPUTES_TO_SUSPEND, _MOST_DISPUTES, _FORGIVEN_PER_AGREEMENT = 2.0, 3.0, 0.25

_BLURS = "it blurs the events: the scene turns with the camera, or the IMU needs `evlive calibrate`"
_OTHER_AXES = "the events show another turn than the gyro's: the IMU needs `evlive calibrate`"
_NO_EVENTS = "the gyro turns but the scene does not move"


class GyroCheck:
    """Compares a sample of each span's events with and without compensation.

    While the camera turns, that suspends and resumes compensation. A suspension also ends after a rest,
    which must be twice as long each time until compensation is seen to help. While the camera seems still,
    the gyro's reading becomes its bias, unless undoing it sharpens the events: that is a slow pan.

    A gyro with only one axis wrong still sharpens the events. So where the events can take its place, the
    direction of its rotation is now and then compared with theirs.
    """

    def __init__(self, stabilizer: Stabilizer) -> None:
        self._stabilizer, self._may_suspend = stabilizer, True
        self._event_gyro: EventGyro | None = None
        self._optics, self._track = stabilizer.optics, stabilizer.track
        self._cell_px = sharpness_cell_px(self._optics.width, self._optics.height)
        self._stillness = Stillness()
        self._retry_us = _FIRST_RETRY_US
        self._rested_us = 0
        self.gain = 0.0
        """Of late: (with - without) / (with + without), in close pairs of events."""
        self._blurring: str | None = None
        self._disputes, self._disputed = 0.0, False
        self.reset()

    @property
    def objection(self) -> str | None:
        """Why the gyro is set aside."""
        return self._blurring or (_OTHER_AXES if self._disputed else None)

    def reset(self) -> None:
        """Start over on a new clock. The verdict stands."""
        self._stillness.reset()
        self.still = True
        self._start_us: int | None = None
        self._samples: list[Events] = []
        self._seen, self._asked_us = 0, -(2**62)

    def configure(self, may_suspend: bool, event_gyro: EventGyro | None) -> None:
        """Say whether it may object, and where to get the events' own rotation, if anywhere."""
        self._may_suspend, self._event_gyro = may_suspend, event_gyro if may_suspend else None
        if not may_suspend:
            self._blurring = None
        if not self._event_gyro:
            self._disputes, self._disputed = 0.0, False

    def observe(self, window: Window, gyro_known: bool) -> None:
        """Take the next window, whose gyro samples the stabilizer has."""
        was_still, self.still = self.still, self._stillness.update(self._track, window.end_us)
        if self._start_us is None or self.still != was_still or not gyro_known:
            self._start_us, self._samples, self._seen = window.start_us, [], 0
        if not gyro_known:
            self._start_us = None
            return
        span_us = _STILL_SPAN_US if self.still else _MOVING_SPAN_US
        wanted = _SAMPLE_EVENTS * min(1, (window.end_us - window.start_us) / span_us)
        self._samples.append(thin(window.events, max(1, int(wanted))))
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
            self._blurring, self._retry_us = None, _FIRST_RETRY_US
        elif self.gain < _SUSPEND_BELOW and self._may_suspend:
            self._blurring = _NO_EVENTS if silent else _BLURS
        if self._event_gyro and end_us - self._asked_us >= _ASKING_US[not self._disputes]:
            self._asked_us = end_us
            if (rates := self._event_gyro.second_opinion(end_us)) is not None:
                self._compare(rates)

    def _compare(self, rates: ImuSamples) -> None:
        """Directions only, for an assumed focal length scales the events' pan and tilt."""
        felt = np.array(self._track.mean_rate(int(rates["t"][0]), int(rates["t"][-1])))
        seen = np.average(rates["gyro"][1:], axis=0, weights=np.diff(rates["t"]))
        if min(math.hypot(*felt), math.hypot(*seen)) < _LEAST_COMPARED_RAD_S:
            return
        agrees = felt.dot(seen) > _AGREEMENT_COSINE * math.hypot(*felt) * math.hypot(*seen)
        self._disputes += -_FORGIVEN_PER_AGREEMENT if agrees else 1
        self._disputes = min(max(self._disputes, 0.0), _MOST_DISPUTES)
        self._disputed = self._disputes >= _DISPUTES_TO_SUSPEND or (self._disputed and self._disputes > 0)

    def _judge_rest(self, start_us: int, end_us: int) -> None:
        self._rested_us += end_us - start_us
        if self.objection and self._rested_us >= self._retry_us:
            self._blurring, self.gain, self._disputes, self._disputed = None, 0.0, 0.0, False
            self._retry_us = min(2 * self._retry_us, _LAST_RETRY_US)
        reading = self._track.rates_between(start_us, end_us).mean(axis=0)
        bias = self._stabilizer.bias_rad_s + reading
        if np.linalg.norm(bias) < STILL_RAD_S and self._measure_gain(start_us, end_us) <= 0:
            self._stabilizer.bias_rad_s = bias
            self._stillness.take_off(reading)

    def _measure_gain(self, start_us: int, end_us: int) -> float:
        """From -1 to 1, less what chance could explain."""
        events = join_events(self._samples)
        x, y = self._stabilizer.warp(events, (start_us + end_us) // 2)
        warped = close_pairs(events, x, y, self._cell_px).sum()
        raw = raw_close_pairs(events, self._cell_px).sum()
        total = warped + raw + 1
        gain: float = math.copysign(max(0.0, abs(warped - raw) - math.sqrt(total)), warped - raw) / total
        return gain
