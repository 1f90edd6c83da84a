"""Scenes, as stacks of flat pictures, and what a camera sees of them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import ArrayLike

from ..compiled import kernel
from ..packets import Floats, Image


@dataclass(frozen=True, slots=True)
class Layer:
    """A picture with brightness from 0 to 1. Once in a layer, an array must not be changed."""

    image: Image
    placement: Floats = field(default_factory=lambda: np.eye(3))
    """Takes the picture's pixels to those of the camera at rest. Shrink it beforehand, or it aliases."""
    alpha: Image | None = None
    """Opacity. The first layer has none: it is the background, and is mirrored to fill the view."""
    nearness: float = 1.0
    """How far the layer shifts when the camera moves sideways: 1 for the subject, 0 for the horizon."""


Scene: TypeAlias = Callable[[float], Sequence[Layer]]
"""The layers, back to front, at a time in seconds. Times only rise. No layers means the scene is over."""


def placement(anchor: ArrayLike, position: ArrayLike, scale: float = 1.0, angle_rad: float = 0.0) -> Floats:
    """Scale a picture and turn it clockwise about its point `anchor`, which lands on `position`."""
    cos, sin = scale * math.cos(angle_rad), scale * math.sin(angle_rad)
    matrix = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    matrix[:2, 2] = np.asarray(position) - matrix[:2, :2] @ np.asarray(anchor)
    return matrix


def project(homography: Floats, points: ArrayLike) -> Floats:
    """Apply a 3x3 matrix to [n, 2] points."""
    mapped: Floats = np.asarray(points) @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


class Compositor:
    """Draws layers into frames of one size."""

    def __init__(self, width: int, height: int) -> None:
        self._size = (width, height)
        self._background: tuple[Image, Floats, Image] | None = None

    def draw(self, layers: Sequence[Layer], homographies: Sequence[Floats]) -> Image:
        """A new image of the layers, back to front. Each homography takes a layer's pixels to the image's."""
        frame = self._draw_background(layers[0].image, homographies[0]).copy()
        for layer, homography in zip(layers[1:], homographies[1:], strict=True):
            self._draw_over(frame, layer, homography)
        return frame

    def _draw_background(self, image: Image, homography: Floats) -> Image:
        last = self._background
        if last is None or last[0] is not image or not np.array_equal(last[1], homography):
            drawn = _warp(image, homography, self._size, cv2.BORDER_REFLECT_101)
            last = self._background = (image, homography, drawn)
        return last[2]

    def _draw_over(self, frame: Image, layer: Layer, homography: Floats) -> None:
        height, width = layer.image.shape
        corners = project(homography, [(0, 0), (width, 0), (0, height), (width, height)])
        left, top = (max(0, int(value)) for value in corners.min(axis=0))
        right, bottom = map(min, (int(value) + 1 for value in corners.max(axis=0)), self._size)
        if right <= left or bottom <= top:
            return
        to_region = placement((left, top), (0, 0)) @ homography
        size = (right - left, bottom - top)
        alpha = np.ones_like(layer.image) if layer.alpha is None else layer.alpha
        image = _warp(layer.image, to_region, size, cv2.BORDER_REPLICATE)
        _blend(frame, left, top, image, _warp(alpha, to_region, size, cv2.BORDER_CONSTANT))


def _warp(image: Image, homography: Floats, size: tuple[int, int], border: int) -> Image:
    if homography[2, :2].any():
        return np.asarray(cv2.warpPerspective(image, homography, size, borderMode=border), np.float32)
    return np.asarray(
        cv2.warpAffine(image, homography[:2] / homography[2, 2], size, borderMode=border), np.float32
    )


@kernel
def _blend(frame: Image, left: int, top: int, image: Image, alpha: Image) -> None:
    for y in range(image.shape[0]):
        row = frame[top + y, left:]
        for x in range(image.shape[1]):
            row[x] += alpha[y, x] * (image[y, x] - row[x])
