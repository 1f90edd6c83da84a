"""What `process` and `export` share when they write a file for each recording."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Exit, Option

from .progress import progress_bar

if TYPE_CHECKING:
    from ..batch.recipe import Recipe

Seconds: TypeAlias = Annotated[float | None, Option(min=0, help="Stop after this much of each source.")]
Overwrite: TypeAlias = Annotated[bool, Option("--overwrite", help="Replace the files, whatever they hold.")]
WorkerCount: TypeAlias = Annotated[
    int | None, Option(min=1, metavar="N", help="Recordings at a time. By default one for each core.")
]
Scheduler: TypeAlias = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster, which shares the storage.")
]
Settle: TypeAlias = Callable[[str], tuple[str | None, "Recipe"]]
"""Takes a SOURCE, which may be a name in the settings file. Gives what to open, and what to make of it."""


def load_recipes(
    format: str, seconds: float | None, config: Path | None, flags: dict[str, Any], with_rules: bool = False
) -> Settle:
    """Each source gets the settings that it would get alone."""
    from ..alerts.checks import checked_rules
    from ..batch.recipe import Recipe, heeded_keys
    from ..config import load_each_alone

    choose = load_each_alone(config, flags, heeded_keys(format) + ["alerts"] * with_rules)
    recipes: dict[str, Recipe] = {}

    def settle(source: str) -> tuple[str | None, Recipe]:
        name, camera = choose(source)
        if name not in recipes:
            recipe = Recipe.of(format, name, camera, seconds)
            recipes[name] = replace(recipe, rules=checked_rules(camera)) if with_rules else recipe
        return camera.source, recipes[name]

    return settle


def run_batch(
    sources: Sequence[str],
    settle: Settle,
    out: Path,
    overwrite: bool,
    workers: int | None,
    scheduler: str | None,
    is_file: bool = False,
) -> None:
    """Exits with status 1 if a recording has failed."""
    from ..batch.executors import WorkerPool
    from ..batch.finding import find_candidates
    from ..batch.run import Run

    with progress_bar() as show:
        run = Run(out, is_file, overwrite, WorkerPool(workers, scheduler), show)
        run.execute(find_candidates(sources, settle))
    if run.summary.failed:
        raise Exit(1)
