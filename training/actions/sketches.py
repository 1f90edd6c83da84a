"""Cheap stand-ins for footage: a shot's true activity, drawn straight on the grid and then spoilt.

A sketch costs a twentieth of a filmed clip, so the network can see every take from many more sides.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator.pixels import BLACK_LEVEL

from .footage import STEPS_PER_FRAME, as_activity, frame_effort, log_images, own_changes
from .staging import Shot

SKETCH_SIZE = (88, 64)

_MOST_STILL_FRAMES = 24


def sketch(shot: Shot, clutter: Image, rng: np.random.Generator) -> tuple[Image, Floats, Floats]:
    """Each frame's activity, effort and joints, with some stillness before and after.

    `clutter` is the activity that was found in a filmed scene where nothing moved.
    """
    images = log_images(shot)
    before, after = rng.integers(-8, _MOST_STILL_FRAMES, 2).clip(0)
    before *= shot.effort[0] > 0
    effort = np.pad(frame_effort(shot), (before, after), constant_values=1e-9)
    change = np.pad(own_changes(images, rng.uniform(0.02, 0.1)), ((before, after), (0, 0), (0, 0)))
    steps = (STEPS_PER_FRAME * (np.arange(len(effort)) - before) + 1).clip(0, len(images) - 1)

    harm = rng.random()
    activity = as_activity(change * np.float32(rng.uniform(0.6, 1.4)))
    if shot.joints_px is not None and harm > 0.25:
        # Shake also shows the outline of a body that is at rest.
        outline = _outlines(images[steps], np.log(shot.scene(0.0)[0].image + BLACK_LEVEL))
        activity = np.maximum(activity, outline * np.float32(rng.uniform(0, 0.5) * harm))
    activity *= _patchiness(len(activity), harm, rng)
    activity = _blurred(activity, 0.35 + 0.6 * harm * rng.uniform(0.3, 1))
    activity = np.maximum(activity, _part_of(clutter, len(activity), rng) * np.float32(rng.uniform(0.5, 1.3)))
    joints = np.full((len(steps), 20, 2), np.nan) if shot.joints_px is None else shot.joints_px[steps] + 0.5
    return activity, effort, joints


def _blurred(images: Image, sigma: float) -> Image:
    strip = cv2.GaussianBlur(images.reshape(-1, images.shape[2]), (5, 5), sigma)
    return np.asarray(strip, np.float32).reshape(images.shape)


def _outlines(images: Image, behind: Image) -> Image:
    strip = np.minimum(abs(images - behind), np.float32(1.2)).reshape(-1, images.shape[2])
    edges = abs(strip - cv2.blur(strip, (3, 3)))
    return np.asarray(4 * edges, np.float32).reshape(images.shape)


def _patchiness(frames: int, harm: float, rng: np.random.Generator) -> Image:
    """Gains that differ between places, and between frames too, as if the subject were hard to see."""
    levels = 0.6 * rng.standard_normal((1, 8, 11)) + 0.5 * rng.standard_normal((frames, 8, 11))
    levels += 0.4 * rng.standard_normal((frames, 1, 1)) - rng.uniform(0, 1.3)
    gains = np.minimum(np.exp((0.15 + harm) * levels), 1.3).astype(np.float32)
    strip = cv2.resize(gains.reshape(-1, 11), (SKETCH_SIZE[0], frames * SKETCH_SIZE[1]))
    return np.asarray(strip, np.float32).reshape(frames, *SKETCH_SIZE[::-1])


def _part_of(clutter: Image, frames: int, rng: np.random.Generator) -> NDArray[np.float32]:
    width, height = SKETCH_SIZE
    top, left = rng.integers(np.subtract(clutter.shape[1:], (height - 1, width - 1)).clip(1))
    part = clutter[(rng.integers(len(clutter)) + np.arange(frames)) % len(clutter), top:, left:]
    missing = np.subtract((height, width), part.shape[1:]).clip(0)
    part = np.pad(part[:, :height, :width], ((0, 0), (0, missing[0]), (0, missing[1])))
    return part[:, :: rng.choice([-1, 1]), :: rng.choice([-1, 1])]
