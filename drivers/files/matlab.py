"""MATLAB files from before version 7.3, which is HDF5. SciPy can only load them whole."""

import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import scipy.io

from .arrays import ArrayRecording, StoredArray
from .columns import Column


class MatlabRecording(ArrayRecording):
    format = "mat"
    _library_errors = (
        scipy.io.matlab.MatReadError,
        zlib.error,
        ValueError,
        TypeError,
        LookupError,
        MemoryError,
    )

    def _list_arrays(self) -> Mapping[str, StoredArray]:
        return dict(_numeric_arrays("", scipy.io.loadmat(self._file, simplify_cells=True)))


def _numeric_arrays(group: str, fields: dict[str, Any]) -> Iterator[tuple[str, StoredArray]]:
    """A struct's fields are named like the members of an HDF5 group."""
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _numeric_arrays(f"{group}{name}/", value)
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "biuf":
            yield f"{group}{name}", _stored_array(np.atleast_1d(value))


def _stored_array(values: Column) -> StoredArray:
    def read(axis: int, step: int) -> Iterator[Column]:
        for start in range(0, values.shape[axis], step):
            yield values[(slice(None),) * axis + (slice(start, start + step),)]

    return StoredArray(values.shape, values.dtype, read)
