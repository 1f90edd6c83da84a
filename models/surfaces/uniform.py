"""The two baselines, which treat every pixel alike."""

import math

import numpy as np

from evlive.drivers.packets import Events, Image

from .method import Method, Parameters, memory_s


class Histogram(Method):
    """Keeps nothing."""

    def presets(self, dt_s: float) -> dict[str, Parameters]:
        return {"fes": {}, "blink": {}}

    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        return {}

    def survival(self, events: Events, dt_s: float, parameters: Parameters) -> Image:
        return np.zeros((1, 1), np.float32)


class GlobalDecay(Method):
    """Forgets with one time constant."""

    def presets(self, dt_s: float) -> dict[str, Parameters]:
        return {"fes": {"tau": 0.05}, "blink": {"tau": 0.2}}

    def tune(self, activity_hz: float, dt_s: float, memory: float) -> Parameters:
        return {"tau": memory * memory_s(activity_hz)}

    def survival(self, events: Events, dt_s: float, parameters: Parameters) -> Image:
        return np.array([[math.exp(-dt_s / parameters["tau"])]], np.float32)
