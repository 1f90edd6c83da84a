"""`serve --record`: one file for as long as the camera runs, across reconnections."""

import logging
from typing import TYPE_CHECKING

from evlive.drivers import Packet, Source

from ..messages import RecordingStatus
from ..settings import CameraSettings

if TYPE_CHECKING:
    from evlive.drivers.recording.recorder import Recorder

logger = logging.getLogger(__name__)


class Recording:
    """Does nothing unless the settings name a file. A disk's fault ends the recording, not the camera."""

    def __init__(self, settings: CameraSettings) -> None:
        self._settings = settings
        self._recorder: Recorder | None = None
        self._status: RecordingStatus | None = None
        self._may_wait = False
        if settings.record:
            from evlive.drivers.recording.growing_file import check_new_recording

            check_new_recording(settings.record)

    def begin(self, source: Source) -> None:
        settings = self._settings
        if settings.record and self._status is None:
            from evlive.drivers.recording.recorder import Recorder

            max_bytes = round(settings.record_megabytes * 1e6) if settings.record_megabytes else None
            self._recorder = Recorder(
                settings.record, source.sensor, settings.record_seconds, max_bytes, simulated=source.simulated
            )
            self._status, self._may_wait = RecordingStatus(active=True, error=None), not source.live

    def write(self, packet: Packet) -> None:
        if recorder := self._recorder:
            recorder.write(packet, wait=self._may_wait)
            if recorder.stopped_by:
                self.close()

    def close(self) -> None:
        recorder, self._recorder = self._recorder, None
        if recorder:
            report = recorder.close()
            self._status = RecordingStatus(active=False, error=report.problem)
            logger.log(logging.INFO if report.complete else logging.WARNING, "%s", report)

    def status(self) -> RecordingStatus | None:
        return self._status
