"""Puts the landmark model to work for the tracker: it looks where faces were, and where new ones may be."""

import math
from collections.abc import Iterator

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats, Image
from evlive.drivers.windows import Window

from ..frontend import Observation
from ..motion import Remap
from ..tracking import Sighting, State, Track, Tracker, TrackerParameters
from ..tracking.boxes import Box
from .detector import Detection
from .geometry import LANDMARKS, Head, box_of, box_roll_deg
from .landmarks import Landmarker
from .negative import is_negative
from .result import Face, Pose
from .settings import FaceSettings

_LOOK_AHEAD_S = 0.1
"""A face is looked for where its speed has taken it, in this much time at most."""
_MIN_SIZE_PX = 12
_TRIALS_PER_S = 240
"""How many detections are put to the landmark model, so that a crowd of them does not delay one window."""
_MOST_CARRIED = 0.015
"""A face is measured again before its speed has carried it this share of its size."""
_STILL_CUTOFF_HZ = 1.0
_CUTOFF_HZ_PER_SQUARED_SHIFT = 4e4  # 4 Hz at a shift of 1% of the face, and 100 Hz at 5%


class Follower:
    """Each track's detail is the face's `Head`, in the view that it is given."""

    def __init__(self, landmarker: Landmarker, settings: FaceSettings, ids: Iterator[int]) -> None:
        self._landmarker, self._settings = landmarker, settings
        self._tracker: Tracker[Head] = Tracker(_parameters(settings), ids)
        self._untried: list[Detection] = []
        self._measured_us = -(2**62)

    def boxes(self) -> list[Box]:
        """Those of the faces, and of anything that may turn out to be one."""
        return [track.box for track in self._tracker.tracks]

    def watch(self, seen: Observation, settings: FaceSettings) -> None:
        """Take in a window's events. This needs no model, and is never shed."""
        if settings is not self._settings:
            self._settings, self._tracker.parameters = settings, _parameters(settings)
        _, height, width = seen.planes.shape
        self._tracker.watch(seen.window, seen.view.events, (width, height), seen.noise_hz)

    def move(self, remap: Remap) -> None:
        """Carry everything over to another view."""
        self._tracker.move(remap, lambda head: Head(remap.points(head.points), head.pose_deg))
        self._untried = [detection.moved(remap) for detection in self._untried]

    def propose(self, detections: list[Detection]) -> None:
        """Take the detector's latest finds, best first, to try in the next windows."""
        self._untried = detections[: 2 * self._settings.max_faces]

    def is_due(self, window: Window) -> bool:
        """Whether to `measure` in this window. If not, faces are carried on at their speed."""
        t_us = window.end_us
        return (
            (t_us - self._measured_us) / 1e6 + window.duration_s > 1.01 / self._settings.min_rate_hz
            or bool(self._untried)
            or any(
                math.hypot(*_carried_px(track, t_us)) > _MOST_CARRIED * max(track.box[2:])
                for track in self._tracker.tracks
            )
        )

    def measure(self, seen: Observation) -> dict[int, Head]:
        """Measure the faces that have new events, and try some of the detections.

        Returns:
            The faces that had new events, by id.
        """
        planes, window = seen.planes, seen.window
        dt_s = min(window.end_us - self._measured_us, 1e6 * _LOOK_AHEAD_S) / 1e6
        self._measured_us = window.end_us
        tracks = [track for track in self._tracker.tracks if track.needs_look]
        boxes = [track.expected_box(window.end_us, _LOOK_AHEAD_S) for track in tracks]
        sightings = []
        for track, (head, score) in zip(tracks, self._landmarker(planes, boxes), strict=True):
            if self._settings.smoothing:
                head = _smoothed(head, track, max(dt_s, window.duration_s))
            sightings.append(_sighting(head, score, planes))
        if self._untried:
            sightings += self._try_detections(planes, window.duration_s)
        self._tracker.update([each for each in sightings if max(each.box[2:]) >= _MIN_SIZE_PX], window.end_us)
        reported = self._tracker.reported().items()
        return {face_id: track.detail for face_id, track in reported if track in tracks}

    def faces(self, to_sensor: Remap, t_us: int) -> tuple[Face, ...]:
        """The faces as the window that was last watched ends, at `t_us`."""
        reported = self._tracker.reported().items()
        return tuple(_as_face(face_id, track, to_sensor, t_us) for face_id, track in reported)

    def ids(self) -> tuple[set[int], set[int]]:
        """Those of all faces, even if lost and remembered; and of those that are plainly in their places."""
        reported = self._tracker.reported().items()
        plain = {face_id for face_id, track in reported if track.state in (State.SEEN, State.HELD)}
        return self._tracker.ids_in_use(), plain

    def is_missing(self, face: Face) -> bool:
        """Whether one of `faces` may have gone from the place where it is reported."""
        return self._tracker.reported()[face.id].is_missing

    @staticmethod
    def warm_up(planes: Image) -> None:
        """Compile the kernels."""
        Tracker.warm_up()
        points = np.zeros((9, 2))
        _smooth(points, points, 32.0, 0.1)
        is_negative(planes[0], points, 32.0)

    def _try_detections(self, planes: Image, dt_s: float) -> Iterator[Sighting[Head]]:
        tracker = self._tracker
        taken = [track.box for track in tracker.tracks if track.state is not State.MISSED]
        untried = [
            each for each in self._untried if not any(tracker.is_duplicate(each.box, box) for box in taken)
        ]
        room = self._settings.max_faces - len(taken)
        count = max(0, min(math.ceil(_TRIALS_PER_S * dt_s - 0.01), room))
        trials, self._untried = untried[:count], untried[count:]
        # A second look, from where the first one puts the face, is far more exact.
        first_look = self._landmarker(planes, [detection.box for detection in trials])
        least = tracker.parameters.seen_score / 2
        boxes = [box_of(head.points) for head, score in first_look if score >= least]
        for head, score in self._landmarker(planes, boxes):
            if not any(tracker.is_duplicate(box_of(head.points), box) for box in taken):
                sighting = _sighting(head, score, planes)
                left, top, width, height = (max(0, round(value)) for value in sighting.box)
                sighting.events = float(planes[1, top : top + height, left : left + width].sum())
                yield sighting


