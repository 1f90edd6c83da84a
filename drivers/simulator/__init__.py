"""An event camera in software, for the demo, for videos, for tests and for training."""

from .camera import SimulatedCamera, flicker
from .layers import Layer, Scene, placement
from .pixels import Pixels
from .shake import SHAKE_TIERS_DEG_S, Shake

__all__ = [
    "SHAKE_TIERS_DEG_S",
    "Layer",
    "Pixels",
    "Scene",
    "Shake",
    "SimulatedCamera",
    "flicker",
    "placement",
]
