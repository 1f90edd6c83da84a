"""What the whole image has in common, which says nothing of any one box: noise, and changes of the light."""

import math

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats

STEP_S = 0.03
_BLOCKS = 4  # along each side of the image
_SAMPLES_PER_S = 60_000
_MEMORY_S = 0.3
_UNMEASURED_NOISE_HZ = 0.15  # the noise filter reads less than this as none
_FAINT_NOISE_HZ = 0.02
_MAX_LIGHT_STEP = 5.0  # events per pixel; a greater change of light hides the scene


class Background:
    """Sums windows into steps of 30 ms or more, so that every rate of windows is judged alike."""

    def __init__(self) -> None:
        self.step_s = 0.0
        """The length of the step that the last window completed, or 0."""
        self.noise_hz = _UNMEASURED_NOISE_HZ
        """Noise events per pixel and second."""
        self.drift_hz = 0.0
        """The ON less the OFF events among those: real pixels leak, mostly one way."""
        self.light = 0.0
        """ON less OFF events per pixel that the whole image had in the last step."""
        self._sums = np.zeros((2, _BLOCKS * _BLOCKS))
        self._recent = np.zeros_like(self._sums)
        self._summed_s = self._recent_s = 0.0

    def watch(self, events: Events, dt_s: float, width: int, height: int, noise_hz: float) -> None:
        """Take a window. `noise_hz` is the noise filter's estimate, which is coarse."""
        _sample_blocks(events, 1 + int(len(events) / (_SAMPLES_PER_S * dt_s)), width, height, self._sums)
        self._summed_s += dt_s
        self.step_s = 0.0
        if self._summed_s < STEP_S:
            return
        self.step_s, self._summed_s = self._summed_s, 0.0
        kept = math.exp(-self.step_s / _MEMORY_S)
        self._recent_s = kept * self._recent_s + self.step_s
        # When all of the image moves, even its quiet parts hold more than noise, which rises only slowly.
        most = (noise_hz + (_FAINT_NOISE_HZ if noise_hz else _UNMEASURED_NOISE_HZ)) * self._recent_s
        risen_hz = (self.noise_hz + _FAINT_NOISE_HZ) * math.exp(min(self.step_s, 5)) - _FAINT_NOISE_HZ
        quiet, drift, self.light = _settle_blocks(self._sums, self._recent, kept, most)
        self.noise_hz = max(noise_hz, min(quiet / self._recent_s, risen_hz))
        self.drift_hz = min(max(drift / self._recent_s, -self.noise_hz), self.noise_hz)


@kernel
def _sample_blocks(events: Events, stride: int, width: int, height: int, sums: Floats) -> None:
    """Add events per pixel, counted and signed. The rim is left out: a canvas may be blank there."""
    across, down = (_BLOCKS + 1) / width, (_BLOCKS + 1) / height
    weight = stride * across * down
    for i in range(0, len(events), stride):
        x, y = events[i].x * across - 0.5, events[i].y * down - 0.5
        if 0 <= x < _BLOCKS and 0 <= y < _BLOCKS:
            block = int(y) * _BLOCKS + int(x)
            sums[0, block] += weight
            sums[1, block] += weight * (2 * int(events[i].p != 0) - 1)


@kernel
def _settle_blocks(sums: Floats, recent: Floats, kept: float, most: float) -> tuple[float, float, float]:
    """A quiet block's recent count, the median recent sum, and the step that all blocks but one made."""
    blocks = sums.shape[1]
    light = max(0.0, _ranked(sums[1], 1)) + min(0.0, _ranked(sums[1], blocks - 2))
    for plane in range(2):
        for block in range(blocks):
            recent[plane, block] = min(max(kept * recent[plane, block] + sums[plane, block], -most), most)
            sums[plane, block] = 0
    drift = (_ranked(recent[1], blocks // 2 - 1) + _ranked(recent[1], blocks // 2)) / 2
    return _ranked(recent[0], blocks // 4), drift, min(max(light, -_MAX_LIGHT_STEP), _MAX_LIGHT_STEP)


@kernel
def _ranked(values: Floats, rank: int) -> float:
    """`sorted(values)[rank]`, which numba would take seconds to compile."""
    best = -math.inf
    for value in values:
        below = 0
        for other in values:
            below += other < value
        if below <= rank:
            best = max(best, value)
    return best
