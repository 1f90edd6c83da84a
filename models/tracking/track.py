"""One thing over time, and the states that it goes through.

| From                | To        | When                                                                |
|---------------------|-----------|---------------------------------------------------------------------|
|                     | CANDIDATE | A sighting matches no track.                                        |
| CANDIDATE           | SEEN      | It is surely seen for `probation_s`, in new events that are no sweep. |
| CANDIDATE           | ENDED     | Its score falls, or no new events show it for `doubt_s`.            |
| SEEN                | HELD      | A look finds no new events, or too few to judge by.                 |
| SEEN, HELD          | MISSED    | Its box is busy, and it is not sighted.                             |
| SEEN, HELD, MISSED  | SWEPT     | Its box has changed, and not by its own movement.                   |
| HELD, MISSED, SWEPT | SEEN      | New events show it, and its box is no longer swept.                 |
| MISSED              | HELD      | Its box falls quiet, unchanged.                                     |
| MISSED, SWEPT       | LOST      | That has lasted for `doubt_s`.                                      |
| any with an id      | LOST      | Nobody looks at its new events for `unwatched_s`.                   |
| LOST                | SEEN      | It is sighted just as the change in its box is undone.              |
| LOST                | ENDED     | A candidate takes over its id, or `remember_s` has passed.          |
| HELD                | ENDED     | `hold_s` has passed; `unproven_hold_s` if it is not proven.         |
| any                 | ENDED     | It leaves the image, or is a part of another thing.                 |
"""

import enum
import math
from dataclasses import dataclass
from typing import Generic, TypeVar

from evlive.drivers.packets import Events
from evlive.drivers.windows import Window

from ..motion import Remap
from .activity import Activity
from .background import Background
from .boxes import Box, center, iou, moved
from .parameters import TrackerParameters

Detail = TypeVar("Detail")

_LOOKALIKE_LOG_ODDS = 0.3  # above those of `sure_score`
_VELOCITY_MEMORY_S = 0.15


class State(enum.Enum):
    CANDIDATE = "sighted, and without an id yet"
    SEEN = "shown by new events"
    HELD = "at rest where it was last seen"
    MISSED = "not to be seen, though things move in its box"
    SWEPT = "something else seems to have passed over it"
    LOST = "no longer reported; its id is remembered"
    ENDED = "forgotten"


@dataclass(frozen=True, slots=True)
class Sighting(Generic[Detail]):
    """What a model found in a picture of the events."""

    box: Box
    score: float
    detail: Detail
    """Whatever else was measured, such as landmarks."""
    events: float = 0.0
    """How many events, old and new, the picture holds in the box. 0 if its memory is short."""
    negative: bool = False
    """The picture looks like the thing's negative. That moves a track, but confirms and explains nothing."""


