"""The face stage: the detector now and then, and the tracker in every window."""

from functools import partial

import numpy as np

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
        self.reset()

    def reset(self) -> None:
        self._follower = Follower(self._landmarker, self.settings, self.context.ids)

    def step(self, seen: Observation, turn: Turn) -> tuple[Face, ...]:
        self._follower.watch(seen, self.settings)
        if seen.view.moved:
            # An answer that is later than this is misplaced anyway.
            self._moves_since_start = [*self._moves_since_start[-31:], seen.view.moved]
        turn.attempt("detector", self._collect_detections, seen.window, turn.wait)
        turn.attempt("landmarks", self._follower.measure, seen)
        return self._follower.faces(seen.view.to_sensor)

    def finish(self, seen: Observation, turn: Turn) -> None:
        if "detector" not in turn.shed and self._job.is_due(seen.window):
            self._job.start(seen.window, partial(self._detector, np.copy(seen.planes), self._min_size_px()))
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
