"""The unit of event times that state none. A wrong one changes their pace a thousandfold."""

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from ..source import MAX_SIDE_PX
from .columns import SAMPLE_ROWS, Column
from .errors import FormatError
from .settings import TimeUnit
from .units import PER_SECOND, ROWS_TO_JUDGE_TIMES, check_precision, microseconds_in

_UNIX_S = (1e9, 2.2e9)
_LONGEST_UPTIME_S = 1e8

# The rates that are believed, in events a second.
_FASTEST, _FASTEST_PER_PIXEL = 25e6, 100
_MARGIN_IF_EXPECTED = 8  # a script may write a flood on purpose
_SLOWEST_IN_US = 50_000
_SLOWEST_IN_S, _SLOWEST_IN_MS_STEPS, _SLOWEST_IN_SUB_US_STEPS = 50, 10_000, 1000
_BRIEF_S, _LONG_S, _PAUSE_S = 0.5, 100, 10

# A scene's pixels fire again after some milliseconds: hardly ever within 50 us, and often within a second.
_TOO_SOON_US, _TOO_LATE_US = 50, 1_000_000


class Guess(NamedTuple):
    unit: TimeUnit
    is_sure: bool
    """It is Unix time, or the expected unit with nothing against it."""


def guess_time_unit(
    sample: list[Column], read_times: Callable[[], Iterable[Column]], expected: TimeUnit | None
) -> Guess:
    """Whole numbers are microseconds and fractions are seconds. If that is hard to believe, ask.

    `sample` is the start of t, x and y. `read_times` gives all of t, which is read only as far as is needed.
    `expected` is the unit of the file's layout, if it has one.
    """
    t, x, y = (column[np.isfinite(sample[0])].astype(np.float64) for column in sample)
    typical = abs(float(np.median(t))) if len(t) else 0
    if typical > _LONGEST_UPTIME_S * 1e9:
        return Guess("ns", True)
    unit: TimeUnit = "s" if (t % 1).any() and typical < _LONGEST_UPTIME_S * 1e6 else "us"
    is_unix = _is_unix(typical, unit)
    is_expected = unit == expected or (is_unix and unit == "us")
    if len(t) < ROWS_TO_JUDGE_TIMES:
        return Guess(unit, is_expected or is_unix)
    check_precision(sample[0], unit)

    early, late = np.percentile(t, (10, 90))
    rate = 0.8 * len(t) * PER_SECOND[unit] / (late - early) if late > early else math.inf
    area = math.prod(float(side[side < MAX_SIDE_PX].max(initial=0)) + 1 for side in (x, y))
    fastest = max(_FASTEST, _FASTEST_PER_PIXEL * area)
    is_rushed = unit == "us" and rate > PER_SECOND["us"] and _is_brief(read_times())
    is_slow = rate < _SLOWEST_IN_US
    waits_us = _pixel_waits(t, x, y, area) * microseconds_in(unit) if is_rushed or is_slow else t[:0]
    pixels_object = _is_soon(waits_us, len(t)) if is_rushed else _is_late(waits_us, len(t))
    drags_on = unit == "us" and is_slow and _stays_slow(read_times(), "us", _SLOWEST_IN_US)

    if (pixels_object and not is_expected) or (
        _is_unix(typical, "ms") and (not is_expected or rate > fastest)
    ):
        doubted = True
    elif rate > fastest:
        most_per_tick = fastest / PER_SECOND[unit] * (_MARGIN_IF_EXPECTED if is_expected else 1)
        doubted = not (is_unix and is_expected) and _stays_fast(read_times(), most_per_tick)
    elif unit == "s":
        doubted = not is_expected and _may_be_finer_than_seconds(t, sample[0].dtype, rate, read_times())
    else:
        doubted = is_slow and _may_be_nanoseconds(t, drags_on, is_expected)
    if doubted:
        raise FormatError(
            f"times such as {late:.13g} may not be {'seconds' if unit == 's' else 'microseconds'}; "
            "set --time-unit to s, ms, us or ns"
        )
    return Guess(unit, is_unix or (is_expected and not (is_rushed or pixels_object or drags_on)))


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


def _is_brief(times_us: Iterable[Column]) -> bool:
    return _extent(times_us, lambda count, span_us: span_us > _BRIEF_S * 1e6)[1] <= _BRIEF_S * 1e6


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


def _may_be_nanoseconds(first: Column, drags_on: bool, is_expected: bool) -> bool:
    """A sensor's nanoseconds end in 000 and come irregularly. A script's frames are regular."""
    if not (first % 1000).any():
        stamps, events_per_stamp = np.unique(first, return_counts=True)
        if len(np.unique(np.diff(stamps))) >= 10:
            return True
        is_expected = is_expected and len(np.unique(events_per_stamp)) < 5
    return drags_on and not is_expected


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
