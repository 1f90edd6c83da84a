"""Searches for the calibration that makes the footage sharpest, and says how sure each part of it is."""

import itertools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evlive.drivers.errors import SourceError
from evlive.drivers.lens import Lens
from evlive.drivers.packets import Floats
from evlive.drivers.settings import axes_matrix

from ..optics import usual_lens
from .footage import MAX_OFFSET_US, Footage
from .scorer import Candidate, SharpnessScorer

_ALL_AXES = [
    " ".join(map(str.__add__, signs, order))
    for order in itertools.permutations("xyz")
    for signs in itertools.product("+-", repeat=3)
]
_MIN_GAIN = 0.02
"""A smaller difference in the logarithm of sharpness is no evidence, however steady."""
_LAG_STEP_US = 4000
_ZOOM_RANGE = (0.25, 6.0)
_MIN_BARREL = 0.1
_USUAL_BIAS_RAD_S = math.radians(2)


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value, and twice its standard error over the slices: infinite if the footage does not bound it."""

    value: float
    error: float


@dataclass(frozen=True, slots=True)
class Calibration:
    """Corrections to the source as it was opened."""

    axes: str
    """In the form of the `imu_axes` setting."""
    undetermined_axes: str
    """The camera's axes that it did not turn about. For these, `axes` is the most ordinary that fits."""
    offset_us: Estimate
    focal_px: Estimate
    lens: Lens
    """With that focal length, and with fitted distortion if the source gave none and the footage shows it."""
    lens_before: Lens
    sharpening: float
    """Sharpness with this calibration over that without compensation."""


def calibrate(footage: Footage) -> Calibration:
    """Match the gyro to the rotation that the events show, then refine that match by sharpness."""
    sensor = footage.sensor
    base = sensor.lens or usual_lens(sensor.width, sensor.height)
    fine = SharpnessScorer(footage, base, slices=60, events=4000)
    starts = _likely_candidates(footage)
    gains = np.array([fine.gain(start) for start in starts])
    # Regular shaking fits again half a period later with every sign reversed: prefer the smaller offset.
    near_best = itertools.compress(starts, gains >= gains.max() - max(_MIN_GAIN, 0.05 * gains.max()))
    candidate = min(near_best, key=lambda start: abs(start.offset_us))
    candidate, _ = _refine(fine, candidate, "offset_us", 12_000)
    candidate, _ = _refine(fine, candidate, "log_zoom", 0.3)
    candidate, undetermined = _settle_axes(fine, candidate)
    # Small cells weigh the still background's edges over whatever moves in front of it.
    finest = SharpnessScorer(footage, base, slices=100, events=4000, detail=3)
    candidate, _ = _refine(finest, candidate, "log_zoom", 0.15)
    if not any(base.distortion):
        candidate = _with_barrel(finest, candidate)
    candidate, offset_error_us = _refine(finest, candidate, "offset_us", 5000)
    candidate, zoom_error = _refine(finest, candidate, "log_zoom", 0.08)
    # The best of many candidates helps a little by luck alone, but not in slice after slice.
    if undetermined == "xyz" or not _is_evidence(fine.gains(candidate), standard_errors=4):
        raise SourceError(
            "no arrangement of the IMU's axes clearly sharpens the events.\n"
            "Shake it every way before a still scene. If the IMU is over 1 s off, set --imu-offset-us."
        )
    lens = candidate.lens(base)
    return Calibration(
        axes=candidate.axes,
        undetermined_axes=undetermined,
        offset_us=Estimate(candidate.offset_us, offset_error_us),
        focal_px=Estimate(lens.fx_px, lens.fx_px * (zoom_error + _bias_share(footage, candidate))),
        lens=lens,
        lens_before=base,
        sharpening=math.exp(fine.gain(candidate)),
    )


