"""Refuses tables whose rows are not in the order of their times. Played, they would keep starting over."""

from collections.abc import Iterable

import numpy as np

from ..source import MAX_SIDE_PX
from ..timeline import CLOCK_RESTART_US, LEAP_US
from .columns import Column, is_rare
from .errors import FormatError
from .time_units import ROWS_TO_JUDGE_TIMES


def check_not_shuffled(times_us: Column) -> None:
    """Raise a `FormatError` if these first times keep falling. Within a frame, a simulator's may."""
    steps_us = np.diff(times_us[np.isfinite(times_us)])
    if len(steps_us) >= ROWS_TO_JUDGE_TIMES and not is_rare(steps_us < -CLOCK_RESTART_US):
        raise FormatError("its events are not in the order of their times; sort them, or check --columns")


def check_not_grouped(name: str, chunks: Iterable[tuple[Column, Column]]) -> None:
    """Raise a `FormatError` if the rows are sorted by another column first, and by time only within that.

    Args:
        name: What the other column holds, for the message.
        chunks: The times in microseconds and the other column. They are read only for as long as that
            column is sorted, which in most tables is a few rows.
    """
    rows, direction, ends_sorted = 0, 0.0, True
    last: Column = np.empty((2, 0))
    falls_us: list[float] = []
    for chunk in chunks:
        joined = np.hstack([last, np.array(chunk, np.float64)])
        time_steps_us, steps = np.diff(joined)
        changes = np.flatnonzero(steps)
        direction = direction or (np.sign(steps[changes[0]]) if len(changes) else 0.0)
        unsorted = changes[np.sign(steps[changes]) != direction]
        end = unsorted[0] if len(unsorted) else len(steps)
        falls_us += (-time_steps_us[changes[changes < end]]).tolist()
        rows, last = rows + end, joined[:, -1:]
        if len(unsorted) or len(falls_us) > MAX_SIDE_PX:
            ends_sorted = False
            break
    # If the groups repeat, as frames of a simulator do, a fall within one frame is no fault.
    tolerated_us = LEAP_US if ends_sorted else CLOCK_RESTART_US
    if rows >= ROWS_TO_JUDGE_TIMES and falls_us and np.median(falls_us) > tolerated_us:
        raise FormatError(f"its rows are grouped by {name}, so that time keeps going back; sort them by time")
