"""A source that films a scene."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
from typing_extensions import override

from ..errors import SourceError
from ..lens import USUAL_FOCAL_PER_SIDE, Lens
from ..packets import Floats, Packet, make_imu
from ..source import Sensor, Source
from .layers import Compositor, Scene
from .pixels import PixelArray, Pixels
from .shake import Shake

_IMU_PERIOD_US = 1000


def flicker(depth: float, frequency_hz: float = 100.0) -> Callable[[float], float]:
    """A mains lamp's brightness over time, for `SimulatedCamera`'s `light`."""
    return lambda t_s: 1 + depth * math.sin(2 * math.pi * frequency_hz * t_s)


class SimulatedCamera(Source):
    """Films a scene, and yields a packet for each step. Time starts at zero, and it plays only once.

    Args:
        scene: Takes a time in seconds, and gives the layers. It ends by giving none.
        width: The sensor's width in pixels.
        height: Its height.
        duration_s: How long to film, if not to the scene's end.
        pixels: The sensor's thresholds and noise.
        shake: How the camera moves. With one, the camera has an IMU.
        light: Takes a time in seconds, and gives a factor for the brightness.
        focal_px: By default that of a DAVIS-346's usual lens, scaled to this width.
        step_hz: Drawings a second. Between two, edges should move by two pixels at most.
        seed: For the pixels' mismatch and noise.
        name: The source's name.
    """

    format = "simulation"
    simulated = True

    def __init__(
        self,
        scene: Scene,
        width: int,
        height: int,
        *,
        duration_s: float | None = None,
        pixels: Pixels | None = None,
        shake: Shake | None = None,
        light: Callable[[float], float] | None = None,
        focal_px: float | None = None,
        step_hz: float = 240.0,
        seed: int = 0,
        name: str = "simulation",
    ) -> None:
        lens = Lens.centered(width, height, focal_px or USUAL_FOCAL_PER_SIDE * width)
        self.sensor = Sensor(width, height, has_imu=shake is not None, lens=lens if shake else None)
        self.name = name
        self._scene, self._shake, self._light = scene, shake, light
        self._duration_s, self._step_hz = duration_s, step_hz
        self._intrinsics = np.array([[lens.fx_px, 0, lens.cx_px], [0, lens.fy_px, lens.cy_px], [0, 0, 1]])
        self._inverse_intrinsics = np.linalg.inv(self._intrinsics)
        self._compositor = Compositor(width, height)
        self._pixels = PixelArray(width, height, pixels or Pixels(), np.random.default_rng(seed))
        self._t_s, self._has_played = 0.0, False

    def view(self, t_s: float, nearness: float = 1.0) -> Floats:
        """The homography from the image at rest to the shaken one, for a layer of that nearness."""
        return self._views(t_s, [nearness])[0]

    @property
    @override
    def progress(self) -> float | None:
        return min(1.0, self._t_s / self._duration_s) if self._duration_s else None

    def __iter__(self) -> Iterator[Packet]:
        if self._has_played:
            raise SourceError(f"{self.name} has been played already; open it again")
        start_us, self._has_played = 0, True
        for step in itertools.count():
            self._t_s = t_s = step / self._step_hz
            over = self._duration_s is not None and step > round(self._duration_s * self._step_hz)
            if over or not (layers := self._scene(t_s)):
                return
            views = self._views(t_s, [layer.nearness for layer in layers])
            image = self._compositor.draw(
                layers, [view @ layer.placement for view, layer in zip(views, layers, strict=True)]
            )
            if self._light:
                image *= self._light(t_s)
            end_us = round(t_s * 1e6)
            events = self._pixels.expose(image, start_us, end_us)
            if step:
                # The IMU runs one sample ahead, so that a window need not wait for the next step.
                first = start_us // _IMU_PERIOD_US + 2 if step > 1 else 0
                imu_t_us = np.arange(first, end_us // _IMU_PERIOD_US + 2) * _IMU_PERIOD_US
                yield Packet(events, self._shake.read_imu(imu_t_us) if self._shake else make_imu(), end_us)
            start_us = end_us

    def _views(self, t_s: float, nearness: list[float]) -> list[Floats]:
        if self._shake is None:
            return [np.eye(3)] * len(nearness)
        rotation, (right_px, down_px) = self._shake.pose(t_s)
        still = np.array_equal(rotation, np.eye(3))
        turned = np.eye(3) if still else self._intrinsics @ rotation.T @ self._inverse_intrinsics
        return [turned @ [[1, 0, -right_px * near], [0, 1, -down_px * near], [0, 0, 1]] for near in nearness]
