"""Measures the faces at known places."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats, Image

from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Network
from ..tracking.boxes import Box
from .contracts import LandmarkContract
from .crops import crop_into
from .geometry import LANDMARKS, Head
from .pose import head_pose


class Landmarker:
    """Runs a landmark model; by default the shipped one."""

    def __init__(self, path: Path | None = None, provider: str = CPU_PROVIDER) -> None:
        self._network = Network(path or SHIPPED_WEIGHTS / "face_landmarks.onnx", LandmarkContract, provider)

    def __call__(self, planes: Image, boxes: Sequence[Box]) -> list[tuple[Head, float]]:
        """For each box, the face in or near it, and the chance that there is one."""
        if not boxes:
            return []
        crop_px, face_share = self._network.contract.crop_px, self._network.contract.face_share
        crops = np.empty((len(boxes), 2, crop_px, crop_px), np.float32)
        frames = []
        for crop, (left, top, width, height) in zip(crops, boxes, strict=True):
            span_px = max(width, height, 1.0) / face_share
            frames.append((left + (width - span_px) / 2, top + (height - span_px) / 2, span_px))
            crop_into(crop, planes, frames[-1][0], frames[-1][1], span_px / crop_px)
        shares, scores, *poses = self._network(crops)
        measured = []
        for index, score in enumerate(scores.tolist()):
            points = _on_surface(shares[index], *frames[index])
            pose_deg = tuple(poses[0][index].tolist()) if poses else head_pose(points[:LANDMARKS])
            measured.append((Head(points, pose_deg), min(max(score, 0.0), 1.0)))
        return measured


@kernel
def _on_surface(shares: Floats, left: float, top: float, span_px: float) -> Floats:
    points = np.empty(shares.shape)
    for i in range(len(shares)):
        points[i, 0], points[i, 1] = left + span_px * shares[i, 0], top + span_px * shares[i, 1]
    return points
