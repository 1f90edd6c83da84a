"""A live camera as a source."""

import logging
from collections.abc import Iterator

from typing_extensions import override

from ..errors import EvliveError, SettingsError, SourceError, SourceLostError
from ..packets import Packet
from ..settings import SourceSettings
from ..source import Sensor, Source
from .child import ChildError, PipeFrame, start_child
from .driver import Driver
from .readers.reader import NO_CLOCK
from .survey import permission_problem

logger = logging.getLogger(__name__)

_READER_SETTINGS = {"roi", "biases", "max_event_rate_hz", "batch_us", "lost_after_s"}


class CameraSource(Source):
    """SDKs hold the GIL, hang and crash, so the camera is read by a child process.

    While this source is not read, the child keeps 10 s or 64 MB. `events_dropped` counts what is older.
    """

    live = True

    def __init__(self, driver: Driver, address: str, settings: SourceSettings) -> None:
        self._driver, self._lost_after_s = driver, settings.lost_after_s
        self.name = f"{driver.scheme}:{address}" if address else driver.scheme
        request = {"address": address, **settings.model_dump(include=_READER_SETTINGS)}
        try:
            self._child = start_child(driver.pythons(settings), driver.reader, request)
        except ChildError as error:
            raise self._explain(error) from error
        try:
            camera = self._child.read_message()
            self.sensor = Sensor(camera["width"], camera["height"], has_imu=camera["has_imu"])
        except BaseException as error:
            self.close()
            if isinstance(error, ChildError):
                raise self._explain(error) from error
            raise
        self.name = camera["name"]
        self.format = self.name.partition(":")[0]
        # An offset that the user gave, or calibrated, includes the delay.
        self._imu_delay_us = camera["imu_delay_us"] if settings.imu_offset_us is None else 0
        self._show_complaints()
        for setting in camera["unused"]:
            logger.warning("%s has no control for %s, so that setting does nothing", self.name, setting)

    def __iter__(self) -> Iterator[Packet]:
        try:
            while True:
                frame = self._child.read_frame(self._lost_after_s)
                self._show_complaints()
                yield self._packet(frame)
        except ChildError as error:
            if not self._child.closed:
                self.close()
                raise SourceLostError(f"{self.name} was lost: {error}") from error

    @override
    def close(self) -> None:
        self._child.close()

    def _show_complaints(self) -> None:
        for complaint in self._child.sdk_log.take_complaints():
            logger.warning("%s: %s", self.name, complaint)

    def _packet(self, frame: PipeFrame) -> Packet:
        events, imu = frame.events, frame.imu
        width, height = self.sensor.width, self.sensor.height
        if len(events) and (events["x"].max() >= width or events["y"].max() >= height):
            events = events[(events["x"] < width) & (events["y"] < height)]
        if len(imu):
            imu = self._driver.convert_imu(imu["t"] - self._imu_delay_us, imu["gyro"], imu["accel"])
        clock_us = None if frame.clock_us == NO_CLOCK else frame.clock_us
        return Packet(events, imu, clock_us, frame.events_dropped + len(frame.events) - len(events))

    def _explain(self, error: ChildError) -> EvliveError:
        reader = self._driver.reader
        if error.kind == "missing":
            return SourceError(f"{self.name}: {error}; {reader.sdk_advice}")
        if error.kind == "refused":
            return SettingsError(f"{self.name}: {error}")
        if error.kind == "absent" and reader.usb_ids:
            return SourceLostError(
                f"{self.name}: {permission_problem(reader) or f'{error}; {reader.usb_advice}'}"
            )
        return SourceLostError(f"{self.name}: {error}")
