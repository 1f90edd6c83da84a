"""The people stage: the model now and then, on a thread of its own, and the tracker in every window."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment
from typing_extensions import override

from evlive.drivers.packets import Floats, Image

from ..active_tiles import ActiveTiles
from ..faces import Face
from ..frontend import Observation
from ..motion import Remap
from ..slow_job import SlowJob
from ..stage import Context, Stage, Turn
from ..tracking import Sighting, State, Track, Tracker, TrackerParameters, boxes
from .contract import BOX, JOINTS, POSTURE, SCORE
from .detector import PLAIN_SCORE, Detector
from .planes import PeoplePlanes
from .result import POSTURES, Person
from .settings import PeopleSettings

_PERIOD_S, _CROWD_PERIOD_S = 1 / 15, 1 / 10
_CROWD = 3
_SEARCH_PERIOD_US = 250_000  # for newcomers, while everybody else is easy to follow
_PROMISING_SCORE = 0.5
_LONGEST_LEAD_S = 0.15
_DELAY_S = 1 / 30
_FADED_SCORE, _EDGE_SHARE = 0.6, 0.15
_SURE_POSTURE = 0.6
_TRACKING = TrackerParameters(
    seen_score=0.3,
    lookalike_log_odds=0.0,
    proof_s=0.1,
    probation_s=0.06,
    doubt_s=0.6,
    hold_s=math.inf,
    unwatched_s=1.0,
    hidden_s=4.0,
    hidden_at_rest_s=20.0,
    remember_s=5.0,
    match_iou=0.1,
    part_size=0.0,
    share_in_view=0.2,
    busy_hz=0.15,
    unseen_events_per_px=math.inf,  # a fall is one burst, in which the model may miss them
    swept_share=0.25,
    swept_share_while_seen=1.1,  # a person's own limbs sweep their box
)


@dataclass(frozen=True, slots=True)
class _Body:
    joints: Floats
    """[13, 3]: x and y on the canvas, and a score."""
    postures: Floats

    def moved(self, remap: Remap) -> "_Body":
        return replace(self, joints=np.column_stack([remap.points(self.joints[:, :2]), self.joints[:, 2]]))


class _Detections(NamedTuple):
    t_us: int
    sightings: list[Sighting[_Body]]


class PeopleStage(Stage[PeopleSettings, tuple[Person, ...]]):
    """Finds people, follows them, and tells whose each face is."""

    def __init__(self, settings: PeopleSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._detector = Detector(settings.model, context.provider)
        self._job: SlowJob[_Detections] = SlowJob(
            _PERIOD_S, _DELAY_S, context.new_worker(), brief=settings.model is None
        )
        self.jobs = {"people": self._job}
        self.reset()

    @override
    def reset(self) -> None:
        self._planes, self._tiles = PeoplePlanes(self.context.sensor), ActiveTiles()
        self._tracker: Tracker[_Body] = Tracker(_TRACKING, self.context.ids)
        self._tracked_with: PeopleSettings | None = None
        self._searched_us = 0

    @override
    def step(self, seen: Observation, turn: Turn) -> tuple[Person, ...]:
        if self._tracked_with is not self.settings:
            self._tracked_with = settings = self.settings
            self._tracker.parameters = replace(
                _TRACKING,
                sure_score=settings.min_score,
                seen_score=min(_TRACKING.seen_score, settings.min_score),
                max_tracks=settings.max_people,
            )
        if moved := seen.view.moved:
            self._tracker.move(moved, lambda body: body.moved(moved))
            self._job.canvas_moves.append(moved)
        _, height, width = seen.planes.shape
        self._tracker.watch(seen.window, seen.view.events, (width, height), seen.noise_hz)
        turn.attempt("people", self._collect, seen, turn)
        people = [_person(*each, seen) for each in self._tracker.reported().items()]
        return _with_faces(people, turn.found["faces"])

    @override
    def finish(self, seen: Observation, turn: Turn) -> None:
        self._planes.observe(seen)
        self._tiles.watch(seen)
        tracks = self._tracker.tracks
        self._job.period_s = _PERIOD_S if len(tracks) < _CROWD else _CROWD_PERIOD_S
        if "people" in turn.shed or not self._job.is_due(seen.window):
            return
        now_us, to_sensor = seen.window.end_us, seen.view.to_sensor
        moving = [
            track for track in tracks if track.needs_look and (track.id or track.score >= _PROMISING_SCORE)
        ]
        search = now_us - self._searched_us >= _SEARCH_PERIOD_US or not _are_easy_to_follow(moving)
        snapshot = None
        is_needed = self._job.has_failed or any(track.needs_look for track in tracks)
        if not search or self._tiles.area_to_search(seen) or is_needed:
            snapshot, self._searched_us = self._planes.snapshot(seen), now_us if search else self._searched_us
        known = [boxes.moved(track.expected_box(now_us, _LONGEST_LEAD_S), to_sensor) for track in moving]
        self._job.start(seen.window, partial(self._detect, snapshot, known, search, to_sensor, now_us))

    @override
    def warm_up(self, seen: Observation, turn: Turn) -> None:
        Tracker.warm_up()
        ActiveTiles.warm_up(seen)
        planes = PeoplePlanes(self.context.sensor)
        planes.observe(seen)
        turn.attempt("people", self._detect, planes.snapshot(seen), [], True, seen.view.to_sensor, 0)

    def _detect(
        self,
        snapshot: Callable[[], Image] | None,
        known: list[boxes.Box],
        search: bool,
        to_sensor: Remap,
        t_us: int,
    ) -> _Detections:
        """Look at the `known` boxes on the sensor, and at the whole image if asked to or if that fails."""
        if snapshot is None:
            return _Detections(t_us, [])
        image = snapshot()
        size = np.array([self.context.sensor.width, self.context.sensor.height])
        scale, sightings = size / image.shape[1::-1], []
        across, down = scale.tolist()
        known = [(x / across, y / down, width / across, height / down) for x, y, width, height in known]
        rows = None if search else self._detector.follow(image, known)
        for row in rows or self._detector.search(image, self.settings.max_people, known):
            (low, high), joints = (row[BOX].reshape(2, 2) * scale).clip(0, size), row[JOINTS].reshape(-1, 3)
            if (high - low).min() >= 1:
                points = to_sensor.inverse_points(np.vstack([(low + high) / 2, joints[:, :2] * scale]) - 0.5)
                box = (*(points[0] - (high - low) / 2).tolist(), *(high - low).tolist())
                body = _Body(np.column_stack([points[1:], joints[:, 2]]), row[POSTURE])
                sightings.append(Sighting(box, float(row[SCORE]), body))
        return _Detections(t_us, sightings)

    def _collect(self, seen: Observation, turn: Turn) -> None:
        if look := self._job.collect(seen.window, turn.wait):
            sightings = look.sightings
            for remap in self._job.canvas_moves:
                sightings = [
                    replace(s, box=boxes.moved(s.box, remap), detail=s.detail.moved(remap)) for s in sightings
                ]
            self._tracker.update(sightings, look.t_us, camera_turns=seen.view.rotation_rad_s is not None)
            for track in self._tracker.tracks:
                if self._has_walked_out(track, seen.view.to_sensor):
                    track.lose()
                elif _has_landed(track):
                    track.activity.explain()

    def _has_walked_out(self, track: Track[_Body], to_sensor: Remap) -> bool:
        """Who goes out of view falls quiet too, but first fades, with their head at the image's edge."""
        if track.state is not State.HELD or track.score >= _FADED_SCORE:
            return False
        sensor, (x, y, _) = self.context.sensor, track.detail.moved(to_sensor).joints[0]
        at_edge = min(x, sensor.width - x, sensor.height - y) < _EDGE_SHARE * sensor.height
        return bool(at_edge) and POSTURES[track.detail.postures.argmax()] != "lying"


