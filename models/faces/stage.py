"""The face stage: the detector now and then, and the tracker in every window."""

from functools import partial

import numpy as np
from typing_extensions import override

from evlive.drivers.windows import Window

from ..active_tiles import ActiveTiles
from ..frontend import Observation
from ..slow_job import SlowJob, Wait
from ..stage import Context, Stage, Turn
from .detector import Detection, Detector
from .eyes import EyeReader
from .follower import Follower
from .geometry import Head
from .landmarks import Landmarker
from .result import Face
from .settings import FaceSettings
from .viewpoint import Viewpoint

_DETECTOR_PERIOD_S = 0.1
_DETECTOR_DELAY_S = 0.025
_SMALLEST_FACE_PX = 20.0


class FaceStage(Stage[FaceSettings, tuple[Face, ...]]):
    """Finds faces, follows their landmarks, and reads their eyes."""

    def __init__(self, settings: FaceSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._detector = Detector(settings.detector, context.provider)
        self._landmarker = Landmarker(settings.landmarks, context.provider)
        self._eyes = EyeReader(settings.eye_model, context.provider)
        self._job: SlowJob[list[Detection]] = SlowJob(
            _DETECTOR_PERIOD_S, _DETECTOR_DELAY_S, context.new_worker()
        )
        self.jobs = {"detector": self._job}
        self._chosen: Observation  # the view that the last step chose
        self._has_missed = False
        self.reset()

    @override
    def reset(self) -> None:
        self._follower = Follower(self._landmarker, self.settings, self.context.ids)
        self._viewpoint, self._tiles = Viewpoint(), ActiveTiles()
        self._eyes.reset()

    @override
    def step(self, seen: Observation, turn: Turn) -> tuple[Face, ...]:
        chosen, change = self._viewpoint.choose(seen)
        self._chosen = chosen
        for remap in filter(None, (change, chosen.view.moved)):
            self._follower.move(remap)
            self._eyes.move(remap)
            self._job.canvas_moves.append(remap)
        self._follower.watch(chosen, self.settings)
        turn.attempt("detector", self._collect_detections, seen.window, turn.wait)
        t_us, measured = seen.window.end_us, dict[int, Head]()
        is_followed = turn.attempt("landmarks", self._measure, chosen, measured)
        faces = self._follower.faces(chosen.view.to_sensor, t_us)
        found = [face for face in faces if not self._follower.is_missing(face)]
        self._viewpoint.learn(seen, found)
        self._has_missed |= len(found) < len(faces)
        return self._with_eyes(faces, chosen, turn, measured, is_followed)

    @override
    def finish(self, seen: Observation, turn: Turn) -> None:
        self._tiles.watch(chosen := self._chosen)
        if "detector" not in turn.shed and self._job.is_due(seen.window):
            area, self._has_missed = self._tiles.area_to_search(chosen, eager=self._has_missed), False
            search = area and partial(self._detector, np.copy(chosen.planes), self._min_size_px(), area=area)
            self._job.start(seen.window, search)

    @override
    def warm_up(self, seen: Observation, turn: Turn) -> None:
        Follower.warm_up(seen.planes)
        ActiveTiles.warm_up(seen)
        turn.attempt("detector", self._detector, seen.planes, self._min_size_px())
        turn.attempt("landmarks", self._landmarker, seen.planes, [(0.0, 0.0, 32.0, 32.0)])
        turn.attempt("eyes", self._eyes.warm_up, seen)

    def _measure(self, seen: Observation, measured: dict[int, Head]) -> None:
        if self._follower.is_due(seen.window) or self._eyes.is_lid_moving(seen.window.end_us):
            measured |= self._follower.measure(seen)

    def _with_eyes(
        self,
        faces: tuple[Face, ...],
        seen: Observation,
        turn: Turn,
        measured: dict[int, Head],
        is_followed: bool,
    ) -> tuple[Face, ...]:
        """What is shed costs no reading: the faces that had events meanwhile are measured afterwards."""
        eyes, (ids, plain) = self._eyes, self._follower.ids()
        eyes.keep_only(ids)
        eyes.watch(seen, self._follower.boxes() if self.settings.eyes else ())
        eyes.lose_sight(ids - plain if self.settings.eyes else ids)
        if not self.settings.eyes:
            return faces
        is_read = turn.attempt(
            "eyes", eyes.read, seen, {each: measured[each] for each in measured if each in plain}
        )
        if not is_read:
            eyes.lose_sight(measured)
        blind = not (is_followed and is_read)
        return tuple(eyes.describe(face, seen.window.duration_s, blind=blind) for face in faces)

    def _collect_detections(self, window: Window, wait: Wait) -> None:
        if (detections := self._job.collect(window, wait)) is not None:
            for remap in self._job.canvas_moves:
                detections = [detection.moved(remap) for detection in detections]
            self._follower.propose(detections)

    def _min_size_px(self) -> float:
        sensor = self.context.sensor
        return self.settings.min_size_px or max(_SMALLEST_FACE_PX, max(sensor.width, sensor.height) / 16)
