"""How people and things move in a simulated clip."""

from dataclasses import dataclass

import numpy as np

from evlive.drivers.packets import Floats

_SAMPLE_HZ = 240
_FAST, _SLOW, _STOPPED = (0.6, 1.8), (0.12, 0.4), (0.0, 0.0)


@dataclass(frozen=True, slots=True)
class Stance:
    offset: Floats
    """From the starting place, in face sizes."""
    scale: float
    roll_rad: float
    yaw_rad: float
    pitch_rad: float
    blink: float
    jaw: float


class Choreography:
    """Fast stretches, slow ones and stops, in random order. The first moves: a still face sends no events."""

    def __init__(self, rng: np.random.Generator, duration_s: float, *, reach: float = 1.0) -> None:
        t_s = np.arange(int(duration_s * _SAMPLE_HZ) + 16) / _SAMPLE_HZ
        # Every joint swings on a clock that runs at the current pace.
        clock = np.cumsum(_paces(rng, len(t_s))) / _SAMPLE_HZ
        spans = np.array([0.55 * reach, 0.3 * reach, 0.1, 0.35, 0.4, 0.25]) * rng.uniform(0.2, 1, 6)
        swings = np.sin(clock[:, None] * rng.uniform(2, 6.5, 6) + rng.uniform(0, 2 * np.pi, 6))
        joints = spans * swings
        # Nobody stands quite still.
        joints[:, :2] += rng.uniform(0, 0.004) * np.sin(t_s[:, None] * rng.uniform(2, 9, 2))
        joints[:, 2] += 1
        blink = np.exp(-(((t_s % rng.uniform(0.8, 4) - rng.uniform(0, 2)) / 0.07) ** 2))
        jaw = (rng.random() < 0.4) * rng.uniform(0.3, 1) * np.sin(t_s * rng.uniform(6, 14)) ** 2
        self._samples = np.column_stack([joints, blink, jaw])
        self._t_s = t_s

    def travel(self, at_s: float, velocity: Floats, *, arriving: bool = False) -> None:
        """Walk off at `at_s`, at `velocity` face sizes a second, or be walking in until then."""
        elapsed_s = np.maximum(0, at_s - self._t_s if arriving else self._t_s - at_s)
        self._samples[:, :2] += np.outer(np.hypot(elapsed_s, 0.1) - 0.1, velocity)

    def at(self, t_s: float) -> Stance:
        index, share = divmod(min(t_s * _SAMPLE_HZ, len(self._samples) - 1.001), 1)
        before, after = self._samples[int(index) : int(index) + 2]
        sample = before + share * (after - before)
        return Stance(sample[:2], *sample[2:].tolist())


def _paces(rng: np.random.Generator, samples: int) -> Floats:
    paces: list[float] = []
    while len(paces) < samples:
        kind = (_FAST, _SLOW, _STOPPED)[rng.choice(3, p=[0.4, 0.35, 0.25] if paces else [0.55, 0.45, 0])]
        paces += [rng.uniform(*kind)] * int(rng.uniform(0.25, 0.7) * _SAMPLE_HZ)
    easing = np.hanning(25)
    return np.convolve(np.pad(paces[:samples], 12, "edge"), easing / easing.sum(), "valid")
