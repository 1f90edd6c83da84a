"""Finds the events among the named arrays of a NumPy or HDF5 file."""

import math
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..packets import Events, ImuSamples, make_imu
from .columns import SAMPLE_ROWS, Column, choose_columns, find_roles, infer_columns
from .recording import FormatError, Recording, count_leading
from .table_events import events_from_columns
from .time_units import choose_time_unit, is_time, to_microseconds

_IMU_ROWS = 1024
_MAX_COLUMNS = 16


@dataclass(frozen=True)
class StoredArray:
    """An array that stays in its file."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[int, int], Iterator[Column]]
    """Takes an axis and a step, and yields the array in slices of that many along that axis."""


@dataclass(frozen=True)
class _Table:
    names: list[str]
    rows: int
    read: Callable[[int], Iterator[list[Column]]]
    """Yields the columns, so many rows at a time."""
    places: list[int] | None = None
    """Where t, x, y and p are, if that is beyond doubt."""


class ArrayRecording(Recording):
    """Events are four arrays side by side, one array of records, or one matrix."""

    @abstractmethod
    def _list_arrays(self) -> Mapping[str, StoredArray]:
        """Every array, by its path in the file."""

    def _open(self) -> tuple[int, int] | None:
        self._arrays = self._list_arrays()
        self._table = self._choose_table()
        names = self._table.names
        sample = next(self._table.read(SAMPLE_ROWS), [np.empty(0)] * len(names))
        places = self._table.places or choose_columns(names, len(names), self._settings)
        self._places = places or infer_columns(sample, names, self.name)
        if any(sample[place].dtype.kind not in "biuf" or sample[place].ndim != 1 for place in self._places):
            raise FormatError("its t, x, y and p must be plain numbers")
        size, time_place = self._stated_size(), self._places[0]
        self._unit = self._settings.time_unit or choose_time_unit(
            names[time_place], sample[time_place], self._read_times(), states_size=size is not None
        )
        self._time_offset_us = self._read_number("t_offset") or 0  # as in the DSEC data set
        self._has_imu = self._check_imu()
        return size

    def _stated_size(self) -> tuple[int, int] | None:
        width, height = self._read_number("width"), self._read_number("height")
        return None if width is None or height is None else (width, height)

    def _read_times(self) -> Iterator[Column]:
        with suppress(FormatError, *self._library_errors):  # reported when the events get there
            for columns in self._table.read(SAMPLE_ROWS):
                yield columns[self._places[0]]

    def _choose_table(self) -> _Table:
        named: dict[str, _Table] = {}
        unnamed: dict[str, _Table] = {}
        groups: dict[str, dict[str, StoredArray]] = defaultdict(dict)
        for path, array in self._arrays.items():
            group, _, name = path.rpartition("/")
            if array.dtype.names and len(array.shape) == 1:
                if find_roles(array.dtype.names) or (self._settings.columns and len(array.dtype.names) >= 4):
                    named[path] = _records(array)
            elif len(array.shape) == 1 or (len(array.shape) == 2 and 1 in array.shape and name != "events"):
                if not name.startswith("imu"):
                    groups[group][name] = array
            elif len(array.shape) == 2 and (4 in array.shape or 4 < min(array.shape) <= _MAX_COLUMNS):
                (named if name == "events" else unnamed)[path] = _matrix(array)
        for group, arrays in groups.items():
            if places := find_roles(names := list(arrays)):
                named[group or "/"] = _side_by_side({names[place]: arrays[names[place]] for place in places})
        if self._settings.stream in (tables := unnamed | named):
            return tables[self._settings.stream]
        if not (tables := named or unnamed):
            found = ", ".join([f"{path} {array.shape}" for path, array in self._arrays.items()][:8]) or "none"
            raise FormatError(
                f"it needs arrays or fields t, x, y and p, or a matrix of four columns; it has {found}"
            )
        if len(tables) > 1 or self._settings.stream:
            raise FormatError(f"choose its events with --stream: {', '.join(list(tables)[:8])}")
        return next(iter(tables.values()))

    def _read_number(self, name: str) -> int | None:
        if (array := self._arrays.get(name)) is None:
            return None
        if array.shape not in ((), (1,), (1, 1)) or array.dtype.kind not in "iuf":
            raise FormatError(f"its {name} must be one number")
        value = next(array.read(0, 1)).reshape(1)
        if not is_time(value, "us").all():
            raise FormatError(f"its {name}, {value[0]}, is out of range")
        return int(value[0])

    def _check_imu(self) -> bool:
        times, gyro = self._arrays.get("imu_t"), self._arrays.get("gyro")
        if times is None and gyro is None:
            return False
        vectors = [gyro, self._arrays.get("accel", gyro)]
        if times and times.shape == (0,):
            return False
        if not (times and len(times.shape) == 1 and all(v and v.shape == (*times.shape, 3) for v in vectors)):
            raise FormatError("its IMU needs imu_t of shape [n], and gyro (and any accel) of shape [n, 3]")
        return True

    def _read_events(self) -> Iterator[Events]:
        row = 0
        for columns in self._table.read(max(self._chunk_bytes // 16, 1)):
            events = events_from_columns([columns[place] for place in self._places], self._unit)
            events["t"] += self._time_offset_us
            row += len(events)
            self._progress = row / self._table.rows
            yield events
            if len(events) < len(columns[0]):
                raise FormatError(f"event {row} has an impossible time, or a polarity other than -1, 0 or 1")
        if row < self._table.rows:
            raise FormatError(f"cut at event {row} of {self._table.rows}")

    def _read_imu(self) -> Iterator[ImuSamples]:
        arrays = [self._arrays[name] for name in ("imu_t", "gyro", "accel") if name in self._arrays]
        for times, *vectors in zip(*(array.read(0, _IMU_ROWS) for array in arrays), strict=True):
            if count_leading(is_time(times, self._unit)) < len(times):
                raise FormatError("its imu_t holds an impossible time")
            yield make_imu(to_microseconds(times, self._unit) + self._time_offset_us, *vectors)


def _records(array: StoredArray) -> _Table:
    names = list(array.dtype.names or ())
    return _Table(
        names, array.shape[0], lambda rows: ([part[n] for n in names] for part in array.read(0, rows))
    )


def _matrix(array: StoredArray) -> _Table:
    axis = 0 if array.shape[1] == 4 or 4 < array.shape[1] <= _MAX_COLUMNS < array.shape[0] else 1
    if array.shape[1 - axis] > _MAX_COLUMNS:
        axis = 1 - axis

    def read(rows: int) -> Iterator[list[Column]]:
        return (list(part if axis else part.T) for part in array.read(axis, rows))

    return _Table([""] * array.shape[1 - axis], array.shape[axis], read)


def _side_by_side(arrays: dict[str, StoredArray]) -> _Table:
    lengths = {name: math.prod(array.shape) for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        raise FormatError(f"its arrays differ in length: {lengths}")

    def read(rows: int) -> Iterator[list[Column]]:
        # MATLAB's vectors have two axes.
        readers = [array.read(int(np.argmax(array.shape)), rows) for array in arrays.values()]
        for parts in zip(*readers, strict=False):
            yield [part.ravel()[: min(each.size for each in parts)] for part in parts]

    return _Table(list(arrays), min(lengths.values()), read, places=[0, 1, 2, 3])
