"""`evlive process`: results, without the daemon and without pacing."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from .batch import Overwrite, Scheduler, Seconds, WorkerCount, load_recipes, run_batch
from .options import (
    SOURCE_HELP,
    ConfigFile,
    Rate,
    Settings,
    SourceOptions,
    collect_settings,
    with_source_options,
)
from .progress import with_progress

if TYPE_CHECKING:
    from ..batch.recipe import Recipe

_FORMATS_BY_SUFFIX = {".csv": "csv", ".parquet": "parquet"}


@with_source_options
def process(
    sources: Annotated[list[str], Argument(metavar="SOURCE...", help=f"{SOURCE_HELP} Or folders.")],
    rate: Rate = None,
    out: Annotated[
        Path | None, Option(help="Write here instead of to standard output. For many recordings, a folder.")
    ] = None,
    format: Annotated[
        Literal["jsonl", "csv", "parquet"] | None, Option(help="By default as --out ends, or else jsonl.")
    ] = None,
    video: Annotated[Path | None, Option(help="Also draw the results on the surface, into this MP4.")] = None,
    changes: Annotated[
        Path | None, Option(metavar="FILE", help="Also write the changes and the alerts, as JSON lines.")
    ] = None,
    seconds: Seconds = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
    settings: Settings = None,
    *,
    source_options: SourceOptions,
) -> None:
    """Write results as JSON lines or tables, as fast as possible."""
    from evlive.drivers.errors import SettingsError
    from evlive.drivers.opening import is_camera

    from ..batch.finding import is_collection

    flags = collect_settings(settings, **source_options, rate_hz=rate)
    by_name = _FORMATS_BY_SUFFIX.get(out.suffix.lower() if out else "", "jsonl")
    settle = load_recipes(format or by_name, seconds, config, flags, with_rules=bool(changes))
    source, recipe = settle(sources[0])
    out = None if out == Path("-") else out
    if changes == Path("-"):
        raise SettingsError("--changes needs a file's name; /dev/stdout is one")
    is_tree = len(sources) > 1 or bool(out and (out.is_dir() or is_collection(source)))
    is_table_file = recipe.format != "jsonl" and out and (out.is_file() or not out.exists())
    if not (is_tree or scheduler or (is_table_file and not (video or changes) and not is_camera(source))):
        _stream(source, recipe, out, video, changes, overwrite)
    elif video or changes:
        option = "--video" if video else "--changes"
        raise SettingsError(f"{option} is for one source, on this machine, with a file as --out")
    elif out is None or (out.exists() and not (out.is_file() or out.is_dir())):
        raise SettingsError("each recording gets a file of its own; add --out FOLDER")
    else:
        run_batch(sources, settle, out, overwrite, workers, scheduler, is_file=not is_tree)


def _stream(
    source: str | None,
    recipe: "Recipe",
    out: Path | None,
    video: Path | None,
    changes: Path | None,
    overwrite: bool,
) -> None:
    """Results go out as they come, so those before a fault or Ctrl-C are kept."""
    from evlive.drivers import SettingsError, SourceError, open_source
    from evlive.models import Pipeline, PipelineSettings

    from ..alerts.checks import check_zones
    from ..batch.finding import is_collection
    from ..batch.formats import change_writer, result_writer
    from ..logs import log_when_compiling

    log_when_compiling()
    assert isinstance(recipe.pipeline, PipelineSettings)
    if recipe.format == "parquet" and not out and sys.stdout.isatty():
        raise SettingsError("Parquet is not text; add --out FILE")
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(open_source(source, recipe.source))
        except SourceError as error:
            if is_collection(source):
                raise SourceError(f"{error}\nFor every recording in a folder, add --out FOLDER.") from None
            raise
        pipeline = Pipeline(opened.sensor, recipe.pipeline)
        check_zones(recipe.rules, opened.sensor)
        _check_targets(Path(opened.name), {"--out": out, "--video": video, "--changes": changes}, overwrite)
        write_changes = changes and change_writer(
            stack.enter_context(changes.open("wb")), recipe, opened.live
        )
        annotated = None
        if video:
            from ..video import AnnotatedVideo

            annotated = stack.enter_context(AnnotatedVideo(video, opened.sensor, recipe.pipeline.rate_hz))
        file = stack.enter_context(out.open("wb")) if out else sys.stdout.buffer
        with result_writer(file, recipe, Path(opened.name).name, opened.live) as write:
            for window in with_progress(recipe.windows(opened), opened, recipe.windows_wanted):
                write(result := pipeline.step(window), window.epoch)
                if write_changes:
                    write_changes(result, window.epoch)
                if opened.live:
                    file.flush()
                if annotated and annotated.wants(result):
                    annotated.add(pipeline.surface_image(), result)
        file.flush()


def _check_targets(source: Path, targets: dict[str, Path | None], overwrite: bool) -> None:
    """Only a recording's earlier results are replaced unasked."""
    from evlive.drivers.errors import SettingsError

    from ..batch.receipts import holds_only_replayed_results

    options: dict[Path, str] = {}
    for option, target in targets.items():
        if target and (first := options.setdefault(target.resolve(), option)) != option:
            raise SettingsError(f"{first} and {option} name the same file")
        if target and target.is_file() and target.stat().st_size:
            if source.exists() and target.samefile(source):
                raise SettingsError(f"{target} is the source itself; choose another name")
            if not (overwrite or holds_only_replayed_results(target)):
                raise SettingsError(f"{target} exists; choose another name, or add --overwrite")
