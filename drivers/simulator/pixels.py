"""Turns a series of images into the events that a real, imperfect pixel array would send."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..compiled import kernel
from ..packets import EVENT_DTYPE, Events, Image

# A photoreceptor's dark current flattens its response to the deepest shadows.
BLACK_LEVEL = np.float32(0.03)


@dataclass(frozen=True, slots=True)
class Pixels:
    """How a sensor's pixels behave."""

    threshold: float = 0.2
    """The rise in log brightness that makes an event, in good light."""
    off_ratio: float = 1.0
    """The threshold for a fall over that for a rise."""
    threshold_spread: float = 0.12
    """The relative standard deviation of thresholds between pixels."""
    noise_hz: float = 0.1
    """Background events per pixel and second, in good light."""
    darkness: float = 0.0
    """From 0, good light, to 1, low light: thresholds double and noise reaches `dark_noise_hz`."""
    dark_noise_hz: float = 3.0
    hot_pixels: int = 3
    hot_pixel_hz: float = 1000.0
    """The fastest hot pixel's rate. The others fire at down to a tenth of it."""
    shadow_noise_hz: float = 0.0
    """Further noise events per second at a black pixel. A mid-grey one has a sixteenth of them."""
    noise_on_share: float = 0.5
    """The share of noise events that say brighter. Leaking pixels raise it."""
    refractory_us: float = 0.0
    """How long a pixel is blind after an event. What changes meanwhile is lost."""
    lag_us: float = 0.0
    """The time constant of a mid-grey pixel's response. Darker pixels are slower in proportion."""


class PixelArray:
    """Each pixel's thresholds, and the brightness at which it last fired."""

    def __init__(self, width: int, height: int, pixels: Pixels, rng: np.random.Generator) -> None:
        self._rng = rng
        self._width, self._pixels = width, pixels
        size = width * height
        spread = 1 + pixels.threshold_spread * rng.standard_normal((2, size), np.float32).clip(-2.5, 2.5)
        self._rise, self._fall = spread * np.float32(pixels.threshold * (1 + pixels.darkness))
        self._fall *= pixels.off_ratio
        self._noise_hz = size * (pixels.noise_hz + pixels.darkness * (pixels.dark_noise_hz - pixels.noise_hz))
        self._hot = rng.integers(size, size=pixels.hot_pixels)
        self._hot_hz = pixels.hot_pixel_hz * rng.uniform(0.1, 1, pixels.hot_pixels)
        self._before: Image | None = None
        self._reference = np.zeros(size, np.float32)

    def expose(self, image: Image, start_us: int, end_us: int) -> Events:
        """The events, in time order, of a steady change from the last image to this one."""
        now = np.log(image.ravel() + BLACK_LEVEL)
        if self._before is None:
            # Pixels of a running camera stand anywhere between their two thresholds.
            phase = self._rng.triangular(-1, 0, 1, now.size).astype(np.float32)
            self._before, self._reference = now, now + phase * np.minimum(self._rise, self._fall)
        duration_s = (end_us - start_us) / 1e6
        pixels, rise, fall = self._pixels, self._rise, self._fall
        if pixels.lag_us:
            time_constants = (image.ravel() + BLACK_LEVEL) * np.float32(
                2 * (end_us - start_us) / pixels.lag_us
            )
            now += (self._before - now) * np.exp(-time_constants.clip(max=30))
        if pixels.refractory_us and duration_s:
            lost = np.abs(now - self._before) * np.float32(pixels.refractory_us / 1e6 / duration_s)
            rise, fall = rise + lost, fall + lost
        noisy = np.concatenate(
            [
                self._rng.integers(now.size, size=self._rng.poisson(self._noise_hz * duration_s)),
                np.repeat(self._hot, self._rng.poisson(self._hot_hz * duration_s)),
            ]
        )
        if pixels.shadow_noise_hz:
            noisy = np.concatenate([noisy, self._noise_in_shadows(image.ravel(), duration_s)])
        noise_draws = self._rng.random((2, len(noisy)))
        noise_draws[1] += 0.5 - pixels.noise_on_share
        pixel, moment, polarity = _cross_thresholds(
            self._before, now, self._reference, rise, fall, noisy, noise_draws
        )
        self._before = now
        events = np.zeros(len(pixel), EVENT_DTYPE)
        _sort_by_time(pixel, moment, polarity, self._width, start_us, end_us, events)
        return events

    def _noise_in_shadows(self, image: Image, duration_s: float) -> NDArray[np.int64]:
        count = self._rng.poisson(self._pixels.shadow_noise_hz * image.size * duration_s)
        drawn = self._rng.integers(image.size, size=count)
        return drawn.compress(self._rng.random(count) < (1 - image[drawn].clip(max=1)) ** 4)


@kernel
def _cross_thresholds(
    before: Image,
    now: Image,
    reference: Image,
    rise: Image,
    fall: Image,
    noisy: NDArray[np.int64],
    noise_draws: NDArray[np.float64],
) -> tuple[NDArray[np.int32], Image, NDArray[np.bool_]]:
    """Each event's pixel, its moment from 0 to 1 and its polarity, with noise at the `noisy` pixels."""
    crossings = np.empty(now.size, np.int32)
    total = len(noisy)
    for i in range(now.size):
        change = now[i] - reference[i]
        crossings[i] = np.int32(change / (rise[i] if change > 0 else fall[i]))
        total += abs(crossings[i])

    pixel, moment, polarity = (
        np.empty(total, np.int32),
        np.empty(total, np.float32),
        np.empty(total, np.bool_),
    )
    n = len(noisy)
    for i in range(n):
        pixel[i], moment[i], polarity[i] = noisy[i], noise_draws[0, i], noise_draws[1, i] < 0.5
    for i in range(now.size):
        for _ in range(abs(crossings[i])):
            brighter = crossings[i] > 0
            reference[i] += rise[i] if brighter else -fall[i]
            change = now[i] - before[i]
            pixel[n], polarity[n] = i, brighter
            moment[n] = (reference[i] - before[i]) / change if change else 0.0
            n += 1
    return pixel, moment, polarity


@kernel
def _sort_by_time(
    pixel: NDArray[np.int32],
    moment: Image,
    polarity: NDArray[np.bool_],
    width: int,
    start_us: int,
    end_us: int,
    events: Events,
) -> None:
    """A counting sort, since a step has only a few thousand different microseconds."""
    span_us = end_us - start_us
    offset_us = np.empty(len(pixel), np.int32)
    slot = np.zeros(span_us + 1, np.int32)
    for i in range(len(pixel)):
        offset_us[i] = max(0, min(int(moment[i] * span_us), span_us - 1))
        slot[offset_us[i] + 1] += 1
    for i in range(span_us):
        slot[i + 1] += slot[i]
    for i in range(len(pixel)):
        event = events[slot[offset_us[i]]]
        slot[offset_us[i]] += 1
        event.t = start_us + offset_us[i]
        event.y, event.x = divmod(np.uint32(pixel[i]), np.uint32(width))
        event.p = polarity[i]
