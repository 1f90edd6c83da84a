"""Turns a surface into a picture."""

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Image

_MIN_PEAK = 1.0
"""One event. A fading surface then fades on the screen too."""


def to_grey(surface: Image) -> tuple[NDArray[np.uint8], float]:
    """Bytes, and the scale at which (byte - 128) * scale is the surface. Its strongest pixels saturate."""
    step = max(3, max(surface.shape) // 160)
    sample = np.abs(surface[::step, ::step]).ravel()
    rank = int(0.995 * (len(sample) - 1))
    scale = max(float(np.partition(sample, rank)[rank]), _MIN_PEAK) / 127
    return np.asarray(cv2.addWeighted(surface, 1 / scale, surface, 0, 128, dtype=cv2.CV_8U), np.uint8), scale


def encode(grey: NDArray[np.uint8], image_format: str) -> bytes:
    """A grey image as `raw` bytes, row by row, or as a `jpeg` or `png` file."""
    if image_format == "raw":
        return grey.tobytes()
    quality = [cv2.IMWRITE_JPEG_QUALITY, 80] if image_format == "jpeg" else []
    return cv2.imencode(f".{image_format}", grey, quality)[1].tobytes()
