"""An example is the input of HSTS at one moment, with what it should say."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image
from evlive.models.actions.clips import CHANNELS, cut_clip

from ..scenes.chance import Rng

KEYFRAMES, SIDE = 8, 48
POSE_JOINTS = ((0, 0), (3, 4), (5, 6), (7, 8), (9, 10), (11, 12))
"""Head, elbows, wrists, hips, knees and ankles. Left and right are not told apart."""


class Example(NamedTuple):
    """A clip, its subject's true joints, and its label."""

    pixels: NDArray[np.uint8]
    """[KEYFRAMES, SIDE, SIDE, CHANNELS]."""
    joints: Floats
    """[KEYFRAMES, POSE_JOINTS, 2, 2] in those pixels; NaN if unknown."""
    label: str


def cut_example(activity: Image, trail: Floats | None, label: str, joints: Floats | None = None) -> Example:
    """`joints` are the true ones in each frame, in cells."""
    clip = cut_clip(activity, KEYFRAMES, SIDE, trail)
    if joints is None:
        return Example(clip.pixels, np.full((KEYFRAMES, len(POSE_JOINTS), 2, 2), np.nan), label)
    crops = clip.crops[:, None, None]
    places = (joints[clip.keyframes][:, POSE_JOINTS] - crops[..., :2]) * SIDE / crops[..., 2:] - 0.5
    return Example(clip.pixels, places, label)


def augmented(rng: Rng, example: Example, mirror: bool) -> Example:
    """Another crop and contrast; sometimes with a part hidden."""
    linear = np.exp(rng.normal(0, 0.07)) * (np.eye(2) + rng.normal(0, 0.05, (2, 2)))
    linear[0] *= -1 if mirror and rng.random() < 0.5 else 1
    middle = np.full(2, (SIDE - 1) / 2)
    affine = np.column_stack([linear, middle - linear @ middle + rng.normal(0, 1.5, 2)])
    levels = np.arange(256) / 255
    table = np.repeat(
        levels[:, None] ** np.exp(rng.normal(0, 0.2)) * rng.uniform(0.8, 1.15), CHANNELS, axis=1
    )
    table[:, -1] = levels
    lookup = (255 * table).clip(0, 255).astype(np.uint8)[None]
    frames = [
        cv2.warpAffine(frame, affine, (SIDE, SIDE), borderValue=(0, 0, 0, int(frame[0, 0, -1])))
        for frame in example.pixels
    ]
    pixels = np.asarray(cv2.LUT(np.vstack(frames), lookup), np.uint8).reshape(example.pixels.shape)
    if rng.random() < 0.12:
        (top, left), (height, width) = rng.integers(SIDE - 6, size=2), rng.integers(6, SIDE // 3, 2)
        pixels[:, top : top + height, left : left + width, :-1] = 0
    return Example(pixels, example.joints @ linear.T + affine[:, 2], example.label)