def _likely_candidates(footage: Footage) -> list[Candidate]:
    """The axes and zoom that best turn the gyro into the events' rotation: at no lag, and at the best few."""
    seen = np.array([turn.middle_rate_rad_s for turn in footage.turns])
    speeds = np.linalg.norm(seen, axis=1, keepdims=True) + 1e-9
    seen *= np.minimum(1, 2 * np.median(speeds) / speeds)  # a failed fit must not outweigh the rest
    lags_us = np.arange(-MAX_OFFSET_US, MAX_OFFSET_US + 1, _LAG_STEP_US)
    t_us = np.array([turn.middle_us for turn in footage.turns]) - lags_us[:, None]
    felt = np.stack([np.interp(t_us, footage.gyro_us, about_axis, 0, 0) for about_axis in footage.gyro.T], -1)
    mountings = np.array([axes_matrix(axes) for axes in _ALL_AXES])
    matches = np.einsum("aij,lij->la", mountings, np.einsum("ni,lnj->lij", seen, felt))
    match = matches.max(axis=1) / (np.linalg.norm(felt, axis=(1, 2)) + 1e-9)
    peaks = np.flatnonzero((match[1:-1] > match[:-2]) & (match[1:-1] >= match[2:])) + 1

    def guess_at(lag: int) -> Candidate:
        mounting = matches[lag].argmax()
        across = felt[lag] @ mountings[mounting, :2].T
        doubt = 0.05 * np.square(felt[lag]).sum() + 1e-9  # rolling alone leaves the zoom at one
        zoom = ((seen[:, :2] * across).sum() + doubt) / (np.square(across).sum() + doubt)
        return Candidate(_ALL_AXES[mounting], float(lags_us[lag]), math.log(np.clip(zoom, *_ZOOM_RANGE)))

    return [guess_at(lag) for lag in (len(lags_us) // 2, *peaks[np.argsort(-match[peaks])[:3]])]


def _bias_share(footage: Footage, candidate: Candidate) -> float:
    """How far a usual bias could move the focal length. It cancels in shaking, but not in a pan."""
    t_us = np.array([turn.middle_us for turn in footage.turns]) - candidate.offset_us
    rates = footage.gyro[np.searchsorted(footage.gyro_us[:-1], t_us)]
    across = rates @ axes_matrix(candidate.axes)[:2].T
    return float(
        _USUAL_BIAS_RAD_S * np.linalg.norm(across.mean(axis=0)) / (2 * np.square(across).mean() + 1e-9)
    )


def _around(candidate: Candidate, name: str, steps: Floats) -> list[Candidate]:
    changes: list[dict[str, Any]] = [{name: getattr(candidate, name) + step} for step in steps.tolist()]
    return [replace(candidate, **change) for change in changes]


def _refine(
    scorer: SharpnessScorer, candidate: Candidate, name: str, reach: float
) -> tuple[Candidate, float]:
    """Move one value to the top of a parabola. Its error comes from drawing the slices again at random."""
    steps = np.linspace(-reach, reach, 7)
    gains = np.array([scorer.gains(each) for each in _around(candidate, name, steps)])
    slices = gains.shape[1]
    draws = np.random.default_rng(0).multinomial(slices, np.full(slices, 1 / slices), 200)
    curve, slope, _ = np.polyfit(steps, gains @ np.vstack([np.ones(slices), draws]).T, 2)
    if curve[0] >= 0:
        return candidate, math.inf
    tops = -slope / (2 * curve)
    bounded = (curve < 0).mean() > 0.99 and abs(tops[0]) < reach
    error = float(np.quantile(np.abs(tops - tops[0]), 0.95)) if bounded else math.inf
    return _around(candidate, name, tops[:1].clip(-reach, reach))[0], error


def _is_evidence(gains: Floats, standard_errors: float = 3) -> bool:
    return bool(gains.mean() > max(_MIN_GAIN, standard_errors * gains.std() / math.sqrt(len(gains))))


def _settle_axes(scorer: SharpnessScorer, candidate: Candidate) -> tuple[Candidate, str]:
    """The most ordinary of the arrangements that fit best, and the axes that they differ in."""
    gains = {axes: scorer.gains(replace(candidate, axes=axes)) for axes in _ALL_AXES}
    best = max(gains.values(), key=np.mean)
    tied = {axes: axes_matrix(axes) for axes in _ALL_AXES if not _is_evidence(best - gains[axes])}
    differ = np.ptp(list(tied.values()), axis=0).any(axis=1)
    ordinary = max(tied, key=lambda axes: (round(np.linalg.det(tied[axes])), np.trace(tied[axes])))
    return replace(candidate, axes=ordinary), "".join(itertools.compress("xyz", differ))


def _with_barrel(scorer: SharpnessScorer, candidate: Candidate) -> Candidate:
    """Barrel distortion shrinks the picture, which a longer focal length makes up for."""
    from scipy.optimize import minimize

    def bend(values: Floats) -> Candidate:
        return replace(candidate, barrel=values[0], log_zoom=candidate.log_zoom + values[1])

    options = {"initial_simplex": [(0, 0), (-0.3, 0.1), (-0.2, 0)], "xatol": 0.01, "maxfev": 60}
    bent = bend(minimize(lambda at: -scorer.gain(bend(at)), (0, 0), method="Nelder-Mead", options=options).x)
    shown = bent.barrel < -_MIN_BARREL and _is_evidence(scorer.gains(bent) - scorer.gains(candidate))
    return bent if shown else candidate