def _parameters(settings: FaceSettings) -> TrackerParameters:
    return TrackerParameters(sure_score=settings.min_score, max_tracks=settings.max_faces)


def _sighting(head: Head, score: float, planes: Image) -> Sighting[Head]:
    box = box_of(head.points)
    return Sighting(box, score, head, negative=is_negative(planes[0], head.points, max(box[2:])))


def _carried_px(track: Track[Head], t_us: int) -> tuple[float, float]:
    """How far a face that goes on sending events will have moved since it was measured."""
    if track.state is not State.SEEN or not track.has_new_events:
        return 0.0, 0.0
    left, top, _, _ = track.expected_box(t_us, _LOOK_AHEAD_S)
    return left - track.box[0], top - track.box[1]


def _smoothed(head: Head, track: Track[Head], dt_s: float) -> Head:
    kept = _smooth(head.points, track.detail.points, max(track.box[2:]), dt_s)
    angles = zip(head.pose_deg, track.detail.pose_deg, strict=True)
    yaw, pitch, roll = (new + kept * (old - new) for new, old in angles)
    return Head(head.points, (yaw, pitch, roll))


@kernel
def _smooth(points: Floats, before: Floats, size_px: float, dt_s: float) -> float:
    """A low-pass filter whose cut-off rises with the shift, so it does not trail. Gives the share it kept."""
    squared_shift = 0.0
    for i in range(len(points)):
        squared_shift += (points[i, 0] - before[i, 0]) ** 2 + (points[i, 1] - before[i, 1]) ** 2
    cutoff_hz = _STILL_CUTOFF_HZ + _CUTOFF_HZ_PER_SQUARED_SHIFT * squared_shift / (len(points) * size_px**2)
    kept = math.exp(-2 * math.pi * cutoff_hz * dt_s)
    for i in range(len(points)):
        for axis in range(2):
            points[i, axis] -= kept * (points[i, axis] - before[i, axis])
    return kept


def _as_face(face_id: int, track: Track[Head], to_sensor: Remap, t_us: int) -> Face:
    points = to_sensor.points(track.detail.points + _carried_px(track, t_us))
    left, top, width, height = box_of(points)
    box = round(left, 2), round(top, 2), round(width, 2), round(height, 2)
    landmarks = tuple(map(tuple, points[:LANDMARKS].round(2).tolist()))
    yaw, pitch, roll = track.detail.pose_deg
    pose = Pose(round(yaw, 1), round(pitch, 1), round(roll + box_roll_deg(points), 1))
    return Face(face_id, round(track.score, 4), track.t_us, box, landmarks, pose)
