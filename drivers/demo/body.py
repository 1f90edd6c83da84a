"""Puts flesh and clothes on a skeleton.

A skeleton has 20 joints: 0 hips, 1 spine, 2 neck, 3 head; 4 to 7 one arm's shoulder, elbow, wrist and hand,
8 to 11 the other's; 12 to 15 one leg's hip, knee, ankle and foot, 16 to 19 the other's.
"""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from ..compiled import kernel
from ..packets import Floats, Image
from ..simulator.layers import Layer, placement

JOINTS = 20
HIPS, SPINE, NECK, HEAD = range(4)
ARMS = ((4, 5, 6, 7), (8, 9, 10, 11))
LEGS = ((12, 13, 14, 15), (16, 17, 18, 19))

_WEAVE_SIDE = 64  # a power of two, so that the pattern wraps with a mask
_WEAVE_PER_M = 50.0


@dataclass(frozen=True, slots=True)
class Physique:
    """A person's build and clothes. Brightness runs from 0 to 1."""

    girth: float = 1.0
    head_size: float = 1.0
    """Zero leaves the head out, for a portrait to take its place."""
    skin: float = 0.6
    hair: float = 0.12
    top: float = 0.2
    trousers: float = 0.12
    shoes: float = 0.06
    long_sleeves: bool = False
    long_trousers: bool = True
    skirt: bool = False
    pattern: float = 0.2
    """The contrast of the cloth's print and folds."""
    shading: float = 0.35
    """How much darker a limb is at its rim. With no pattern and no shading, limbs are flat."""
    seed: int = 0


class Body:
    """Draws one person in any pose, as tapered, shaded limbs that hide each other."""

    def __init__(self, physique: Physique) -> None:
        self._shading = physique.shading
        self._weave = _weave(np.random.default_rng(physique.seed))
        limbs = _limbs(physique)
        self._ends = np.array([limb[:2] for limb in limbs])
        self._looks = np.array([limb[2:] for limb in limbs], np.float32)

    def draw(self, joints_px: Floats, px_per_m: float) -> Layer:
        """`joints_px` is [20, 3]: each joint's column, row and distance from the camera, all in pixels."""
        ends = (self._ends @ joints_px).astype(np.float32)
        reach_px = float(self._looks[:, :2].max()) * px_per_m + 2
        corner = np.floor(ends[..., :2].min(axis=(0, 1)) - reach_px)
        ends[..., :2] -= corner
        width, height = (int(side + reach_px) + 1 for side in ends[..., :2].max(axis=(0, 1)))
        image, alpha = np.zeros((2, height, width), np.float32)
        _draw_limbs(
            ends, self._looks, np.float32(px_per_m), self._weave, np.float32(self._shading), image, alpha
        )
        return Layer(image, placement((0, 0), corner), alpha)


def _limbs(physique: Physique) -> list[tuple[Floats, Floats, float, float, float, float]]:
    """Each limb's two ends as blends of joints, their radii in metres, its brightness and its pattern."""
    joint = np.eye(JOINTS)
    girth, head_m = physique.girth, 0.088 * physique.head_size
    skin, shoes = (physique.skin, 0.0), (physique.shoes, 0.0)
    top, trousers = (physique.top, physique.pattern), (physique.trousers, physique.pattern / 2)
    hips, neck, head = joint[HIPS], joint[NECK], joint[HEAD]
    chest = 0.7 * neck + 0.3 * hips
    limbs = [
        (chest, 0.9 * hips + 0.1 * neck, 0.115 * girth, 0.11 * girth, *top),
        (neck, 0.5 * (neck + head), 0.048, 0.045, *skin),
    ]
    if head_m:
        limbs += [
            (head, 0.75 * head + 0.25 * neck, head_m, 0.8 * head_m, *skin),
            (1.12 * head - 0.12 * neck, 1.1 * head - 0.1 * neck, head_m, head_m, physique.hair, 0.2),
        ]
    for arm, leg in zip(ARMS, LEGS, strict=True):
        shoulder, elbow, wrist, hand = joint[list(arm)]
        hip, knee, ankle, foot = joint[list(leg)]
        limbs += [
            (0.85 * neck + 0.15 * hips, shoulder, 0.06 * girth, 0.052 * girth, *top),
            (0.6 * shoulder + 0.4 * chest, 0.7 * hip + 0.3 * chest, 0.082 * girth, 0.08 * girth, *top),
            (shoulder, elbow, 0.052 * girth, 0.042 * girth, *top),
            (elbow, wrist, 0.04 * girth, 0.028 * girth, *(top if physique.long_sleeves else skin)),
            (wrist, 1.2 * hand - 0.2 * wrist, 0.028, 0.036, *skin),
            (hip, knee, 0.088 * girth, (0.12 if physique.skirt else 0.06) * girth, *trousers),
            (knee, ankle, 0.058 * girth, 0.04 * girth, *(trousers if physique.long_trousers else skin)),
            (ankle, foot, 0.044, 0.038, *shoes),
        ]
    return limbs


