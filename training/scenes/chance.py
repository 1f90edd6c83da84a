"""Random draws that scenes are made of."""

import math
from collections.abc import Mapping, Sequence
from typing import TypeAlias, TypeVar

import numpy as np

from evlive.drivers.packets import Floats

Rng: TypeAlias = np.random.Generator
_Item = TypeVar("_Item")


def pick(rng: Rng, items: Sequence[_Item]) -> _Item:
    """One of the items, each as likely as the next."""
    return items[int(rng.integers(len(items)))]


def pick_weighted(rng: Rng, weights: Mapping[_Item, float]) -> _Item:
    """One of the keys, as likely as its weight."""
    shares = np.array(list(weights.values()), float)
    return list(weights)[rng.choice(len(shares), p=shares / shares.sum())]


def log_uniform(rng: Rng, low: float, high: float) -> float:
    """A value for which every doubling between the two is as likely."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def wander(rng: Rng, t_s: Floats, axes: int, hz: float) -> Floats:
    """[times, axes] smooth random motion around `hz`, with a standard deviation near 1."""
    rad_s = 2 * np.pi * hz * 2 ** rng.uniform(-1, 1, (axes, 3))
    waves = np.sin(rad_s * t_s[:, None, None] + rng.uniform(0, 2 * np.pi, (axes, 3)))
    return np.asarray(0.8 * waves.sum(axis=2))


def ramp(t_s: Floats, start_s: float, duration_s: float) -> Floats:
    """Rises smoothly from 0 to 1."""
    share = ((t_s - start_s) / duration_s).clip(0, 1)
    return np.asarray(share**2 * (3 - 2 * share))
