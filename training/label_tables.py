"""Reads the CSV files that users label their recordings with, for any model."""

import csv
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from evlive.drivers.errors import ModelError

_SIDECARS = ("", ".bias", ".json", ".xml", ".yaml", ".toml", ".md")


def read_columns(
    path: Path, numbers: Collection[str], choices: Mapping[str, Sequence[str]] | None = None
) -> dict[str, np.ndarray]:
    """Those of the named columns that the file has. A choice becomes its index, and an empty cell NaN."""
    choices = choices or {}
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    headers = (
        number for number, line in enumerate(lines) if re.search(r"t_us\W*[,;\t]|[,;\t]\W*t_us", line, re.I)
    )
    start = next(headers, None)
    if start is None:
        raise ModelError(f"{path}: no header with t_us, x, y, w and h; the file must be UTF-8 text")
    reader = csv.reader(lines[start:], delimiter=max(",;\t", key=lines[start].count), skipinitialspace=True)
    names = [name.strip().lower() for name in next(reader)]
    columns: dict[str, list[float]] = {name: [] for name in names if name in numbers or name in choices}
    for cells in reader:
        if not "".join(cells).strip() or cells[0].startswith("#"):
            continue
        place = f"{path}, line {start + reader.line_num}"
        if "".join(cells[len(names) :]).strip():
            raise ModelError(f"{place}: more values than the header has names")
        row = dict(zip(names, cells, strict=False))
        for name, values in columns.items():
            text = row.get(name, "").strip()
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
    """The one recording of this name in the label file's folder."""
    matches = [
        path for path in label_path.parent.iterdir() if path.stem == stem and path.suffix not in _SIDECARS
    ]
    if len(matches) != 1:
        raise ModelError(
            f"{label_path}: expected one recording named {stem}.* beside it, found {len(matches)}"
        )
    return matches[0]
