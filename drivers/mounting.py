"""Turns what the sensor delivers into an upright picture, with the IMU and the lens to match."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from .errors import SettingsError
from .files.calibration import read_lens
from .lens import Lens
from .packets import EVENT_DTYPE, Events, Floats, ImuSamples, Packet, make_imu
from .settings import SourceSettings, axes_matrix
from .source import Sensor, Source, SourceWrapper

_CLOCKWISE = np.array([[0, -1], [1, 0]])
_MIRROR = np.array([[-1, 0], [0, 1]])


class MountedSource(SourceWrapper):
    """A source with the settings for its region of interest, lens, IMU frame and mounting applied."""

    def __init__(self, source: Source, settings: SourceSettings) -> None:
        super().__init__(source)
        self._roi = settings.roi
        self._check_roi(source.sensor)

        # Takes a direction on the sensor to the same direction in the upright picture.
        turn = np.linalg.matrix_power(_CLOCKWISE, settings.rotate // 90)
        self._turn = _MIRROR @ turn if settings.mirror else turn
        self._swaps_axes = not self._turn[0, 0]
        self._flips_x, self._flips_y = self._turn.sum(axis=1) < 0
        width, height = (abs(self._turn) @ (source.sensor.width, source.sensor.height)).tolist()
        self.sensor = replace(source.sensor, width=width, height=height)
        if lens := _chosen_lens(source, settings):
            self.sensor = replace(self.sensor, lens=self._upright_lens(lens))
            if lens != source.sensor.lens:
                self.grounds = {**self.grounds, "lens": "the settings"}

        frame = np.eye(3)
        frame[:2, :2] = self._turn
        self._accel_matrix = frame @ _rotation(settings.imu_rotation_deg) @ axes_matrix(settings.imu_axes)
        # A mirror reverses the sense of every rotation.
        self._gyro_matrix = -self._accel_matrix if settings.mirror else self._accel_matrix
        self._imu_offset_us = settings.imu_offset_us or 0
        self._moves_imu = self._imu_offset_us or settings.mirror or (self._accel_matrix != np.eye(3)).any()

    def __iter__(self) -> Iterator[Packet]:
        for packet in self._source:
            events, imu = packet.events, packet.imu
            if len(events):
                events = self._upright_events(self._inside_roi(events))
            if self._moves_imu and len(imu):
                imu = self._upright_imu(imu)
            yield Packet(events, imu, packet.clock_us, packet.events_dropped)

    def _check_roi(self, sensor: Sensor) -> None:
        if self._roi:
            left, top, width, height = self._roi
            if left + width > sensor.width or top + height > sensor.height:
                raise SettingsError(
                    f"roi {list(self._roi)} (left, top, width, height) "
                    f"does not fit the {sensor.width}x{sensor.height} sensor"
                )

    def _inside_roi(self, events: Events) -> Events:
        if self._roi is None:
            return events
        left, top, width, height = self._roi
        # Unsigned, so a pixel before the region wraps round to far beyond it.
        inside = (events["x"] - np.uint16(left) < width) & (events["y"] - np.uint16(top) < height)
        return events.view(f"V{EVENT_DTYPE.itemsize}").compress(inside).view(EVENT_DTYPE)

    def _upright_events(self, events: Events) -> Events:
        if self._swaps_axes:
            events["x"], events["y"] = events["y"].copy(), events["x"].copy()
        if self._flips_x:
            events["x"] = self.sensor.width - 1 - events["x"]
        if self._flips_y:
            events["y"] = self.sensor.height - 1 - events["y"]
        return events

    def _upright_imu(self, imu: ImuSamples) -> ImuSamples:
        gyro, accel = imu["gyro"] @ self._gyro_matrix.T, imu["accel"] @ self._accel_matrix.T
        return make_imu(imu["t"] + self._imu_offset_us, gyro, accel)

    def _upright_lens(self, lens: Lens) -> Lens:
        fx_px, fy_px = abs(self._turn) @ (lens.fx_px, lens.fy_px)
        cx_px, cy_px = abs(self._turn) @ (lens.cx_px, lens.cy_px)
        k1, k2, p1, p2, k3 = lens.distortion
        p2, p1 = self._turn @ (p2, p1)  # the tangential terms turn as the vector (p2, p1)
        return Lens(
            fx_px=fx_px,
            fy_px=fy_px,
            cx_px=self.sensor.width - 1 - cx_px if self._flips_x else cx_px,
            cy_px=self.sensor.height - 1 - cy_px if self._flips_y else cy_px,
            distortion=(k1, k2, p1, p2, k3),
        )


def _chosen_lens(source: Source, settings: SourceSettings) -> Lens | None:
    sensor = source.sensor
    if settings.calibration:
        return read_lens(settings.calibration, sensor, source.name)
    if settings.focal_px and sensor.lens:
        return sensor.lens.model_copy(update={"fx_px": settings.focal_px, "fy_px": settings.focal_px})
    if settings.focal_px:
        return Lens.centered(sensor.width, sensor.height, settings.focal_px)
    return settings.lens or sensor.lens


def _rotation(vector_deg: tuple[float, float, float]) -> Floats:
    if not any(vector_deg):
        return np.eye(3)
    import cv2

    return np.asarray(cv2.Rodrigues(np.radians(vector_deg))[0], np.float64)
