"""Turns a span of frames into the network's input: keyframes, cropped around whatever moves."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats

from .activity import Activity
from .frames import SPAN_FRAMES
from .sampling import greedy_keyframes

CHANNELS = 4
"""The frame before a keyframe, the keyframe, the frame after it, and the keyframe's age."""

Sampler: TypeAlias = Callable[[Sequence[Activity], int], list[int]]

_SMALLEST_CROP_CELLS = 32
_CROP_MARGIN = 1.4
_TAIL_SHARE = 0.02


@dataclass(frozen=True, slots=True)
class Clip:
    pixels: NDArray[np.uint8]
    """[keyframes, side, side, CHANNELS]."""
    keyframes: list[int]
    crops: Floats
    """[keyframes, 3]: the left, top and side of each keyframe's square, in cells."""


def cut_clip(
    frames: Sequence[Activity], keyframes: int, side: int, sampler: Sampler = greedy_keyframes
) -> Clip:
    activity = np.array([frame.image for frame in frames])
    picks = sampler(frames, keyframes)
    lefts, top, size = _find_subject(activity)
    last = len(frames) - 1
    pixels = np.zeros((keyframes, side, side, CHANNELS), np.float32)
    for keyframe, index in zip(pixels, picks, strict=True):
        neighbours = cv2.merge([activity[max(index - 1, 0)], activity[index], activity[min(index + 1, last)]])
        if size > 1.4 * side:
            neighbours = cv2.GaussianBlur(neighbours, (3, 3), 0.4 * size / side)
        step = size / side
        to_grid = np.array([[step, 0, lefts[index] + step / 2 - 0.5], [0, step, top + step / 2 - 0.5]])
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        keyframe[..., :3] = cv2.warpAffine(neighbours, to_grid, (side, side), flags=flags)
    # Bright and dark scenes come out alike, but mere specks stay faint.
    pixels *= 1 / (0.25 + pixels.max(axis=(1, 2, 3)).mean())
    pixels = 255 * np.sqrt(pixels)
    pixels[..., 3] = 255 * (last - np.array(picks))[:, None, None] / SPAN_FRAMES
    crops = np.array([(lefts[index], top, size) for index in picks])
    return Clip(pixels.clip(0, 255).astype(np.uint8), picks, crops)


def _find_subject(activity: Floats) -> tuple[Floats, float, float]:
    """A square around the activity: its left in each frame, its top and its side.

    The square glides along with someone who crosses the view, and otherwise stands still.
    """
    count, rows, columns = activity.shape
    # What is left of the background is faint. The cap keeps one fast limb from outweighing the body.
    peak = activity.max(axis=(1, 2)).mean()
    weight = np.clip(activity - (0.03 + 0.12 * peak), 1e-7, 0.02 + 0.3 * peak)
    across, down = weight.sum(axis=1), weight.sum(axis=(0, 2))
    top, bottom = _extent(down)

    mass, time = across.sum(axis=1), np.arange(count, dtype=float)
    time -= np.average(time, weights=mass)
    variance = np.average(time**2, weights=mass) + 1
    speed = float((across @ np.arange(columns)) @ time / mass.sum() / variance)
    travel = abs(speed) * np.sqrt(12 * variance) / max(bottom - top, _SMALLEST_CROP_CELLS)
    glide = speed * np.clip(3 * (travel - 0.5), 0, 1) * time
    glided = (np.arange(columns) - glide[:, None] + columns).round().astype(int).clip(0, 3 * columns)
    left, right = np.subtract(_extent(np.bincount(glided.ravel(), across.ravel()).astype(float)), columns)

    size = float(
        np.clip(_CROP_MARGIN * max(right - left, bottom - top), _SMALLEST_CROP_CELLS, max(rows, columns))
    )
    return glide + (left + right - size) / 2, (top + bottom - size) / 2, size


def _extent(profile: Floats) -> tuple[float, float]:
    """Where the bulk of a profile begins and ends, above the level that is spread all over it."""
    done = np.cumsum(np.maximum(profile - 0.04 * profile.max(), 0))
    first, last = np.searchsorted(done, done[-1] * np.array([_TAIL_SHARE, 1 - _TAIL_SHARE]))
    return float(first), float(last + 1)
