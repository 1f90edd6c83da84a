"""One thing over time. states.py lists the transitions."""

import math
from dataclasses import dataclass
from typing import Generic, TypeVar

from evlive.drivers.packets import Events
from evlive.drivers.windows import Window

from ..motion import Remap
from .activity import Activity
from .background import STEP_S, Background
from .boxes import Box, area, center, iou, moved
from .confidence import Confidence
from .parameters import TrackerParameters
from .states import State

Detail = TypeVar("Detail")

_SAME_PLACE_IOU = 0.5


@dataclass(slots=True)
class Sighting(Generic[Detail]):
    """What a model found in a picture of the events."""

    box: Box
    score: float
    detail: Detail
    """Whatever else was measured, such as landmarks."""
    events: float = 0.0
    """How many events, old and new, the picture holds in the box. 0 if its memory is short."""
    negative: bool = False
    """The picture looks like the thing's negative. That confirms only a candidate that plainly moves."""


class Track(Generic[Detail]):
    """Positions are on the virtual camera's canvas."""

    def __init__(self, sighting: Sighting[Detail], t_us: int) -> None:
        self.state = State.CANDIDATE
        self.id: int | None = None
        self.box, self.detail, self.negative = sighting.box, sighting.detail, sighting.negative
        self.first_box = sighting.box
        self.born_us = t_us
        self.t_us = t_us
        """When new events last showed the thing."""
        self.active_us = t_us
        """When its box last had new events."""
        self.present_us = t_us
        """When it was last taken to be there."""
        self.is_reported = False
        """It has an id, and is proven or showed clearly when there was last something to see."""
        self.stood_clear = False
        """It was seen where no other track covered it, so it is no second sighting of one."""
        self.activity = Activity()
        self.confidence = Confidence(sighting.score)
        self._events_found_in = sighting.events
        self._explained_box = sighting.box  # where it was when its box had last not changed
        self._rest_box = sighting.box
        self._rested_us = -math.inf  # when it was last known to be where it had come to rest
        self._velocity_px_s = (0.0, 0.0)
        self._looked_us = self._unswept_us = self._sighted_us = t_us
        self._unlooked_s = self._busy_s = 0.0  # since the last look
        self._missed_s = self._unseen_events_per_px = 0.0
        self._was_covered = False  # and has not been sighted since

    @property
    def score(self) -> float:
        """The mean of the model's recent scores."""
        return self.confidence.score

    @property
    def proven(self) -> bool:
        """Whether it has an id, and has scored well for long enough to be kept when it fades."""
        return self.confidence.proven and self.id is not None

    @property
    def is_missing(self) -> bool:
        """Whether it was not found where things moved, so that it may have gone elsewhere."""
        return self.state in (State.MISSED, State.SWEPT) and not self._is_sighted()

    @property
    def has_new_events(self) -> bool:
        """Whether its box has had any since the last look."""
        return self.active_us > self._looked_us

    @property
    def needs_look(self) -> bool:
        """Whether a look could tell anything. Without new events it only corrects a doubtful score."""
        return self.has_new_events or not self.is_reported

    def expected_box(self, t_us: int, horizon_s: float) -> Box:
        """Where it would be if it kept its speed, for `horizon_s` at most."""
        dt_s = min((t_us - self.t_us) / 1e6, horizon_s)
        (left, top, width, height), (across, down) = self.box, self._velocity_px_s
        return left + across * dt_s, top + down * dt_s, width, height

    def is_swept(self, parameters: TrackerParameters) -> bool:
        """Whether something else seems to have passed over its box."""
        share = parameters.swept_share_while_seen if self._is_sighted() else parameters.swept_share
        return (
            self.activity.changed_share >= share
            or self._unseen_events_per_px >= parameters.unseen_events_per_px
        )

    def is_moving(self, parameters: TrackerParameters) -> bool:
        """Whether all sides of its box keep having events, as they do when the thing itself moves."""
        return self.activity.movement_hz >= parameters.busy_hz

    def deserves_id(self, parameters: TrackerParameters) -> bool:
        """An old imprint can look like the thing, but gets no new events; or only those of a sweep."""
        activity, age_s = self.activity, (self.t_us - self.born_us) / 1e6
        renewed_share = parameters.renewal_per_s * max(age_s, parameters.doubt_s)
        # In its first step, a sweep too can pass for movement.
        is_moving = self.is_moving(parameters) and age_s >= 2 * STEP_S
        return (
            age_s >= parameters.probation_s
            and self.score >= parameters.sure_score
            and activity.new_events >= max(parameters.new_events, renewed_share * self._events_found_in)
            and activity.new_events > 2 * activity.changed_events
            and (is_moving or not self.negative)
            and not self.is_swept(parameters)
        )

    def confirm(self, track_id: int) -> None:
        """Give it an id, and report it from now on."""
        self.id, self.state, self._unswept_us = track_id, State.SEEN, self.t_us
        self.is_reported = True

    def succeed(self, other: "Track[Detail]") -> None:
        """Go on as `other`, which had gone missing."""
        assert other.id is not None
        self.confirm(other.id)
        self.born_us, self.first_box, other.state = other.born_us, other.first_box, State.ENDED
        self.activity.explain()

    def lose(self) -> None:
        """Stop following it. If it has an id, that is remembered for a while."""
        if self.state is not State.ENDED:
            self.state = State.ENDED if self.id is None else State.LOST

    def move(self, remap: Remap) -> None:
        """Carry it over to a canvas that has turned."""
        self.box, self.first_box, self._explained_box, self._rest_box = (
            moved(box, remap) for box in (self.box, self.first_box, self._explained_box, self._rest_box)
        )

    def watch(
        self, window: Window, events: Events, box: Box, background: Background, parameters: TrackerParameters
    ) -> None:
        """Take in a window's events. `box` is the part of the track's box that is in the image."""
        activity, dt_s = self.activity, window.duration_s
        ease = parameters.candidate_ease if self.id is None else 1.0
        margin = 1 + ease * (parameters.noise_margin - 1)
        usual_per_s = margin * background.noise_hz * area(box) + ease * parameters.stray_events_per_s
        if is_active := activity.watch(events, box, dt_s, usual_per_s, ease * parameters.new_events):
            self.active_us = window.end_us
        if background.step_s:
            lost = self.state is State.LOST or self._was_covered
            activity.settle(box, background, parameters, seen=self._is_sighted() and not lost, lost=lost)

        # At a low rate, three windows may outlast these times.
        hold_s = parameters.hold_s if self.proven else max(parameters.unproven_hold_s, 3 * dt_s)
        unwatched_s = max(parameters.unwatched_s, 3 * dt_s)
        if window.end_us - self.t_us > 1e6 * hold_s or self._unlooked_s > unwatched_s:
            self.lose()
        elif self.has_new_events:
            self._unlooked_s += dt_s * is_active
            self._busy_s += dt_s * (activity.rate_hz > parameters.busy_hz)

    def look(
        self, sighting: Sighting[Detail] | None, t_us: int, period_s: float, parameters: TrackerParameters
    ) -> None:
        """Take in what was found in its place, in a picture made at `t_us`, `period_s` after the last."""
        # Whoever passes by leaves the place as it was. If it has changed, the thing went along.
        if self._was_covered and (sighting or self.activity.is_undone(parameters)):
            self.activity.explain()
        self._was_covered &= self.is_swept(parameters)
        state = self._judge(sighting, t_us, period_s, parameters)
        self._unlooked_s = self._busy_s = 0.0
        unseen_s = (t_us - self.t_us) / 1e6
        if state is State.HELD:
            self._missed_s = max(0.0, self._missed_s - period_s / 4)
            if unseen_s > parameters.doubt_s:
                self._velocity_px_s = (0.0, 0.0)
        if self.id is None:
            if self.score < parameters.seen_score or unseen_s > parameters.doubt_s:
                self.state = State.ENDED
            return
        self.is_reported = self.proven or self.score >= parameters.sure_score
        if self.is_swept(parameters):
            state = State.SWEPT
        else:
            self._unswept_us = t_us
        doubted_s = max(self._missed_s, (t_us - self._unswept_us) / 1e6)
        self.state = state if doubted_s < parameters.doubt_s else State.LOST
        self.present_us = t_us
        if self.state is State.HELD:
            self._rest_box, self._rested_us = self.box, t_us
        elif self.state is State.SEEN and math.isfinite(self._rested_us):
            self._rested_us = t_us if iou(self.box, self._rest_box) >= _SAME_PLACE_IOU else -math.inf

    def may_hide(self, t_us: int, parameters: TrackerParameters, *, covered: bool, disturbed: bool) -> bool:
        """Whether to excuse that it is not sighted.

        Args:
            t_us: The picture's time.
            parameters: The tracker's.
            covered: A sighted track covers it.
            disturbed: Something else explains events in its box: a track that touches it, or the camera.
        """
        at_rest = t_us - self._rested_us < 1e6 * parameters.hidden_at_rest_s
        just_seen = t_us - self.t_us < 1e6 * parameters.hidden_s
        excused = (covered and just_seen) or (disturbed and at_rest and self.has_new_events)
        return excused and self.proven and self.stood_clear

    def hide(self, t_us: int, *, covered: bool) -> None:
        """Pass over a look: what happens in its box is not its own doing."""
        self.state, self.present_us = State.HIDDEN, t_us
        self._looked_us = self._unswept_us = t_us
        self._unlooked_s = self._busy_s = 0.0
        self._was_covered |= covered
        if not self._was_covered:
            self.activity.explain()

    def _is_sighted(self) -> bool:
        return self._sighted_us == self._looked_us

    def _judge(
        self, sighting: Sighting[Detail] | None, t_us: int, period_s: float, parameters: TrackerParameters
    ) -> State:
        """What this look alone says: SEEN, MISSED or HELD."""
        score = sighting.score if sighting else parameters.seen_score / 2
        if not self.has_new_events:
            if not self.is_reported:
                self.confidence.follow(score, period_s, parameters)
            return State.HELD
        dt_s = min((t_us - self._looked_us) / 1e6, max(period_s, parameters.score_memory_s))
        self._looked_us = t_us
        if sighting:
            self._sighted_us = t_us
        if self.is_reported and not self._busy_s and score < parameters.sure_score:
            return State.HELD  # what is left of a fading picture would lead it astray
        self.confidence.weigh(score, dt_s, parameters)
        if sighting:
            self._missed_s, self._unseen_events_per_px = max(0.0, self._missed_s - dt_s), 0.0
            self._place(sighting, min(t_us, self.active_us), parameters)
            return State.SEEN
        self._missed_s += self._busy_s if self.proven else dt_s
        self._unseen_events_per_px += self.activity.rate_hz * self._busy_s
        return State.MISSED

    def _place(self, sighting: Sighting[Detail], t_us: int, parameters: TrackerParameters) -> None:
        if (elapsed_s := (t_us - self.t_us) / 1e6) > 0:
            (x0, y0), (x1, y1), (across, down) = center(self.box), center(sighting.box), self._velocity_px_s
            gain = -math.expm1(-elapsed_s / parameters.velocity_memory_s)
            self._velocity_px_s = (
                across + gain * ((x1 - x0) / elapsed_s - across),
                down + gain * ((y1 - y0) / elapsed_s - down),
            )
        self.box, self.detail, self.negative = sighting.box, sighting.detail, sighting.negative
        self.t_us = t_us
        if 2 * self.activity.changed_share < parameters.swept_share:
            self._explained_box = self.box
        elif iou(self.box, self._explained_box) < parameters.travelled_iou or (
            self.activity.is_undone(parameters) and not self.negative
        ):
            self._explained_box = self.box
            self.activity.explain()
