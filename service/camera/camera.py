"""The thread that takes one source's packets through the window clock and the pipeline."""

import gc
import logging
import math
import threading
import time
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from typing import Any, NamedTuple, Protocol

from evlive.drivers import EvliveError, Packet, Source, SourceError, make_events
from evlive.drivers.packets import Image, ImuSamples
from evlive.drivers.windows import WindowCutter, cut_windows, imu_wait_us
from evlive.models.pipeline import Pipeline
from evlive.models.results import Result

from ..messages import CameraStatus, State
from ..settings import CameraSettings
from .clock import DueWindow, LiveClock, ReplayClock, WindowClock
from .errands import Errands
from .ledger import Ledger
from .reader import Closed, Opened, SourceReader, Stopped
from .ring import Arrival
from .shedding import Shedder, Work

logger = logging.getLogger(__name__)

_DESCRIBE_EVERY_S = 0.1
"""How old the status's description of the stages may get. Its counts are always those of the last window."""


class Report(NamedTuple):
    """One window's outcome, as the camera's thread hands it over."""

    result: Result
    epoch: int
    due_s: float
    imu: ImuSamples


class Listener(Protocol):
    """Called on the camera's thread."""

    def report(self, camera: "Camera", report: Report) -> None: ...

    def announce(self, status: CameraStatus) -> None: ...


