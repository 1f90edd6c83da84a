"""The `evlive` command. Each subcommand is a function in its own file, which imports its heavy parts late."""

import io
import os
import signal
import sys
from typing import Annotated

import typer

from ..signals import stop_signals
from . import action_models, face_models, people_models
from .calibrate import calibrate
from .cameras import cameras
from .export import export
from .info import info
from .process import process
from .record import record
from .serve import serve
from .watch import watch

app = typer.Typer(
    help="Faces, people and actions from event cameras, in real time. Try: evlive serve demo",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
train = typer.Typer(help="Train a model and export it to ONNX.")
evaluate = typer.Typer(help="Score a model.")

app.command()(serve)
app.command()(process)
app.command()(export)
app.command()(info)
app.command()(watch)
app.command()(record)
app.command()(calibrate)
app.command()(cameras)
train.command("face")(face_models.train)
evaluate.command("face")(face_models.evaluate)
train.command("people")(people_models.train)
evaluate.command("people")(people_models.evaluate)
train.command("action")(action_models.train)
evaluate.command("action")(action_models.evaluate)
app.add_typer(train, name="train")
app.add_typer(evaluate, name="eval")


def _print_version(is_asked_for: bool) -> None:
    if is_asked_for:
        from importlib.metadata import version

        print("evlive", version("evlive"))
        raise typer.Exit


@app.callback()
def _set_up(
    context: typer.Context,
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    import logging

    logging.basicConfig(format="evlive: %(message)s")
    logging.getLogger("evlive").setLevel(logging.INFO)
    if context.invoked_subcommand != "train":
        # Read when the libraries load. Their thread pools would spin between our small pieces of work.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    for number in stop_signals():
        signal.signal(number, signal.default_int_handler)  # as with Ctrl-C, open files are finished
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a file's name need not be UTF-8


def main() -> None:
    """Run a command. A fault that the user can put right is a line or two on standard error."""
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="evlive", standalone_mode=False))
    except typer.TyperException as error:
        print(f"evlive: {error.format_message()}\nAdd --help to see the options.", file=sys.stderr)
        sys.exit(error.exit_code)
    except OSError as error:
        sys.exit(f"evlive: {error.filename}: {error.strerror}" if error.filename else f"evlive: {error}")
    except Exception as error:
        from evlive.drivers.errors import EvliveError

        if not isinstance(error, EvliveError):
            raise
        sys.exit(f"evlive: {error}")
