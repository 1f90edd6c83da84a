"""Reads faces from the points that label_meshes.py stores. All of it is model-labelled."""

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.packets import Floats
from evlive.models.faces.geometry import face_points

_Index = int | NDArray[np.int64]

EYES = np.array([[0, 1, 2, 3, 4], [5, 6, 7, 8, 9]])
"""Each eye's left and right corners, upper lid, lower lid and iris."""
_NOSE, _MOUTH, _LIPS, _LEFT, _RIGHT, _TOP, _CHIN = 10, [11, 12], [13, 14], 15, 16, 17, 18
WIDE_OPEN_MOUTH = 0.14
"""The gap between the lips that reads 1, over the face's height."""
_SHUT_SHARE, _OPEN_SHARE = 0.35, 0.92  # the mesh never quite shuts an eye
_EYEBALL_SHARE = 0.42  # its radius, over the eye's width


def mesh_points(mesh: Floats) -> Floats:
    """The nine points of models/faces/geometry.py."""
    flat = mesh[:, :2]
    top = flat[_TOP] + 0.06 * (flat[_TOP] - flat[_CHIN])  # the mesh ends below the hairline
    outline = np.vstack([top, flat[[_LEFT, _RIGHT, _CHIN, _NOSE]]])
    landmarks = [*flat[EYES[:, :2]].mean(axis=1), flat[_NOSE], *flat[_MOUTH]]
    return face_points([outline.min(axis=0), np.ptp(outline, axis=0)], landmarks)


def eye_shapes(meshes: Floats) -> Floats:
    """[..., 2]: each eye's height over its width."""
    return np.asarray(_distance(meshes, *EYES[:, 2:4].T) / _distance(meshes, *EYES[:, :2].T))


def eyes_open(meshes: Floats) -> Floats:
    """[frames, 2] from 0 to 1, against this person's usual opening."""
    shapes = eye_shapes(meshes)
    share = shapes / np.nanpercentile(shapes, 65, axis=0)
    return np.asarray(((share - _SHUT_SHARE) / (_OPEN_SHARE - _SHUT_SHARE)).clip(0, 1))


def mouth_open(meshes: Floats) -> Floats:
    """From 0 to 1."""
    gap = _distance(meshes, *_LIPS) / _distance(meshes, _TOP, _CHIN)
    return np.asarray((gap / WIDE_OPEN_MOUTH).clip(0, 1))


def gaze_yaw_rad(meshes: Floats) -> Floats:
    """The head's turn, and that of the eyes within it. The mesh tells too little of the gaze's pitch."""
    left, right, iris = (meshes[..., EYES[:, column], :] for column in (0, 1, 4))
    across = (right - left)[..., :2]
    offset = ((iris - (left + right) / 2)[..., :2] * across).sum(-1) / np.square(across).sum(-1)
    x, y, z = np.moveaxis(meshes[..., _RIGHT, :] - meshes[..., _LEFT, :], -1, 0)
    return np.asarray(
        np.arctan2(z, np.hypot(x, y)) + np.arcsin((offset.mean(-1) / _EYEBALL_SHARE).clip(-1, 1))
    )


def _distance(meshes: Floats, a: _Index, b: _Index) -> Floats:
    return np.asarray(np.linalg.norm(meshes[..., a, :] - meshes[..., b, :], axis=-1))
