"""Separates what moves by itself from noise and from the background that a shaking camera lights up."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from evlive.drivers.packets import Floats, Image

from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Contract, Network, Shape
from .frames import Frame

SHIPPED_FOREGROUND = SHIPPED_WEIGHTS / "action_foreground.onnx"
FOREGROUND_PLANES = 12

_THUMBNAIL_CELLS = 4


class ForegroundContract(Contract):
    kind: str = "action foreground"
    input: str = "a frame's four planes, then those of the frame before and of the frame after"
    labels: tuple[str, ...] = ("activity",)

    def input_shape(self) -> Shape:
        return (1, FOREGROUND_PLANES, "rows", "columns")

    def output_shapes(self) -> list[Shape]:
        return [(1, 1, "rows", "columns")]


@dataclass(frozen=True, slots=True)
class Activity:
    """What moved during one frame, with the scores that IGS needs."""

    image: Image
    relevance: float
    """How much moved."""
    quality: float
    """How sharply it stands out: its mean, weighted by itself."""
    thumbnail: Floats
    """A coarse copy of unit length, for comparing frames."""

    @classmethod
    def scored(cls, image: Image) -> "Activity":
        shrink = 1 / _THUMBNAIL_CELLS
        thumbnail = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA).ravel()
        energy = float(np.vdot(image, image))
        quality = energy / (float(thumbnail.sum()) * _THUMBNAIL_CELLS**2 + 1e-3)
        return cls(image, energy, quality, thumbnail / (np.linalg.norm(thumbnail) + 1e-6))


def foreground_input(before: Image, planes: Image, after: Image) -> Image:
    return np.concatenate([planes, before, after])


class Foreground:
    """Works out each frame's activity once, and keeps it for as long as the frame is asked for."""

    def __init__(self, path: Path = SHIPPED_FOREGROUND, provider: str = CPU_PROVIDER) -> None:
        self._network = Network(path, ForegroundContract, provider)
        self._known: dict[Frame, Activity] = {}

    def __call__(self, frames: Sequence[Frame]) -> list[Activity]:
        """The activity of all but the first and last frames, which serve as neighbours."""
        known = self._known
        self._known = known = {
            frame: known.get(frame) or self._find(before, frame, after)
            for before, frame, after in zip(frames, frames[1:], frames[2:], strict=False)
        }
        return list(known.values())

    def _find(self, before: Frame, frame: Frame, after: Frame) -> Activity:
        (image,) = self._network(foreground_input(before.planes, frame.planes, after.planes)[None])
        return Activity.scored(image[0, 0])
