"""Finds the tables of events among a container's arrays: columns side by side, records, or a matrix."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .columns import Column, find_roles, is_camera_name
from .errors import FormatError, NoEventsError
from .settings import FileSettings

_MAX_COLUMNS = 16
_CAMERA_IN_NAME = re.compile(r"^(left|right|cam\d+)_|_(left|right|cam\d+)$")


@dataclass(frozen=True)
class StoredArray:
    """An array that stays in its file."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int, int], Iterator[Column]]
    """Takes an axis and a step, and yields the array in slices of that many along that axis."""


@dataclass(frozen=True)
class ArrayTable:
    """Columns of one length that stay in their file. A matrix's have empty names."""

    names: list[str]
    rows: int
    read: Callable[[int], Iterator[list[Column]]]
    """Yields the columns, so many rows at a time."""
    numeric: Sequence[int]
    """The places of the columns that hold numbers."""


def find_tables(arrays: Mapping[str, StoredArray], settings: FileSettings) -> dict[str, ArrayTable]:
    """The tables that may hold events, by path. Those whose names say so hide the others.

    Raises:
        NoEventsError: There is none.
        FormatError: A table's columns differ in length.
    """
    named: dict[str, ArrayTable] = {}
    unnamed: dict[str, ArrayTable] = {}
    groups: dict[str, dict[str, StoredArray]] = defaultdict(dict)
    for path, array in arrays.items():
        group, _, name = path.rpartition("/")
        if camera := _CAMERA_IN_NAME.search(name):
            group, name = f"{group}/{camera[0].strip('_')}".lstrip("/"), name.replace(camera[0], "", 1)
        if array.dtype.names and len(array.shape) == 1:
            if find_roles(array.dtype.names) or (settings.columns and len(array.dtype.names) >= 4):
                named[path] = _records(array)
        elif len(array.shape) == 1 or (len(array.shape) == 2 and 1 in array.shape and name != "events"):
            if not name.startswith("imu"):
                groups[group][name] = array
        elif len(array.shape) == 2 and (4 in array.shape or 4 < min(array.shape) <= _MAX_COLUMNS):
            (named if name == "events" else unnamed)[path] = _matrix(array)
    for group, vectors in groups.items():
        if columns := _event_columns(vectors):
            named[group or "/"] = _side_by_side(columns)
    if not (tables := unnamed if settings.stream in unnamed else named or unnamed):
        found = ", ".join([f"{path} {array.shape}" for path, array in arrays.items()][:8]) or "none"
        raise NoEventsError(
            f"it needs arrays or fields t, x, y and p, or a matrix of four columns; it has {found}"
        )
    return tables


def _event_columns(vectors: dict[str, StoredArray]) -> dict[str, StoredArray]:
    """t, x, y and p, and any vector that tells cameras apart. Empty unless all four are there."""
    if not (places := find_roles(names := list(vectors))):
        return {}
    shape = vectors[names[places[0]]].shape
    cameras = {name: each for name, each in vectors.items() if is_camera_name(name) and each.shape == shape}
    return {names[place]: vectors[names[place]] for place in places} | cameras


def _records(array: StoredArray) -> ArrayTable:
    names = list(array.dtype.names or ())
    return ArrayTable(
        names,
        array.shape[0],
        lambda rows: ([part[name] for name in names] for part in array.read(0, rows)),
        _numeric_places(array.dtype[name] for name in names),
    )


def _matrix(array: StoredArray) -> ArrayTable:
    axis = 0 if array.shape[1] == 4 or 4 < array.shape[1] <= _MAX_COLUMNS < array.shape[0] else 1
    if array.shape[1 - axis] > _MAX_COLUMNS:
        axis = 1 - axis

    def read(rows: int) -> Iterator[list[Column]]:
        return (list(part if axis else part.T) for part in array.read(axis, rows))

    count = array.shape[1 - axis]
    return ArrayTable([""] * count, array.shape[axis], read, range(count))


def _side_by_side(arrays: dict[str, StoredArray]) -> ArrayTable:
    lengths = {name: math.prod(array.shape) for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        raise FormatError(f"its arrays differ in length: {lengths}")

    def read(rows: int) -> Iterator[list[Column]]:
        # MATLAB's vectors have two axes.
        readers = [array.read(int(np.argmax(array.shape)), rows) for array in arrays.values()]
        for parts in zip(*readers, strict=False):
            count = min(part.size for part in parts)
            yield [part.ravel()[:count] for part in parts]

    return ArrayTable(
        list(arrays), min(lengths.values()), read, _numeric_places(each.dtype for each in arrays.values())
    )


def _numeric_places(dtypes: Iterable[np.dtype[Any]]) -> list[int]:
    return [place for place, dtype in enumerate(dtypes) if dtype.kind in "biuf"]
