"""The steps that every model's input goes through: in the daemon, in `process` and in training alike."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from pydantic import BaseModel, ConfigDict, Field

from evlive.drivers.packets import Image, Packet, make_events, make_imu
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window, cut_windows

from .denoise import NOISE_PASSED, NoiseFilter
from .motion import Remap, StabilizationSettings, View, VirtualCamera
from .surfaces import Surface, SurfaceSettings

_UNTURNED_US = 2_000_000
"""How long the sensor's own view is kept up after a turn, so that it outlasts lulls and the turn's trails."""


class FrontEndSettings(BaseModel):
    """How a source's events become a surface."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rate_hz: float = Field(default=30.0, ge=1, le=1000, description="Windows, and so results, a second.")
    denoise: bool = Field(default=True, description="Remove hot pixels and background noise.")
    stabilization: StabilizationSettings = StabilizationSettings()
    surface: SurfaceSettings = SurfaceSettings()


@dataclass(frozen=True, slots=True)
class Observation:
    """One window, as the front end saw it."""

    window: Window
    view: View
    """Its events without noise and rotation, on the virtual camera's canvas."""
    planes: Image
    """The surface on that canvas: signed, then unsigned. The next window changes it in place."""
    noise_hz: float
    """Noise events per pixel and second that are left in the view."""
    unturned: "Observation | None" = None
    """The same with no rotation undone, during and just after a turn that is read from the events."""

    def surface_image(self) -> Image:
        """A copy of the signed surface, as the sensor faces at the window's end."""
        return self.view.to_sensor.image(self.planes[0])


class FrontEnd:
    """Removes noise from a window's events, then the camera's rotation, and adds them to the surface."""

    def __init__(self, sensor: Sensor, settings: FrontEndSettings | None = None) -> None:
        self.settings = settings or FrontEndSettings()
        self.camera = VirtualCamera(sensor, self.settings.stabilization)
        self.events_filtered = 0
        self._sensor = sensor
        self._to_sensor: Remap  # as of the last window
        self._unturned: Surface | None
        self._forget()

    def run(self, packets: Iterable[Packet]) -> Iterator[Observation]:
        """An observation for every window of a source."""
        return map(self.step, cut_windows(packets, self.settings.rate_hz))

    def step(self, window: Window) -> Observation:
        """Take the next window."""
        if window.restarted:
            self._forget()
        # Even when it is off, the filter measures the noise, which the tracker must know.
        kept = self.noise_filter.apply(window.events, window.start_us, window.end_us)
        noise_hz, clean = self.noise_filter.status.background_hz, window
        if self.settings.denoise:
            self.events_filtered += len(window.events) - len(kept)
            noise_hz, clean = noise_hz * NOISE_PASSED, replace(window, events=kept)
        view = self.camera.follow(clean)
        if self.camera.turns_by_events:
            self._unturned = self._unturned or self.surface.carried(self._to_sensor)
            self._turned_us = window.end_us
        elif window.end_us - self._turned_us > _UNTURNED_US:
            self._unturned = None
        unturned = None
        if self._unturned:
            unturned = _observe(window, self.camera.unturned(clean), self._unturned, noise_hz)
        self._to_sensor = view.to_sensor
        return _observe(window, view, self.surface, noise_hz, unturned)

    def configure(self, settings: FrontEndSettings) -> None:
        """Change settings between two windows, keeping the surface."""
        if settings.stabilization != self.settings.stabilization:
            self.camera.configure(settings.stabilization)
        if settings.surface != self.settings.surface:
            for surface in filter(None, (self.surface, self._unturned)):
                surface.configure(settings.surface)
        self.settings = settings

    def warm_up(self, *, motion: bool = True) -> None:
        """Compile the kernels that these settings need, or all but those that undo a rotation."""
        NoiseFilter(8, 8).apply(make_events([0], 0, 0, 1), 0, 1_000_000)
        Surface.warm_up(self.settings.surface)
        if motion:
            self.camera.warm_up()

    def _forget(self) -> None:
        self.noise_filter = NoiseFilter(self._sensor.width, self._sensor.height)
        self.surface = Surface(
            self.camera.width, self.camera.height, unsigned=True, **dict(self.settings.surface)
        )
        self._to_sensor = self.camera.aligned
        self._unturned = None
        self._turned_us = 0


def _observe(
    window: Window, view: View, surface: Surface, noise_hz: float, unturned: Observation | None = None
) -> Observation:
    surface.follow(view, window.duration_s)
    return Observation(window, view, surface.planes, noise_hz, unturned)


def observe_nothing(sensor: Sensor, settings: FrontEndSettings) -> Observation:
    """A window without events, to warm a stage up on."""
    return FrontEnd(sensor, settings).step(Window(0, 0, 10_000, make_events(), make_imu()))
