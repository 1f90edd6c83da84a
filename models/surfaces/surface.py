"""The surface itself: the old image, decayed, plus the new events."""

import copy
import math
from contextlib import suppress
from typing import Any

from evlive.drivers.packets import EVENT_DTYPE, Events, Image, make_events

from ..motion import Remap, View
from ..status import SurfaceStatus
from .decay import decay
from .fft import FftDecay
from .histogram import SIGNED, SIGNED_COUNTS, UNSIGNED, add_events, count_events
from .log import LogDecay
from .method import Method, Parameters
from .patches import blank_image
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


class Surface:
    """An image of recent events. The keywords are those of `SurfaceSettings`.

    `planes[0]` sums polarities. With `unsigned`, `planes[1]` counts events under the same decay: motion that
    reverses, as shake and nodding do, cancels in the first plane but not in the second.
    """

    def __init__(self, width: int, height: int, *, unsigned: bool = False, **settings: Any) -> None:
        if width < 1 or height < 1:
            raise ValueError(f"a surface needs a positive size, not {width}x{height}")
        self.planes: Image = blank_image((2 if unsigned else 1) * height, width).reshape(-1, height, width)
        self._recent_events = self._recent_s = 0.0
        self._memory = 1.0
        self.configure(SurfaceSettings(**settings))

    def configure(self, settings: SurfaceSettings) -> None:
        """Decay in another way from now on, keeping the image."""
        _, height, width = self.planes.shape
        self._settings = settings
        self._pinned = settings.model_dump(exclude_none=True)
        self._method = METHODS[settings.method](width, height, settings)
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
        if events.dtype != EVENT_DTYPE:  # the kernels index tables by our fields' whole ranges
            x, y = (events[axis].astype(int).clip(-1, 0xFFFF) for axis in "xy")
            events = make_events(0 * x, x, y, events["p"] > 0)
        kept = math.exp(-dt_s / _ACTIVITY_MEMORY_S)
        self._recent_events = self._recent_events * kept + len(events)
        self._recent_s = self._recent_s * kept + dt_s
        self._parameters = self._choose_parameters(dt_s)

        _, height, width = self.planes.shape
        histogram, outside = self._method.histogram, 0
        if histogram is not None and not count_events(histogram, width, height, events, SIGNED_COUNTS):
            histogram = None  # good enough to score, but it lacks some events
        decay(self.planes, self._method.survival(events, dt_s, self._parameters), histogram)
        if histogram is None:
            outside = add_events(self.planes[0], width, height, events, SIGNED)
        if len(self.planes) > 1:
            add_events(self.planes[1], width, height, events, UNSIGNED)
        if outside:
            raise ValueError(f"{outside} events lie outside the {width}x{height} surface and were left out")

    def follow(self, view: View, dt_s: float) -> None:
        """`advance` on a virtual camera's canvas. When that turns or grows, the memory goes with it."""
        if view.moved:
            planes = view.moved.image(self.planes)
            self._take(planes, renew=planes.shape != self.planes.shape)
        self._memory = 1.0 if view.to_sensor.rotation is None else _MEMORY_UNDER_SHAKE
        self.advance(view.events, dt_s)

    def carried(self, remap: Remap) -> "Surface":
        """A copy that goes on by itself, in another view."""
        other = copy.copy(self)
        other._take(remap.image(self.planes), renew=True)
        return other

    def status(self) -> SurfaceStatus:
        """The method, and the parameters that the last window was decayed with."""
        parameters = {name: round(value, 4) for name, value in self._parameters.items()}
        return SurfaceStatus(self._settings.method, parameters, round(self._activity_hz(), 3))

    @staticmethod
    def warm_up(settings: SurfaceSettings) -> None:
        """Compile the kernels of one method."""
        surface = Surface(32, 32, method=settings.method)
        surface.advance(make_events([0], 0, 0, 1), 0.01)
        with suppress(ValueError):  # this takes the way that a pixel's overflow does
            surface.advance(make_events([0], 32, 0, 1), 0.01)

    def _take(self, planes: Image, *, renew: bool) -> None:
        if renew:
            count, height, width = planes.shape
            self.planes = blank_image(count * height, width).reshape(planes.shape)
            self.configure(self._settings)
        self.planes[:] = planes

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
