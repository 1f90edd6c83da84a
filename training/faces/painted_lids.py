"""Closes the eyes of a photo, and moves their irises."""

import math

import cv2
import numpy as np

from evlive.drivers.packets import Floats, Image


class PaintedLid:
    """One eye, from its left and right corners and its upper and lower lids. Lengths are in eye widths."""

    def __init__(self, image: Image, outline: Floats, rng: np.random.Generator) -> None:
        middle, self._width_px = outline[:2].mean(axis=0), math.dist(*outline[:2])
        self._across = (outline[1] - outline[0]) / self._width_px
        self._down = np.array([-self._across[1], self._across[0]])
        left, top = np.maximum(0, middle - 0.8 * self._width_px).astype(int)
        right, bottom = np.minimum(image.shape[::-1], middle + 0.8 * self._width_px + 1).astype(int)
        self._region = np.s_[top:bottom, left:right]
        self._y, self._x = np.mgrid[self._region].astype(np.float32)
        offsets = (np.stack([self._x, self._y], -1) - middle) / self._width_px
        self._v = offsets @ self._down
        self._bulge = (1 - (offsets @ self._across / 0.55) ** 2).clip(0)
        upper, lower = (outline[2:4] - middle) @ self._down / self._width_px
        self._upper = (upper - 0.02) * self._bulge
        self._travel = (lower - upper + rng.uniform(0.02, 0.08)) * self._bulge
        self._skin = np.percentile(image[self._region], rng.uniform(35, 80)) * (0.75 + 0.25 * self._bulge)
        self._lash_shade, self._lash_height = rng.uniform(0.2, 0.85), rng.uniform(0.035, 0.08)
        self._drag = rng.uniform(0.1, 0.5)

    def paint(self, image: Image, closure: float, glance: float) -> None:
        """`closure` runs from 0 to 1. `glance` moves the iris to the right, in eye widths."""
        v, upper, soft = self._v, self._upper, max(1 / self._width_px, 0.04)
        edge = upper + closure * self._travel
        opening = np.minimum(v - upper, upper + self._travel - v)
        # The skin above the eye is dragged along.
        down = self._drag * (edge - upper) * (1 - abs(v - upper) / 0.45).clip(0) * (v < edge)
        right = glance * self._bulge * (0.5 + opening / soft).clip(0, 1)
        x, y = (
            (axis - self._width_px * (right * self._across[i] + down * self._down[i])).astype(np.float32)
            for i, axis in enumerate((self._x, self._y))
        )
        eye = cv2.remap(image, x, y, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)
        strength = min(1.0, 4 * closure) * (4 * self._bulge).clip(0, 1)
        lid = (0.5 + (edge - v) / soft).clip(0, 1) * (1 + (v - upper + 0.05) / 0.12).clip(0, 1)
        eye = eye + strength * lid * (self._skin - eye)
        lashes = np.exp(-(((v - edge) / max(self._lash_height * (0.6 + 0.4 * closure), soft / 2)) ** 2))
        image[self._region] = eye * (1 - self._lash_shade * strength * lashes)
