"""Camera shake, and the gyro that feels it."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..packets import Floats, ImuSamples, make_imu

SHAKE_TIERS_DEG_S = {"low": (5.0, 20.0), "medium": (20.0, 60.0), "high": (60.0, 150.0)}
"""The range of mean angular speeds in each tier."""

_WAVES = 3


class Shake:
    """Turns about all three axes at 1 to 10 Hz, with a mean angular speed of `speed_deg_s`.

    `sway_px` adds sideways travel, which no gyro sees. `strength` scales both over time; it takes and
    gives arrays. With no speed this is a still camera that has an IMU.
    """

    def __init__(
        self,
        speed_deg_s: float,
        seed: int = 0,
        *,
        sway_px: float = 0.0,
        strength: Callable[[Floats], Floats] = np.ones_like,
        gyro_bias_deg_s: float = 0.5,
        gyro_noise_deg_s: float = 0.15,
    ) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self._strength = strength
        # Three axes of rotation, then two of travel.
        self._rad_s = 2 * np.pi * 10 ** rng.uniform(0, 1, (5, _WAVES))
        self._phase = rng.uniform(0, 2 * np.pi, (5, _WAVES))
        peak_rate = rng.uniform(0.3, 1, (5, _WAVES))
        rates = (peak_rate * np.cos(self._rad_s * np.linspace(0, 10, 997)[:, None, None] + self._phase)).sum(
            2
        )
        self._amplitude = peak_rate / self._rad_s
        self._amplitude[:3] *= np.radians(speed_deg_s) / np.linalg.norm(rates[:, :3], axis=1).mean()
        self._amplitude[3:] *= sway_px / self._amplitude[3:].sum(axis=1, keepdims=True)
        self._bias = np.radians(gyro_bias_deg_s) * rng.standard_normal(3)
        self._noise = np.radians(gyro_noise_deg_s)

    def displacement(self, t_s: ArrayLike) -> Floats:
        """[n, 5]: the camera's rotation vector in radians, then its travel in pixels."""
        times = np.atleast_1d(np.asarray(t_s, float))
        waves = self._amplitude * np.sin(self._rad_s * times[:, None, None] + self._phase)
        scaled: Floats = waves.sum(axis=2) * self._strength(times)[:, None]
        return scaled

    def pose(self, t_s: float) -> tuple[Floats, Floats]:
        """The rotation from the camera's frame to the frame at rest, and the travel in pixels."""
        displacement = self.displacement(t_s)[0]
        return np.asarray(cv2.Rodrigues(displacement[:3])[0], float), displacement[3:]

    def read_imu(self, t_us: NDArray[np.int64]) -> ImuSamples:
        """The body rates at these times, with bias and noise."""
        half_step_s = 1e-5
        both = self.displacement(np.concatenate([t_us / 1e6 - half_step_s, t_us / 1e6 + half_step_s]))
        before, after = both[: len(t_us), :3], both[len(t_us) :, :3]
        vector, change = (after + before) / 2, (after - before) / (2 * half_step_s)
        # The right Jacobian of the rotation group turns a rotation vector's change into body rates.
        angle = np.linalg.norm(vector, axis=1, keepdims=True) + 1e-4
        turned = _cross(vector, change)
        rate = change - (1 - np.cos(angle)) / angle**2 * turned
        rate += (angle - np.sin(angle)) / angle**3 * _cross(vector, turned)
        gyro = rate + self._bias + self._noise * self._rng.standard_normal(rate.shape)
        return make_imu(t_us, gyro, (0.0, -9.81, 0.0))


def _cross(a: Floats, b: Floats) -> Floats:
    """np.cross spends 30 µs on its arguments."""
    return a[:, [1, 2, 0]] * b[:, [2, 0, 1]] - a[:, [2, 0, 1]] * b[:, [1, 2, 0]]