def _has_landed(track: Track[_Body]) -> bool:
    """A fall ends in a burst, in which the model may miss them. But nobody who lies can leave in one."""
    is_quiet = track.state is State.SWEPT and track.activity.rate_hz < _TRACKING.busy_hz
    return is_quiet and POSTURES[track.detail.postures.argmax()] == "lying"


def _are_easy_to_follow(tracks: list[Track[_Body]]) -> bool:
    """One or two, plain to see and apart. For more, a look at the whole image costs no more."""
    return (
        0 < len(tracks) < _CROWD
        and all(track.proven and track.score >= PLAIN_SCORE and not track.is_missing for track in tracks)
        and not any(boxes.intersection(a.box, b.box) for a, b in itertools.combinations(tracks, 2))
    )


def _person(number: int, track: Track[_Body], seen: Observation) -> Person:
    """Someone on the move is carried on from the last look to the window's end."""
    box = track.expected_box(seen.window.end_us, _LONGEST_LEAD_S) if track.state is State.SEEN else track.box
    body = replace(
        track.detail, joints=track.detail.joints + np.array([box[0] - track.box[0], box[1] - track.box[1], 0])
    )
    body, (left, top, width, height) = body.moved(seen.view.to_sensor), boxes.moved(box, seen.view.to_sensor)
    return Person(
        id=number,
        score=round(track.score, 3),
        t_us=track.t_us,
        box=(round(left, 2), round(top, 2), round(width, 2), round(height, 2)),
        joints=tuple(map(tuple, body.joints.round(2).tolist())),
        posture=POSTURES[body.postures.argmax()] if body.postures.max() >= _SURE_POSTURE else None,
        face_id=None,
    )


def _with_faces(people: list[Person], faces: tuple[Face, ...]) -> tuple[Person, ...]:
    """Each face goes to the person whose head is nearest, if that is within the face's own size."""
    if people and faces:
        heads = np.array([person.joints[0][:2] for person in people])
        corners, sizes = np.hsplit(np.array([face.box for face in faces]), 2)
        apart = np.linalg.norm(heads[:, None] - corners - sizes / 2, axis=2) / sizes.max(axis=1)
        for row, column in zip(*linear_sum_assignment(apart.clip(max=1)), strict=True):
            if apart[row, column] < 1:
                people[row] = replace(people[row], face_id=faces[column].id)
    return tuple(people)
