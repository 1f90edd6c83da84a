"""Works out which column of a table is which and what its times count, or says which option would."""

import logging
import re
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..packets import Events, make_events
from .recording import OFF_SENSOR, FormatError
from .settings import FileSettings, TimeUnit

logger = logging.getLogger(__name__)

Column: TypeAlias = NDArray[Any]

SAMPLE_ROWS = 20_000
"""How many leading rows the inferences look at."""

_ROLE_WORDS = {
    "t": {"t", "ts", "time", "times", "timestamp", "timestamps", "stamp"},
    "x": {"x", "xs", "col", "column"},
    "y": {"y", "ys", "row"},
    "p": {"p", "ps", "pol", "pols", "polarity", "polarities", "on", "sign"},
}
_UNIT_WORDS: dict[TimeUnit, set[str]] = {
    "ms": {"ms", "msec", "milli", "millis", "millisecond", "milliseconds"},
    "us": {"us", "\N{GREEK SMALL LETTER MU}s", "usec", "micro", "micros", "microsecond", "microseconds"},
    "ns": {"ns", "nsec", "nano", "nanos", "nanosecond", "nanoseconds"},
    "s": {"s", "sec", "secs", "second", "seconds"},  # last, because of `micro-seconds`
}
_NS_PER_UNIT = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
_MAX_TIME_US = 1 << 62
_MOST_EVENTS_PER_S = 200e6


