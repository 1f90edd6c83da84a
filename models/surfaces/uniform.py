"""The two baselines, which treat every pixel alike."""

import math

import numpy as np
from typing_extensions import override

from evlive.drivers.packets import Events, Image

from .method import Method, Parameters, memory_s


class Histogram(Method):
    """Keeps nothing."""

    @override
    def presets(self, dt_s: float) -> dict[str, Parameters]:
        return {"fes": {}, "blink": {}}

    @override
    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        return {}

    @override
    def survival(self, events: Events, dt_s: float, parameters: Parameters) -> Image:
        return np.zeros((1, 1), np.float32)


class GlobalDecay(Method):
    """Forgets with one time constant."""

    @override
    def presets(self, dt_s: float) -> dict[str, Parameters]:
        return {"fes": {"tau": 0.05}, "blink": {"tau": 0.2}}

    @override
    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        return {"tau": memory * memory_s(activity_hz)}

    @override
    def survival(self, events: Events, dt_s: float, parameters: Parameters) -> Image:
        return np.array([[math.exp(-dt_s / parameters["tau"])]], np.float32)
