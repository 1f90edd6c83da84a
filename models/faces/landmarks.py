"""Measures the faces at known places."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evlive.drivers.packets import Floats, Image

from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Network
from ..tracking.boxes import Box
from .contracts import LandmarkContract
from .crops import crop_into


class Landmarker:
    def __init__(self, path: Path | None = None, provider: str = CPU_PROVIDER) -> None:
        self._network = Network(path or SHIPPED_WEIGHTS / "face_landmarks.onnx", LandmarkContract, provider)

    def __call__(self, planes: Image, boxes: Sequence[Box]) -> list[tuple[Floats, float]]:
        """For each box, the nine points of the face in or near it, and the chance that there is one."""
        if not boxes:
            return []
        crop_px, face_share = self._network.contract.crop_px, self._network.contract.face_share
        crops = np.empty((len(boxes), 2, crop_px, crop_px), np.float32)
        frames = np.empty((len(boxes), 1, 3))
        for index, (left, top, width, height) in enumerate(boxes):
            span_px = max(width, height, 1.0) / face_share
            left, top = left + (width - span_px) / 2, top + (height - span_px) / 2
            crop_into(crops[index], planes, left, top, span_px / crop_px)
            frames[index] = left, top, span_px
        shares, scores = self._network(crops)
        return list(
            zip(frames[:, :, :2] + frames[:, :, 2:] * shares, scores.clip(0, 1).tolist(), strict=True)
        )
