"""Looks for faces anywhere on the surface."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from evlive.drivers.packets import Floats, Image

from ..motion import Remap
from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Network
from ..tracking.boxes import Box, iou, moved
from .contracts import DetectorContract
from .crops import crop_into

_MIN_SCORE = 0.45
_MAX_DETECTIONS = 64
_SAME_FACE_IOU = 0.35
_EVERYWHERE: Box = (0, 0, 1e6, 1e6)
_CONTEXT_FACES = 1.2
"""How far beyond the area each level of the pyramid is searched, in sides of its smallest face."""


@dataclass(frozen=True, slots=True)
class Detection:
    """A place where the detector thinks that there is a face."""

    score: float
    box: Box

    def moved(self, remap: Remap) -> "Detection":
        """The same place in another view."""
        return Detection(self.score, moved(self.box, remap))


class Detector:
    """Runs a face detector, by default the shipped one, on a pyramid. Any thread may call it."""

    def __init__(self, path: Path | None = None, provider: str = CPU_PROVIDER) -> None:
        self._network = Network(path or SHIPPED_WEIGHTS / "face_detector.onnx", DetectorContract, provider)

    def __call__(
        self, planes: Image, min_face_px: float, min_score: float = _MIN_SCORE, *, area: Box = _EVERYWHERE
    ) -> list[Detection]:
        """The likely faces of that size and up that reach into `area`, best first."""
        contract = self._network.contract
        step_px = shrink = min_face_px / contract.min_face_px
        height, width = planes.shape[1:]
        found = []
        while True:
            planes = _shrink(planes, (height / step_px, width / step_px), shrink, contract.side_multiple)
            rows = self._search(planes, np.array(area) / step_px)
            for score, x, y, across, down in (rows[rows[:, 0] >= min_score] * [1, *[step_px] * 4]).tolist():
                found.append(Detection(score, (x - across / 2 - 0.5, y - down / 2 - 0.5, across, down)))
            shrink = 2**contract.octaves
            step_px *= shrink
            if step_px * contract.min_face_px > max(width, height):
                return _best_of_each_face(found)

    def _search(self, planes: Image, area: Floats) -> Floats:
        """The network's rows for a part of one level, in that level's pixels."""
        contract = self._network.contract
        multiple, context_px = (
            contract.side_multiple,
            _CONTEXT_FACES * contract.min_face_px * 2 ** (contract.octaves - 1),
        )
        last = np.array(planes.shape[:0:-1]) // multiple
        left, top = multiple * np.floor((area[:2] - context_px) / multiple).clip(0, last - 2).astype(int)
        right, bottom = multiple * np.ceil((area[:2] + area[2:] + context_px) / multiple).clip(2).astype(int)
        rows = self._network(np.ascontiguousarray(planes[None, :, top:bottom, left:right]))[0][0]
        rows[:, 1:3] += left, top
        return np.asarray(rows)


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
