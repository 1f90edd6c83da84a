"""`evlive watch`."""

import sys
from itertools import islice
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

if TYPE_CHECKING:
    from ..messages import ResultMessage


def watch(
    url: Annotated[
        str, Argument(metavar="[URL]", help="A token is read from EVLIVE_TOKEN.")
    ] = "127.0.0.1:8346",
    camera: Annotated[str | None, Option(help="Only this camera.")] = None,
    max_hz: Annotated[float | None, Option(help="At most this many results a second.")] = None,
    count: Annotated[int | None, Option(min=1, help="Stop after this many results.")] = None,
    json: Annotated[
        bool | None, Option("--json/--text", help="Default: text on a terminal, else JSON.")
    ] = None,
) -> None:
    """Print a daemon's results."""
    from ..client import subscribe

    as_json = not sys.stdout.isatty() if json is None else json
    for result in islice(subscribe(url, camera=camera, max_hz=max_hz, wait=False), count):
        print(result.model_dump_json() if as_json else _describe(result), flush=True)


def _describe(result: "ResultMessage") -> str:
    from evlive.models.results import STAGES

    parts = [
        f"{result.camera} {result.seq:>6}",
        f"{result.events:>7} events",
        f"{result.latency_us / 1e3:5.1f} ms",
        *(phrase for name, stage in STAGES.items() for phrase in stage.describe(getattr(result, name))),
    ]
    if result.skipped:
        parts.append(f"(skipped {', '.join(result.skipped)})")
    return "  ".join(parts)
