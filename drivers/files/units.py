"""The units of a table's times and readings: from a column's name, or else from what is possible."""

import math
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import SAMPLE_ROWS, Column, name_words
from .recording import FormatError
from .settings import TimeUnit

_TIME_WORDS: dict[TimeUnit, set[str]] = {
    "ms": {"ms", "msec", "milli", "millis", "millisecond", "milliseconds"},
    "us": {"us", "\N{GREEK SMALL LETTER MU}s", "usec", "micro", "micros", "microsecond", "microseconds"},
    "ns": {"ns", "nsec", "nano", "nanos", "nanosecond", "nanoseconds"},
    "s": {"s", "sec", "secs", "second", "seconds"},  # last, because of `micro-seconds`
}
_PER_SECOND: dict[TimeUnit, int] = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_MAX_TIME_US = 1 << 62
_UNIX_S = (1.2e9, 2.2e9)

# A wrong unit changes a rate a thousandfold. These are the rates that are believed, in rows a second.
_GYRO_RATES = (18, 9100)  # less than a thousandfold apart, so at most one unit fits
_FASTEST_EVENTS, _FASTEST_PER_PIXEL = 25e6, 100
_MARGIN_IF_EXPECTED = 8  # a script may write a flood on purpose
_SLOWEST_EVENTS: dict[tuple[TimeUnit, bool], int] = {
    # By the unit, and by whether every time is a whole millisecond, as a sensor's microseconds would look.
    ("s", False): 50,
    ("s", True): 10_000,
    ("us", False): 50_000,
    ("us", True): 50_000,
}
_ROWS_TO_JUDGE = 100
_LONG_S, _PAUSE_S = 100, 10


def named_time_unit(name: str) -> TimeUnit | None:
    """The unit in a name such as `Time (ms)` or `t_us`."""
    return next((unit for unit, words in _TIME_WORDS.items() if name_words(name) & words), None)


