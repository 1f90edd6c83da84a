"""Estimates how many events dv-processing has dropped, which it does not tell."""

import sys
from typing import Any

import numpy as np


class OverflowEstimator:
    """Judges by the gaps in time that the missing batches leave.

    The SDK's queue holds `capacity` batches and drops its oldest. So the last `capacity` of a read have none
    missing between them, and show the stream's own pace and pauses. Only a longer gap before them is a loss.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._previous: list[Any] = []

    def events_lost(self, batches: "list[Any]") -> int:
        """The events missing before or among `batches`, which are the event arrays of one read, in order."""
        lost = 0
        if len(batches) >= self._capacity and self._previous:  # before the first read, nothing has begun
            before, whole = _filled(batches[: -self._capacity]), _filled(batches[-self._capacity :])
            lost = _events_in_gaps(self._previous + before + whole[:1], whole)
        self._previous = _filled(batches)[-1:] or self._previous
        if lost:
            print("[DV][WARNING] its buffer overflowed; the events lost are an estimate", file=sys.stderr)
        return lost


def _filled(batches: "list[Any]") -> "list[Any]":
    return [batch for batch in batches if len(batch)]


def _events_in_gaps(batches: "list[Any]", whole: "list[Any]") -> int:
    usual_us, steps_us = _steps_us(whole), _steps_us(batches)
    if usual_us.sum() <= 0:
        return 0
    missing = steps_us[steps_us > 1.5 * usual_us.max()] / usual_us.mean() - 1
    return round(float(missing.sum()) * sum(map(len, whole)) / len(whole))


def _steps_us(batches: "list[Any]") -> Any:
    return np.diff([batch["timestamp"][0] for batch in batches])
