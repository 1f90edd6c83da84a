"""Where the cameras' threads meet the event loop, and results fan out to the outputs."""

import asyncio
import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from evlive.drivers.errors import SettingsError
from evlive.models.declaration import Change

from .alerts.alerts import CameraAlerts
from .alerts.checks import checked_rules
from .alerts.store import AlertStore
from .alerts.video import VideoMaker
from .camera import Camera, Report
from .messages import CameraStatus, Latency, State, Summary, change_json
from .outputs.changes import ChangeTracker
from .outputs.output import Delivery, Output
from .settings import CameraSettings

logger = logging.getLogger(__name__)

_MAX_IN_FLIGHT = 32
_LATENCY_SPAN_S = 2.0
_WATCH_S = 0.1
_PRUNE_S = 60.0


class Hub:
    """Owns the cameras, their alerts and the outputs. Outputs are called on the event loop only.

    At most `_MAX_IN_FLIGHT` results of a camera wait for the loop. Then that camera waits, and so sheds.
    """

    def __init__(
        self, cameras: Mapping[str, CameraSettings], store: AlertStore, loop: asyncio.AbstractEventLoop
    ) -> None:
        self.cameras = {
            name: Camera(name, settings, self._publish, self._announce) for name, settings in cameras.items()
        }
        self.store = store
        self.alerts: dict[str, CameraAlerts] = {}
        videos, only_demos = VideoMaker(), all(each.is_demo_without_rules for each in cameras.values())
        for name, camera in self.cameras.items():
            try:
                rules = checked_rules(camera.settings, demo_rules=only_demos)
                self.alerts[name] = CameraAlerts(camera, rules, store, videos)
            except SettingsError as error:
                raise SettingsError(f"camera {name!r}: {error}" if len(cameras) > 1 else str(error)) from None
        self.outputs: list[Output] = []
        self.latest: dict[str, Delivery] = {}
        """Each camera's last result, while it streams or after its recording has ended."""
        self._loop = loop
        self._room = {name: threading.Semaphore(_MAX_IN_FLIGHT) for name in cameras}
        self._latencies = {name: _Latencies() for name in cameras}
        self._changes = {name: ChangeTracker(name) for name in cameras}
        self._summaries: dict[str, Summary] = {}
        self._announced: dict[str, tuple[State, str | None]] = dict.fromkeys(cameras, ("connecting", None))
        """Unlike a camera's own state, this is in step with the results that have been delivered."""
        self._logged: dict[str, str] | None = None
        self._recordings: dict[str, object] = {}

    def statuses(self) -> list[CameraStatus]:
        """Every camera's status now."""
        return [self._completed(camera.status()) for camera in self.cameras.values()]

    def log_states(self) -> None:
        """Log the cameras' states from now on. Before, a failure is the command's own error message."""
        self._logged = {}
        for status in self.statuses():
            self._log(status)

    async def watch(self) -> None:
        """Until cancelled, see to what no result brings: a silent camera, a recording's state, old clips."""
        if any(alerts.rules for alerts in self.alerts.values()):
            self.store.check_folder()
        await asyncio.gather(self._watch_cameras(), self._prune_clips())

    async def finish_clips(self, timeout_s: float) -> bool:
        """Save what the open clips have. False if the disk is still busy after the timeout."""

        async def finish() -> None:
            await asyncio.gather(*(alerts.close() for alerts in self.alerts.values()))
            await self.store.on_disk(lambda: None)

        try:
            await asyncio.wait_for(finish(), timeout_s)
        except asyncio.TimeoutError:
            logger.warning("the disk of %s has stalled, and clips are left unfinished", self.store.folder)
            return False
        return True

    def finish_recordings(self) -> bool:
        """Call once the cameras have stopped. False if a recording lacks something."""
        for camera in self.cameras.values():
            camera.recording.wait()
        self._report_recordings(with_losses=True)
        recordings = [camera.recording.status() for camera in self.cameras.values()]
        return not any(recording and recording.error for recording in recordings)

    def stop_cameras(self, timeout_s: float) -> bool:
        """Call when the loop has stopped. False if a thread is still busy after the timeout."""
        deadline_s = time.monotonic() + timeout_s
        for camera in self.cameras.values():
            camera.stop()
            self._room[camera.id].release(_MAX_IN_FLIGHT)
        ended = [camera.join(deadline_s) for camera in self.cameras.values()]
        return all(ended)

    async def _watch_cameras(self) -> None:
        while True:
            for camera in self._report_recordings():  # it may itself be waiting for the disk
                self._send_status(camera.status())
            for name, alerts in self.alerts.items():
                self._send_changes(name, alerts.check_silence(*self._announced[name]))
            await asyncio.sleep(_WATCH_S)

    async def _prune_clips(self) -> None:
        while True:
            await self.store.prune()
            await asyncio.sleep(_PRUNE_S)

    def _publish(self, report: Report) -> None:
        self._room[report.camera].acquire()
        self._on_loop(self._deliver, report)

    def _announce(self, status: CameraStatus) -> None:
        self._on_loop(self._deliver_status, status)

    def _on_loop(self, callback: Callable[..., None], *arguments: Any) -> None:
        with contextlib.suppress(RuntimeError):  # the loop has closed, and the camera is about to stop
            self._loop.call_soon_threadsafe(callback, *arguments)

    def _deliver(self, report: Report) -> None:
        self._room[report.camera].release()
        now_s = time.monotonic()
        latency_s = now_s - report.due_s
        unix_us = round((time.time() - latency_s) * 1e6)
        delivery = self.latest[report.camera] = Delivery(report, unix_us, round(latency_s * 1e6))
        for output in self.outputs:
            output.send_result(delivery)
        self._latencies[report.camera].add(now_s, latency_s)
        changes = self._changes[report.camera].since_last(report.result, unix_us=unix_us)
        self._send_changes(report.camera, changes + self.alerts[report.camera].follow(report, unix_us))

    def _send_changes(self, camera: str, changes: list[Change]) -> None:
        for json in map(change_json, changes):
            for output in self.outputs:
                output.send_change(camera, json)
        if (summary := self.alerts[camera].evaluator.summary()) != self._summaries.get(camera):
            self._summaries[camera] = summary
            for output in self.outputs:
                output.send_summary(camera, summary)

    def _deliver_status(self, status: CameraStatus) -> None:
        if status.state in ("lost", "failed"):
            self.latest.pop(status.id, None)
            self._latencies[status.id] = _Latencies()  # MQTT retains this status for as long as it holds
        self._announced[status.id] = status.state, status.error
        if status.state != "streaming":
            self._send_changes(
                status.id, self._changes[status.id].at_stop(status.state, time.time_ns() // 1000)
            )
        self._send_status(status)

    def _send_status(self, status: CameraStatus) -> None:
        self._log(status)
        status = self._completed(status)
        for output in self.outputs:
            output.send_status(status)

    def _completed(self, status: CameraStatus) -> CameraStatus:
        """With what is known only where the results leave."""
        latency, rules = self._latencies[status.id].summary(), self.alerts[status.id].statuses()
        return status.model_copy(update={"latency_ms": latency, "alerts": rules})

    def _log(self, status: CameraStatus) -> None:
        is_news = status.state != "connecting" or status.error
        if self._logged is not None and is_news and self._logged.get(status.id) != status.summary():
            self._logged[status.id] = status.summary()
            logger.info("%s", status.summary(), extra={"may_recur": self.cameras[status.id].settings.loop})

    def _report_recordings(self, with_losses: bool = False) -> list[Camera]:
        """Log the recordings whose state has changed, and return their cameras."""
        changed = []
        for camera in self.cameras.values():
            if recording := camera.recording.status():
                state = (recording.active, recording.error, recording.stalled, recording.path)
                if self._recordings.get(camera.id) != state or (with_losses and recording.error):
                    self._recordings[camera.id] = state
                    logger.log(
                        logging.WARNING if recording.error else logging.INFO, "%s", recording.summary()
                    )
                    changed.append(camera)
        return changed


class _Latencies:
    """Those of one camera's last `_LATENCY_SPAN_S` of results."""

    def __init__(self) -> None:
        self._recent: deque[tuple[float, float]] = deque()

    def add(self, now_s: float, latency_s: float) -> None:
        self._recent.append((now_s, latency_s))
        self._forget(now_s)

    def summary(self) -> Latency:
        self._forget(time.monotonic())
        if not (latencies_s := sorted(latency_s for _, latency_s in self._recent)):
            return Latency()
        p50, p99 = (round(1e3 * latencies_s[int(share * len(latencies_s))], 3) for share in (0.5, 0.99))
        return Latency(p50=p50, p99=p99)

    def _forget(self, now_s: float) -> None:
        while self._recent and self._recent[0][0] < now_s - _LATENCY_SPAN_S:
            self._recent.popleft()