class Track(Generic[Detail]):
    """Positions are on the virtual camera's canvas."""

    def __init__(self, sighting: Sighting[Detail], t_us: int) -> None:
        self.state = State.CANDIDATE
        self.id: int | None = None
        self.box, self.score, self.detail = sighting.box, sighting.score, sighting.detail
        self.first_box = sighting.box
        self.born_us = t_us
        self.t_us = t_us
        """When new events last showed the thing."""
        self.present_us = t_us
        """When it was last taken to be there."""
        self.proven = False
        """It has been seen better than lookalikes are, so it is reported even when it does not show."""
        self.activity = Activity()
        self._events_found_in = sighting.events
        self._explained_box = sighting.box
        self._velocity_px_s = (0.0, 0.0)
        self._looked_us = self._active_us = self._swept_us = t_us
        self._sighted, self._negative = True, sighting.negative
        self._proof_s = self._missed_s = self._busy_s = self._unlooked_s = 0.0

    @property
    def has_new_events(self) -> bool:
        """Whether its box has had any since the last look."""
        return self._active_us > self._looked_us

    @property
    def needs_look(self) -> bool:
        """Whether a look could tell anything. Without new events it only corrects a new track's score."""
        return self._active_us > self._looked_us or not self.proven

    def expected_box(self, t_us: int, horizon_s: float) -> Box:
        """Where it would be if it kept its speed, for `horizon_s` at most."""
        dt_s = min((t_us - self.t_us) / 1e6, horizon_s)
        (left, top, width, height), (across, down) = self.box, self._velocity_px_s
        return left + across * dt_s, top + down * dt_s, width, height

    def move(self, remap: Remap) -> None:
        self.box, self.first_box, self._explained_box = (
            moved(box, remap) for box in (self.box, self.first_box, self._explained_box)
        )

    def watch(
        self, window: Window, events: Events, box: Box, background: Background, parameters: TrackerParameters
    ) -> None:
        """Take in a window's events. `box` is the part of the track's box that is in the image."""
        activity = self.activity
        if activity.watch(events, box, window.duration_s, background.noise_hz, parameters):
            self._active_us = window.end_us
        if background.step_s:
            lost = self.state is State.LOST
            activity.settle(
                box, background, parameters, seen=self._sighted and not (lost or self._negative), lost=lost
            )
        hold_s = parameters.hold_s if self.proven else max(parameters.unproven_hold_s, 3 * window.duration_s)
        neglected = self._unlooked_s > max(parameters.unwatched_s, 3 * window.duration_s)
        if neglected or window.end_us - self.t_us > 1e6 * hold_s:
            self._lose()
        elif self.has_new_events:
            self._unlooked_s += window.duration_s
            self._busy_s += window.duration_s * (activity.rate_hz > parameters.busy_hz)

    def look(
        self, sighting: Sighting[Detail] | None, t_us: int, period_s: float, parameters: TrackerParameters
    ) -> None:
        """Take in what was found in its place, in a picture made at `t_us`, `period_s` after the last."""
        dt_s = min((t_us - self._looked_us) / 1e6, max(period_s, parameters.score_memory_s))
        busy_s, self._busy_s, self._unlooked_s = self._busy_s, 0.0, 0.0
        at_rest = self.proven and not busy_s
        state = State.HELD
        if self.has_new_events:
            self._looked_us = t_us
            # What is left of a fading picture would lead a track astray.
            if sighting and (sighting.score >= parameters.sure_score or not at_rest):
                self._see(sighting, min(t_us, self._active_us), dt_s, parameters)
                state = State.SEEN
            elif not at_rest:
                self._weigh(parameters.seen_score / 2, dt_s, parameters)
                self._missed_s += busy_s if self.proven else dt_s
                self._sighted, state = False, State.MISSED
            elif not sighting:
                self._sighted = False
        elif not self.proven:
            self._score(sighting.score if sighting else parameters.seen_score / 2, period_s, parameters)
        if state is State.HELD:
            self._missed_s = max(0.0, self._missed_s - period_s / 4)
            if t_us - self.t_us > 1e6 * parameters.doubt_s:
                self._velocity_px_s = (0.0, 0.0)
        if self.state is State.CANDIDATE:
            if self.score < parameters.seen_score or t_us - self.t_us > 1e6 * parameters.doubt_s:
                self.state = State.ENDED
        else:
            self._go_on(state, t_us, parameters)

    def deserves_id(self, parameters: TrackerParameters) -> bool:
        """An old imprint can look like the thing, but gets no new events; or only those of a sweep."""
        activity = self.activity
        return (
            self.t_us - self.born_us >= 1e6 * parameters.probation_s
            and self.score >= parameters.sure_score
            and activity.new_events >= parameters.renewed_share * self._events_found_in
            and activity.new_events > 2 * activity.changed_events
            and not (self._negative or self._is_swept(parameters))
        )

    def confirm(self, track_id: int) -> None:
        self.id, self.state, self._swept_us = track_id, State.SEEN, self.t_us

    def succeed(self, other: "Track[Detail]") -> None:
        """Go on as `other`, which had gone missing."""
        assert other.id is not None
        self.confirm(other.id)
        self.born_us, self.first_box, self.proven = other.born_us, other.first_box, other.proven
        self.activity.explain()
        other.state = State.ENDED

    def uncovers(self, lost: "Track[Detail]", t_us: int, parameters: TrackerParameters) -> bool:
        """Whether this candidate is a lost track whose cover has just passed on."""
        return (
            self.score >= parameters.sure_score
            and not self._negative
            and t_us - min(self.t_us, lost._active_us) < 1e6 * parameters.doubt_s
            and iou(self.box, lost.box) >= parameters.match_iou
            and lost.activity.is_restored(parameters)
        )

    def is_under_cover_of(self, lost: "Track[Detail]", parameters: TrackerParameters) -> bool:
        """Whether this candidate may be the imprint of a lost track: in its place, and not plainly moving."""
        is_moving = (
            self.t_us - self.born_us >= 1e6 * parameters.lasting_s
            and self.activity.movement_hz > parameters.busy_hz
        )
        return (
            not is_moving
            and iou(self.box, lost.box) >= parameters.travelled_iou
            and lost._is_swept(parameters)
            and not lost.activity.is_undone(parameters)
        )

    def _lose(self) -> None:
        self.state = State.ENDED if self.id is None else State.LOST

    def _go_on(self, state: State, t_us: int, parameters: TrackerParameters) -> None:
        if self._is_swept(parameters):
            state = State.SWEPT
        else:
            self._swept_us = t_us
        self.state, self.present_us = state, t_us
        if max(self._missed_s, (t_us - self._swept_us) / 1e6) >= parameters.doubt_s:
            self._lose()

    def _is_swept(self, parameters: TrackerParameters) -> bool:
        share = parameters.swept_share_while_seen if self._sighted else parameters.swept_share
        return self.activity.changed_share >= share

    def _see(self, sighting: Sighting[Detail], t_us: int, dt_s: float, parameters: TrackerParameters) -> None:
        if (elapsed_s := (t_us - self.t_us) / 1e6) > 0:
            (x0, y0), (x1, y1), (across, down) = center(self.box), center(sighting.box), self._velocity_px_s
            gain = -math.expm1(-elapsed_s / _VELOCITY_MEMORY_S)
            self._velocity_px_s = (
                across + gain * ((x1 - x0) / elapsed_s - across),
                down + gain * ((y1 - y0) / elapsed_s - down),
            )
        self.box, self.detail, self.t_us, self._sighted = sighting.box, sighting.detail, t_us, True
        self._negative = sighting.negative
        if 2 * self.activity.changed_share < parameters.swept_share:
            self._explained_box = self.box
        elif iou(self.box, self._explained_box) < parameters.travelled_iou:
            self._explained_box = self.box
            self.activity.explain()
        self._missed_s = max(0.0, self._missed_s - dt_s)
        self._weigh(sighting.score, dt_s, parameters)

    def _score(self, score: float, dt_s: float, parameters: TrackerParameters) -> None:
        self.score += (score - self.score) * -math.expm1(-dt_s / parameters.score_memory_s)

    def _weigh(self, score: float, dt_s: float, parameters: TrackerParameters) -> None:
        self._score(score, dt_s, parameters)
        if not self.proven:
            beyond_lookalikes = _log_odds(score) - _log_odds(parameters.sure_score) - _LOOKALIKE_LOG_ODDS
            self._proof_s = max(0.0, self._proof_s + beyond_lookalikes * dt_s)
            self.proven = self.state is State.SEEN and self._proof_s >= parameters.proof_s


def _log_odds(score: float) -> float:
    return math.log((score + 1e-4) / (1 - score + 1e-4))
