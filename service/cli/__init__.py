"""The `evlive` command. Each subcommand is a function in its own file, which imports its heavy parts late."""

import sys

import typer

app = typer.Typer(
    help="Faces, landmarks and actions from event cameras, in real time. Try: evlive serve demo",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
train = typer.Typer(help="Train a model and export it to ONNX.")
evaluate = typer.Typer(help="Score a model.")

app.add_typer(train, name="train")
app.add_typer(evaluate, name="eval")


@app.callback()
def _set_up_messages() -> None:
    import logging

    logging.basicConfig(format="evlive: %(message)s")
    logging.getLogger("evlive").setLevel(logging.INFO)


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
