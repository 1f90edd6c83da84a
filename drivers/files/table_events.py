"""Turns a table's columns into events."""

from collections.abc import Sequence

import numpy as np

from ..packets import Events, make_events
from .columns import Column
from .event_words import OFF_SENSOR
from .recording import count_leading
from .settings import TimeUnit
from .time_units import is_time, to_microseconds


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
