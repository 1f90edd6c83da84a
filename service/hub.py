"""Where the cameras' threads meet the event loop, and results fan out to the outputs."""

import asyncio
import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

from .camera import Camera, Report
from .messages import CameraStatus, Latency
from .outputs.output import Delivery, Output
from .settings import CameraSettings

logger = logging.getLogger(__name__)

_MAX_IN_FLIGHT = 32
_LATENCY_SPAN_S = 2.0
_WATCH_RECORDINGS_S = 0.1


class Hub:
    """Owns the cameras and the outputs. Outputs are called on the event loop only.

    At most `_MAX_IN_FLIGHT` results of a camera wait for the loop. Then that camera waits, and so sheds.
    """

    def __init__(self, cameras: Mapping[str, CameraSettings], loop: asyncio.AbstractEventLoop) -> None:
        self.cameras = {
            name: Camera(name, settings, self._publish, self._announce) for name, settings in cameras.items()
        }
        self.outputs: list[Output] = []
        self.latest: dict[str, Delivery] = {}
        """Each camera's last result, while it streams or after its recording has ended."""
        self._loop = loop
        self._room = {name: threading.Semaphore(_MAX_IN_FLIGHT) for name in cameras}
        self._latencies = {name: _Latencies() for name in cameras}
        self._logged: dict[str, str] | None = None
        self._recordings: dict[str, object] = {}

    def statuses(self) -> list[CameraStatus]:
        """Every camera's status now."""
        return [self._with_latency(camera.status()) for camera in self.cameras.values()]

    def log_states(self) -> None:
        """Log the cameras' states from now on. Before, a failure is the command's own error message."""
        self._logged = {}
        for status in self.statuses():
            self._log(status)

    async def watch_recordings(self) -> None:
        """Announce each change in a recording's state. A camera may itself be waiting for the disk."""
        while any(camera.settings.record for camera in self.cameras.values()):
            for camera in self._report_recordings():
                self._deliver_status(camera.status())
            await asyncio.sleep(_WATCH_RECORDINGS_S)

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

    def _deliver_status(self, status: CameraStatus) -> None:
        if status.state in ("lost", "failed"):
            self.latest.pop(status.id, None)
        self._log(status)
        status = self._with_latency(status)
        for output in self.outputs:
            output.send_status(status)

    def _with_latency(self, status: CameraStatus) -> CameraStatus:
        return status.model_copy(update={"latency_ms": self._latencies[status.id].summary()})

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
        while self._recent[0][0] < now_s - _LATENCY_SPAN_S:
            self._recent.popleft()

    def summary(self) -> Latency:
        if not (latencies_s := sorted(latency_s for _, latency_s in self._recent)):
            return Latency()
        p50, p99 = (round(1e3 * latencies_s[int(share * len(latencies_s))], 3) for share in (0.5, 0.99))
        return Latency(p50=p50, p99=p99)
