"""Looks for faces anywhere on the surface."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evlive.drivers.packets import Image

from ..motion import Remap
from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Network
from ..tracking.boxes import Box, iou, moved
from .contracts import DetectorContract
from .crops import crop_into

_MIN_SCORE = 0.45
_MAX_DETECTIONS = 64
_SAME_FACE_IOU = 0.35


@dataclass(frozen=True, slots=True)
class Detection:
    score: float
    box: Box

    def moved(self, remap: Remap) -> "Detection":
        return Detection(self.score, moved(self.box, remap))


class Detector:
    def __init__(self, path: Path | None = None, provider: str = CPU_PROVIDER) -> None:
        self._network = Network(path or SHIPPED_WEIGHTS / "face_detector.onnx", DetectorContract, provider)

    def __call__(self, planes: Image, min_face_px: float, min_score: float = _MIN_SCORE) -> list[Detection]:
        """The likely faces of that size and up, best first."""
        contract = self._network.contract
        step_px = shrink = min_face_px / contract.min_face_px
        height, width = planes.shape[1:]
        found = []
        while True:
            planes = _shrink(planes, (height / step_px, width / step_px), shrink, contract.side_multiple)
            rows = self._network(planes[None])[0][0]
            for score, x, y, across, down in (rows[rows[:, 0] >= min_score] * [1, *[step_px] * 4]).tolist():
                found.append(Detection(score, (x - across / 2 - 0.5, y - down / 2 - 0.5, across, down)))
            shrink = 2**contract.octaves
            step_px *= shrink
            if step_px * contract.min_face_px > max(width, height):
                return _best_of_each_face(found)


def _shrink(planes: Image, size: tuple[float, float], factor: float, multiple: int) -> Image:
    smaller = np.empty((2, *(max(2, math.ceil(side / multiple)) * multiple for side in size)), np.float32)
    crop_into(smaller, planes, -0.5, -0.5, factor)
    return smaller


def _best_of_each_face(detections: list[Detection]) -> list[Detection]:
    kept: list[Detection] = []
    for detection in sorted(detections, key=lambda detection: -detection.score)[:_MAX_DETECTIONS]:
        if all(iou(detection.box, better.box) < _SAME_FACE_IOU for better in kept):
            kept.append(detection)
    return kept
