"""The steps that every model's input goes through, in the daemon and in training alike."""

from dataclasses import replace

from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window

from .denoise import NOISE_PASSED, NoiseFilter
from .motion import StabilizationSettings, View, VirtualCamera


class FrontEnd:
    """Removes noise from a window's events, then the camera's rotation."""

    def __init__(
        self, sensor: Sensor, denoise: bool = True, stabilization: StabilizationSettings | None = None
    ) -> None:
        self.camera = VirtualCamera(sensor, stabilization)
        self.noise_filter = NoiseFilter(sensor.width, sensor.height)
        self.denoise = denoise
        self.events_filtered = 0
        self._sensor = sensor

    @property
    def noise_left_hz(self) -> float:
        """Noise events per pixel and second that reach the view."""
        return self.noise_filter.status.background_hz * (NOISE_PASSED if self.denoise else 1)

    def step(self, window: Window) -> View:
        if window.restarted:
            self.noise_filter = NoiseFilter(self._sensor.width, self._sensor.height)
        # Even when it is off, the filter measures the noise, which the tracker must know.
        kept = self.noise_filter.apply(window.events, window.start_us, window.end_us)
        if self.denoise:
            self.events_filtered += len(window.events) - len(kept)
            window = replace(window, events=kept)
        return self.camera.follow(window)
