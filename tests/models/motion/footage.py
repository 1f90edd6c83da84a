"""Simulated footage of a still scene from a shaking camera, and ways to spoil its gyro."""

import functools
from dataclasses import replace

import cv2
import numpy as np

from evlive.drivers.packets import make_imu
from evlive.drivers.simulator.camera import SimulatedCamera
from evlive.drivers.simulator.layers import Layer
from evlive.drivers.simulator.pixels import Pixels
from evlive.drivers.simulator.shake import Shake

WIDTH, HEIGHT, FOCAL_PX = 240, 180, 200.0


@functools.cache
def shapes(width=WIDTH, height=HEIGHT):
    """A wall of discs and boxes."""
    rng = np.random.default_rng(0)
    image = np.full((height, width), 0.45, np.float32)
    for index in range(24):
        center, size = rng.integers((width, height)), int(rng.uniform(0.02, 0.08) * width)
        if index % 2:
            cv2.circle(image, center.tolist(), size, rng.uniform(0.15, 0.9), cv2.FILLED)
        else:
            cv2.rectangle(
                image, (center - size).tolist(), (center + size).tolist(), rng.uniform(0.15, 0.9), -1
            )
    return cv2.GaussianBlur(image, (0, 0), 0.8)


class AboutAxes(Shake):
    """Shake with its rotation vector scaled, axis by axis."""

    def __init__(self, speed_deg_s, axes, **options):
        super().__init__(speed_deg_s, **options)
        self._axes = [*axes, 1, 1]

    def displacement(self, t_s):
        return super().displacement(t_s) * self._axes


class Pan(Shake):
    """A steady turn about one axis."""

    def __init__(self, rate_deg_s, **options):
        super().__init__(0, **options)
        self._rate = np.radians([*rate_deg_s, 0, 0])

    def displacement(self, t_s):
        return np.atleast_1d(t_s)[:, None] * self._rate


def film(shake, duration_s, *, focal_px=FOCAL_PX, pixels=None, step_hz=480):
    """The camera, which knows the truth, and its packets."""
    layers = [Layer(shapes())]
    camera = SimulatedCamera(
        lambda t_s: layers,
        WIDTH,
        HEIGHT,
        duration_s=duration_s,
        shake=shake,
        focal_px=focal_px,
        pixels=pixels or Pixels(hot_pixels=0),
        step_hz=step_hz,
    )
    return camera, list(camera)


@functools.cache
def shaken(speed_deg_s, duration_s=2.0, seed=0):
    return film(Shake(speed_deg_s, seed), duration_s)


def with_gyro(packets, change, late_us=0):
    """The packets with `change(t_us, gyro)` for their gyro, and its clock put forward."""
    return [
        replace(packet, imu=make_imu(packet.imu["t"] + late_us, change(packet.imu["t"], packet.imu["gyro"])))
        for packet in packets
    ]
