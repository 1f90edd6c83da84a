"""The thread that takes one source's packets through the scheduler and the pipeline."""

import gc
import logging
import math
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from functools import partial
from typing import Any, NamedTuple

from evlive.drivers import EvliveError, Packet, Sensor, Source, Window, make_events
from evlive.drivers.packets import Image
from evlive.drivers.windows import WindowCutter, cut_windows, imu_wait
from evlive.models.pipeline import Pipeline, Stages
from evlive.models.results import Result
from evlive.models.slow_job import Wait

from ..alerts.checks import check_zones
from ..messages import CameraStatus, State
from ..precompile import precompile
from ..settings import CameraSettings
from .clock import LiveClock, ReplayClock
from .commands import CommandQueue
from .reader import Closed, Opened, SourceReader, Stopped
from .scheduler import Scheduler, Step
from .statistics import Statistics
from .workers import Workers

logger = logging.getLogger(__name__)

_DESCRIBE_EVERY_S = 0.1
"""How old the status's description of the stages may get. Its counts are always those of the last window."""


class Report(NamedTuple):
    """One window's outcome, as the camera's thread hands it over."""

    camera: str
    result: Result
    epoch: int
    due_s: float
    window: Window
    events_dropped: int = 0
    """So far: those that are in no window."""


class Camera:
    """A source and its pipeline. Whatever goes wrong ends in the state `failed`, and touches no other.

    Its thread calls `publish` with each window's report, and `announce` with its status when that changes.
    """

    def __init__(
        self,
        camera_id: str,
        settings: CameraSettings,
        publish: Callable[[Report], None],
        announce: Callable[[CameraStatus], None],
    ) -> None:
        self.id = camera_id
        self.settings = settings
        self.state: State = "connecting"
        self.error: str | None = None
        self.sensor: Sensor | None = None
        self.simulated = False
        self.is_viable = False
        """Its source and models have opened, or it is a camera that is being waited for."""
        self._publish, self._send_status = publish, announce
        self._reader = SourceReader(camera_id, settings)
        self.live, self.recording = self._reader.live, self._reader.recording
        self._ring = self._reader.ring
        self._statistics = Statistics()
        self._workers = Workers(camera_id)
        self._commands = CommandQueue(self._ring.wake)
        self._pipeline: Pipeline | None = None
        self._scheduler: Scheduler | None = None
        self._result: Result | None = None
        self._described_s = -math.inf
        self._changing = threading.Lock()
        self._playing = self._broken = self._stopping = False
        self._thread = threading.Thread(target=self._run, name=f"camera {camera_id}", daemon=True)

    def start(self) -> None:
        """Open the source and the models."""
        self._reader.start()
        self._thread.start()

    def play(self) -> None:
        """Let windows flow. Until now the camera only opens, so that no result precedes the server."""
        self._playing = True
        self._ring.wake()

    def stop(self) -> None:
        """Ask its threads to end."""
        self._stopping = True
        self._reader.stop()

    def join(self, deadline_s: float) -> bool:
        """False if a thread is still busy at the deadline, on the monotonic clock."""
        reader_ended = self._reader.join(max(0.0, deadline_s - time.monotonic()))
        self._thread.join(max(0.0, deadline_s - time.monotonic()))
        models_ended = self._workers.join(max(0.0, deadline_s - time.monotonic()))
        return reader_ended and models_ended and not self._thread.is_alive()

    def status(self) -> CameraStatus:
        """All but the latency, which is measured where the results leave."""
        clock = self._scheduler.clock if self._scheduler else None
        return CameraStatus(
            id=self.id,
            source=self._reader.name,
            state=self.state,
            error=self.error,
            rate_hz=self.settings.rate_hz,
            wild_timestamps=clock.cutter.wild_timestamps if clock else 0,
            postponed_s=round(clock.postponed_s, 3) if clock else 0.0,
            recording=self.recording.status(),
            **self._statistics.fields(self._ring.events_dropped),
        )

    def surface(self) -> Future[tuple[Result, Image] | None]:
        """The latest result and its surface, if there has been a window."""
        return self._commands.submit(
            lambda: (
                (self._result, self._pipeline.surface_image()) if self._pipeline and self._result else None
            )
        )

    def change_settings(self, changes: Mapping[str, Any]) -> CameraSettings:
        """Apply all of `changes`, or none and raise an `EvliveError`. Models load on the caller's thread."""
        with self._changing:
            settings = self.settings.changed_live(changes)
            prepared = self._pipeline.prepare(settings.for_pipeline()) if self._pipeline else None
            self._commands.submit(partial(self._apply, settings, prepared)).result()
        return settings

    def _run(self) -> None:
        while not self._stopping:
            self._commands.run()
            try:
                self._turn()
            except Exception as error:
                if not isinstance(error, EvliveError):
                    logger.exception("%s met an unexpected error", self.id)
                self._broken = True
                self._reader.stop()
                self._enter("failed", str(error) or type(error).__name__)
        self._commands.close()

    def _turn(self) -> None:
        """Do the next thing that there is to do, or sleep until there may be one."""
        scheduler = self._scheduler
        if self._broken or (scheduler and not self._playing):
            self._ring.wait(None, for_items=False)
            return
        now_s = time.monotonic()
        notice = self._feed(now_s)
        if scheduler and (step := scheduler.next_step(now_s)):
            self._take(step, scheduler)
        elif not notice:
            self._sleep()
        match notice:
            case Opened(source):
                self._begin(source)
            case Stopped(state, error):
                self._enter(state, error)

    def _feed(self, now_s: float) -> Opened | Stopped | None:
        """Move packets from the ring to the scheduler, until it has enough or a notice comes."""
        scheduler = self._scheduler
        while scheduler is None or scheduler.needs_packet(now_s):
            item = self._ring.take()
            if item is None or isinstance(item, Opened | Stopped):
                return item
            assert scheduler is not None  # a source is opened before it sends anything
            if isinstance(item, Closed):
                scheduler.clock.finish()
            else:
                self._statistics.count_dropped(item.packet.events_dropped)
                scheduler.clock.feed(item)
        return None

    def _take(self, step: Step, scheduler: Scheduler) -> None:
        """Step, publish, finish."""
        assert self._pipeline is not None
        window, began_s = step.due.window, time.monotonic()
        result = self._result = self._pipeline.step(window, shed=step.shed, wait=self._patience(step))
        scheduler.learn(len(window.events), time.monotonic() - began_s)
        self._statistics.count_step(step, self._pipeline.events_filtered)
        if window.restarted:
            self._statistics.note(epoch=window.epoch)
        if self.state != "streaming":
            self._enter("streaming")
        elif window.restarted and self.live:
            self._announce()

        dropped = self._statistics.events_dropped + self._ring.events_dropped
        self._publish(Report(self.id, result, window.epoch, step.due.due_s, window, dropped))

        self._pipeline.finish()
        if began_s - self._described_s >= _DESCRIBE_EVERY_S:
            self._describe_pipeline()

    def _patience(self, step: Step) -> Wait:
        """A replay that is on time waits for its slow jobs, so that it gives the results of `process`."""
        if self.live or step.shed:
            return Wait.NEVER
        return Wait.BRIEFLY if self.settings.speed else Wait.ALWAYS

    def _sleep(self) -> None:
        clock = self._scheduler.clock if self._scheduler else None
        alarm_s = clock.alarm_s if clock else None
        timeout_s = None if alarm_s is None else min(alarm_s - time.monotonic(), threading.TIMEOUT_MAX)
        self._ring.wait(timeout_s, for_items=not clock or clock.wants_packets)

    def _begin(self, source: Source) -> None:
        if self._pipeline is None:
            self._build_pipeline(source)
        if source.live:
            self._enter("streaming")

    def _build_pipeline(self, source: Source) -> None:
        sensor, settings = source.sensor, self.settings
        check_zones(settings.alerts, sensor)
        self.sensor, self.simulated = sensor, source.simulated
        self._pipeline = Pipeline(sensor, settings.for_pipeline(), new_worker=self._workers.new)
        self._statistics.note(width=sensor.width, height=sensor.height, simulated=source.simulated)
        self._describe_pipeline()
        self.is_viable = True
        precompile(self._pipeline)
        self._pipeline.warm_up()
        list(cut_windows([Packet(make_events([0], 0, 0, 1))], 1))  # compiles the cutter's kernel too
        gc.freeze()  # a full collection of all that start-up has made would take many windows
        cutter = WindowCutter(settings.rate_hz, imu_wait(source))
        clock = LiveClock(cutter) if source.live else ReplayClock(cutter, settings.speed or None)
        self._scheduler = Scheduler(clock)

    def _enter(self, state: State, error: str | None = None) -> None:
        if (state, error) != (self.state, self.error):
            self.error, self.state = error, state
            self._announce()
        self.is_viable |= state != "failed"

    def _announce(self) -> None:
        self._describe_pipeline()
        self._send_status(self.status())

    def _describe_pipeline(self) -> None:
        if self._pipeline:
            self._statistics.note(**self._pipeline.status()._asdict())
            self._described_s = time.monotonic()

    def _apply(self, settings: CameraSettings, prepared: Stages | None) -> None:
        if self._pipeline:
            self._pipeline.configure(settings.for_pipeline(), prepared)
        if self._scheduler and settings.rate_hz != self.settings.rate_hz:
            self._scheduler.clock.cutter.set_rate(settings.rate_hz)
        self.settings = settings
        self._announce()
