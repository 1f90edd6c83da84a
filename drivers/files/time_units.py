"""The unit of a table's times, as its header spells it, and their conversion to microseconds."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from .columns import Column, name_words
from .errors import FormatError
from .settings import TimeUnit

_TIME_WORDS: dict[TimeUnit, set[str]] = {
    "ms": {"ms", "msec", "milli", "millis", "millisecond", "milliseconds"},
    "us": {"us", "\N{GREEK SMALL LETTER MU}s", "usec", "micro", "micros", "microsecond", "microseconds"},
    "ns": {"ns", "nsec", "nano", "nanos", "nanosecond", "nanoseconds"},
    "s": {"s", "sec", "secs", "second", "seconds"},  # last, because of `micro-seconds`
}
PER_SECOND: dict[TimeUnit, int] = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
ROWS_TO_JUDGE_TIMES = 100
_MAX_TIME_US = 1 << 62
_GYRO_RATES = (18, 9100)
"""Samples a second. They are less than a thousandfold apart, so at most one unit fits."""
_UNIT_OF_TIMES = re.compile(
    r"(?:\btime[ _]?units?\W+|(?:\btimestamps?|^\W*(?:t|times?))(?: is| are)? in )([^\W\d]+)",
    re.IGNORECASE | re.MULTILINE,
)


def named_time_unit(name: str) -> TimeUnit | None:
    """The unit in a name such as `Time (ms)` or `t_us`."""
    return next((unit for unit, words in _TIME_WORDS.items() if name_words(name) & words), None)


def remarked_time_unit(remarks: str) -> TimeUnit | None:
    """The unit in a remark such as `# timestamps in ms` or `time_unit: ns`."""
    return named_time_unit(match[1]) if (match := _UNIT_OF_TIMES.search(remarks)) else None


def gyro_time_unit(name: str, times: Column) -> TimeUnit:
    """The unit in which a gyro's first times give a usual sample rate. Its name must not give another."""
    lag = max(1, len(times) // 4)  # several samples may share one coarse timestamp
    step, named = float(np.median(times[lag:] - times[:-lag])) / lag, named_time_unit(name)
    for unit in [named] if named else PER_SECOND:
        if _GYRO_RATES[0] * step <= PER_SECOND[unit] <= _GYRO_RATES[1] * step:
            return unit
    raise FormatError(
        f"its times step by {step:g}, which is not 20 to 8000 samples a second in "
        f"{named or 's, ms, us or ns'}; check imu_columns"
    )


def check_precision(sample: Column, unit: TimeUnit) -> None:
    """Refuse times that were rounded away by being stored as narrow floats."""
    if sample.dtype.kind != "f" or not len(first := sample[np.isfinite(sample)]):
        return
    typical = np.sort(np.abs(first))[len(first) // 2]
    step = float(np.spacing(typical)) if typical < np.finfo(first.dtype).max else math.inf
    has_collapsed = step > 1 and len(first) >= ROWS_TO_JUDGE_TIMES and len(np.unique(first)) <= 2
    if has_collapsed or step / PER_SECOND[unit] > 0.01:
        raise FormatError(
            f"its times are lost: near {typical:.6g}, a {first.dtype.name} moves in steps of {step:g}; "
            "export them again as integers or float64"
        )


def microseconds_in(unit: TimeUnit) -> float:
    """The length of one unit, in microseconds."""
    return 1e6 / PER_SECOND[unit]


def to_microseconds(times: Column, unit: TimeUnit) -> NDArray[np.int64]:
    """Times must be in range: see `count_times`. The result may be `times` itself."""
    if times.dtype.kind == "f":
        return np.rint(times.astype(np.float64, copy=False) * microseconds_in(unit)).astype(np.int64)
    whole = times.astype(np.int64, copy=False)
    if unit == "us":
        return whole
    return (whole + 500) // 1000 if unit == "ns" else whole * (10**6 // PER_SECOND[unit])


def count_times(times: Column, unit: TimeUnit) -> int:
    """How many come before the first that is not a number or is out of range."""
    limit = min(_MAX_TIME_US / 1e6 * PER_SECOND[unit], 2.0**63 - 2048)
    if not len(times) or (-limit < float(times.min()) and float(times.max()) < limit):
        return len(times)
    return int((np.abs(times.astype(np.float64)) < limit).argmin())
