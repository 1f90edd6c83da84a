"""People cut out of photos, who stand in a scene as cards that bend. They bring real clothes and hair."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from scipy.io import loadmat

from evlive.drivers.packets import Floats, Image

from .chance import Rng, log_uniform, wander
from .meshes import TRANSPARENT, Mesh, Thing, grid_triangles, transforms

_TEXTURE_HEIGHT_PX = 200
_HEIGHT_M = 1.72
# The card follows a few handles: shares of its width and height.
_HANDLES = np.array([(0.5, 0.05), (0.5, 0.35), (0.05, 0.5), (0.95, 0.5), (0.3, 0.95), (0.7, 0.95)])


@dataclass(frozen=True, slots=True)
class Cutout:
    """A real person, cut out of a photo."""

    texture: Image
    joints: Floats
    """[13, 2] shares of the texture's width and height. Model-labelled."""


def load_cutout(photo: Path, joints_px: Floats) -> Cutout:
    """A photo of the Clothing Co-Parsing set, cut by its mask."""
    mask = loadmat(photo.parents[1] / "annotations" / "pixel-level" / f"{photo.stem}.mat")["groundtruth"] > 0
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    size = (round(width * _TEXTURE_HEIGHT_PX / height), _TEXTURE_HEIGHT_PX)
    both = np.dstack([np.asarray(cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE)), mask]).astype(np.float32)
    grey, cover = cv2.split(
        cv2.resize(both[top : top + height, left : left + width], size, interpolation=cv2.INTER_AREA)
    )
    texture = np.where(cover > 0.6, grey / 127.5 - 1, TRANSPARENT).astype(np.float32)
    return Cutout(texture, (joints_px - (left, top)) / (width, height))


def stand_up(rng: Rng, cutout: Cutout, t_s: Floats, position: Floats) -> tuple[Thing, Floats]:
    """The card, facing -z and swaying or stepping along, and its [frames, 13, 3] joints."""
    height_px, width_px = cutout.texture.shape
    shares = np.stack(
        np.meshgrid(np.linspace(0.001, 0.999, 5), np.linspace(0.001, 0.999, 11)), axis=2
    ).reshape(-1, 2)
    places = np.vstack([shares, cutout.joints])
    width_m = _HEIGHT_M * width_px / height_px * rng.uniform(0.95, 1.25)
    rest = np.column_stack([(places - (0.5, 1)) * (width_m, -_HEIGHT_M), np.zeros(len(places))])
    weights = np.exp(-(((places[:, None] - _HANDLES) / (0.5, 0.22)) ** 2).sum(axis=2)) + 1e-9
    weights /= weights.sum(axis=1, keepdims=True)

    stir_m = log_uniform(rng, 0.004, 0.04)
    shifts = stir_m * wander(rng, t_s, 3 * len(_HANDLES), 0.7).reshape(len(t_s), -1, 3) * (1, 0.5, 0)
    path = 1.5 * stir_m * wander(rng, t_s, 3, 0.4) * (1, 0.2, 1)
    if rng.random() < 0.6:
        path += np.outer(t_s - t_s[-1] / 2, rng.normal(0, (0.3, 0, 0.7)))
        path[:, 1] += 0.02 * np.sin(11 * t_s)
    shifts += (position + path)[:, None]
    count, ones = len(shares), np.ones(len(shares))
    mesh = Mesh(
        vertices=rest[:count],
        triangles=grid_triangles(11, 5),
        normals=0 * rest[:count],
        weights=weights[:count],
        tone=rng.uniform(0.25, 0.5) * ones,
        pattern=rng.uniform(0.6, 0.97) * ones,
        uv=shares * (width_px, height_px),
        texture=cutout.texture,
        shading=0.0,
    )
    return Thing(mesh, transforms(np.eye(3), (0, 0, 0), shifts)), rest[count:] + weights[count:] @ shifts
