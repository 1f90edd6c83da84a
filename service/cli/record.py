"""`evlive record`: save a source's events and IMU."""

import logging
import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..signals import stop_signals
from .options import ConfigFile, Settings, SourceName, SourceOptions, collect_settings, with_source_options

if TYPE_CHECKING:
    from evlive.drivers import Source
    from evlive.drivers.recording.recorder import Recorder

logger = logging.getLogger(__name__)

_SILENT_CAMERA_GRACE_S = 1.0


@with_source_options
def record(
    source_name: SourceName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A new .aedat4 file, or .raw (no IMU).")],
    duration: Annotated[
        float | None,
        typer.Option("--seconds", "--duration", help="Stop after this much of the source's time."),
    ] = None,
    megabytes: Annotated[float | None, typer.Option(help="Keep the file within this size.")] = None,
    config: ConfigFile = None,
    settings: Settings = None,
    *,
    source_options: SourceOptions,
) -> None:
    """Save events and IMU until the source ends, a cap is reached, or Ctrl-C."""
    from evlive.drivers import SettingsError, SourceSettings, open_source
    from evlive.drivers.recording.growing_file import encoder_for
    from evlive.drivers.recording.recorder import Recorder

    from ..config import load_config

    encoder_for(file)
    if os.path.lexists(file):
        raise SettingsError(f"{file} exists, and a recording never overwrites a file; choose another name")
    flags = collect_settings(settings, **source_options, record_seconds=duration, record_megabytes=megabytes)
    if "record" in flags:
        raise SettingsError("record does nothing in this command, whose FILE names the recording")
    used = [*SourceSettings.model_fields, "record", "record_seconds", "record_megabytes"]
    [camera] = load_config(config, [source_name], flags | {"record": file}, used).cameras.values()
    with open_source(camera.source, camera.for_source()) as source, _stop_requests() as stop:
        recorder = Recorder(
            file, source.sensor, camera.record_seconds, camera.record_bytes, simulated=source.simulated
        )
        if source.progress is None:
            logger.info("recording %s to %s; Ctrl-C stops it", source.name, file)
        try:
            _copy(source, recorder, camera.record_seconds or math.inf, stop)
        finally:
            report = recorder.close(stop)
            logger.log(logging.INFO if report.complete else logging.WARNING, "%s", report)
        if not report.complete:
            raise typer.Exit(1)


def _copy(source: "Source", recorder: "Recorder", duration_s: float, stop: threading.Event) -> None:
    from .progress import with_progress

    deadline_s, has_warned = math.inf, False
    for packet in with_progress(source, source):
        recorder.write(packet, wait=not source.live, stop=stop)
        if source.live:  # a camera that sees nothing may not tell its time
            deadline_s = min(deadline_s, time.monotonic() + duration_s + _SILENT_CAMERA_GRACE_S)
        if recorder.stopped_by or stop.is_set() or time.monotonic() > deadline_s:
            break
        if not has_warned and (problem := recorder.report().problem):
            logger.warning("events are being lost: %s", problem)
            has_warned = True


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """Turn signals into a flag, so that none can land in the middle of finishing the file."""
    stop = threading.Event()
    previous = {number: signal.signal(number, lambda *_: stop.set()) for number in stop_signals()}
    try:
        yield stop
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
