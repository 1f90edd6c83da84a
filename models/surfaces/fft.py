"""Decay by the share of high spatial frequencies in the new events."""

from functools import lru_cache

import numpy as np
from typing_extensions import override

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image

from .fourier import make_waves, transform_patches
from .histogram import Counts, blank_counts
from .method import DENSE_HZ, Method, Parameters, default_patch_px, patch_count
from .patches import blank_image
from .settings import SurfaceSettings


class FftDecay(Method):
    """A patch keeps its share of high-frequency energy. If that is small, its quarters are scored instead."""

    histogram: Counts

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
        self.histogram = blank_counts(-(-height // rows) * rows, -(-width // columns) * columns)

    @override
    def presets(self, dt_s: float) -> dict[str, Parameters]:
        nearer_30_hz = dt_s > 1 / 85
        return {
            "fes": {"radius": 0.25 if nearer_30_hz else 0.05, "threshold": 0.5},
            "blink": {"radius": 0.01, "threshold": 0.9},
        }

    @override
    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        # The exponent of dt joins the paper's radii for 30 and 240 Hz.
        radius = 0.25 * (30 * dt_s) ** 0.77 * (activity_hz / DENSE_HZ / memory) ** 0.5
        return {"radius": round(min(radius, 0.35), 2), "threshold": 0.5}

    @override
    def survival(self, events: Events, dt_s: float, parameters: Parameters) -> Image:
        energy = _sum_squares(self.histogram, self._rows << self._splits)
        shares = self._score(energy, 0, parameters["radius"])
        for split in range(1, self._splits + 1):
            # A patch that has once reached the threshold keeps its share, and so stays whole.
            if shares.min() >= parameters["threshold"]:
                break
            shares = shares.repeat(2, axis=0).repeat(2, axis=1)
            finer = self._score(energy, split, parameters["radius"])
            shares = np.where(shares < parameters["threshold"], finer, shares)
        return shares

    def _score(self, energy: Image, splits: int, radius: float) -> Image:
        """Only the few low frequencies are transformed: Parseval's theorem gives the total."""
        rows, columns = self._rows << splits, self._columns << splits
        height, width = self.histogram.shape[0] // rows, self.histogram.shape[1] // columns
        down, across, weights = _low_frequencies(height, width, radius)
        spectra = transform_patches(self.histogram, rows, columns, down, across)
        low = _weigh_spectra(spectra, weights, rows * columns)
        return _high_shares(low.reshape(rows, columns), energy, height * width)


@lru_cache(maxsize=64)
def _low_frequencies(height: int, width: int, radius: float) -> tuple[Image, Image, Image]:
    """The waves down and across a patch, and how often each pair of frequencies lies in the mask.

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
    return make_waves(weights.shape[1], height), make_waves(weights.shape[2], width), weights


@kernel
def _sum_squares(histogram: Counts, rows: int) -> Image:
    """Down the columns of each row of patches."""
    column_sums = blank_image(rows, histogram.shape[1])
    for y in range(len(histogram)):
        counts, sums = histogram[y], column_sums[y // (len(histogram) // rows)]
        for x in range(len(counts)):
            sums[x] += np.float32(counts[x]) ** 2
    return column_sums


@kernel
def _weigh_spectra(spectra: Image, weights: Image, patches: int) -> Image:
    """Each patch's energy within the mask."""
    _, count_y, count_x = weights.shape
    low = np.zeros(patches, np.float32)
    for fx in range(count_x):
        for fy in range(count_y):
            same, opposite = weights[0, fy, fx], weights[1, fy, fx]
            if same + opposite == 0:
                break
            cos_at, sin_at = np.uint64(fy * patches), np.uint64((count_y + fy) * patches)
            for patch in range(np.uint64(patches)):
                cc, cs = spectra[fx, cos_at + patch], spectra[count_x + fx, cos_at + patch]
                sc, ss = spectra[fx, sin_at + patch], spectra[count_x + fx, sin_at + patch]
                alike, unlike = (cc - ss) ** 2 + (cs + sc) ** 2, (cc + ss) ** 2 + (cs - sc) ** 2
                low[patch] += same * alike + opposite * unlike
    return low


@kernel
def _high_shares(low: Image, energy: Image, area_px: int) -> Image:
    rows, columns = low.shape
    span, width = len(energy) // rows, energy.shape[1] // columns
    shares = np.ones((rows, columns), np.float32)
    for row in range(rows):
        for column in range(columns):
            total = np.float32(0)
            for line in range(row * span, (row + 1) * span):
                for x in range(np.uint64(column * width), np.uint64((column + 1) * width)):
                    total += energy[line, x]
            if total > 0:
                shares[row, column] = max(0.0, 1 - low[row, column] / (total * area_px))
    return shares
