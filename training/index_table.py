"""Reads an `index.csv`: what each of a user's recordings, or each stretch of one, shows."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from evlive.drivers.errors import ModelError

from .label_tables import read_rows

INDEX = "index.csv"


@dataclass(frozen=True, slots=True)
class Entry:
    """One row."""

    file: str
    people: str
    """A number such as `1` or `2+`, or empty."""
    labels: tuple[str, ...]
    """They are equally right."""
    stretch_s: tuple[float, float] | None

    @property
    def folder(self) -> str:
        """The file's subfolder."""
        return str(PurePosixPath(self.file).parent)


def read_index(folder: Path, column: str, only: str) -> list[Entry]:
    """The rows that are not for training and whose files match `only`.

    Raises:
        ModelError: The table lacks `column`, has a bad row, or has no such row.
    """
    entries = [
        _entry(place, row)
        for place, row in read_rows(folder / INDEX, ("file", column))
        if row["file"] and row.get("split", "").lower() != "train" and fnmatch(row["file"], only)
    ]
    if not entries:
        raise ModelError(f"{folder / INDEX} lists no test file that matches {only}")
    return entries


def spelt_as(labels: Collection[str], known: Collection[str]) -> list[str]:
    """The labels, with the capitals of the `known` ones where they differ in nothing else."""
    by_lower_case = {label.lower(): label for label in known}
    return [label if label in known else by_lower_case.get(label.lower(), label) for label in labels]


def _entry(place: str, row: dict[str, str]) -> Entry:
    people, start, end = (row.get(name, "") for name in ("people", "start_s", "end_s"))
    if people and not people.removesuffix("+").isdecimal():
        raise ModelError(f"{place}: people is {people!r}; write a number, such as 1 or 2+")
    try:
        start_s, end_s = float(start.replace(",", ".") or 0), float(end.replace(",", ".") or math.inf)
    except ValueError:
        start_s = end_s = math.nan
    if not start_s < end_s:
        raise ModelError(
            f"{place}: {row['file']} runs from {start!r} to {end!r}; "
            "start_s and end_s must be seconds, such as 2.5, and in that order"
        )
    labels = tuple(filter(None, map(str.strip, row.get("label", "").split("|"))))
    return Entry(row["file"], people, labels, (start_s, end_s) if start or end else None)
