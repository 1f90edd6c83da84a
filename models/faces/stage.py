"""The face stage: the detector now and then, and the tracker in every window."""

from functools import partial

import numpy as np

from evlive.drivers.packets import Image
from evlive.drivers.windows import Window

from ..frontend import Observation
from ..motion import Remap
from ..slow_job import SlowJob, Wait
from ..stage import Context, Stage, Turn
from .detector import Detection, Detector
from .follower import Follower
from .landmarks import Landmarker
from .result import Face
from .settings import FaceSettings
from .viewpoint import Viewpoint

_DETECTOR_PERIOD_S = 0.1
_DETECTOR_DELAY_S = 0.025
_SMALLEST_FACE_PX = 20.0


class FaceStage(Stage[FaceSettings, tuple[Face, ...]]):
    """Finds faces, and follows their landmarks."""

    def __init__(self, settings: FaceSettings, context: Context) -> None:
        super().__init__(settings, context)
        self._detector = Detector(settings.detector, context.provider)
        self._landmarker = Landmarker(settings.landmarks, context.provider)
        self._job: SlowJob[list[Detection]] = SlowJob(
            _DETECTOR_PERIOD_S, _DETECTOR_DELAY_S, context.new_worker()
        )
        self.jobs = {"detector": self._job}
        self._moves_since_start: list[Remap] = []
        self._planes: Image  # of the view that the last step chose
        self.reset()

    def reset(self) -> None:
        self._follower = Follower(self._landmarker, self.settings, self.context.ids)
        self._viewpoint = Viewpoint()

    def step(self, seen: Observation, turn: Turn) -> tuple[Face, ...]:
        chosen, change = self._viewpoint.choose(seen)
        self._planes = chosen.planes
        for remap in filter(None, (change, chosen.view.moved)):
            self._follower.move(remap)
            # An answer that is later than this is misplaced anyway.
            self._moves_since_start = [*self._moves_since_start[-31:], remap]
        self._follower.watch(chosen, self.settings)
        turn.attempt("detector", self._collect_detections, seen.window, turn.wait)
        turn.attempt("landmarks", self._follower.measure, chosen)
        faces = self._follower.faces(chosen.view.to_sensor)
        self._viewpoint.learn(seen, [face for face in faces if not self._follower.is_missing(face)])
        return faces

    def finish(self, seen: Observation, turn: Turn) -> None:
        if "detector" not in turn.shed and self._job.is_due(seen.window):
            self._job.start(seen.window, partial(self._detector, np.copy(self._planes), self._min_size_px()))
            self._moves_since_start = []

    def warm_up(self, seen: Observation, turn: Turn) -> None:
        Follower.warm_up(seen.planes)
        turn.attempt("detector", self._detector, seen.planes, self._min_size_px())
        turn.attempt("landmarks", self._landmarker, seen.planes, [(0.0, 0.0, 32.0, 32.0)])

    def _collect_detections(self, window: Window, wait: Wait) -> None:
        if (detections := self._job.collect(window, wait)) is not None:
            for remap in self._moves_since_start:
                detections = [detection.moved(remap) for detection in detections]
            self._follower.propose(detections)

    def _min_size_px(self) -> float:
        sensor = self.context.sensor
        return self.settings.min_size_px or max(_SMALLEST_FACE_PX, max(sensor.width, sensor.height) / 16)
