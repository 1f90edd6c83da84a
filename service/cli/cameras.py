"""`evlive cameras`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import source_settings


def cameras(
    openeb_python: Annotated[Path | None, typer.Option(help="The Python that has OpenEB's bindings.")] = None,
) -> None:
    """List the connected cameras, or say why a driver is unusable."""
    from evlive.drivers.cameras import survey_cameras

    surveys = survey_cameras(source_settings({"openeb_python": openeb_python}))
    # Only the names go to standard output, so that a script can pass them on to `evlive serve`.
    for survey in surveys:
        for name in survey.cameras:
            typer.echo(name)
        if survey.problem:
            typer.echo(
                f"{survey.scheme}: " + "; ".join(filter(None, [survey.problem, survey.advice])), err=True
            )
    if not any(survey.cameras for survey in surveys):
        typer.echo("No camera found. To try evlive without one, run `evlive serve demo`.", err=True)
