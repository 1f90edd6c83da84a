"""Turns a span of frames into the network's input: keyframes, cropped around a person or whatever moves."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image

from .frames import SPAN_FRAMES
from .sampling import greedy_keyframes
from .trails import CORNERS, filled

CHANNELS = 4
"""The frame before a keyframe, the keyframe, the frame after it, and the keyframe's age."""

_SMALLEST_PERSON_CELLS, _PERSON_MARGIN = 16, 1.25
_SLACK = 0.15  # how far a person strays from the middle of their square before it follows
_SMALLEST_CROP_CELLS = 32
_CROP_MARGIN = 1.4
_TAIL_SHARE = 0.02
_GAP_CELLS, _LESSER_SHARE = 10, 0.5


@dataclass(frozen=True, slots=True)
class Clip:
    """The network's input, and where in the span and the grid it was cut from."""

    pixels: NDArray[np.uint8]
    """[keyframes, side, side, CHANNELS]."""
    keyframes: list[int]
    crops: Floats
    """[keyframes, 3]: the left, top and side of each keyframe's square, in cells."""


def cut_clip(activity: Image, keyframes: int, side: int, trail: Floats | None = None) -> Clip:
    """From [frames, rows, columns] of activity: around a person's trail, or else around whatever moves."""
    if trail is None:
        (lefts, top, size), own = _find_subject(activity), activity
    else:
        lefts, top, size = _follow(filled(trail)[0][:, CORNERS])
        # At least a thumbnail's worth of cells, even for someone who is leaving the grid.
        y, x = np.clip((top, lefts.min()), 0, np.subtract(activity.shape[1:], 4)).astype(int)
        own = activity[:, y : max(y + 4, int(top + size)), x : max(x + 4, int(lefts.max() + size))]
    picks = greedy_keyframes(own, keyframes)
    last = len(activity) - 1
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


def main_mover(activity: Image) -> Image:
    """The activity without its lesser, separate patches, such as a flickering lamp's, which widen a crop."""
    strong = cv2.threshold(activity.max(axis=0), 0.2 * float(activity.max()), 1, cv2.THRESH_BINARY)[1]
    reach = np.ones((_GAP_CELLS + 1, _GAP_CELLS + 1), np.uint8)
    count, patches = cv2.connectedComponents(cv2.dilate(strong.astype(np.uint8), reach))
    masses = np.bincount(patches.ravel(), (strong * activity.sum(axis=0)).ravel(), count)
    return np.asarray(activity * (masses >= _LESSER_SHARE * masses.max())[patches])


def _follow(corners: Floats) -> tuple[Floats, float, float]:
    """A square around a person's boxes: its left in each frame, its top and its side.

    It keeps its height, so that sitting down and jumping show, and moves sideways only for travel.
    """
    spare = len(corners) // 10  # a few boxes may be wrong
    top, bottom = np.sort(corners[:, 0, 1])[spare], np.sort(corners[:, 1, 1])[-1 - spare]
    width = np.sort(corners[:, 1, 0] - corners[:, 0, 0])[-1 - spare]
    size = float(_PERSON_MARGIN * max(width, bottom - top, _SMALLEST_PERSON_CELLS))
    middles = cv2.blur(corners[..., 0].mean(axis=1), (1, 5), borderType=cv2.BORDER_REPLICATE).ravel()
    followed = np.clip(middles[len(middles) // 2 :].mean(), middles - _SLACK * size, middles + _SLACK * size)
    return followed - size / 2, (top + bottom - size) / 2, size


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
