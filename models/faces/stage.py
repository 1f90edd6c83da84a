"""The pipeline's face stage: the detector now and then, and the tracker in every window."""

from collections.abc import Iterator
from concurrent.futures import Executor
from functools import partial

import numpy as np

from evlive.drivers.packets import Image, make_events
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window

from ..motion import Remap
from ..slow_job import SlowJob
from .detector import Detection, Detector
from .landmarks import Landmarker
from .settings import FaceSettings
from .stirring import Stirring
from .tracker import Tracker

_DETECTOR_PERIOD_S = 0.1
_DETECTOR_DELAY_S = 0.025
_SMALLEST_FACE_PX = 20.0


class FaceStage:
    def __init__(
        self,
        sensor: Sensor,
        settings: FaceSettings,
        provider: str,
        ids: Iterator[int],
        worker: Executor | None,
    ) -> None:
        self._detector = Detector(settings.detector, provider)
        self._landmarker = Landmarker(settings.landmarks, provider)
        self._default_min_size_px = max(_SMALLEST_FACE_PX, max(sensor.width, sensor.height) / 16)
        self._ids = ids
        self.job: SlowJob[list[Detection]] = SlowJob(_DETECTOR_PERIOD_S, _DETECTOR_DELAY_S, worker)
        self.tracker = Tracker(self._landmarker, settings, ids)
        self._moves_since_start: list[Remap] = []

    def reset(self) -> None:
        self.job.reset()
        self.tracker = Tracker(self._landmarker, self.tracker.settings, self._ids)

    def move(self, remap: Remap) -> None:
        self.tracker.move(remap)
        # An answer that is later than this is misplaced anyway.
        self._moves_since_start = [*self._moves_since_start[-31:], remap]

    def detect(self, window: Window, planes: Image, wait: bool) -> None:
        if (detections := self.job.collect(window, wait)) is not None:
            for remap in self._moves_since_start:
                detections = [detection.moved(remap) for detection in detections]
            self.tracker.propose(detections)
        if self.job.is_due(window):
            min_size_px = self.tracker.settings.min_size_px or self._default_min_size_px
            self.job.start(window, partial(self._detector, np.copy(planes), min_size_px))
            self._moves_since_start = []

    def warm_up_detector(self, planes: Image) -> None:
        self._detector(planes, self._default_min_size_px)

    def warm_up_landmarks(self, planes: Image) -> None:
        box = (0.0, 0.0, 32.0, 32.0)
        self._landmarker(planes, [box])
        Stirring(planes[1], box).watch(make_events(), box, 1.0, 0.0)
