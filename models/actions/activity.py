"""Separates what moves by itself from noise and from the background that a shaking camera lights up."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from typing_extensions import override

from evlive.drivers.packets import Image

from ..network import CPU_PROVIDER, SHIPPED_WEIGHTS, Contract, Network, Shape
from .frames import Frame

SHIPPED_FOREGROUND = SHIPPED_WEIGHTS / "action_foreground.onnx"
_PLANES = 12


class ForegroundContract(Contract):
    """Gives a frame's activity: how much moved by itself in each cell."""

    kind: str = "action foreground"
    input: str = "a frame's four planes, then those of the frame before and of the frame after"
    labels: tuple[str, ...] = ("activity",)

    @override
    def input_shape(self) -> Shape:
        return (1, _PLANES, "rows", "columns")

    @override
    def output_shapes(self) -> list[Shape]:
        return [(1, 1, "rows", "columns")]


class Foreground:
    """Works out each frame's activity once, and keeps it for as long as the frame is asked for."""

    def __init__(self, path: Path = SHIPPED_FOREGROUND, provider: str = CPU_PROVIDER) -> None:
        self._network = Network(path, ForegroundContract, provider)
        self._known: dict[Frame, Image] = {}

    def __call__(self, frames: Sequence[Frame]) -> Image:
        """[frames, rows, columns]: the activity of all but the first and last, which are only neighbours."""
        known = self._known
        self._known = known = {
            frame: known[frame] if frame in known else self._find(before, frame, after)
            for before, frame, after in zip(frames, frames[1:], frames[2:], strict=False)
        }
        return np.array(list(known.values()))

    def _find(self, before: Frame, frame: Frame, after: Frame) -> Image:
        (image,) = self._network(np.concatenate([frame.planes, before.planes, after.planes])[None])
        return np.asarray(image[0, 0])
