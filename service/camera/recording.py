"""`serve --record`: one file for as long as the camera runs, across reconnections."""

import threading

from evlive.drivers import Packet, SettingsError, Source
from evlive.drivers.recording.growing_file import encoder_for
from evlive.drivers.recording.recorder import Recorder

from ..messages import RecordingStatus
from ..settings import CameraSettings


class RecordingSink:
    """Does nothing unless the settings name a file. Its faults end the recording, and never the camera.

    The reader's thread feeds and ends it, and waits for the disk only in a replay, until `stop` is set.
    """

    def __init__(self, settings: CameraSettings, stop: threading.Event) -> None:
        self._settings, self._stop = settings, stop
        self._recorder: Recorder | None = None
        self._refusal: str | None = None
        self._events_refused = 0
        self._is_replay = self._has_ended = False
        if settings.record:
            encoder_for(settings.record)

    def begin(self, source: Source) -> None:
        """Start at the source's first opening."""
        settings = self._settings
        if settings.record and not (self._recorder or self._refusal):
            self._is_replay = not source.live
            try:
                self._recorder = Recorder(
                    settings.record,
                    source.sensor,
                    settings.record_seconds,
                    settings.record_bytes,
                    simulated=source.simulated,
                    next_free_name=True,
                )
            except SettingsError as error:
                self._refusal = str(error)

    def write(self, packet: Packet) -> None:
        """Save a packet, or count it as lost."""
        if self._recorder:
            self._recorder.write(packet, wait=self._is_replay, stop=self._stop)
        elif self._refusal and not self._has_ended:
            self._events_refused += len(packet.events) + packet.events_dropped

    def end(self) -> None:
        """Have the file finished, without waiting for that."""
        self._has_ended = True
        if self._recorder:
            self._recorder.end()

    def wait(self) -> None:
        """At the daemon's stop, wait for the file. A disk that stays stalled is given up."""
        if self._recorder:
            self._recorder.close(self._stop)

    def status(self) -> RecordingStatus | None:
        """None until the source has opened."""
        if self._refusal:
            path = str(self._settings.record)
            return RecordingStatus(
                active=False, error=self._refusal, path=path, events_lost=self._events_refused
            )
        if self._recorder is None:
            return None
        report = self._recorder.report()
        stall = "the disk has stalled" + ", and the replay waits for it" * self._is_replay
        return RecordingStatus(
            active=not (report.finished or report.stopped_by == "disk"),
            error=report.problem or (stall if report.stalled else None),
            path=str(report.path),
            stalled=report.stalled,
            events_saved=report.events,
            events_lost=report.events_lost,
            imu_samples_saved=report.imu_samples,
            imu_samples_lost=report.imu_samples_lost,
        )
