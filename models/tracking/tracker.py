"""Decides which things are there, and which is which."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Generic

from scipy.optimize import linear_sum_assignment

from evlive.drivers.packets import Events, make_events, make_imu
from evlive.drivers.windows import Window

from ..motion import Remap
from .background import STEP_S, Background
from .boxes import Box, area, center, grown, intersection, iou, share_inside
from .parameters import TrackerParameters
from .states import State
from .track import Detail, Sighting, Track

_LIKE_AREAS = 5
_MOSTLY_INSIDE, _WHOLLY_INSIDE = 0.5, 0.8
_REACH = 0.15  # how far beyond its box a moving thing causes events, in its own sizes


class Tracker(Generic[Detail]):
    """Turns a model's sightings into tracks with ids. Only new events confirm a track or renew its time.

    Call `watch` with every window, and `update` whenever the model has looked: in every window, or a few
    times a second and late. `ids` gives the ids. states.py lists the states and their transitions.
    """

    def __init__(self, parameters: TrackerParameters, ids: Iterator[int]) -> None:
        self.parameters = parameters
        self.tracks: list[Track[Detail]] = []
        """Candidates and all that are followed, oldest first."""
        self._lost: list[Track[Detail]] = []
        self._ids = ids
        self._background = Background()
        self._canvas: Box = (0, 0, math.inf, math.inf)
        self._updated_us: int | None = None

    def watch(self, window: Window, events: Events, size: tuple[int, int], noise_hz: float) -> None:
        """Take in a window's `events`, which lie on a canvas of `size` (width, height).

        `noise_hz` is the noise that is left in them, per pixel and second.
        """
        self._canvas = (0, 0, *size)
        self._background.watch(events, window.duration_s, *size, noise_hz)
        for track in self.tracks + self._lost:
            track.watch(window, events, _clipped(track.box, *size), self._background, self.parameters)
        for track in self.tracks[self.parameters.max_tracks :]:  # the limit has been lowered
            track.lose()
        self._sort_out(window.end_us)

    def update(self, sightings: Sequence[Sighting[Detail]], t_us: int, *, camera_turns: bool = False) -> None:
        """Take in all that the model found in the picture of `t_us`, the end of a watched window.

        It must have looked at every track that `needs_look`, and need not look at the others.
        While the `camera_turns`, things at rest have events too.
        """
        parameters = self.parameters
        period_s = 0.0 if self._updated_us is None else (t_us - self._updated_us) / 1e6
        self._updated_us = t_us
        distinct = self._distinct(sightings)
        matches = self._match(distinct, t_us)
        covers = {
            row: distinct[column].box for row, column in matches.items() if self.tracks[row].is_reported
        }
        for row, track in enumerate(self.tracks):
            others = [box for other, box in covers.items() if other != row]
            covered = any(share_inside(track.box, box) >= parameters.hidden_share for box in others)
            track.stood_clear |= row in matches and not covered
            disturbed = camera_turns or any(intersection(track.box, grown(box, _REACH)) for box in others)
            if row not in matches and track.may_hide(t_us, parameters, covered=covered, disturbed=disturbed):
                track.hide(t_us, covered=covered)
            else:
                track.look(distinct[matches[row]] if row in matches else None, t_us, period_s, parameters)
        for column, sighting in enumerate(distinct):
            if column not in matches.values() and len(self.tracks) < parameters.max_tracks:
                self.tracks.append(Track(sighting, t_us))
        # Where tracks lie changes slowly, so at a high rate it is not checked in every window.
        is_due = self._background.step_s or period_s >= STEP_S
        for track in self.tracks:
            if is_due or track.state is State.CANDIDATE:
                self._review(track, t_us)
        self._sort_out(t_us)

    def reported(self) -> dict[int, Track[Detail]]:
        """The tracks to tell of, by id, oldest first."""
        return {track.id: track for track in self.tracks if track.is_reported and track.id is not None}

    def ids_in_use(self) -> set[int]:
        """The ids that may be reported again, now or later."""
        return {track.id for track in self.tracks + self._lost if track.id is not None}

    def move(self, remap: Remap, move_detail: Callable[[Detail], Detail]) -> None:
        """Carry every track over to a canvas that has turned."""
        for track in self.tracks + self._lost:
            track.move(remap)
            track.detail = move_detail(track.detail)

    def is_duplicate(self, a: Box, b: Box) -> bool:
        """Whether two boxes are on one thing."""
        if not (shared := intersection(a, b)):
            return False
        smaller, larger = sorted((area(a), area(b)))
        return larger < _LIKE_AREAS * smaller and shared > self.parameters.duplicate_share * smaller

    @staticmethod
    def warm_up() -> None:
        """Compile the kernels."""
        tracker: Tracker[None] = Tracker(TrackerParameters(), iter(()))
        tracker.update([Sighting((0.0, 0.0, 8.0, 8.0), 1.0, None)], 0)
        tracker.watch(Window(0, 0, 100_000, make_events(), make_imu()), make_events(), (8, 8), 0.0)

    def _distinct(self, sightings: Sequence[Sighting[Detail]]) -> list[Sighting[Detail]]:
        kept: list[Sighting[Detail]] = []
        for sighting in sorted(sightings, key=lambda sighting: -sighting.score):
            is_sound = sighting.score >= self.parameters.seen_score and math.isfinite(sum(sighting.box))
            if is_sound and not any(self.is_duplicate(sighting.box, better.box) for better in kept):
                kept.append(sighting)
        return kept

    def _match(self, sightings: list[Sighting[Detail]], t_us: int) -> dict[int, int]:
        """From tracks to sightings, by index, so that the overlaps add up to the most."""
        if not (self.tracks and sightings):
            return {}
        gains = [self._gains(track, sightings, t_us) for track in self.tracks]
        rows, columns = linear_sum_assignment(gains, maximize=True)
        pairs = zip(rows.tolist(), columns.tolist(), strict=True)
        return {row: column for row, column in pairs if gains[row][column]}

    def _gains(self, track: Track[Detail], sightings: list[Sighting[Detail]], t_us: int) -> list[float]:
        """A thing has more likely kept its speed than stopped short, and a track goes before a candidate."""
        expected = track.expected_box(t_us, self.parameters.doubt_s)
        weight = 0.5 if track.id is None else 1.0
        gains = []
        for sighting in sightings:
            overlap = iou(expected, sighting.box)
            if overlap < 0.5:
                overlap = max(overlap, iou(track.box, sighting.box) / 2)
            gains.append(weight * overlap if overlap >= self.parameters.match_iou else 0.0)
        return gains

    def _review(self, track: Track[Detail], t_us: int) -> None:
        if share_inside(track.box, self._canvas) < self.parameters.share_in_view or self._is_part(track):
            track.lose()
        elif track.state is State.CANDIDATE:
            self._examine(track, t_us)

    def _is_part(self, part: Track[Detail]) -> bool:
        """A model may take an eye for a face. A thing of its own comes from elsewhere, or goes there."""
        return any(
            whole is not part
            and whole.state in (State.SEEN, State.HELD)
            and max(part.box[2:]) < self.parameters.part_size * max(whole.box[2:])
            and all(share_inside(box, whole.box) > _MOSTLY_INSIDE for box in (part.box, part.first_box))
            for whole in self.tracks
        )

    def _examine(self, candidate: Track[Detail], t_us: int) -> None:
        """Give a candidate an id if it has earned one. In a lost track's place, that depends on the cover."""
        parameters = self.parameters
        is_clear = candidate.score >= parameters.sure_score and not candidate.negative
        is_alive = candidate.is_moving(parameters) and not candidate.negative
        for lost in self._lost:
            overlap = iou(candidate.box, lost.box)
            if lost.state is not State.LOST or overlap < parameters.match_iou:
                continue
            if lost.activity.is_undone(parameters):
                if is_clear and t_us - min(candidate.t_us, lost.active_us) < 1e6 * parameters.doubt_s:
                    candidate.succeed(lost)
                    candidate.confidence.proven |= lost.proven
                    return
            elif lost.is_swept(parameters) and overlap >= parameters.travelled_iou and not is_alive:
                return  # the cover still lies there, and this is the imprint
        if candidate.deserves_id(parameters):
            self._identify(candidate)

    def _identify(self, track: Track[Detail]) -> None:
        """A thing that turns up where one has just gone missing, or was heading, is taken to be that one."""

        def distance(other: Track[Detail]) -> float:
            size_px = max(track.box[2:])
            places = other.box, other.expected_box(track.t_us, self.parameters.remember_s)
            apart = min(math.dist(center(place), center(track.box)) for place in places) / size_px
            return apart + 2 * abs(math.log(max(other.box[2:]) / size_px))

        missing = self._lost + [
            other
            for other in self.tracks
            if other.state in (State.HIDDEN, State.MISSED, State.SWEPT, State.LOST)
            and iou(other.box, track.box)
            if other.t_us < track.born_us
        ]
        nearest = min(
            (other for other in missing if other.state is not State.ENDED), key=distance, default=None
        )
        if nearest and distance(nearest) <= self.parameters.return_distance:
            track.succeed(nearest)
        else:
            track.confirm(next(self._ids))

    def _sort_out(self, now_us: int) -> None:
        states = [track.state for track in self.tracks]
        if not (self._lost or State.LOST in states or State.ENDED in states):
            return
        everyone = sorted(self.tracks + self._lost, key=lambda track: track.born_us)
        self.tracks = [track for track in everyone if track.state not in (State.LOST, State.ENDED)]
        # Whoever comes in where another went out may be someone else.
        self._lost = [
            track
            for track in everyone
            if track.state is State.LOST
            and now_us - track.present_us < 1e6 * self.parameters.remember_s
            and share_inside(track.box, self._canvas) > _WHOLLY_INSIDE
        ]


def _clipped(box: Box, width: int, height: int) -> Box:
    left, top = max(float(box[0]), 0.0), max(float(box[1]), 0.0)
    right, bottom = min(box[0] + box[2], width), min(box[1] + box[3], height)
    return left, top, max(right - left, 1.0), max(bottom - top, 1.0)
