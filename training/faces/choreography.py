"""How people and things move in a simulated clip."""

from dataclasses import dataclass

import numpy as np

from evlive.drivers.packets import Floats

from ..scenes.chance import log_uniform, ramp

_SAMPLE_HZ = 240
_FAST, _SLOW, _STOPPED = (0.6, 1.8), (0.12, 0.4), (0.0, 0.0)


@dataclass(frozen=True, slots=True)
class Stance:
    """A figure's posture at one moment."""

    offset: Floats
    """From the starting place, in face sizes."""
    scale: float
    roll_rad: float
    yaw_rad: float
    pitch_rad: float
    jaw: float
    lids: tuple[float, float]
    """How far each eye is shut, image-left first."""
    glance_rad: tuple[float, float]
    """The eyes' turn in the head: right and up."""
    t_s: float


class Choreography:
    """Fast stretches, slow ones and stops, in random order. The first moves: a still face sends no events.

    From `calm_from_s` on, the pace is only the share `calm` of that.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        duration_s: float,
        *,
        reach: float = 1.0,
        calm: float = 1.0,
        calm_from_s: float = 0.0,
    ) -> None:
        t_s = np.arange(int(duration_s * _SAMPLE_HZ) + 16) / _SAMPLE_HZ
        # Every joint swings on a clock that runs at the current pace.
        clock = (
            np.cumsum(_paces(rng, len(t_s)) * (1 + (calm - 1) * ramp(t_s, calm_from_s - 0.2, 0.2)))
            / _SAMPLE_HZ
        )
        spans = np.array([0.55 * reach, 0.3 * reach, 0.1, 0.35, 0.4, 0.25]) * rng.uniform(0.2, 1, 6)
        swings = np.sin(clock[:, None] * rng.uniform(2, 6.5, 6) + rng.uniform(0, 2 * np.pi, 6))
        joints = spans * swings
        # Nobody stands quite still.
        joints[:, :2] += rng.uniform(0, 0.004) * np.sin(t_s[:, None] * rng.uniform(2, 9, 2))
        joints[:, 2] += 1
        blink = np.exp(-(((t_s % rng.uniform(0.8, 4) - rng.uniform(0, 2)) / 0.07) ** 2))
        jaw = (rng.random() < 0.4) * rng.uniform(0.3, 1) * np.sin(t_s * rng.uniform(6, 14)) ** 2
        self._samples = np.column_stack([joints, jaw, blink, blink, np.zeros((len(t_s), 2))])
        self._t_s = t_s

    def use_eyes(self, rng: np.random.Generator) -> None:
        """Blink often, doze, wink and look about, at a real eye's speeds."""
        t_s, lids = self._t_s, np.zeros((len(self._t_s), 2))
        start_s = rng.uniform(-0.5, 1.0)
        while start_s < t_s[-1]:
            dozes = rng.random() < 0.25
            closing_s = log_uniform(rng, 0.04, 0.5 if dozes else 0.12)
            shut_s = log_uniform(rng, 0.3, 4) if dozes else log_uniform(rng, 0.01, 0.12)
            opening_s = log_uniform(rng, 0.08, 0.3)
            shape = ramp(t_s, start_s, closing_s) - ramp(t_s, start_s + closing_s + shut_s, opening_s)
            depth = 1.0 if rng.random() < 0.85 else rng.uniform(0.3, 0.9)
            lids += depth * np.outer(shape, (1, 1) if rng.random() < 0.94 else rng.permutation(2))
            start_s += closing_s + shut_s + opening_s + log_uniform(rng, 0.15, 2.5)
        glances, start_s = np.zeros((len(t_s), 2)), -1.0
        while start_s < t_s[-1]:
            target = rng.normal(0, (0.25, 0.15)).clip((-0.55, -0.4), (0.55, 0.3))
            glances += ramp(t_s, start_s, 0.05)[:, None] * (target - glances)
            start_s = max(start_s, 0) + rng.uniform(0.2, 1.2)
        self._samples[:, 7:] = np.column_stack([lids, glances])

    def shut_eyes(self, start_s: float) -> None:
        """Keep the eyes open until then, and shut from a fifth of a second later."""
        self._samples[:, 7:9] = ramp(self._t_s, start_s, 0.2)[:, None]

    def hold_expression(self) -> None:
        """Keep the jaw and the eyes as they are at the start."""
        self._samples[:, 6:] = self._samples[0, 6:]

    def stand_still(self) -> None:
        """Stay upright in the starting place."""
        self._samples[:, :6] = (0, 0, 1, 0, 0, 0)

    def travel(self, at_s: float, velocity: Floats, *, arriving: bool = False) -> None:
        """Walk off at `at_s`, at `velocity` face sizes a second, or be walking in until then."""
        elapsed_s = np.maximum(0, at_s - self._t_s if arriving else self._t_s - at_s)
        self._samples[:, :2] += np.outer(np.hypot(elapsed_s, 0.1) - 0.1, velocity)

    def at(self, t_s: float) -> Stance:
        """The stance at a time. Beyond the clip's end it holds."""
        index, share = divmod(min(t_s * _SAMPLE_HZ, len(self._samples) - 1.001), 1)
        before, after = self._samples[int(index) : int(index) + 2]
        sample = before + share * (after - before)
        scale, roll, yaw, pitch, jaw, left, right, across, up = sample[2:].tolist()
        return Stance(sample[:2], scale, roll, yaw, pitch, jaw, (left, right), (across, up), t_s)


def _paces(rng: np.random.Generator, samples: int) -> Floats:
    paces: list[float] = []
    while len(paces) < samples:
        kind = (_FAST, _SLOW, _STOPPED)[rng.choice(3, p=[0.4, 0.35, 0.25] if paces else [0.55, 0.45, 0])]
        paces += [rng.uniform(*kind)] * int(rng.uniform(0.25, 0.7) * _SAMPLE_HZ)
    easing = np.hanning(25)
    return np.convolve(np.pad(paces[:samples], 12, "edge"), easing / easing.sum(), "valid")