class Camera:
    """A source and its pipeline. Whatever goes wrong ends in the state `failed`, and touches no other."""

    def __init__(self, camera_id: str, settings: CameraSettings, listener: Listener) -> None:
        self.id = camera_id
        self.settings = settings
        self.state: State = "connecting"
        self.error: str | None = None
        self.ledger = Ledger(id=camera_id)
        self.is_viable = False
        """Its source and models have opened, or it is a camera that is being waited for."""
        self._listener = listener
        self._reader = SourceReader(camera_id, settings)
        self.live = self._reader.live
        self._shedder = Shedder()
        self._slow_jobs = ThreadPoolExecutor(1, f"models {camera_id}")
        self._source: Source | None = None
        self._pipeline: Pipeline | None = None
        self._clock: WindowClock | None = None
        self._notice: Opened | Stopped | None = None
        self._result: Result | None = None
        self._errands = Errands(self._reader.ring.wake)
        self._described_s = -math.inf
        self._playing = self._stopping = False
        self._thread = threading.Thread(target=self._run, name=f"camera {camera_id}", daemon=True)

    def start(self) -> None:
        self._reader.start()
        self._thread.start()

    def play(self) -> None:
        """Let windows flow. Until now the camera only opens, so that no result precedes the server."""
        self._playing = True
        self._reader.ring.wake()

    def stop(self) -> None:
        self._stopping = True
        self._reader.stop()

    def join(self, deadline_s: float) -> bool:
        """False if a thread is still busy at the deadline, on the monotonic clock."""
        reader_ended = self._reader.join(max(0.0, deadline_s - time.monotonic()))
        self._thread.join(max(0.0, deadline_s - time.monotonic()))
        last_job = self._slow_jobs.submit(lambda: None)
        models_ended = bool(wait([last_job], max(0.0, deadline_s - time.monotonic())).done)
        return reader_ended and models_ended and not self._thread.is_alive()

    def status(self) -> CameraStatus:
        clock = self._clock
        return self.ledger.status(
            self._reader.ring.events_dropped,
            source=self._reader.name,
            state=self.state,
            error=self.error,
            rate_hz=self.settings.rate_hz,
            wild_timestamps=clock.cutter.wild_timestamps if clock else 0,
            postponed_s=round(clock.postponed_s, 3) if clock else 0.0,
            recording=self._reader.recording.status(),
        )

    def surface(self) -> Future[tuple[Result, Image] | None]:
        """The latest result and its surface, if there has been a window."""
        return self._errands.submit(
            lambda: (
                (self._result, self._pipeline.surface_image()) if self._pipeline and self._result else None
            )
        )

    def change_settings(self, changes: Mapping[str, Any]) -> Future[CameraSettings]:
        """Apply all of `changes`, or none and raise an `EvliveError`."""
        return self._errands.submit(partial(self._change_settings, changes))

    def _run(self) -> None:
        while not self._stopping:
            self._errands.run()
            try:
                self._turn()
            except Exception as error:
                if not isinstance(error, EvliveError):
                    logger.exception("%s met an unexpected error", self.id)
                self._reader.stop()
                self._enter("failed", str(error) or type(error).__name__)

    def _turn(self) -> None:
        """Do the next thing that there is to do, or sleep until there may be one."""
        now_s = time.monotonic()
        if self.state == "failed" or (self._clock and not self._playing):
            self._reader.ring.wait(None, for_items=False)
        elif due := self._next_due(now_s):
            self._step(due, now_s)
        elif notice := self._notice:
            self._notice = None
            if isinstance(notice, Opened):
                self._begin(notice.source)
            else:
                self._enter(notice.state, notice.error)
        else:
            alarm_s = self._clock.alarm_s if self._clock else None
            timeout_s = None if alarm_s is None else min(alarm_s - time.monotonic(), threading.TIMEOUT_MAX)
            self._reader.ring.wait(timeout_s, for_items=not self._clock or self._clock.wants_packets)

    def _next_due(self, now_s: float) -> DueWindow | None:
        """Feed the clock from the ring until a window is due, a notice comes, or there is no more to do."""
        clock = self._clock
        while self._notice is None:
            if clock and ((due := clock.pop(now_s)) or not clock.wants_packets):
                return due
            item = self._reader.ring.take()
            if isinstance(item, Opened | Stopped):
                self._notice = item
            elif item is None or clock is None:
                return clock.pop_without_packets(now_s) if clock else None
            elif isinstance(item, Closed):
                clock.finish()
            else:
                self._feed(clock, item)
        return None

    def _feed(self, clock: WindowClock, arrival: Arrival) -> None:
        if arrival.packet.events_dropped:
            self.ledger.enter_dropped(arrival.packet.events_dropped)
        clock.feed(arrival)

    def _step(self, due: DueWindow, now_s: float) -> None:
        assert self._pipeline is not None
        work = self._shedder.plan(due, now_s, partial(self._next_due, now_s))
        # A replay that is on time waits for its slow jobs, so that it gives the results of `process`.
        on_time_replay = not (self.live or work.shed)
        hand_over = partial(self._hand_over, self._pipeline, work, time.monotonic())
        self._pipeline.step(work.due.window, shed=work.shed, wait=on_time_replay, on_result=hand_over)
        if now_s - self._described_s >= _DESCRIBE_EVERY_S:
            self._describe_pipeline()

    def _hand_over(self, pipeline: Pipeline, work: Work, began_s: float, result: Result) -> None:
        self._result, window = result, work.due.window
        self._shedder.learn(len(window.events), time.monotonic() - began_s)
        self.ledger.enter_step(work, pipeline.events_filtered)
        if window.restarted:
            self.ledger.note(epoch=window.epoch)
        if self.state != "streaming":
            self._enter("streaming")
        elif window.restarted and self.live:
            self._announce()
        self._listener.report(self, Report(result, window.epoch, work.due.due_s, window.imu))

    def _begin(self, source: Source) -> None:
        if self._source is None:
            self._build_pipeline(source)
        elif source.sensor != self._source.sensor:
            raise SourceError(f"{source.name} came back as another sensor; restart evlive to use it")
        if source.live:
            self._enter("streaming")

    def _build_pipeline(self, source: Source) -> None:
        self._source, sensor, settings = source, source.sensor, self.settings
        self._pipeline = Pipeline(sensor, settings.for_pipeline(), worker=self._slow_jobs)
        self.ledger.note(width=sensor.width, height=sensor.height, simulated=source.simulated)
        self._describe_pipeline()
        self.is_viable = True
        self._pipeline.warm_up()
        list(cut_windows([Packet(make_events([0], 0, 0, 1))], 1))  # compiles the cutter's kernel too
        gc.freeze()  # a full collection of all that start-up has made would take many windows
        cutter = WindowCutter(settings.rate_hz, imu_wait_us(source))
        self._clock = LiveClock(cutter) if source.live else ReplayClock(cutter, settings.speed or None)

    def _enter(self, state: State, error: str | None = None) -> None:
        if (state, error) != (self.state, self.error):
            self.error, self.state = error, state
            self._announce()
        self.is_viable |= state != "failed"

    def _announce(self) -> None:
        self._describe_pipeline()
        self._listener.announce(self.status())

    def _describe_pipeline(self) -> None:
        if pipeline := self._pipeline:
            self.ledger.note(action_labels=pipeline.action_labels, **pipeline.status()._asdict())
            self._described_s = time.monotonic()

    def _change_settings(self, changes: Mapping[str, Any]) -> CameraSettings:
        settings = self.settings.changed_live(changes)
        if self._pipeline:
            self._pipeline.configure(settings.for_pipeline())
        if self._clock and settings.rate_hz != self.settings.rate_hz:
            self._clock.cutter.set_rate(settings.rate_hz)
        self.settings = settings
        self._announce()
        return settings
