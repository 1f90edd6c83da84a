"""Works out what a table's times count, or says that the user must."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import SAMPLE_ROWS, Column, name_words
from .recording import FormatError
from .settings import TimeUnit

_UNIT_WORDS: dict[TimeUnit, set[str]] = {
    "ms": {"ms", "msec", "milli", "millis", "millisecond", "milliseconds"},
    "us": {"us", "\N{GREEK SMALL LETTER MU}s", "usec", "micro", "micros", "microsecond", "microseconds"},
    "ns": {"ns", "nsec", "nano", "nanos", "nanosecond", "nanoseconds"},
    "s": {"s", "sec", "secs", "second", "seconds"},  # last, because of `micro-seconds`
}
_NS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_MAX_TIME_US = 1 << 62
_MOST_EVENTS_PER_S = 200e6
_MIN_EVENTS_TO_DOUBT = 100
_UNIX_US = (1e15, 2.2e15)
# Nanoseconds that are read as microseconds make a recording a thousand times as slow and as long.
_SLOW_EVENTS_PER_S = 50_000
_LONG_US = 100_000_000
_PAUSE_US = 10_000_000


def choose_time_unit(name: str, sample: Column, times: Iterable[Column], states_size: bool) -> TimeUnit:
    """Whole numbers are microseconds and fractions are seconds, unless that would be absurd.

    `sample` is the start of the column, and `times` all of it, which is read only as far as is needed.
    """
    named = [unit for unit, unit_words in _UNIT_WORDS.items() if name_words(name) & unit_words]
    first = sample[np.isfinite(sample)].astype(np.float64)
    is_whole, is_enough = not (first % 1).any(), len(first) >= _MIN_EVENTS_TO_DOUBT
    if named == ["s"] and is_enough and is_whole:
        raise FormatError(f"its {name!r} has no fractions; add them to it, or set --time-unit")
    if named:
        return named[0]
    typical = np.abs(np.median(first)) if len(first) else 0
    if typical > 1e17:
        return "ns"  # Unix time
    unit: TimeUnit = "us" if typical > 1e14 or is_whole else "s"
    if not is_enough:
        return unit
    early, late = np.percentile(first, (10, 90))
    events_per_s = 0.8 * len(first) / max((late - early) * _NS_PER_UNIT[unit] / 1e9, 1e-9)
    is_usual = bool(name) and sample.dtype.kind in "iu"  # as in the vendors' layouts, and evlive's own
    if unit == "s":
        doubted = late > early and _may_be_finer_than_seconds(first, sample.dtype, events_per_s)
    else:
        is_ms = late > early and (events_per_s > _MOST_EVENTS_PER_S or 1.3e12 < first[0] < 2.2e12)
        is_vouched_for = (is_usual and states_size) or _UNIX_US[0] < typical < _UNIX_US[1]
        is_slow = events_per_s < _SLOW_EVENTS_PER_S
        doubted = (is_ms and not is_usual) or (is_slow and _may_be_nanoseconds(first, times, is_vouched_for))
    if doubted:
        raise FormatError(
            f"times such as {late:.13g} may not be {'seconds' if unit == 's' else 'microseconds'}; "
            "set --time-unit to s, ms, us or ns"
        )
    return unit


def _may_be_finer_than_seconds(first: Column, stored_as: np.dtype[Any], events_per_s: float) -> bool:
    """Sensors count microseconds, which have three decimals in ms."""
    rounding = np.maximum(np.spacing(np.abs(first).astype(stored_as)) / 2, 4e-7)
    three_decimals = (np.abs(first - first.round(3)) <= rounding).all()
    return bool(events_per_s < (10_000 if three_decimals else 50))


def _may_be_nanoseconds(first: Column, times: Iterable[Column], is_vouched_for: bool) -> bool:
    """A sensor's microseconds end in three zeros in ns, and come irregularly, unlike a script's frames.

    A simulator's nanoseconds show only by being slow.
    """
    if not (first % 1000).any():
        stamps, events_per_stamp = np.unique(first, return_counts=True)
        if len(np.unique(np.diff(stamps))) >= 10:
            return True
        is_vouched_for = is_vouched_for and len(np.unique(events_per_stamp)) < 5
    return not is_vouched_for and _stays_slow(times)


def _stays_slow(times: Iterable[Column]) -> bool:
    """Whether, as microseconds, they would trickle for a long time. Pauses and wild times do not count."""
    count, elapsed_us, previous = 0, 0.0, np.empty(0)
    for part in times:
        steps = np.diff(joined := np.concatenate([previous, part]))
        count, previous = count + len(part), joined[-1:]
        elapsed_us += steps[np.abs(steps) < _PAUSE_US].sum()
        if count >= SAMPLE_ROWS and count > _SLOW_EVENTS_PER_S * elapsed_us / 1e6:
            return False
        if elapsed_us > _LONG_US:
            return True
    return False


def to_microseconds(times: Column, unit: TimeUnit) -> NDArray[np.int64]:
    """Times must be in range: see `is_time`."""
    if times.dtype.kind == "f":
        return np.rint(times.astype(np.float64) * (_NS_PER_UNIT[unit] / 1000)).astype(np.int64)
    whole = times.astype(np.int64)
    return (whole + 500) // 1000 if unit == "ns" else whole * (_NS_PER_UNIT[unit] // 1000)


def is_time(times: Column, unit: TimeUnit) -> NDArray[np.bool_]:
    return np.abs(times.astype(np.float64)) < _MAX_TIME_US * 1000.0 / _NS_PER_UNIT[unit]
