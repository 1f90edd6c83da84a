"""`evlive process`: a source's results, without the daemon and without pacing."""

import math
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from typer import Option

from .options import ConfigFile, Rate, Settings, SourceName, SourceOptions, given, with_source_options
from .progress import with_progress


@with_source_options
def process(
    source: SourceName,
    rate: Rate = None,
    out: Annotated[Path | None, Option(help="Write here instead of to standard output.")] = None,
    video: Annotated[Path | None, Option(help="Also draw the results on the surface, into this MP4.")] = None,
    seconds: Annotated[float | None, Option(min=0, help="Stop after this much of the source.")] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the files, whatever they hold.")] = False,
    config: ConfigFile = None,
    settings: Settings = None,
    *,
    source_options: SourceOptions,
) -> None:
    """Write a source's results as JSON lines, as fast as possible."""
    from evlive.drivers import SourceSettings, open_source
    from evlive.drivers.windows import cut_windows
    from evlive.models import Pipeline, PipelineSettings

    from ..config import load_config
    from ..logs import say_when_compiling
    from ..messages import result_json

    say_when_compiling()
    used = [*SourceSettings.model_fields, *PipelineSettings.model_fields]
    flags = given(settings, **source_options, rate_hz=rate)
    [(name, camera)] = load_config(config, [source], flags, used).cameras.items()
    out = None if out == Path("-") else out
    with ExitStack() as stack:
        opened = stack.enter_context(open_source(camera.source, camera.for_source()))
        pipeline = Pipeline(opened.sensor, camera.for_pipeline())
        _check_targets(Path(opened.name), out, video, overwrite)
        film = None
        if video:
            from ..video import AnnotatedVideo

            film = stack.enter_context(AnnotatedVideo(video, opened.sensor, camera.rate_hz))
        lines = stack.enter_context(out.open("wb")) if out else sys.stdout.buffer
        windows_wanted = math.inf if seconds is None else seconds * camera.rate_hz
        for window in with_progress(cut_windows(opened, camera.rate_hz), opened, windows_wanted):
            if window.index >= windows_wanted:
                break
            result = pipeline.step(window)
            when = {"unix_us": time.time_ns() // 1000} if opened.live else {}
            lines.write(result_json(result, name, window.epoch, **when) + b"\n")
            if opened.live:
                lines.flush()
            if film and film.wants(result):
                film.add(pipeline.surface_image(), result)
        lines.flush()


def _check_targets(source: Path, out: Path | None, video: Path | None, overwrite: bool) -> None:
    """Only a recording's earlier results are replaced unasked."""
    from evlive.drivers.errors import SettingsError

    if out and video and out.resolve() == video.resolve():
        raise SettingsError("--out and --video name the same file")
    for target in (out, video):
        if target and target.is_file() and target.stat().st_size:
            if source.exists() and target.samefile(source):
                raise SettingsError(f"{target} is the source itself; choose another name")
            if not (overwrite or _can_be_made_again(target)):
                raise SettingsError(f"{target} exists; choose another name, or add --overwrite")


def _can_be_made_again(path: Path) -> bool:
    """A live result has the host's time in it."""
    with path.open("rb") as file:
        lines = iter(lambda: file.readline(1 << 24), b"")
        return all(line.startswith(b'{"type":"result"') and b'"unix_us"' not in line for line in lines)
