"""Decides which faces are there, and who is who."""

import math
from collections.abc import Iterator

from evlive.drivers.packets import Image
from evlive.drivers.windows import Window

from ..motion import Remap, View
from .detector import Detection
from .geometry import Box, box_of, intersection, share_inside
from .landmarks import Landmarker
from .result import Face
from .settings import FaceSettings
from .track import Track

_SEEN_SCORE = 0.6
_CERTAIN_SCORE = 0.99
_PROBATION_US = 30_000
_MAX_PROBATION_US = 300_000
_MIN_EVENTS_SEEN = 10
_MAX_DOUBT_S = 0.25
_MAX_HOLD_US = 300_000_000
_MAX_UNWATCHED_US = 500_000
_REMEMBER_US = 2_000_000
_SAME_FACE_OVERLAP = 0.6
_MIN_SHARE_IN_VIEW = 0.45
_SHARE_OF_A_FACE_THAT_STAYS = 0.8
"""A face that is lost further out has walked off, and whoever comes in there may be someone else."""
_MIN_SIZE_PX = 12
_TRIALS_PER_S = 240
"""How many detections are put to the landmark model, so that a crowd of them does not delay one window."""


class Tracker:
    """A detection starts a track; the landmark model then confirms it, follows it and ends it.

    A still face sends no events and fades from the surface, so a face that fades while its box is quiet
    is held. One that vanishes while things move there has left.
    """

    def __init__(self, landmarker: Landmarker, settings: FaceSettings, ids: Iterator[int]) -> None:
        self.settings = settings
        self._landmarker, self._ids = landmarker, ids
        self._tracks: list[Track] = []
        self._lost: list[Track] = []
        self._updated_us = 0
        self._untried: list[Detection] = []

    def propose(self, detections: list[Detection]) -> None:
        self._untried = detections[: 2 * self.settings.max_faces]

    def move(self, remap: Remap) -> None:
        for track in self._tracks + self._lost:
            track.move(remap)
        self._untried = [detection.moved(remap) for detection in self._untried]

    def update(self, window: Window, view: View, planes: Image, noise_hz: float) -> None:
        """Measure every track. `noise_hz` is the noise that is left in the view's events."""
        measured = self._landmarker(planes, [track.box for track in self._tracks])
        for track, (points, score) in zip(self._tracks, measured, strict=True):
            track.stirring.watch(view.events, track.box, window.duration_s, noise_hz)
            resting = track.established and track.stirring.is_quiet
            # What is left of a fading face would lead its track astray.
            if score >= (_CERTAIN_SCORE if resting else _SEEN_SCORE):
                track.measure(points, score, window, self.settings.smoothing)
            elif resting:
                track.rest(window.duration_s)
            else:
                track.miss(score, window.duration_s)
        self._updated_us = window.end_us
        self._try_detections(window, planes)
        self._review(window.end_us, (0, 0, planes.shape[2], planes.shape[1]))

    def faces(self, to_sensor: Remap, now_us: int) -> tuple[Face, ...]:
        """The confirmed faces, unless nobody has looked at them for a while. New ones must show clearly."""
        if now_us - self._updated_us > _MAX_UNWATCHED_US:
            return ()
        return tuple(
            track.as_face(track.id, to_sensor)
            for track in self._tracks
            if track.id is not None and (track.established or track.score >= self.settings.min_score)
        )

    def _try_detections(self, window: Window, planes: Image) -> None:
        seen = [
            track.box for track in self._tracks if track.measured_us == window.end_us or not track.doubt_s
        ]
        self._untried = [
            found for found in self._untried if not any(_overlap(found.box, box) for box in seen)
        ]
        count = min(
            math.ceil(_TRIALS_PER_S * window.duration_s - 0.01), self.settings.max_faces - len(self._tracks)
        )
        trials, self._untried = self._untried[: max(0, count)], self._untried[max(0, count) :]
        # A second look, from where the first one puts the face, is far more exact.
        first_look = self._landmarker(planes, [detection.box for detection in trials])
        boxes = [box_of(points) for points, score in first_look if score >= _SEEN_SCORE / 2]
        for points, score in self._landmarker(planes, boxes):
            if score >= _SEEN_SCORE:
                self._tracks.append(Track(points, score, window.end_us, planes, self.settings.min_score))

    def _review(self, now_us: int, canvas: Box) -> None:
        self._lost = [track for track in self._lost if now_us - track.measured_us < _REMEMBER_US]
        kept: list[Track] = []
        # Of two tracks on one face, the one that sees it stays, and then the older.
        for track in sorted(
            self._tracks, key=lambda track: (track.measured_us < now_us, track.doubt_s > 0.1, track.born_us)
        ):
            if any(_is_feature_of(track, other, now_us) for other in self._tracks):
                continue
            rival = next((other for other in kept if _overlap(track.box, other.box)), None)
            if rival is None and self._is_alive(track, now_us, canvas):
                kept.append(track)
            elif rival and rival.id is None and track.id is not None:
                rival.id, rival.born_us, rival.established = track.id, track.born_us, track.established
            elif track.id is not None and share_inside(track.box, canvas) > _SHARE_OF_A_FACE_THAT_STAYS:
                self._lost.append(track)
        for track in kept:
            if track.id is None and self._has_proved_itself(track, now_us):
                track.id = self._identify(track)
        self._tracks = sorted(kept, key=lambda track: track.born_us)

    def _has_proved_itself(self, track: Track, now_us: int) -> bool:
        """Old trails on the surface can look like a face, but they send no new events."""
        return (
            now_us - track.born_us >= _PROBATION_US
            and track.score >= self.settings.min_score
            and track.stirring.events_seen >= _MIN_EVENTS_SEEN
        )

    def _is_alive(self, track: Track, now_us: int, canvas: Box) -> bool:
        if share_inside(track.box, canvas) < _MIN_SHARE_IN_VIEW or track.size_px < _MIN_SIZE_PX:
            return False
        if track.stirring.is_deserted:
            return False
        if track.id is None:
            in_time = now_us - track.born_us < _MAX_PROBATION_US
            return (in_time and track.score >= _SEEN_SCORE) or self._has_proved_itself(track, now_us)
        return track.doubt_s < _MAX_DOUBT_S and now_us - track.measured_us < _MAX_HOLD_US

    def _identify(self, track: Track) -> int:
        """A face that turns up where one was just lost is taken to be that one."""

        def distance(lost: Track) -> float:
            apart = math.dist(lost.points.mean(axis=0), track.points.mean(axis=0)) / track.size_px
            return apart + 2 * abs(math.log(lost.size_px / track.size_px))

        nearest = min(self._lost, key=distance, default=None)
        if nearest is None or nearest.id is None or distance(nearest) > 2:
            return next(self._ids)
        self._lost.remove(nearest)
        return nearest.id


def _is_feature_of(part: Track, face: Track, now_us: int) -> bool:
    """An eye or an ear can pass for a small face. A true one in front of a large one is seen more surely."""
    inside = 2 * part.size_px < face.size_px and share_inside(part.box, face.box) > 0.8
    return inside and face.id is not None and face.measured_us == now_us and part.score < _CERTAIN_SCORE


def _overlap(a: Box, b: Box) -> bool:
    """Whether two boxes of like size are on one face."""
    smaller, larger = sorted((a[2] * a[3], b[2] * b[3]))
    return larger < 5 * smaller and intersection(a, b) > _SAME_FACE_OVERLAP * smaller
