"""The unit of event times that state none. A wrong one changes their pace a thousandfold."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

import numpy as np

from ..source import MAX_SIDE_PX
from .columns import SAMPLE_ROWS, Column
from .errors import FormatError
from .settings import TimeUnit
from .time_units import PER_SECOND, ROWS_TO_JUDGE_TIMES, check_precision, microseconds_in

_UNIX_S = (1e9, 2.2e9)
_LONGEST_UPTIME_S = 1e8

_USUAL_HZ_PER_PIXEL = (0.1, 100)
"""Events a second for each pixel. The ends are a thousandfold apart, so at most one unit fits."""

# The rates that are believed, in events a second.
_FASTEST = 25e6
_MARGIN_IF_EXPECTED = 8  # a script may write a flood on purpose
_SLOWEST_IN_US = 50_000
_SLOWEST_IN_S, _SLOWEST_IN_MS_STEPS, _SLOWEST_IN_SUB_US_STEPS = 50, 10_000, 1000
_BRIEF_S, _LONG_S, _PAUSE_S = 0.5, 100, 10

# A scene's pixels fire again after some milliseconds: hardly ever within 50 us, and often within a second.
_TOO_SOON_US, _TOO_LATE_US = 50, 1_000_000


class UnitGuess:
    """Takes whole numbers for microseconds and fractions for seconds, and tells how far to believe that.

    Args:
        sample: The start of t, x and y.
        read_times: Gives all of t, which is read only as far as a doubt requires.
        expected: The unit of the file's layout, if it has one.

    Raises:
        FormatError: The unit is hard to believe, or a narrow float has rounded the times away.
    """

    def __init__(
        self, sample: list[Column], read_times: Callable[[], Iterable[Column]], expected: TimeUnit | None
    ) -> None:
        self._t, self._x, self._y = (column[np.isfinite(sample[0])].astype(np.float64) for column in sample)
        self._read_times, self._stored_as = read_times, sample[0].dtype
        self._typical = typical = abs(float(np.median(self._t))) if len(self._t) else 0
        self.unit: TimeUnit = "s" if (self._t % 1).any() and typical < _LONGEST_UPTIME_S * 1e6 else "us"
        if typical > _LONGEST_UPTIME_S * 1e9:
            self.unit = "ns"
        self._is_unix = self.unit == "ns" or _is_unix(typical, self.unit)
        self._is_expected = self.unit == expected or (self._is_unix and self.unit == "us")
        self._has_pace = len(self._t) >= ROWS_TO_JUDGE_TIMES and self.unit != "ns"
        if self._has_pace:
            check_precision(sample[0], self.unit)
            early, late = np.percentile(self._t, (10, 90))
            span_s = (late - early) / PER_SECOND[self.unit]
            self._rate_hz = 0.8 * len(self._t) / span_s if span_s > 0 else math.inf
            sides = (float(side[side < MAX_SIDE_PX].max(initial=0)) + 1 for side in (self._x, self._y))
            self._area_px = math.prod(sides)
            if self._is_implausible():
                unit_name = "seconds" if self.unit == "s" else "microseconds"
                raise FormatError(
                    f"times such as {late:.13g} may not be {unit_name}; set --time-unit to s, ms, us or ns"
                )

    def is_sure(self) -> bool:
        """Whether it is Unix time, or the expected unit at a pace that no other unit would explain."""
        if self._is_unix or not (self._is_expected and self._has_pace):
            return self._is_unix or self._is_expected
        return self._is_usual_pace and not (self._is_rushed and self._is_brief) and not self._scene_objects

    def _is_implausible(self) -> bool:
        fastest_hz = max(_FASTEST, _USUAL_HZ_PER_PIXEL[1] * self._area_px)
        if _is_unix(self._typical, "ms") and (not self._is_expected or self._rate_hz > fastest_hz):
            return True
        # Against the expected unit, the scene's word alone is not enough.
        if not (self._is_expected and (self._is_unix or self._is_usual_pace)) and self._scene_objects:
            return True
        if self._rate_hz > fastest_hz:
            limit = fastest_hz / PER_SECOND[self.unit] * (_MARGIN_IF_EXPECTED if self._is_expected else 1)
            return not (self._is_unix and self._is_expected) and _stays_fast(self._read_times(), limit)
        if self.unit == "s":
            return not self._is_expected and _may_be_finer_than_seconds(
                self._t, self._stored_as, self._rate_hz, self._read_times()
            )
        return self._rate_hz < _SLOWEST_IN_US and _may_be_nanoseconds(
            self._t, self._is_expected, self._read_times()
        )

    @property
    def _is_usual_pace(self) -> bool:
        return bool(_USUAL_HZ_PER_PIXEL[0] <= self._rate_hz / self._area_px <= _USUAL_HZ_PER_PIXEL[1])

    @property
    def _is_rushed(self) -> bool:
        """More than one event a tick, as whole milliseconds would give."""
        return self.unit == "us" and bool(self._rate_hz > PER_SECOND["us"])

    @cached_property
    def _is_brief(self) -> bool:
        return _extent(self._read_times(), lambda _, span_us: span_us > _BRIEF_S * 1e6)[1] <= _BRIEF_S * 1e6

    @cached_property
    def _scene_objects(self) -> bool:
        """Whether pixels would fire again sooner or later than those of any scene."""
        if not (self._is_rushed or self._rate_hz < _SLOWEST_IN_US):
            return False
        waits_us = _pixel_waits(self._t, self._x, self._y, self._area_px) * microseconds_in(self.unit)
        if self._is_rushed:
            return _is_soon(waits_us, len(self._t)) and self._is_brief
        return _is_late(waits_us, len(self._t))


def _is_unix(time: float, unit: TimeUnit) -> bool:
    return _UNIX_S[0] < time / PER_SECOND[unit] < _UNIX_S[1]


def _pixel_waits(t: Column, x: Column, y: Column, area: float) -> Column:
    """From each event to its pixel's next. Empty for a random scatter or a fixed pattern: no scene."""
    pixels = np.nan_to_num(y.round() * MAX_SIDE_PX + x.round())
    order = np.argsort(pixels, kind="stable")
    waits: Column = np.diff(t[order])[np.diff(pixels[order]) == 0]
    pixels_by_chance = area * -math.expm1(-len(t) / area)
    is_scene = len(t) - len(waits) < 0.9 * pixels_by_chance and len(np.unique(waits)) >= 20
    return waits if is_scene else waits[:0]


