"""Spoils true joints as the people stage would, so that the action models need no one set of its weights."""

import numpy as np
from scipy.signal import lfilter

from evlive.drivers.packets import Floats
from evlive.models.actions.trails import filled

from ..scenes.chance import Rng

_WOBBLE = np.array([1, 1, 1, 1.5, 1.5, 2.2, 2.2, 1, 1, 1.3, 1.3, 1.6, 1.6], np.float32)
_ROOTS = np.array([0, 1, 2, 1, 2, 1, 2, 7, 8, 7, 8, 7, 8])
_LIMBS = np.array([0, 0, 0, 1, 2, 1, 2, 0, 0, 3, 4, 3, 4])
_HANGING = np.array([0, 0, 0, 0.55, 0.55, 1.05, 1.05, 0, 0, 0.85, 0.85, 1.65, 1.65], np.float32)
"""How far below its root a joint hangs, in trunk lengths."""


def mistracked(rng: Rng, joints: Floats, images: Floats) -> Floats:
    """[n, frames, POINTS, 2] trails from [n, frames, 13, 2] joints, in images of [n, 2] widths and heights.

    Trails lag, wobble, stall and begin late. Limbs are often taken to hang, and trunks to be upright.
    """
    count, frames = joints.shape[:2]

    def each(low: float, high: float, chance: float = 1.0, columns: int = 1) -> Floats:
        values = rng.uniform(low, high, (count, 1, columns, 1))
        return (values * (rng.random(values.shape) < chance)).astype(np.float32)

    def drifting(*shape: int) -> Floats:
        return np.asarray(
            lfilter([0.6], [1, -0.8], rng.standard_normal((count, frames, *shape), np.float32), axis=1),
            np.float32,
        )

    joints, known = filled(joints)
    size = np.ptp(joints[:, ::4], axis=2).max(axis=(1, 2))[:, None, None, None]
    trunk = joints[:, :, 7:9].mean(axis=2, keepdims=True) - joints[:, :, 1:3].mean(axis=2, keepdims=True)
    hanging = joints[:, :, _ROOTS] + trunk * _HANGING[:, None]
    limp = each(0, 1.3, 0.75) * (1 + 0.35 * drifting(5, 1) + each(-0.4, 0.4, columns=5))
    limp[:, :, 3:] *= each(0, 1)
    joints = joints + limp.clip(0, 1)[:, :, _LIMBS] * (hanging - joints)
    joints[..., :1] += each(0, 0.7, 0.3) * (joints[..., :1].mean(axis=2, keepdims=True) - joints[..., :1])
    joints += each(0.3, 1, 0.6) * (joints.clip(0, images[:, None, None]) - joints)
    shaky = size * 0.004 * 8 ** each(0, 1)
    middle = joints.mean(axis=2, keepdims=True)
    joints += shaky * (_WOBBLE[:, None] * drifting(13, 2) + 0.8 * drifting(1, 2))
    joints += (joints - middle) * (1.5 * shaky / (size + 1) * drifting(1, 1) + each(-0.07, 0.07))

    padding = size * (0.06 + each(-0.03, 0.05, columns=2)) * np.array([[-1], [1]], np.float32)
    corners = np.stack([joints.min(axis=2), joints.max(axis=2)], axis=2) + padding
    trails = np.concatenate([joints, corners.clip(0, images[:, None, None])], axis=2)

    index, flat = np.arange(frames), (slice(None), slice(None), 0, 0)
    stall_start = each(0, frames)[flat]
    stalled = (index > stall_start) & (index < stall_start + each(2, 22, 0.35)[flat])
    measured = ~stalled & (rng.random((count, frames)) > each(0, 0.6, 0.4)[flat])
    latest = np.maximum.accumulate(index * measured, axis=1) - each(0, 2.5)[flat].astype(int)
    trails = trails[np.arange(count)[:, None], latest.clip(0)]
    trails[~known | (index < each(0, frames - 3, 0.25)[flat])] = np.nan
    return np.asarray(trails)