def _weave(rng: np.random.Generator) -> Image:
    """A repeating cloth pattern, between -1 and 1: blotches, or stripes where they are drawn out one way."""
    noise = np.tile(rng.standard_normal((_WEAVE_SIDE, _WEAVE_SIDE), np.float32), (3, 3))
    across, along = np.exp(rng.uniform(-0.2, 2.0, 2))
    smooth = cv2.GaussianBlur(noise, (0, 0), across, sigmaY=along)
    tile = smooth[_WEAVE_SIDE:-_WEAVE_SIDE, _WEAVE_SIDE:-_WEAVE_SIDE]
    return np.asarray(np.tanh((tile - tile.mean()) / tile.std()), np.float32)


@kernel
def _draw_limbs(
    ends: Image,
    looks: Image,
    px_per_m: np.float32,
    weave: Image,
    shading: np.float32,
    image: Image,
    alpha: Image,
) -> None:
    height, width = image.shape
    nearest = np.full((height, width), np.float32(1e9))
    for limb in range(len(ends)):
        (x0, y0, z0), (x1, y1, z1) = ends[limb, 0], ends[limb, 1]
        r0, r1, brightness, pattern = looks[limb]
        r0, r1 = r0 * px_per_m, r1 * px_per_m
        length = math.hypot(x1 - x0, y1 - y0) + 1e-3
        cos, sin, reach = (x1 - x0) / length, (y1 - y0) / length, max(r0, r1) + 1
        for y in range(max(0, int(min(y0, y1) - reach)), min(height, int(max(y0, y1) + reach) + 1)):
            for x in range(max(0, int(min(x0, x1) - reach)), min(width, int(max(x0, x1) + reach) + 1)):
                across = (y - y0) * cos - (x - x0) * sin
                if abs(across) > reach:
                    continue
                along = (x - x0) * cos + (y - y0) * sin
                share = min(max(along / length, 0.0), 1.0)
                radius = r0 + share * (r1 - r0)
                distance = math.sqrt(across**2 + (along - share * length) ** 2)
                cover = min(radius - distance + 0.5, 1.0)
                if cover <= 0:
                    continue
                bulge = math.sqrt(max(radius**2 - distance**2, 0.0))
                depth = z0 + share * (z1 - z0) - bulge
                cloth = _sample(weave, across / px_per_m + limb, along / px_per_m + limb)
                shade = min(
                    brightness * (1 + pattern * cloth) * (1 - shading + shading * bulge / radius), 1.0
                )
                # Limbs that meet fade into each other, or the seam would flicker.
                in_front = min(max(0.5 + 0.5 * (nearest[y, x] - depth), 0.0), 1.0)
                seen = cover * (in_front + (1 - in_front) * (1 - alpha[y, x]))
                alpha[y, x] += cover * (1 - alpha[y, x])
                image[y, x] += seen / alpha[y, x] * (shade - image[y, x])
                if cover > 0.5:
                    nearest[y, x] = min(nearest[y, x], depth)


@kernel
def _sample(weave: Image, u_m: float, v_m: float) -> float:
    u, v = (u_m + 1) * _WEAVE_PER_M, (v_m + 1) * _WEAVE_PER_M
    column, row, wrap = int(u), int(v), _WEAVE_SIDE - 1
    left, right, upper, lower = column & wrap, (column + 1) & wrap, row & wrap, (row + 1) & wrap
    above = weave[upper, left] + (u - column) * (weave[upper, right] - weave[upper, left])
    below = weave[lower, left] + (u - column) * (weave[lower, right] - weave[lower, left])
    return float(above + (v - row) * (below - above))
