"""Decay by the share of high spatial frequencies in the new events."""

from functools import lru_cache

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image

from .method import DENSE_HZ, Method, Parameters, default_patch_px, patch_count
from .settings import SurfaceSettings


class FftDecay(Method):
    """A patch keeps its share of high-frequency energy. If that is small, its quarters are scored instead."""

    reads_histogram = True

    def __init__(self, width: int, height: int, settings: SurfaceSettings) -> None:
        default_px = default_patch_px(width, height)
        patch_px = settings.patch_size or (2 * default_px if settings.recursive else default_px)
        smallest_px = (settings.min_patch_size or default_px) if settings.recursive else patch_px
        self._splits = 0
        while patch_px % (2 << self._splits) == 0 and patch_px >> (self._splits + 1) >= smallest_px:
            self._splits += 1
        self._rows, self._columns = patch_count(height, patch_px), patch_count(width, patch_px)
        # A transform needs equal patches, so the histogram gets a few blank pixels at the border.
        rows, columns = self._rows << self._splits, self._columns << self._splits
        self.histogram_shape = (-(-height // rows) * rows, -(-width // columns) * columns)

    def presets(self, dt_s: float) -> dict[str, Parameters]:
        nearer_30_hz = dt_s > 1 / 85
        return {
            "fes": {"radius": 0.25 if nearer_30_hz else 0.05, "threshold": 0.5},
            "blink": {"radius": 0.01, "threshold": 0.9},
        }

    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        # The exponent of dt joins the paper's radii for 30 and 240 Hz.
        radius = 0.25 * (30 * dt_s) ** 0.77 * (activity_hz / DENSE_HZ / memory) ** 0.5
        return {"radius": round(min(radius, 0.35), 2), "threshold": 0.5}

    def survival(self, events: Events, histogram: Image, dt_s: float, parameters: Parameters) -> Image:
        energy = _patch_energy(histogram, self._rows << self._splits, self._columns << self._splits)
        shares = _high_shares(histogram, energy, self._rows, self._columns, parameters["radius"])
        for split in range(1, self._splits + 1):
            # A patch that has once reached the threshold keeps its share, and so stays whole.
            if shares.min() >= parameters["threshold"]:
                break
            shares = shares.repeat(2, axis=0).repeat(2, axis=1)
            finer = _high_shares(
                histogram, energy, self._rows << split, self._columns << split, parameters["radius"]
            )
            shares = np.where(shares < parameters["threshold"], finer, shares)
        return shares


def _high_shares(histogram: Image, energy: Image, rows: int, columns: int, radius: float) -> Image:
    """Only the few low frequencies are transformed: Parseval's theorem gives the total."""
    height, width = histogram.shape[0] // rows, histogram.shape[1] // columns
    down, across, weights = _low_frequencies(height, width, radius)
    products = (down @ histogram.reshape(rows, height, -1)).reshape(-1, width) @ across
    return _compare_energy(products.reshape(rows, len(down), columns, -1), weights, energy, height * width)


@lru_cache(maxsize=64)
def _low_frequencies(height: int, width: int, radius: float) -> tuple[Image, Image, Image]:
    """Cosines and sines down and across a patch, and how often each pair of frequencies lies in the mask.

    The weights' first plane counts the bins whose two frequencies have the same sign; the second, the rest.
    """
    vertical, horizontal = (np.fft.fftfreq(size, 1 / size).round().astype(int) for size in (height, width))
    fy, fx = np.meshgrid(vertical, horizontal, indexing="ij")
    # The paper's parameters were tuned with a mask that puts negative frequencies one step too near zero.
    distance = np.hypot(fy + (fy < 0), fx + (fx < 0), dtype=np.float32)
    low = distance <= np.float32(radius) * distance.max()
    fy, fx = fy[low], fx[low]
    weights = np.zeros((2, np.abs(fy).max() + 1, np.abs(fx).max() + 1), np.float32)
    np.add.at(weights, ((fy * fx < 0).astype(int), np.abs(fy), np.abs(fx)), 1)
    return _waves(weights.shape[1], height), _waves(weights.shape[2], width).T.copy(), weights


def _waves(count: int, length: int) -> Image:
    angles = 2 * np.pi / length * np.outer(np.arange(count), np.arange(length))
    return np.concatenate([np.cos(angles), np.sin(angles)]).astype(np.float32)


@kernel
def _patch_energy(histogram: Image, rows: int, columns: int) -> Image:
    height, width = histogram.shape[0] // rows, histogram.shape[1] // columns
    energy = np.empty((rows, columns), np.float32)
    for row in range(rows):
        column_sums = np.zeros(histogram.shape[1], np.float32)
        for y in range(row * height, (row + 1) * height):
            counts = histogram[y]
            for x in range(len(counts)):
                column_sums[x] += counts[x] * counts[x]
        for column in range(columns):
            energy[row, column] = column_sums[column * width : (column + 1) * width].sum()
    return energy


@kernel
def _compare_energy(products: Image, weights: Image, finest_energy: Image, area_px: int) -> Image:
    rows, _, columns, _ = products.shape
    _, count_y, count_x = weights.shape
    span = len(finest_energy) // rows
    shares = np.ones((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            low = np.float32(0)
            for fy in range(count_y):
                by_cos, by_sin = products[row, fy, column], products[row, count_y + fy, column]
                cos_sin, sin_sin = by_cos[count_x:], by_sin[count_x:]
                for fx in range(count_x):
                    cc, cs, sc, ss = by_cos[fx], cos_sin[fx], by_sin[fx], sin_sin[fx]
                    low += weights[0, fy, fx] * ((cc - ss) * (cc - ss) + (cs + sc) * (cs + sc))
                    low += weights[1, fy, fx] * ((cc + ss) * (cc + ss) + (cs - sc) * (cs - sc))
            total = finest_energy[row * span : (row + 1) * span, column * span : (column + 1) * span].sum()
            if total > 0:
                shares[row, column] = max(0.0, 1 - low / (total * area_px))
    return shares
