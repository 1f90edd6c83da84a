"""`evlive export`: surfaces as HDF5, to train a network on."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .batch import Overwrite, Scheduler, Seconds, WorkerCount, load_recipes, run_batch
from .options import ConfigFile, Settings, SourceOptions, collect_settings, with_source_options


@with_source_options
def export(
    sources: Annotated[
        list[str], Argument(metavar="SOURCE...", help="Recordings, videos, or folders of them.")
    ],
    out: Annotated[Path, Option(metavar="DIR", help="a/b.raw gives DIR/a/b.raw.h5.")],
    rate: Annotated[float | None, Option(metavar="HZ", help="Surfaces a second. Default 30.")] = None,
    seconds: Seconds = None,
    workers: WorkerCount = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    config: ConfigFile = None,
    settings: Settings = None,
    *,
    source_options: SourceOptions,
) -> None:
    """Write stabilised surfaces as HDF5: what a model of your own is fed."""
    from ..batch.recipe import SURFACES

    settle = load_recipes(
        SURFACES, seconds, config, collect_settings(settings, **source_options, rate_hz=rate)
    )
    run_batch(sources, settle, out, overwrite, workers, scheduler)
