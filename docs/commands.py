"""Writes commands.md from the command line's own help.

python -m docs.commands
"""

import inspect
import re
from pathlib import Path

from typer.main import get_command

from evlive.service.cli import app
from evlive.service.cli.options import with_source_options

PAGE = Path(__file__).with_suffix(".md")
INTRODUCTION = """# Commands

<!-- Written by `python -m docs.commands`. Change the help texts in service/cli/, and run that. -->

`evlive COMMAND --help` prints the same. `--set KEY=VALUE` gives any [setting](settings.md). A command that
fails says why on standard error, and exits with a status other than 0.
"""
PLACEHOLDERS = {"Path": "PATH", "int": "N", "float": "NUMBER", "": "TEXT"}
SOURCE_OPTIONS = set(inspect.signature(with_source_options(lambda: None)).parameters)


def commands(group=None, prefix="evlive"):
    """Each command, by the words that run it."""
    found = {}
    for name, command in (group or get_command(app)).commands.items():
        words = f"{prefix} {name}"
        found |= commands(command, words) if hasattr(command, "commands") else {words: command}
    return found


def row(parameter, annotation):
    names = ", ".join(f"`{name}`" for name in parameter.opts)
    if parameter.param_type_name == "argument":
        names = f"`{parameter.metavar}`"
    elif parameter.secondary_opts and not parameter.secondary_opts[0].startswith("--no-"):
        names += f", `{parameter.secondary_opts[0]}`"
    elif not parameter.is_flag:
        kind = re.search(r"\b(Path|int|float)\b|$", str(annotation))[0]
        names = f"{names[:-1]} {parameter.metavar or PLACEHOLDERS[kind]}`"
    notes = [parameter.help or ""]
    if choices := re.search(r"Literal\[(.*?)\]", str(annotation)):
        notes.append("One of " + choices[1].replace("'", "`") + ".")
    if parameter.default is True:
        notes.append(f"`{parameter.secondary_opts[0]}` switches it off.")
    elif parameter.default:
        notes.append(f"Default `{parameter.default}`.")
    elif parameter.required and parameter.param_type_name == "option":
        notes.append("Required.")
    return f"| {names} | {' '.join(filter(None, notes))} |\n"


def table(command, names):
    declared = inspect.signature(command.callback).parameters
    rows = [row(each, declared[each.name].annotation) for each in command.params if each.name in names]
    return "| Option | Meaning |\n|---|---|\n" + "".join(rows)


def page():
    sections = [INTRODUCTION]
    for words, command in commands().items():
        names, summary = {each.name for each in command.params}, command.help
        if names >= SOURCE_OPTIONS:
            names -= SOURCE_OPTIONS
            summary += " It also takes the [source options](#source-options)."
        sections.append(f"## {words}\n\n{summary}\n\n{table(command, names)}")
    return "\n".join([*sections, f"## Source options\n\n{table(commands()['evlive serve'], SOURCE_OPTIONS)}"])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
