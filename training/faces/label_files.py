"""Reads the face labels of a recording, from evlive's CSV or from FES's NumPy form."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.errors import ModelError

from ..label_tables import read_columns

ROW_DTYPE = np.dtype([("t_us", "i8"), ("track_id", "i8"), ("box", "f8", 4), ("landmarks", "f8", (5, 2))])
"""A box of NaNs marks a moment with no face; landmarks that were not given are NaN."""

Rows = NDArray[np.void]

_BOX = ("x", "y", "w", "h")
_LANDMARKS = tuple(f"{axis}{index}" for index in range(5) for axis in "xy")
_KNOWN = ("t_us", "track_id", *_BOX, *_LANDMARKS)


def read_labels(path: Path) -> Rows:
    """The file's rows, in time order."""
    columns = _fes_columns(path) if path.suffix == ".npy" else read_columns(path, _KNOWN)
    if missing := [name for name in ("t_us", *_BOX) if name not in columns]:
        raise ModelError(f"{path}: no column {', '.join(missing)}; labels need t_us, x, y, w and h")
    rows = np.zeros(len(columns["t_us"]), ROW_DTYPE)
    if not np.isfinite(columns["t_us"]).all():
        raise ModelError(f"{path}: a row has no time")
    rows["t_us"], rows["track_id"] = np.rint(columns["t_us"]), np.nan_to_num(columns.get("track_id", 0))
    rows["box"] = np.column_stack([columns[name] for name in _BOX])
    unknown = np.full(len(rows), np.nan)
    rows["landmarks"] = np.column_stack([columns.get(name, unknown) for name in _LANDMARKS]).reshape(-1, 5, 2)
    return rows[np.argsort(rows["t_us"], kind="stable")]


def _fes_columns(path: Path) -> dict[str, np.ndarray]:
    try:
        table = np.load(path, allow_pickle=False)
    except (ValueError, EOFError) as error:
        raise ModelError(f"{path}: not a NumPy table of labels ({error})") from None
    return {"t_us" if name in ("t", "ts") else name: table[name] for name in table.dtype.names or ()}
