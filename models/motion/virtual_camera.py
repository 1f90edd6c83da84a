"""A camera that ignores shake and follows pans, so that a surface's memory stays sharp."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Events, Floats, ImuSamples, copy_events, make_events, make_imu
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window

from ..status import StabilizationStatus
from .event_gyro import EventGyro
from .gyro_check import GyroCheck
from .remap import Remap
from .settings import StabilizationSettings
from .stabilizer import Stabilizer

_MARGIN_PER_SIDE = 1 / 16
_GYRO_HISTORY = 16_384
_FAR_FUTURE_US = 10_000_000
_NO_RATES = make_imu()
_NO_TURN_SEEN = "; and the events do not show the camera turning"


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
    rotation_rad_s: tuple[float, float, float] | None
    """The camera's mean angular velocity as it was undone, or None if none was."""
    rates: ImuSamples
    """The samples of that angular velocity, from the gyro or from the events."""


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
        self._by_gyro = Stabilizer(sensor.width, sensor.height, lens=sensor.lens, history=_GYRO_HISTORY)
        self._optics = self._by_gyro.optics
        self._by_events, self._event_gyro = Stabilizer.sharing(self._optics), EventGyro(self._optics)
        self._check = GyroCheck(self._by_gyro)
        self._set_margin(self._full_margin_px if self._reads_gyro else 0)
        # Corners, and the middles of the edges, which distortion can push further out.
        self._outline = np.mgrid[:3, :3].reshape(2, -1).T.copy() * [sensor.width - 1, sensor.height - 1] / 2
        self._anchor: Floats | None = None  # the canvas's orientation on the gyro's track, while that steers
        self._windows_suspended = self._events_off_canvas = 0
        self.configure(settings)
        self.reset()

    def reset(self) -> None:
        """Start over on a new clock. The gyro's bias and the counts stay."""
        self._forget_gyro()
        self._event_gyro.reset()
        self._to_sensor = self.aligned
        self._events_turn = False

    def configure(self, settings: StabilizationSettings) -> None:
        """Change settings between two windows. The canvas and what is on it stay."""
        before, self._settings = (self._reads_gyro, self._reads_events), settings
        self._by_gyro.configure(settings)
        self._by_events.configure(settings)
        self._check.configure(settings.check_sharpness, self._event_gyro if self._reads_events else None)
        if self._reads_gyro != before[0]:
            self._forget_gyro()
        if self._reads_events != before[1]:
            self._event_gyro.reset()
            self._events_turn = False

    def follow(self, window: Window) -> View:
        """Take the next window."""
        if window.restarted:
            self.reset()
        if self._reads_events:
            self._event_gyro.observe(window)
        if self._reads_gyro:
            self._read_gyro(window)
        gyro_usable = self._gyro_trouble() is None
        rates = None
        if gyro_usable:
            self._event_gyro.stand_by()
        elif self._reads_events:
            gyro_rates = self._by_gyro.track.rates
            just_lost = self._anchor is not None and len(gyro_rates)
            rates = self._event_gyro.follow(window, gyro_rates[-1] if just_lost else 0.0)
        self._events_turn = rates is not None
        if rates is not None:
            self._by_events.replace_rates(rates)
            view, self._anchor = self._hold_steady(window, self._by_events, None, rates, True)[0], None
            return view
        self._windows_suspended += self._reads_gyro and not gyro_usable
        if not self._reads_gyro or self._check.objection or self._check.still:
            return self._move_with_sensor(window, gyro_usable)
        view, self._anchor = self._hold_steady(window, self._by_gyro, self._anchor, window.imu, gyro_usable)
        return view

    @property
    def turns_by_events(self) -> bool:
        """Whether the last window's rotation was read from the events."""
        return self._events_turn

    def unturned(self, window: Window) -> View:
        """A window as the sensor saw it, with no margin."""
        return View(window.events, False, None, Remap(self._optics, 0, 0), None, _NO_RATES)

    def status(self) -> StabilizationStatus:
        """Where the rotation comes from, or why there is none, as of the last window."""
        trouble, active = self._gyro_trouble(), self._reads_gyro or self._reads_events
        on, lens_assumed = trouble is None or self._events_turn, active and self._sensor.lens is None
        return StabilizationStatus(
            on=on,
            reason=None if on else f"{trouble}{_NO_TURN_SEEN if self._reads_events else ''}",
            source=("events" if trouble else "imu") if on else None,
            source_reason=(trouble or "the gyro is usable") if on else None,
            rate_scale_assumed=self._events_turn and lens_assumed,
            moving=self._events_turn or not self._check.still,
            sharpness_gain=round(self._check.gain, 3),
            lens=self._optics.lens if active else None,
            lens_assumed=lens_assumed,
            gyro_bias_deg_s=tuple(np.degrees(self._by_gyro.bias_rad_s).round(2).tolist()),
            imu_faults=self._by_gyro.faults,
            windows_suspended=self._windows_suspended,
            events_off_canvas=self._events_off_canvas,
        )

    def warm_up(self) -> None:
        """Compile the kernels, on a camera of the same kind that rests and then turns."""
        if not self._settings.enabled:
            return
        gyro_only = self._settings.model_copy(update={"check_sharpness": False, "source": "imu"})
        spare = VirtualCamera(replace(self._sensor, has_imu=True), gyro_only)
        spare._optics.rays = self._optics.rays
        for index, rate_rad_s in enumerate([0.0, 0.5]):
            start_us, end_us = index * 600_000, (index + 1) * 600_000
            t_us = np.arange(start_us, end_us, 1000)
            spare.follow(
                Window(index, start_us, end_us, make_events(t_us, 0, 0, 0), make_imu(t_us, rate_rad_s))
            )
        spare._to_sensor.image(np.zeros((8, 8), np.float32))
        spare._event_gyro.warm_up()

    @property
    def _reads_gyro(self) -> bool:
        return self._settings.enabled and self._sensor.has_imu and self._settings.source != "events"

    @property
    def _reads_events(self) -> bool:
        return self._settings.enabled and self._settings.source != "imu"

    def _forget_gyro(self) -> None:
        self._by_gyro.reset()
        self._check.reset()
        self._anchor = None
        self._gyro_missing = False

    def _read_gyro(self, window: Window) -> None:
        track = self._by_gyro.track
        # After a run of wild time stamps, every true sample would be out of order.
        if len(track) and track.t_us[-1] > window.end_us + _FAR_FUTURE_US:
            self._forget_gyro()
        self._by_gyro.add_gyro(window.imu["t"], window.imu["gyro"])
        # A recording's last window reaches beyond both its events and its gyro.
        last_us = int(window.events["t"][-1]) if len(window.events) else window.start_us
        self._gyro_missing = not track.covers(window.start_us, max(last_us, window.start_us) + 1)
        self._check.observe(window, not self._gyro_missing)
        if self._check.objection and self._anchor is not None:
            # The gyro misled the canvas, so what was drawn before that is right where it lies.
            self._anchor, self._to_sensor = None, self.aligned

    def _gyro_trouble(self) -> str | None:
        if not self._settings.enabled:
            return "switched off"
        if self._settings.source == "events":
            return "the settings ask for the events"
        if not self._sensor.has_imu:
            return "the source has no IMU"
        if self._gyro_missing:
            return "IMU fault: its samples are missing, repeated, not numbers or saturated"
        return self._check.objection

    def _set_margin(self, margin_px: int) -> None:
        self.margin_px, self.aligned = margin_px, Remap(self._optics, margin_px, 0)
        self.width, self.height = self._sensor.width + 2 * margin_px, self._sensor.height + 2 * margin_px

    def _move_with_sensor(self, window: Window, stabilized: bool) -> View:
        moved = None
        if self._to_sensor.rotation is not None:
            moved = Remap(self._optics, self.margin_px, self.margin_px, self._to_sensor.rotation)
        self._anchor, self._to_sensor = None, self.aligned
        events = window.events
        if self.margin_px:
            events = copy_events(events)
            _shift(events, self.margin_px)
        return View(events, stabilized, moved, self.aligned, None, _NO_RATES)

    def _hold_steady(
        self,
        window: Window,
        stabilizer: Stabilizer,
        anchor: Floats | None,
        rates: ImuSamples,
        stabilized: bool,
    ) -> tuple[View, Floats]:
        """The view, and the canvas's orientation on this stabilizer's track, which is the next `anchor`."""
        track, moved, margin_before_px = stabilizer.track, None, self.margin_px
        before, now = track.orientation(window.start_us), track.orientation(window.end_us)
        if anchor is None:
            anchor = before if self._to_sensor.rotation is None else before.dot(self._to_sensor.rotation)
        if not self.margin_px:
            self._set_margin(self._full_margin_px)
            moved = Remap(self._optics, 0, self.margin_px)
        if not self._fits(anchor.T.dot(now)):
            middle = track.orientation((window.start_us + window.end_us) // 2)
            moved = Remap(self._optics, margin_before_px, self.margin_px, middle.T.dot(anchor))
            anchor = middle
        to_canvas = anchor.T.dot(now)
        x, y = stabilizer.warp(window.events, window.end_us, then=to_canvas)
        events = np.empty_like(window.events)
        count = _place(window.events, x, y, self.margin_px, self.width, self.height, events)
        self._events_off_canvas += len(events) - count
        self._to_sensor = Remap(self._optics, self.margin_px, 0, to_canvas.T)
        rotation_rad_s = track.mean_rate(window.start_us, window.end_us)
        undone = rotation_rad_s if any(rotation_rad_s) else None
        return View(events[:count], stabilized, moved, self._to_sensor, undone, rates), anchor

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
