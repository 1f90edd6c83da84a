"""A camera that ignores shake and follows pans, so that a surface's memory stays sharp."""

import math
from dataclasses import dataclass

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats, copy_events, make_events, make_imu
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window

from ..status import StabilizationStatus
from .gyro_check import GyroCheck
from .remap import Remap
from .settings import StabilizationSettings
from .stabilizer import Stabilizer

_MARGIN_PER_SIDE = 1 / 16
_GYRO_HISTORY = 16_384
_FAR_FUTURE_US = 10_000_000


@dataclass(frozen=True, slots=True)
class View:
    """One window, as the virtual camera saw it."""

    events: Events
    """In whole pixels of the canvas, and all on it."""
    stabilized: bool
    """Compensation was in force for the whole window, though a still camera needs none."""
    moved: Remap | None
    """From the old canvas to the new, if it was turned or enlarged before these events."""
    to_sensor: Remap
    """From the canvas to the sensor at the window's end."""


class VirtualCamera:
    """Draws events on a canvas: the sensor's image at one fixed orientation, plus a margin.

    The canvas is turned to face the sensor's way only when the sensor would look past its edge, and when
    the camera comes to rest. A still camera's events are therefore just shifted by the margin.
    Without a gyro in use there is no margin until a rotation is first undone: then `View.moved` leads to
    a larger canvas. It never shrinks.
    """

    def __init__(self, sensor: Sensor, settings: StabilizationSettings | None = None) -> None:
        self._sensor = sensor
        self._settings = settings = settings or StabilizationSettings()
        self._full_margin_px = 4 * math.ceil(max(sensor.width, sensor.height) * _MARGIN_PER_SIDE / 4)
        self._stabilizer = Stabilizer(
            sensor.width, sensor.height, lens=sensor.lens, settings=settings, history=_GYRO_HISTORY
        )
        self._optics, self._track = self._stabilizer.optics, self._stabilizer.track
        self._check = GyroCheck(self._stabilizer, settings.check_sharpness)
        self._set_margin(self._full_margin_px if self._active else 0)
        # Corners, and the middles of the edges, which distortion can push further out.
        self._outline = np.mgrid[:3, :3].reshape(2, -1).T.copy() * [sensor.width - 1, sensor.height - 1] / 2
        self._windows_suspended = self._events_off_canvas = 0
        self.reset()

    def reset(self) -> None:
        """Start over on a new clock. The gyro's bias and the counts stay."""
        self._stabilizer.reset()
        self._check.reset()
        self._anchor: Floats | None = None  # the canvas's orientation, unless it moves with the sensor
        self._to_sensor = self._aligned
        self._gyro_missing = False

    def configure(self, settings: StabilizationSettings) -> None:
        """Change settings between two windows. The canvas and what is on it stay."""
        was_active, self._settings = self._active, settings
        self._stabilizer.configure(settings)
        self._check.allow_suspension(settings.check_sharpness)
        if self._active and not was_active:
            self._stabilizer.reset()
            self._check.reset()

    def follow(self, window: Window) -> View:
        """Take the next window."""
        if not self._active:
            return self._move_with_sensor(window, False)
        # After a run of wild time stamps, every true sample would be out of order.
        if window.restarted or (len(self._track) and self._track.t_us[-1] > window.end_us + _FAR_FUTURE_US):
            self.reset()
        self._stabilizer.add_gyro(window.imu["t"], window.imu["gyro"])
        # A recording's last window reaches beyond both its events and its gyro.
        last_us = int(window.events["t"][-1]) if len(window.events) else window.start_us
        self._gyro_missing = not self._track.covers(window.start_us, max(last_us, window.start_us) + 1)
        self._check.observe(window, not self._gyro_missing)
        stabilized = not (self._gyro_missing or self._check.objection)
        self._windows_suspended += not stabilized
        if self._check.objection:
            # The gyro misled the canvas, so what was drawn before that is right where it lies.
            self._anchor = None
        if self._check.objection or self._check.still:
            return self._move_with_sensor(window, stabilized)
        return self._hold_steady(window, stabilized)

    def status(self) -> StabilizationStatus:
        reason = self._reason_off()
        return StabilizationStatus(
            on=reason is None,
            reason=reason,
            moving=not self._check.still,
            sharpness_gain=round(self._check.gain, 3),
            lens=self._optics.lens if self._active else None,
            lens_assumed=self._active and self._sensor.lens is None,
            gyro_bias_deg_s=tuple(np.degrees(self._stabilizer.bias_rad_s).round(2).tolist()),
            imu_faults=self._stabilizer.faults,
            windows_suspended=self._windows_suspended,
            events_off_canvas=self._events_off_canvas,
        )

    def warm_up(self) -> None:
        """Compile the kernels, on a camera of the same kind that rests and then turns."""
        if not self._active:
            return
        spare = VirtualCamera(self._sensor, self._settings.model_copy(update={"check_sharpness": False}))
        spare._optics.rays = self._optics.rays
        for index, rate_rad_s in enumerate([0.0, 0.5]):
            start_us, end_us = index * 600_000, (index + 1) * 600_000
            t_us = np.arange(start_us, end_us, 1000)
            spare.follow(
                Window(index, start_us, end_us, make_events(t_us, 0, 0, 0), make_imu(t_us, rate_rad_s))
            )
        spare._to_sensor.image(np.zeros((8, 8), np.float32))

    @property
    def _active(self) -> bool:
        return self._sensor.has_imu and self._settings.enabled

    def _set_margin(self, margin_px: int) -> None:
        self.margin_px, self._aligned = margin_px, Remap(self._optics, margin_px, 0)
        self.width, self.height = self._sensor.width + 2 * margin_px, self._sensor.height + 2 * margin_px

    def _reason_off(self) -> str | None:
        if not self._settings.enabled:
            return "switched off"
        if not self._sensor.has_imu:
            return "the source has no IMU"
        if self._gyro_missing:
            return "IMU fault: its samples are missing, repeated, not numbers or saturated"
        return self._check.objection

    def _move_with_sensor(self, window: Window, stabilized: bool) -> View:
        moved = None
        if self._anchor is not None:
            moved = Remap(self._optics, self.margin_px, self.margin_px, self._to_sensor.rotation)
        self._anchor, self._to_sensor = None, self._aligned
        events = window.events
        if self.margin_px:
            events = copy_events(events)
            _shift(events, self.margin_px)
        return View(events, stabilized, moved, self._aligned)

    def _hold_steady(self, window: Window, stabilized: bool) -> View:
        if self._anchor is None:
            self._anchor = self._track.orientation(window.start_us)
        moved, margin_before_px, now = None, self.margin_px, self._track.orientation(window.end_us)
        if not self.margin_px:
            self._set_margin(self._full_margin_px)
            moved = Remap(self._optics, 0, self.margin_px)
        to_canvas = self._anchor.T.dot(now)
        if not self._fits(to_canvas):
            anchor = self._track.orientation((window.start_us + window.end_us) // 2)
            moved = Remap(self._optics, margin_before_px, self.margin_px, anchor.T.dot(self._anchor))
            self._anchor, to_canvas = anchor, anchor.T.dot(now)
        x, y = self._stabilizer.warp(window.events, window.end_us, then=to_canvas)
        events = np.empty_like(window.events)
        count = _place(window.events, x, y, self.margin_px, self.width, self.height, events)
        self._events_off_canvas += len(events) - count
        self._to_sensor = Remap(self._optics, self.margin_px, 0, to_canvas.T)
        return View(events[:count], stabilized, moved, self._to_sensor)

    def _fits(self, to_canvas: Floats) -> bool:
        return bool(
            np.abs(self._optics.turn(self._outline, to_canvas) - self._outline).max() <= self.margin_px
        )


@kernel
def _shift(events: Events, margin_px: int) -> None:
    for i in range(len(events)):
        events[i].x += margin_px
        events[i].y += margin_px


@kernel
def _place(
    events: Events, x: Floats, y: Floats, margin_px: int, width: int, height: int, placed: Events
) -> int:
    """Round to the canvas's pixels, and keep the events that land on it."""
    count, offset = np.uint64(0), np.float32(margin_px + 0.5)
    for i in range(len(events)):
        column, row = x[i] + offset, y[i] + offset
        if 0 <= column < np.float32(width) and 0 <= row < np.float32(height):
            placed[count] = events[i]
            placed[count].x, placed[count].y = np.int32(column), np.int32(row)
            count += np.uint64(1)
    return int(count)