def gyro_time_unit(name: str, times: Column) -> TimeUnit:
    """The unit in which a gyro's first times give a usual sample rate. Its name must not give another."""
    lag = max(1, len(times) // 4)  # several samples may share one coarse timestamp
    step, named = float(np.median(times[lag:] - times[:-lag])) / lag, named_time_unit(name)
    for unit in [named] if named else _PER_SECOND:
        if _GYRO_RATES[0] * step <= _PER_SECOND[unit] <= _GYRO_RATES[1] * step:
            return unit
    raise FormatError(
        f"its times step by {step:g}, which is not 20 to 8000 samples a second in "
        f"{named or 's, ms, us or ns'}; check imu_columns"
    )


def event_time_unit(
    sample: Column, times: Iterable[Column], pixels: float, expected: TimeUnit | None
) -> TimeUnit:
    """Whole numbers are microseconds and fractions are seconds. If that is hard to believe, ask.

    `sample` is the start of the column, and `times` all of it, which is read only as far as is needed.
    `pixels` is the area that the events cover, and `expected` the unit of the file's layout, if it has one.
    """
    first = sample[np.isfinite(sample)].astype(np.float64)
    typical = abs(float(np.median(first))) if len(first) else 0
    for unix_unit in ("ns", "us"):
        if typical > _PER_SECOND[unix_unit] * 1e8:  # no device has been on for three years
            return unix_unit
    unit: TimeUnit = "s" if (first % 1).any() else "us"
    if len(first) < _ROWS_TO_JUDGE:
        return unit
    check_precision(sample, unit)

    per_second, is_expected = _PER_SECOND[unit], unit == expected
    early, late = np.percentile(first, (10, 90))
    rate = 0.8 * len(first) * per_second / (late - early) if late > early else math.inf
    fastest = max(_FASTEST_EVENTS, _FASTEST_PER_PIXEL * pixels)
    on_whole_ms = _on_whole_ms(first, sample.dtype, unit)
    if _UNIX_S[0] < typical / _PER_SECOND["ms"] < _UNIX_S[1] and (not is_expected or rate > fastest):
        doubted = True
    elif rate > fastest:
        doubted = _stays_fast(times, fastest / per_second * (_MARGIN_IF_EXPECTED if is_expected else 1))
    elif rate >= _SLOWEST_EVENTS[unit, on_whole_ms]:
        doubted = False
    elif unit == "s":
        doubted = not is_expected
    else:
        doubted = _may_be_nanoseconds(first, times, on_whole_ms, is_expected)
    if doubted:
        raise FormatError(
            f"times such as {late:.13g} may not be {'seconds' if unit == 's' else 'microseconds'}; "
            "set --time-unit to s, ms, us or ns"
        )
    return unit


def check_precision(sample: Column, unit: TimeUnit) -> None:
    """Refuse times that were rounded away by being stored as narrow floats."""
    if sample.dtype.kind != "f" or not len(first := sample[np.isfinite(sample)]):
        return
    typical = np.sort(np.abs(first))[len(first) // 2]
    step = float(np.spacing(typical)) if typical < np.finfo(first.dtype).max else math.inf
    has_collapsed = step > 1 and len(first) >= _ROWS_TO_JUDGE and len(np.unique(first)) <= 2
    if has_collapsed or step / _PER_SECOND[unit] > 0.01:
        raise FormatError(
            f"its times are lost: near {typical:.6g}, a {first.dtype.name} moves in steps of {step:g}; "
            "export them again as integers or float64"
        )


def _on_whole_ms(times: Column, stored_as: np.dtype[Any], unit: TimeUnit) -> bool:
    if unit == "us":
        return not (times % 1000).any()
    steps_ms = np.diff(times) * 1000  # the times themselves may have drifted, as a simulator adds steps up
    rounding_ms = max(2000 * float(np.finfo(stored_as).eps) * float(np.median(np.abs(times))), 1e-4)
    return bool((np.abs(steps_ms - steps_ms.round()) <= rounding_ms).mean() > 0.99)


def _stays_fast(times: Iterable[Column], most_per_tick: float) -> bool:
    """Whether the rush lasts for a million events. A burst passes, as does one frame with a single time."""
    count, low, high = 0, math.inf, -math.inf
    for part in times:
        if len(part):
            count, low, high = count + len(part), min(low, float(part.min())), max(high, float(part.max()))
        if count > 1_000_000:
            break
    return count > most_per_tick * (high - low) > 0


def _may_be_nanoseconds(first: Column, times: Iterable[Column], on_whole_ms: bool, is_expected: bool) -> bool:
    """Slow microseconds may also be a quiet scene, or a script's frames, which come regularly."""
    if on_whole_ms:
        stamps, events_per_stamp = np.unique(first, return_counts=True)
        if len(np.unique(np.diff(stamps))) >= 10:
            return True
        is_expected = is_expected and len(np.unique(events_per_stamp)) < 5
    return not is_expected and _stays_slow(times)


def _stays_slow(times: Iterable[Column]) -> bool:
    """Whether, as microseconds, they would trickle for a long time. Pauses and wild times do not count."""
    count, elapsed_s, previous = 0, 0.0, np.empty(0)
    for part in times:
        joined = np.concatenate([previous, part[np.isfinite(part)]])
        steps_s = np.diff(joined / 1e6)
        count, previous = count + len(part), joined[-1:]
        elapsed_s += steps_s[np.abs(steps_s) < _PAUSE_S].sum()
        if count >= SAMPLE_ROWS and count > _SLOWEST_EVENTS["us", False] * elapsed_s:
            return False
        if elapsed_s > _LONG_S:
            return True
    return False


def microseconds_in(unit: TimeUnit) -> float:
    return 1e6 / _PER_SECOND[unit]


def to_microseconds(times: Column, unit: TimeUnit) -> NDArray[np.int64]:
    """Times must be in range: see `count_times`. The result may be `times` itself."""
    if times.dtype.kind == "f":
        return np.rint(times.astype(np.float64, copy=False) * microseconds_in(unit)).astype(np.int64)
    whole = times.astype(np.int64, copy=False)
    if unit == "us":
        return whole
    return (whole + 500) // 1000 if unit == "ns" else whole * (10**6 // _PER_SECOND[unit])


def count_times(times: Column, unit: TimeUnit) -> int:
    """How many come before the first that is not a number or is out of range."""
    limit = min(_MAX_TIME_US / 1e6 * _PER_SECOND[unit], 2.0**63 - 2048)
    if not len(times) or (-limit < float(times.min()) and float(times.max()) < limit):
        return len(times)
    return int((np.abs(times.astype(np.float64)) < limit).argmin())


_DEGREE = math.pi / 180
# How a gyro's unit is spelled, and its size in rad/s. The first match wins; None is one that cannot be used.
_GYRO_UNITS = {
    r"(/|\bper) *(h|hr|hour|ms)\b|\b(dph|rps|lsb|counts?)\b": None,
    r"\brpm\b|\brev\w* */ *min": math.tau / 60,
    r"(/|\bper) *min": None,
    r"\brev\w* *(/|per) *s": math.tau,
    r"\b(m|milli ?)(dps|deg|°)": _DEGREE / 1000,
    r"\b(m|milli ?)rad": 1e-3,
    r"\b(deg|dps|grad|d *(/|per)? *s(ec)?\b)|[°º˚\ufffd]|\bo */ *s": _DEGREE,  # U+FFFD was Latin-1's °
    r"\brad|\b(1|r) */ *s": 1.0,
    r"/": None,
}
_UNIT_IN_A_SENTENCE = re.compile(
    r"\b(m?dps|(m?deg[a-z]*|m?rad[a-z]*|d)\W*(/|per)\W*s(ec|\b))|\b(deg|rad) s\W*1|[°º\ufffd] */ *s",
    re.IGNORECASE,
)


def gyro_scales(units: list[str], remarks: str) -> list[float]:
    """Rad/s for one unit of each axis: by what follows its name, or the other axes', or the `remarks`."""
    scales = [_gyro_scale(unit) for unit in units]
    known = {scale for scale in scales if scale} or {
        _gyro_scale(match[0]) or 1.0 for match in _UNIT_IN_A_SENTENCE.finditer(remarks)
    }
    if len(known) > 1 and not all(scales):
        raise FormatError("its header gives the gyro several units; set imu_gyro_unit")
    return [scale or max(known, default=1.0) for scale in scales]


def _gyro_scale(unit: str) -> float | None:
    for spelling, scale in _GYRO_UNITS.items():
        if re.search(spelling, unit.lower().replace("_", " ")):
            if scale is None:
                raise FormatError(
                    f"its gyro's unit, {unit.strip(' _()[]')!r}, is not known; "
                    "if it is rad/s or deg/s, set imu_gyro_unit"
                )
            return scale
    return None
