"""Films a scene with a simulated sensor."""

from collections.abc import Iterator

import numpy as np

from evlive.drivers.lens import Lens
from evlive.drivers.packets import Packet, join_events, make_imu
from evlive.drivers.simulator import Pixels, Shake
from evlive.drivers.simulator.pixels import PixelArray
from evlive.drivers.source import Sensor, Source

from .faults import Faults
from .scene import Scene

_IMU_PERIOD_US = 1000


class Film(Source):
    """The events of a scene, a packet for each frame. Time starts at zero.

    With `gyro`, the shake that the scene was drawn with, the sensor has an IMU and a lens of `focal_px`.
    """

    format = "simulation"
    simulated = True
    name = "scene"

    def __init__(
        self,
        scene: Scene,
        pixels: Pixels,
        seed: int = 0,
        *,
        gyro: Shake | None = None,
        focal_px: float = 1.0,
        faults: Faults | None = None,
    ) -> None:
        lens = Lens.centered(scene.width, scene.height, focal_px) if gyro else None
        self.sensor = Sensor(scene.width, scene.height, has_imu=gyro is not None, lens=lens)
        self.scene, self.pixels = scene, pixels
        self._seed, self._gyro, self._faults = seed, gyro, faults or Faults()

    def __iter__(self) -> Iterator[Packet]:
        rng = np.random.default_rng(self._seed)
        array = PixelArray(self.scene.width, self.scene.height, self.pixels, rng)
        t_us: list[int] = np.rint(self.scene.t_s * 1e6).astype(int).tolist()
        array.expose(self.scene.image(0), 0, 0)
        at_once = max(1, round(self._faults.readout_s / self.scene.t_s[1]))
        for first in range(0, len(t_us) - 1, at_once):
            frames = range(first + 1, min(first + 1 + at_once, len(t_us)))
            start_us, end_us = t_us[first], t_us[frames[-1]]
            events = join_events([array.expose(self.scene.image(i), t_us[i - 1], t_us[i]) for i in frames])
            events = self._faults.spoil(rng, events, self.sensor, start_us, end_us)
            # The IMU runs one sample ahead, so that a window need not wait for the next frame.
            samples = np.arange(start_us // _IMU_PERIOD_US + 2 if first else 0, end_us // _IMU_PERIOD_US + 2)
            yield Packet(
                events, self._gyro.read_imu(samples * _IMU_PERIOD_US) if self._gyro else make_imu(), end_us
            )
