"""Puts the landmark model to work for the tracker: it looks where faces were, and where new ones may be."""

import math
from collections.abc import Iterator

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats, Image

from ..frontend import Observation
from ..motion import Remap
from ..tracking import Sighting, State, Track, Tracker, TrackerParameters
from .detector import Detection
from .geometry import LANDMARKS, box_of
from .landmarks import Landmarker
from .negative import is_negative
from .pose import head_pose
from .result import Face
from .settings import FaceSettings

_LOOK_AHEAD_S = 0.1
"""A face is looked for where its speed has taken it, in this much time at most."""
_MIN_SIZE_PX = 12
_TRIALS_PER_S = 240
"""How many detections are put to the landmark model, so that a crowd of them does not delay one window."""
_STILL_CUTOFF_HZ = 1.0
_CUTOFF_HZ_PER_SQUARED_SHIFT = 4e4  # 4 Hz at a shift of 1% of the face, and 100 Hz at 5%


class Follower:
    """Each track's detail is the face's nine points, in the view that it is given."""

    def __init__(self, landmarker: Landmarker, settings: FaceSettings, ids: Iterator[int]) -> None:
        self._landmarker, self._settings = landmarker, settings
        self._tracker: Tracker[Floats] = Tracker(_parameters(settings), ids)
        self._untried: list[Detection] = []

    def watch(self, seen: Observation, settings: FaceSettings) -> None:
        """Take in a window's events. This needs no model, and is never shed."""
        if settings is not self._settings:
            self._settings, self._tracker.parameters = settings, _parameters(settings)
        _, height, width = seen.planes.shape
        self._tracker.watch(seen.window, seen.view.events, (width, height), seen.noise_hz)

    def move(self, remap: Remap) -> None:
        """Carry everything over to another view."""
        self._tracker.move(remap, remap.points)
        self._untried = [detection.moved(remap) for detection in self._untried]

    def propose(self, detections: list[Detection]) -> None:
        self._untried = detections[: 2 * self._settings.max_faces]

    def measure(self, seen: Observation) -> None:
        """Measure the faces that have new events, and try some of the detections."""
        planes, dt_s = seen.planes, seen.window.duration_s
        tracks = [track for track in self._tracker.tracks if track.needs_look]
        boxes = [track.expected_box(seen.window.end_us, _LOOK_AHEAD_S) for track in tracks]
        measured = self._landmarker(planes, boxes)
        sightings = []
        for track, (points, score) in zip(tracks, measured, strict=True):
            if self._settings.smoothing:
                _smooth(points, track.detail, max(track.box[2:]), dt_s)
            sightings.append(_sighting(points, score, planes))
        if self._untried:
            sightings += self._try_detections(planes, dt_s)
        self._tracker.update(
            [each for each in sightings if max(each.box[2:]) >= _MIN_SIZE_PX], seen.window.end_us
        )

    def faces(self, to_sensor: Remap) -> tuple[Face, ...]:
        return tuple(
            _as_face(face_id, track, to_sensor) for face_id, track in self._tracker.reported().items()
        )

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

    def _try_detections(self, planes: Image, dt_s: float) -> Iterator[Sighting[Floats]]:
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
        boxes = [box_of(points) for points, score in first_look if score >= least]
        for points, score in self._landmarker(planes, boxes):
            if not any(tracker.is_duplicate(box_of(points), box) for box in taken):
                sighting = _sighting(points, score, planes)
                left, top, width, height = (max(0, round(value)) for value in sighting.box)
                sighting.events = float(planes[1, top : top + height, left : left + width].sum())
                yield sighting


def _parameters(settings: FaceSettings) -> TrackerParameters:
    return TrackerParameters(sure_score=settings.min_score, max_tracks=settings.max_faces)


def _sighting(points: Floats, score: float, planes: Image) -> Sighting[Floats]:
    box = box_of(points)
    return Sighting(box, score, points, negative=is_negative(planes[0], points, max(box[2:])))


@kernel
def _smooth(points: Floats, before: Floats, size_px: float, dt_s: float) -> None:
    """A low-pass filter whose cut-off rises with the shift, so it does not trail."""
    squared_shift = 0.0
    for i in range(len(points)):
        squared_shift += (points[i, 0] - before[i, 0]) ** 2 + (points[i, 1] - before[i, 1]) ** 2
    cutoff_hz = _STILL_CUTOFF_HZ + _CUTOFF_HZ_PER_SQUARED_SHIFT * squared_shift / (len(points) * size_px**2)
    kept = math.exp(-2 * math.pi * cutoff_hz * dt_s)
    for i in range(len(points)):
        for axis in range(2):
            points[i, axis] -= kept * (points[i, axis] - before[i, axis])


def _as_face(face_id: int, track: Track[Floats], to_sensor: Remap) -> Face:
    points = to_sensor.points(track.detail)
    left, top, width, height = box_of(points)
    box = round(left, 2), round(top, 2), round(width, 2), round(height, 2)
    landmarks = tuple(map(tuple, points[:LANDMARKS].round(2).tolist()))
    pose = head_pose(points[:LANDMARKS])
    return Face(face_id, round(track.score, 4), track.t_us, box, landmarks, pose)
