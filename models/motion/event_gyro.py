"""The camera's rotation from its events alone, for as long as they leave no doubt of it."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike

from evlive.drivers.packets import Events, ImuSamples, join_imu, make_events, make_imu
from evlive.drivers.windows import Window

from .background import Support, measure_support, quietest_part, shows_edges
from .event_sample import RecentEvents, thin
from .optics import Optics
from .stabilizer import Stabilizer
from .turn_fit import fit_turn
from .turn_tracker import TurnTracker

_PIECE_US = 45_000
"""A longer window is taken in pieces."""
_SPAN_US = (33_000, 250_000)
"""The shortest and the longest stretch of the past that is searched or judged."""
_SEARCHED_EVENTS = 6000
"""A search reaches back this many events, within those limits."""
_FITTED_EVENTS, _SLOW_EVENTS, _KEPT_EVENTS = 9000, 30_000, 80_000
_JUDGED_TRAVEL_PER_SIDE = 1 / 40
_JUDGING_US = 24_000
_OPEN_AXIS_US = 500_000
"""How long an axis that the edges did not show is held at zero, before it is looked at again."""

# Support is in standard errors: see `background.Support`.
_SUPPORT_TO_START, _SHARE_TO_START = 3.0, 0.04
_SUPPORT_TO_GO_ON = 2.0
_SUPPORT_BEYOND_DOUBT = 8.0
_GRACE_US = 400_000
"""How long a turn is still followed while one side of the view is blank, or taken up by a person."""
_SUPPORT_OF_A_MOVER = 12.0
"""This much over the whole view, with a part of it left out, is something that moves by itself."""
_WARINESS_STEP, _MAX_WARINESS, _WARINESS_MEMORY_US = 2.0, 7.0, 3_000_000

_LEAST_EVENTS_IN_A_PART, _LEAST_SHARE_IN_A_PART = 60, 0.02
_WAIT_US = (12_000, 1_000_000)
_WAIT_GROWTH = 1.5
_LOOKING_US = 12_000
_SURGE = 1.6
_NEVER_US = 2**62
_NO_RATES = make_imu()


class EventGyro:
    """Searches for a turn, follows it, and keeps asking whether the whole view bears it out.

    Each search that fails lengthens the wait for the next, up to a second, unless the quietest part of the
    view grows busier, as it does when the camera starts to turn. So a still camera costs little. And while
    searches keep finding something that moves by itself, a turn needs more support to be believed.
    """

    def __init__(self, optics: Optics) -> None:
        self._optics, self._recent = optics, RecentEvents(_KEPT_EVENTS)
        self._trial = Stabilizer.sharing(optics)
        self.reset()

    def reset(self) -> None:
        """Start over on a new clock."""
        self._recent.clear()
        self._first_us = _NEVER_US
        self.stand_by()

    def stand_by(self) -> None:
        """Stop following, and be ready to search at once."""
        self._tracker: TurnTracker | None = None
        self._rates = _NO_RATES
        self._found_us = self._judged_us = self._sure_us = self._looked_us = self._searched_us = -_NEVER_US
        self._wait_us, self._quietest_hz, self._wariness, self._searches = 0.0, 0.0, 0.0, 0

    def observe(self, window: Window) -> None:
        """Take every window's events, also while standing by."""
        self._first_us = min(self._first_us, window.start_us)
        self._recent.add(window)

    def follow(self, window: Window, guess_rad_s: ArrayLike = 0.0) -> ImuSamples | None:
        """Rates from the start of the window just observed to its end, or None if the events show no turn."""
        span_us = window.end_us - window.start_us
        count = max(1, math.ceil(span_us / _PIECE_US))
        pieces = list(itertools.pairwise(window.start_us + span_us * i // count for i in range(count + 1)))
        found = [self._advance(start_us, end_us, guess_rad_s) for start_us, end_us in pieces]
        if all(rates is None for rates in found):
            return None
        return join_imu(
            [make_imu(piece) if rates is None else rates for piece, rates in zip(pieces, found, strict=True)]
        )

    def second_opinion(self, end_us: int) -> ImuSamples | None:
        """The rates that a search finds up to this time, if the whole view bears them out."""
        start_us, events = self._span_to_search(end_us, end_us)
        if not self._fills_view(events):
            return None
        _, rates = find_rates(events, self._optics, start_us, end_us)
        return rates if _lead(self._support(events, rates)) >= 0 else None

    def warm_up(self) -> None:
        """Compile the kernels, and forget what was seen."""
        events = make_events(np.arange(_SEARCHED_EVENTS), 0, 0, 0)
        self.observe(Window(0, 0, _SPAN_US[0], events, make_imu()))
        self._fills_view(self._recent.between(0, _SPAN_US[0]))
        self._support(events, find_rates(events, self._optics, 0, _SPAN_US[0])[1])
        self.reset()

    def _advance(self, start_us: int, end_us: int, guess_rad_s: ArrayLike) -> ImuSamples | None:
        if self._tracker:
            new = self._tracker.follow(self._recent.between(start_us, end_us), end_us)
            self._rates = join_imu([_since(self._rates, end_us - _SPAN_US[1]), new])
            if end_us - self._judged_us >= _JUDGING_US and not self._holds(self._tracker, end_us):
                self._searches = int(self._tracker.has_open_axis)  # such a scene needs the slow search
                self._tracker, self._wait_us = None, 0.0
        if not self._tracker and end_us - self._looked_us >= _LOOKING_US:
            self._look(start_us, end_us, guess_rad_s)
        return _since(self._rates, start_us) if self._tracker else None

    def _holds(self, tracker: TurnTracker, end_us: int) -> bool:
        """Judge the past as far back as the image takes to move a few pixels."""
        self._judged_us, t_us, optics = end_us, self._rates["t"], self._optics
        if tracker.has_open_axis and end_us - self._found_us > _OPEN_AXIS_US:
            return False
        side_px = max(optics.width, optics.height)
        speeds_px_s = np.abs(
            self._rates["gyro"][1:] * (optics.lens.fy_px, optics.lens.fx_px, side_px / 3)
        ).max(axis=1)
        travel_px = np.cumsum((speeds_px_s * np.diff(t_us))[::-1]) / 1e6
        steps = min(int(np.searchsorted(travel_px, _JUDGED_TRAVEL_PER_SIDE * side_px)) + 1, len(travel_px))
        start_us = max(int(t_us[0]), min(int(t_us[-1 - steps]), end_us - _SPAN_US[0]))
        support = self._support(self._recent.between(start_us, end_us), _since(self._rates, start_us))
        if support.everywhere >= _SUPPORT_BEYOND_DOUBT:
            self._sure_us = end_us
        excused = support.mostly >= 2 * _SUPPORT_TO_GO_ON and end_us - self._sure_us <= _GRACE_US
        return excused or support.everywhere >= _SUPPORT_TO_GO_ON

    def _look(self, piece_start_us: int, end_us: int, guess_rad_s: ArrayLike) -> None:
        """Search if there are events all over the view, and the wait is over or they have surged."""
        self._looked_us, waited_us = end_us, end_us - self._searched_us
        start_us, events = self._span_to_search(piece_start_us, end_us)
        quietest_hz = self._fills_view(events) / max(end_us - start_us, _SPAN_US[0]) * 1e6
        if not quietest_hz or (waited_us < self._wait_us and quietest_hz < _SURGE * self._quietest_hz):
            return
        self._searched_us, self._searches = end_us, self._searches + 1
        self._quietest_hz = max(quietest_hz, 0.8 * self._quietest_hz)
        self._wariness *= math.exp(-waited_us / _WARINESS_MEMORY_US)
        has_edges = shows_edges(events, self._optics.width, self._optics.height)
        growth = self._search(events, start_us, end_us, guess_rad_s) if has_edges else _WAIT_GROWTH
        self._wait_us = min(max(growth * self._wait_us, _WAIT_US[0]), _WAIT_US[1])

    def _search(self, events: Events, start_us: int, end_us: int, guess_rad_s: ArrayLike) -> float:
        """Start to follow a turn if one is found. Returns the factor by which the wait should grow."""
        if slow := self._searches % 2 == 0:  # a slow turn, or a soft scene, shows only over a longer time
            start_us = max(self._first_us, end_us - min(_SPAN_US[1], 4 * (end_us - start_us)))
            events = thin(self._recent.between(start_us, end_us), _SLOW_EVENTS)
        tracker, rates = find_rates(events, self._optics, start_us, end_us, guess_rad_s, steady=slow)
        support = self._support(events, rates)
        if _lead(support) >= self._wariness:
            self._tracker, self._rates, self._found_us, self._judged_us = tracker, rates, end_us, end_us
            return 0
        if _lead(support) >= 0:
            self._wariness = max(0.0, self._wariness - _WARINESS_STEP / 4)
            return 1
        is_mover = support.anywhere > _SUPPORT_OF_A_MOVER and support.everywhere < _SUPPORT_TO_GO_ON
        if is_mover and end_us - self._sure_us > _GRACE_US:  # and not just a lull in a shake
            self._wariness = min(self._wariness + _WARINESS_STEP, _MAX_WARINESS)
        # If the longest span shows nothing, more of the same will not either.
        hopeless = end_us - start_us >= _SPAN_US[1] and support.everywhere < 1
        return _WAIT_GROWTH**3 if hopeless else _WAIT_GROWTH

    def _span_to_search(self, latest_start_us: int, end_us: int) -> tuple[int, Events]:
        start_us = max(self._first_us, end_us - _SPAN_US[1])
        events = self._recent.between(start_us, end_us)
        if len(events) > _SEARCHED_EVENTS:
            start_us = max(
                start_us, min(int(events["t"][-_SEARCHED_EVENTS]), latest_start_us, end_us - _SPAN_US[0])
            )
        return start_us, self._recent.between(start_us, end_us)

    def _fills_view(self, events: Events) -> float:
        """The events in the quietest part of the view, or zero if they are too few for a turn."""
        count = quietest_part(events, self._optics.width, self._optics.height)
        return count if count >= max(_LEAST_EVENTS_IN_A_PART, _LEAST_SHARE_IN_A_PART * len(events)) else 0.0

    def _support(self, events: Events, rates: ImuSamples) -> Support:
        self._trial.replace_rates(rates)
        return measure_support(events, self._trial)


def find_rates(
    events: Events,
    optics: Optics,
    start_us: int,
    end_us: int,
    guess_rad_s: ArrayLike = 0.0,
    *,
    steady: bool = False,
) -> tuple[TurnTracker, ImuSamples]:
    """The rates over a span of whatever fills most of the view, and a tracker to go on from its end.

    One turn is fitted to the first events, or to all if it is `steady`, and the rest are tracked.
    """
    first = events if steady else events[:_FITTED_EVENTS]
    turn = fit_turn(first, optics, start_us, int(first["t"][-1]) + 1, guess_rad_s)
    tracker = TurnTracker(optics, turn)
    ends_us = range(end_us, start_us, -_SPAN_US[0])[::-1]
    pieces = np.split(events, np.searchsorted(events["t"], ends_us[:-1]))
    return tracker, join_imu(list(map(tracker.follow, pieces, ends_us)))


def _lead(support: Support) -> float:
    """How far a turn passes the mark. Where much moves, a little must not pass for the rest of the view."""
    return support.everywhere - _SUPPORT_TO_START - _SHARE_TO_START * max(0.0, support.anywhere)


def _since(rates: ImuSamples, start_us: int) -> ImuSamples:
    """A copy that starts at this time, if they reach back so far."""
    first = max(0, int(np.searchsorted(rates["t"], start_us, side="right")) - 1)
    later = join_imu([rates[first:]])
    later["t"][0] = max(later["t"][0], start_us)
    return later