def _words(name: str) -> set[str]:
    """A byte that was not UTF-8 counts as a letter, or Latin-1's `µs` would be `s`."""
    return set(re.findall(r"(?:[^\W\d_]|\ufffd)+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()))


def find_roles(names: Sequence[str]) -> list[int] | None:
    """The places of t, x, y and p among names such as `Time (s)` or `x_px`, if each is there once."""
    places = []
    for role_words in _ROLE_WORDS.values():
        exact = [place for place, name in enumerate(names) if name.strip().casefold() in role_words]
        matches = exact or [place for place, name in enumerate(names) if _words(name) & role_words]
        if len(matches) != 1:
            return None
        places += matches
    return places if len(set(places)) == 4 else None


def choose_columns(names: Sequence[str], count: int, settings: FileSettings) -> list[int] | None:
    """The places of t, x, y and p, if the user or the names give them."""
    if settings.columns is None:
        return find_roles(names)
    roles = settings.columns.split(",")
    if len(roles) > count:
        raise FormatError(f"--columns names {len(roles)} columns, but it has {count}")
    return [roles.index(role) for role in "txyp"]


def infer_columns(sample: Sequence[Column], names: Sequence[str], file_name: str) -> list[int]:
    """Time rises, polarity has two values, and x comes before y unless a name says otherwise."""
    if len(sample) != 4:
        raise FormatError(
            f"it has {len(sample)} columns, not named t, x, y and p; name them, as in --columns t,x,y,p"
        )
    values = [column.astype(np.float64) for column in sample]
    polarities = [place for place in range(4) if np.isin(values[place], (-1, 0, 1)).all()]
    rising = [place for place in range(4) if (np.diff(values[place]) < 0).sum() <= len(values[place]) // 20]
    times = [place for place in rising if place not in polarities]
    if len(times) > 1:  # a few rows: pixels are small whole numbers
        times = [
            place for place in times if (values[place] % 1).any() or values[place].max() > OFF_SENSOR >> 4
        ]
    if len(times) != 1 or len(polarities) != 1:
        raise FormatError("the order of its columns is ambiguous; give it, as in --columns t,x,y,p")
    x, y = (place for place in range(4) if place not in times + polarities)
    if _words(names[x]) & _ROLE_WORDS["y"] or _words(names[y]) & _ROLE_WORDS["x"]:
        x, y = y, x
    places = [times[0], x, y, polarities[0]]
    order = ",".join("txyp"[places.index(place)] for place in range(4))
    logger.warning(
        "%s does not name all its columns; they look like %s (--columns sets them)", file_name, order
    )
    return places


def choose_time_unit(name: str, sample: Column, settings: FileSettings) -> TimeUnit:
    """Whole numbers are microseconds and fractions are seconds, unless that would be absurd."""
    named = [unit for unit, unit_words in _UNIT_WORDS.items() if _words(name) & unit_words]
    times = sample[np.isfinite(sample)].astype(np.float64)
    if named == ["s"] and not settings.time_unit and len(times) >= 100 and not (times % 1).any():
        raise FormatError(f"its {name!r} has no fractions; add them to it, or set --time-unit")
    if unit := settings.time_unit or next(iter(named), None):
        return unit
    typical = np.abs(np.median(times)) if len(times) else 0
    if typical > 1e17:
        return "ns"  # Unix time
    unit = "us" if typical > 1e14 or not (times % 1).any() else "s"
    is_stated = bool(name) and sample.dtype.kind in "iu"  # as in the vendors' layouts, and evlive's own
    if len(times) >= 100 and not is_stated:
        early, late = np.percentile(times, (10, 90))
        events_per_s = 0.8 * len(times) / max((late - early) * _NS_PER_UNIT[unit] / 1e9, 1e-9)
        if _looks_like_other_unit(times, sample.dtype, unit, events_per_s) and late > early:
            raise FormatError(
                f"times such as {late:.13g} may not be {'seconds' if unit == 's' else 'microseconds'}; "
                "set --time-unit to s, ms, us or ns"
            )
    return unit


def _looks_like_other_unit(
    times: Column, stored_as: np.dtype[Any], unit: TimeUnit, events_per_s: float
) -> bool:
    """Sensors count microseconds, which have three decimals in ms and end in three zeros in ns."""
    if unit == "us":
        is_unix_ms = 1.3e12 < times[0] < 2.2e12
        is_ns = events_per_s < 500 and not (times % 1000).any() and len(np.unique(np.diff(times))) > 2
        return bool(events_per_s > _MOST_EVENTS_PER_S or is_unix_ms or is_ns)
    rounding = np.maximum(np.spacing(np.abs(times).astype(stored_as)) / 2, 4e-7)
    three_decimals = (np.abs(times - times.round(3)) <= rounding).all()
    return bool(events_per_s < (10_000 if three_decimals else 50))


def to_microseconds(times: Column, unit: TimeUnit) -> NDArray[np.int64]:
    """Times must be in range: see `is_time`."""
    if times.dtype.kind == "f":
        return np.rint(times.astype(np.float64) * (_NS_PER_UNIT[unit] / 1000)).astype(np.int64)
    whole = times.astype(np.int64)
    return (whole + 500) // 1000 if unit == "ns" else whole * (_NS_PER_UNIT[unit] // 1000)


def count_leading(is_good: NDArray[np.bool_]) -> int:
    return len(is_good) if is_good.all() else int(is_good.argmin())


def is_time(times: Column, unit: TimeUnit) -> NDArray[np.bool_]:
    return np.abs(times.astype(np.float64)) < _MAX_TIME_US * 1000.0 / _NS_PER_UNIT[unit]


def events_from_columns(columns: Sequence[Column], unit: TimeUnit) -> Events:
    """The events of columns t, x, y and p, up to the first row whose time or polarity is impossible."""
    t, x, y, p = columns
    count = count_leading(is_time(t, unit) & ((p == 1) | (p == 0) | (p == -1) | (p == 255)))
    # 255 is -1 in an unsigned column.
    return make_events(
        to_microseconds(t[:count], unit), _to_pixels(x[:count]), _to_pixels(y[:count]), p[:count] == 1
    )


def _to_pixels(values: Column) -> Column:
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return values
    pixels = np.rint(values.astype(np.float64))
    return np.where((pixels >= 0) & (pixels < OFF_SENSOR), pixels, OFF_SENSOR)
