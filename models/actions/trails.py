"""A person's trail: where their joints and box were in each frame of a span, in cells.

A trail is [frames, POINTS, 2], and NaN while the person was not known.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats, Image

from .frames import POINTS, SPAN_FRAMES, Frame

JOINTS, CORNERS = slice(0, POINTS - 2), slice(POINTS - 2, POINTS)
FEATURES = 2 * 35
"""For the person, and then for their partner."""

_NEAR = 1.7  # body heights
_SIZES_ALIKE = 0.5
_HIPS = [7, 8]


def trails_in(frames: Sequence[Frame]) -> dict[int, Floats]:
    """The trail of everybody who is in these frames, by id."""
    unknown = np.full((POINTS, 2), np.nan)
    ids = sorted({person for frame in frames for person in frame.bodies})
    return {person: np.array([frame.bodies.get(person, unknown) for frame in frames]) for person in ids}


def filled(trails: Floats) -> tuple[Floats, NDArray[np.bool_]]:
    """Any array of trails with its gaps holding the last known place, or the first; and what was known."""
    known = np.isfinite(trails[..., 0, 0])
    first = known.argmax(axis=-1)[..., None]
    latest = np.maximum.accumulate(np.where(known, np.arange(known.shape[-1]), first), axis=-1)
    whole = trails.reshape(-1, *trails.shape[-3:])
    whole = whole[np.arange(len(whole))[:, None], latest.reshape(len(whole), -1)].reshape(trails.shape)
    return np.where(np.expand_dims(known.any(axis=-1), (-1, -2, -3)), whole, 0), known


def partner_of(person: int, trails: Mapping[int, Floats]) -> int | None:
    """Whoever has lately been nearest, if that is near and not merely in line with them."""
    own = trails[person][:, CORNERS]
    distances = {}
    for other, trail in trails.items():
        together = np.flatnonzero(np.isfinite(own[:, 0, 0] + trail[:, 0, 0]))[-SPAN_FRAMES // 2 :]
        if other != person and len(together) > 2:
            boxes = np.array([own[together], trail[together, CORNERS]])
            sizes = np.ptp(boxes, axis=2).max(axis=(1, 2))
            apart = np.linalg.norm(np.subtract(*boxes.mean(axis=2)), axis=1).mean()
            if sizes.min() > _SIZES_ALIKE * sizes.max() and apart < _NEAR * sizes.mean():
                distances[other] = apart
    return min(distances, key=lambda other: distances[other], default=None)


def joint_features(pairs: Floats) -> Image:
    """The joint model's input, from [n, 2, frames, POINTS, 2]: people's trails, each with their partner's.

    Events rarely tell left from right, so two like joints give their middle and how they lie apart.
    """
    missing = SPAN_FRAMES - pairs.shape[2]
    trails, known = filled(
        np.pad(pairs, ((0, 0), (0, 0), (missing, 0), (0, 0), (0, 0)), constant_values=np.nan)
    )
    size = np.sort(np.ptp(trails[:, 0, :, CORNERS], axis=2).max(axis=2), axis=1)[:, -4] + 1
    joints = trails[..., JOINTS, :].astype(np.float32) / size.astype(np.float32)[:, None, None, None, None]
    hips = joints[..., _HIPS, :].mean(axis=3, keepdims=True)
    one, other = joints[..., 1::2, :], joints[..., 2::2, :]
    apart = one - other
    slant = apart[..., :1] * apart[..., 1:] / (abs(apart[..., :1]) + abs(apart[..., 1:]) + 0.02)
    parts = [
        hips - hips[:, :1, -1:],
        joints[..., :1, :] - hips,
        (one + other) / 2 - hips,
        abs(apart),
        2 * slant,
    ]
    features = np.concatenate([*(part.reshape(*known.shape, -1) for part in parts), known[..., None]], axis=3)
    features *= np.expand_dims(known.any(axis=2), (2, 3))
    return np.asarray(
        features.clip(-4, 4).swapaxes(2, 3).reshape(len(pairs), FEATURES, SPAN_FRAMES), np.float32
    )