def _is_soon(waits_us: Column, events: int) -> bool:
    # Some sensors and simulators send an event twice, within a tick.
    return bool(((waits_us > 1) & (waits_us <= _TOO_SOON_US)).sum() > 0.02 * events)


def _is_late(waits_us: Column, events: int) -> bool:
    return len(waits_us) > 0.1 * events and bool(np.percentile(waits_us, 10) > _TOO_LATE_US)


def _extent(times: Iterable[Column], is_enough: Callable[[int, float], bool]) -> tuple[int, float]:
    """The number of the times and their span, as far as they had to be read."""
    count, low, high = 0, math.inf, -math.inf
    for part in times:
        if len(part):
            count, low, high = count + len(part), min(low, float(part.min())), max(high, float(part.max()))
        if is_enough(count, high - low):
            break
    return count, high - low


def _stays_fast(times: Iterable[Column], most_per_tick: float) -> bool:
    """Whether the rush lasts for a million events. A burst passes, as does one frame with a single time."""
    count, span = _extent(times, lambda count, span: count > 1_000_000)
    return count > most_per_tick * span > 0


def _may_be_finer_than_seconds(
    first: Column, stored_as: np.dtype[Any], rate: float, times: Iterable[Column]
) -> bool:
    """A sensor counts microseconds, which have three decimals in ms and six in s. A simulator's have more."""
    if rate < _SLOWEST_IN_S or (rate < _SLOWEST_IN_MS_STEPS and _steps_in_whole(first, stored_as, "ms")):
        return True
    is_simulated = rate < _SLOWEST_IN_SUB_US_STEPS and not _steps_in_whole(first, stored_as, "us")
    return is_simulated and _stays_slow(times, "s", _SLOWEST_IN_SUB_US_STEPS)


def _steps_in_whole(times_s: Column, stored_as: np.dtype[Any], unit: TimeUnit) -> bool:
    steps = np.diff(times_s) * PER_SECOND[unit]  # the times may have drifted, as a simulator adds steps up
    rounding_s = max(2 * float(np.finfo(stored_as).eps) * float(np.median(np.abs(times_s))), 1e-7)
    return bool((np.abs(steps - steps.round()) <= rounding_s * PER_SECOND[unit]).mean() > 0.99)


def _may_be_nanoseconds(first: Column, is_expected: bool, times: Iterable[Column]) -> bool:
    """A sensor's nanoseconds step in thousands, and irregularly. A script's frames are regular."""
    if not (np.diff(first) % 1000).any():
        stamps, events_per_stamp = np.unique(first, return_counts=True)
        if len(np.unique(np.diff(stamps))) >= 10:
            return True
        is_expected = is_expected and len(np.unique(events_per_stamp)) < 5
    return not is_expected and _stays_slow(times, "us", _SLOWEST_IN_US)


def _stays_slow(times: Iterable[Column], unit: TimeUnit, slowest: int) -> bool:
    """Whether they would trickle for a long time. Pauses and wild times do not count."""
    count, elapsed_s, previous = 0, 0.0, np.empty(0)
    for part in times:
        joined = np.concatenate([previous, part[np.isfinite(part)]])
        steps_s = np.diff(joined / PER_SECOND[unit])
        count, previous = count + len(part), joined[-1:]
        elapsed_s += steps_s[np.abs(steps_s) < _PAUSE_S].sum()
        if count >= SAMPLE_ROWS and count > slowest * elapsed_s:
            return False
        if elapsed_s > _LONG_S:
            return True
    return False
