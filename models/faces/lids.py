"""Follows how open a face's eyes are, and tells when they have blinked."""

import math
from collections import deque

from .result import Blink

_SURE_ERROR, _MOST_ERROR = 0.15, 0.35
_SURE_MEMORY_S, _UNSURE_MEMORY_S = 0.004, 0.3
_MOST_UNSURE_S = 1.0
_SHUT, _SHUT_MEMORY_S, _STIRRED_US = 0.3, 1.0, 150_000
"""Shut eyes on a moving head can look open for a moment. Eyes that do open are seen to move their lids."""
_MOVING_PER_S, _MOVING_US = 4.0, 20_000
_SHUT_SHARE, _REOPENED_SHARE, _MOVED_SHARE = 0.5, 0.7, 0.9  # of the opening before the blink
_LEAST_OPENING = 0.5
_USUAL_CLOSING_US, _LONGEST_CLOSING_US = 140_000, 300_000
_BLINK_RANGE_US = (80_000, 800_000)  # real lids take 100 ms and more


class Lids:
    """A blink is a quick closing of both eyes, and their opening again. Eyes that stay shut are none."""

    def __init__(self) -> None:
        self.opening: tuple[float, float] | None = None
        """Each eye's, from 0 to 1; None until it has been told."""
        self.blinks = 0
        self.last_blink: Blink | None = None
        self.moving_until_us = 0
        self._lately: deque[tuple[int, float]] = deque()  # the wider eye's opening, by time
        self._closed: tuple[int, float] | None = None  # since when, and from what opening
        self._read_us, self._stirred_us, self._unsure_s = 0, 0, 0.0

    def lose_sight(self) -> None:
        """The eyes cannot be seen, so whatever they were doing is no blink."""
        self.opening = self._closed = None
        self._lately.clear()

    def read(self, opening: tuple[float, float], error: float, t_us: int, *, moving: bool) -> None:
        """Take the model's reading, its likely error, and whether it saw the lids move."""
        self._stirred_us = t_us if moving else self._stirred_us
        # The eyes were as they were until the new events came.
        dt_s, self._read_us = min((t_us - self._read_us) / 1e6, 1 / 30), t_us
        self._unsure_s = self._unsure_s + dt_s if error > _MOST_ERROR else 0.0
        if self._unsure_s > _MOST_UNSURE_S:
            self.lose_sight()
        if self._unsure_s:
            return
        self.opening = self.opening or opening
        doubt = max((error - _SURE_ERROR) / (_MOST_ERROR - _SURE_ERROR), 0.0)
        memory_s = _SURE_MEMORY_S * (_UNSURE_MEMORY_S / _SURE_MEMORY_S) ** doubt
        if max(self.opening) < _SHUT < max(opening) and t_us - self._stirred_us > _STIRRED_US:
            memory_s = _SHUT_MEMORY_S
        (left, right), gain = self.opening, -math.expm1(-dt_s / memory_s)
        self.opening = left + gain * (opening[0] - left), right + gain * (opening[1] - right)
        before, now = max(left, right), max(self.opening)
        if moving and abs(now - before) > _MOVING_PER_S * dt_s:
            self.moving_until_us = t_us + _MOVING_US
        self._lately.append((t_us - round(dt_s * 1e6), before))
        while t_us - self._lately[0][0] > _LONGEST_CLOSING_US:
            self._lately.popleft()
        self._look_for_blink(now, t_us)

    def _look_for_blink(self, now: float, t_us: int) -> None:
        if self._closed and t_us - self._closed[0] > _BLINK_RANGE_US[1]:
            self._closed = None
        if self._closed is None:
            widest = max(opening for _, opening in self._lately)
            if widest >= _LEAST_OPENING and now < _SHUT_SHARE * widest:
                self._closed = self._start_of_closing(t_us), widest
        elif now >= _REOPENED_SHARE * self._closed[1]:
            start_us, self._closed = self._closed[0], None
            self._lately.clear()
            if t_us - start_us >= _BLINK_RANGE_US[0]:
                self.blinks, self.last_blink = self.blinks + 1, Blink(start_us, t_us - start_us)

    def _start_of_closing(self, t_us: int) -> int:
        """The lids may have drooped a little, some time before."""
        recent = [(at_us, opening) for at_us, opening in self._lately if t_us - at_us <= _USUAL_CLOSING_US]
        widest = max(opening for _, opening in recent)
        return max(at_us for at_us, opening in recent if opening >= _MOVED_SHARE * widest)
