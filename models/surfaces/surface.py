"""The surface itself: the old image, decayed, plus the new events."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Image
from evlive.drivers.prefetch import fetch_ahead

from ..motion import View
from .fft import FftDecay
from .log import LogDecay
from .method import Method, Parameters
from .rate import RateDecay
from .settings import MethodName, SurfaceSettings
from .uniform import GlobalDecay, Histogram

METHODS: dict[MethodName, type[Method]] = {
    "histogram": Histogram,
    "global": GlobalDecay,
    "rate": RateDecay,
    "log": LogDecay,
    "fft": FftDecay,
}

_ACTIVITY_MEMORY_S = 2.0
_TUNED_ACTIVITY_HZ = (0.5, 64.0)
# Shake redraws every edge all the time, so a long memory would only keep the trails of what moves by itself.
_MEMORY_UNDER_SHAKE = 0.2
_NEGLIGIBLE = np.float32(1e-12)  # left to shrink, values become denormal, which is slow on many processors


@dataclass(frozen=True, slots=True)
class SurfaceStatus:
    method: MethodName
    parameters: dict[str, float]
    """The values in use."""
    activity_hz: float
    """Recent events per pixel and second."""


class Surface:
    """An image of recent events. The keywords are those of `SurfaceSettings`.

    `planes[0]` sums polarities. With `unsigned`, `planes[1]` counts events under the same decay: motion that
    reverses, as shake and nodding do, cancels in the first plane but not in the second.
    """

    def __init__(self, width: int, height: int, *, unsigned: bool = False, **settings: Any) -> None:
        if width < 1 or height < 1:
            raise ValueError(f"a surface needs a positive size, not {width}x{height}")
        self.planes: Image = np.zeros((2 if unsigned else 1, height, width), np.float32)
        self._recent_events = self._recent_s = 0.0
        self._memory = 1.0
        self.configure(SurfaceSettings(**settings))

    def configure(self, settings: SurfaceSettings) -> None:
        """Decay in another way from now on, keeping the image."""
        _, height, width = self.planes.shape
        self._settings = settings
        self._pinned = settings.model_dump(exclude_none=True)
        self._method = METHODS[settings.method](width, height, settings)
        self._histogram = np.zeros(self._method.histogram_shape, np.float32)
        self._parameters = self._choose_parameters(1 / 30)

    def update(self, events: Events, dt_s: float) -> Image:
        """Take in the events of a window that lasted `dt_s`, and return a copy of the signed image."""
        self.advance(events, dt_s)
        image: Image = self.planes[0].copy()
        return image

    def advance(self, events: Events, dt_s: float) -> None:
        """`update` without the copy. Events outside the surface raise ValueError once the rest are in."""
        if not 0 <= dt_s < math.inf:
            raise ValueError(f"dt_s must be a duration in seconds, not {dt_s}")
        kept = math.exp(-dt_s / _ACTIVITY_MEMORY_S)
        self._recent_events = self._recent_events * kept + len(events)
        self._recent_s = self._recent_s * kept + dt_s
        self._parameters = self._choose_parameters(dt_s)

        _, height, width = self.planes.shape
        if self._method.reads_histogram:
            outside = _add_events(self._histogram, width, height, events, -1.0)
            survival = self._method.survival(events, self._histogram, dt_s, self._parameters)
            _decay(self.planes, survival, self._histogram)
        else:
            _decay(self.planes, self._method.survival(events, self._histogram, dt_s, self._parameters), None)
            outside = _add_events(self.planes[0], width, height, events, -1.0)
        if len(self.planes) > 1:
            _add_events(self.planes[1], width, height, events, 1.0)
        if outside:
            raise ValueError(f"{outside} events lie outside the {width}x{height} surface and were left out")

    def follow(self, view: View, dt_s: float) -> None:
        """`advance` on a virtual camera's canvas. When that turns, the memory turns with it."""
        if view.moved:
            for plane in self.planes:
                plane[:] = view.moved.image(plane)
        self._memory = 1.0 if view.to_sensor.rotation is None else _MEMORY_UNDER_SHAKE
        self.advance(view.events, dt_s)

    def status(self) -> SurfaceStatus:
        parameters = {name: round(value, 4) for name, value in self._parameters.items()}
        return SurfaceStatus(self._settings.method, parameters, round(self._activity_hz(), 3))

    def _activity_hz(self) -> float:
        _, height, width = self.planes.shape
        return self._recent_events / (self._recent_s * width * height) if self._recent_s else 0.0

    def _choose_parameters(self, dt_s: float) -> Parameters:
        if self._settings.preset == "auto":
            lowest, highest = _TUNED_ACTIVITY_HZ
            offered = self._method.tune(min(max(self._activity_hz(), lowest), highest), dt_s, self._memory)
        else:
            offered = self._method.presets(dt_s)[self._settings.preset]
        return {name: self._pinned.get(name, value) for name, value in offered.items()}


@kernel
def _add_events(image: Image, width: int, height: int, events: Events, off_weight: float) -> int:
    """Returns how many events lay outside."""
    weights = np.array(
        [off_weight, 1], np.float32
    )  # a branch on polarity would be mispredicted half the time
    outside = 0
    for i in range(len(events)):
        fetch_ahead(events, i)
        x, y = np.uint32(events[i].x), np.uint32(events[i].y)
        if x < np.uint32(width) and y < np.uint32(height):
            image[y, x] += weights[np.uint8(events[i].p > 0)]
        else:
            outside += 1
    return outside


@kernel
def _decay(planes: Image, survival: Image, histogram: Image | None) -> None:
    """Multiply by `survival`, stretched bilinearly, and move any histogram into the first plane."""
    _, height, width = planes.shape
    rows, columns = survival.shape
    wide = np.empty((rows, width), np.float32)
    for x in range(width):
        left, right, share = _neighbours(x, columns / width, columns)
        for row in range(rows):
            wide[row, x] = survival[row, left] + share * (survival[row, right] - survival[row, left])

    for y in range(height):
        above, below, share = _neighbours(y, rows / height, rows)
        for plane in range(len(planes)):
            for x in range(width):
                value = planes[plane, y, x] * (wide[above, x] + share * (wide[below, x] - wide[above, x]))
                planes[plane, y, x] = value if abs(value) > _NEGLIGIBLE else np.float32(0)
        if histogram is not None:
            for x in range(width):
                planes[0, y, x] += histogram[y, x]
                histogram[y, x] = 0


@kernel
def _neighbours(pixel: int, patches_per_px: float, patches: int) -> tuple[int, int, np.float32]:
    """The two patches whose centres enclose a pixel, and the second one's weight."""
    position = max(0.0, (pixel + 0.5) * patches_per_px - 0.5)
    first = int(position)
    return first, min(first + 1, patches - 1), np.float32(position - first)
