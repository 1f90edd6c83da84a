"""Reads the CSV files that users label their recordings with, for any model."""

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from evlive.drivers.errors import ModelError
from evlive.drivers.files import is_recording
from evlive.drivers.files.formats import VIDEO, find_reader


def read_rows(path: Path, required: Sequence[str]) -> Iterator[tuple[str, dict[str, str]]]:
    """Each row that is no comment: its place, for messages, and its text under each lower-case name.

    The header is the first line that has the first of the `required` names beside a comma, semicolon or tab.
    """
    lines, key = path.read_text(encoding="utf-8-sig", errors="replace").splitlines(), required[0]
    pattern = re.compile(rf"{key}\W*[,;\t]|[,;\t]\W*{key}", re.IGNORECASE)
    start = next((number for number, line in enumerate(lines) if pattern.search(line)), None)
    if start is None:
        raise ModelError(f"{path}: no header with {', '.join(required)}; the file must be UTF-8 text")
    reader = csv.reader(lines[start:], delimiter=max(",;\t", key=lines[start].count), skipinitialspace=True)
    names = [name.strip().lower() for name in next(reader)]
    if missing := [name for name in required if name not in names]:
        raise ModelError(f"{path} has no column {', '.join(missing)}; it needs {', '.join(required)}")
    for cells in reader:
        if not "".join(cells).strip() or cells[0].startswith("#"):
            continue
        place = f"{path}, line {start + reader.line_num}"
        if "".join(cells[len(names) :]).strip():
            raise ModelError(f"{place}: more values than the header has names")
        yield place, dict.fromkeys(names, "") | dict(zip(names, map(str.strip, cells), strict=False))


def read_columns(
    path: Path, numbers: Collection[str], choices: Mapping[str, Sequence[str]] | None = None
) -> dict[str, np.ndarray]:
    """Those of the named columns that the file has. A choice becomes its index, and an empty cell NaN."""
    choices, rows = choices or {}, list(read_rows(path, ("t_us", "x", "y", "w", "h")))
    if not rows:
        raise ModelError(f"{path} has no rows")
    columns: dict[str, list[float]] = {name: [] for name in rows[0][1] if name in numbers or name in choices}
    for place, row in rows:
        for name, values in columns.items():
            text = row[name]
            if text and name in choices:
                if text.lower() not in choices[name]:
                    raise ModelError(
                        f"{place}: {name} is {text!r}, which is none of {', '.join(choices[name])}"
                    )
                text = str(choices[name].index(text.lower()))
            try:
                # Pixels may have a decimal comma. In a time it could as well mark thousands.
                values.append(float((text if name == "t_us" else text.replace(",", ".")) or "nan"))
            except ValueError:
                raise ModelError(f"{place}: {name} is {text!r}, which is not a plain number") from None
    return {name: np.array(values) for name, values in columns.items()}


def recording_beside(label_path: Path, stem: str) -> Path:
    """The one recording of this name in the label file's folder. A video counts only if it is alone."""
    named = [path for path in label_path.parent.iterdir() if path.stem == stem and path.is_file()]
    matches = [path for path in named if is_recording(path)] if len(named) > 1 else named
    if len(matches) > 1:
        matches = [path for path in matches if find_reader(path) != VIDEO] or matches
    if len(matches) != 1:
        found = ", ".join(sorted(path.name for path in matches)) or "none"
        raise ModelError(f"{label_path}: expected one recording named {stem}.* beside it, found {found}")
    return matches[0]
