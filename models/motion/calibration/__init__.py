"""Finds the IMU's axes, its time offset and the lens from a few seconds of shaking."""

from .fit import Calibration, Estimate, calibrate
from .footage import Footage, gather_footage

__all__ = ["Calibration", "Estimate", "Footage", "calibrate", "gather_footage"]
