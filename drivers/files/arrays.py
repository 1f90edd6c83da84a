"""Finds the events, the IMU and the lens among the named arrays of a NumPy, HDF5 or MATLAB file."""

import math
import re
from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..packets import Floats, ImuSamples, make_imu
from .calibration import kalibr_camera
from .columns import Column, find_roles
from .layouts import ImuArrays, Marks
from .recording import FormatError, NoEventsError, Size, choose_stream
from .tables import Rows, TableRecording
from .units import count_times, to_microseconds

_IMU_ROWS = 1024
_MAX_COLUMNS = 16
_MAX_SMALL_VALUES = 16
_OWN_IMU = ImuArrays("imu_t", "gyro", "accel")
_KALIBR_KEYS = ("resolution", "intrinsics", "distortion_coeffs", "distortion_model")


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


class ArrayRecording(TableRecording):
    """Events are four arrays side by side, one array of records, or one matrix."""

    @abstractmethod
    def _list_arrays(self) -> Mapping[str, StoredArray]:
        """Every array, by its path in the file."""

    def _read_small(self, path: str) -> Column | None:
        """The values of an array that holds a few, if it is there."""
        if (array := self._arrays.get(path)) is None:
            return None
        if not 0 < math.prod(array.shape) <= _MAX_SMALL_VALUES:
            return np.empty(0)
        return np.ravel(next(array.read(0, _MAX_SMALL_VALUES)))

    def _open(self) -> Size | None:
        self._arrays, path = self._list_arrays(), Path(self.name).absolute()
        self._stream, self._table = self._choose_table()
        names = self._table.names
        marks = Marks(
            self.format, f"{path.parent.name}/{path.name}", self._stream, " ".join(sorted(self._arrays))
        )
        self._settle_columns(names, range(len(names)), marks, Path(self.name))
        size = self._stated_size()
        is_own_layout = size and self._time_name and self._sample[0].dtype.kind in "iu"
        self._settle_time_unit("us" if is_own_layout else None)
        self._time_offset_us = self._read_number("t_offset") or 0
        self._find_imu()
        self._find_lens()
        return size or self._layout_size()

    def _read_nearest(self, name: str) -> Column | None:
        """A small array of this name among the events, or else in the nearest group around them."""
        stream = PurePosixPath(self._stream.strip("/"))
        found = (self._read_small(str(group / name)) for group in (stream, *stream.parents))
        return next((values for values in found if values is not None), None)

    def _read_number(self, name: str) -> int | None:
        if (values := self._read_nearest(name)) is None:
            return None
        if values.dtype.kind in "SUO" and len(values) == 1:
            values = values.astype(str).astype(np.float64)
        if len(values) != 1 or values.dtype.kind not in "iuf":
            raise FormatError(f"its {name} must be one number")
        if not count_times(values, "us"):
            raise FormatError(f"its {name}, {values[0]}, is out of range")
        return int(values[0])

    def _stated_size(self) -> Size | None:
        geometry = self._read_nearest("geometry")
        if geometry is not None and (match := re.search(r"(\d+)x(\d+)", str(geometry))):
            return int(match[1]), int(match[2])
        width, height = self._read_number("width"), self._read_number("height")
        if width is not None and height is not None:
            return width, height
        sides = self._read_nearest("sensor_resolution")
        if sides is not None and len(sides) >= 2 and sides.dtype.kind in "iuf" and np.isfinite(sides).all():
            self._note("size", "its sensor_resolution")
            return self._orient_size((int(sides[1]), int(sides[0])))
        return None

    def _choose_table(self) -> tuple[str, _Table]:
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
        if self._settings.stream in unnamed:
            named = unnamed
        if not (tables := named or unnamed):
            found = ", ".join([f"{path} {array.shape}" for path, array in self._arrays.items()][:8]) or "none"
            raise NoEventsError(
                f"it needs arrays or fields t, x, y and p, or a matrix of four columns; it has {found}"
            )
        stream = choose_stream(tables, self._settings.stream)
        if len(tables) > 1:
            self._note("stream", stream)
        return stream, tables[stream]

    def _expand(self, path: str) -> str:
        return path.format(stream=self._stream, group=self._stream.rpartition("/")[0])

    def _find_imu(self) -> None:
        self._imu_place = place = self._layout.imu_arrays or _OWN_IMU
        times, gyro, accel = (self._arrays.get(self._expand(path)) for path in place[:3])
        if times is None and gyro is None:
            if unused := [path for path in self._arrays if re.search(r"(?i)(^|[/_])(imu|gyro)", path)]:
                advice = "evlive's names are imu_t, gyro and accel"
                self._note("imu", f"{unused[0]} is not used as an IMU; {advice}", warn=True)
            return
        if times and not math.prod(times.shape):
            return
        columns = place.gyro_column + 3
        if not (
            times
            and gyro
            and len(times.shape) == 1
            and all(each.shape == (*times.shape, columns) for each in (gyro, accel or gyro))
        ):
            times_name, gyro_name = map(self._expand, place[:2])
            shapes = f"{times_name} of shape [n], and {gyro_name} (and any accel) of shape [n, {columns}]"
            problem = f"its IMU needs {shapes}"
            if place is _OWN_IMU:
                raise FormatError(problem)
            self._note("imu", f"{problem}; it is not used", warn=True)
            return
        self._imu_arrays, self._has_imu = [times, gyro, *filter(None, [accel])], True
        self._note("imu", f"its {self._expand(place.gyro)}")
        self._imu_rotation = self._find_imu_rotation()

    def _find_imu_rotation(self) -> Floats | None:
        if self._imu_place.poses is None:
            return None
        imu, camera = (self._read_small(self._expand(path)) for path in self._imu_place.poses)
        if imu is None or camera is None or not len(imu) == len(camera) == 16:
            self._note("imu", "its IMU's pose is not given; set its axes with --imu-axes", warn=True)
            return None
        self._note("imu", f"{self.grounds['imu']}, turned by its pose")
        return np.asarray(camera.reshape(4, 4)[:3, :3].T @ imu.reshape(4, 4)[:3, :3], np.float64)

    def _find_lens(self) -> None:
        if self._layout.lens_group is None:
            return
        group = self._expand(self._layout.lens_group)
        entry: dict[str, Any] = {
            key: values for key in _KALIBR_KEYS if (values := self._read_small(f"{group}/{key}")) is not None
        }
        if entry.keys() >= {"resolution", "intrinsics"}:
            entry["distortion_model"] = "".join(np.ravel(entry.get("distortion_model", "radtan")).astype(str))
            self._calibration = kalibr_camera(group, entry), group

    def _read_columns(self, places: Sequence[int]) -> Iterator[Rows]:
        row = 0
        for columns in self._table.read(max(self._chunk_bytes // 8, 1)):
            first, row = row, row + len(columns[0])
            self._progress = row / self._table.rows
            yield Rows([columns[place] for place in places], partial(_row_error, first))
        if row < self._table.rows:
            raise FormatError(f"cut at event {row} of {self._table.rows}")

    def _read_imu(self) -> Iterator[ImuSamples]:
        for times, gyro, *accel in zip(
            *(array.read(0, _IMU_ROWS) for array in self._imu_arrays), strict=True
        ):
            if count_times(times, self._unit) < len(times):
                raise FormatError("its IMU holds an impossible time")
            vectors = [gyro[:, self._imu_place.gyro_column :], *(each[:, :3] for each in accel)]
            if self._imu_rotation is not None:
                vectors = [each @ self._imu_rotation.T for each in vectors]
            yield make_imu(to_microseconds(times, self._unit) + self._time_offset_us, *vectors)


def _row_error(first_row: int, row: int, problem: str) -> FormatError:
    return FormatError(f"event {first_row + row} {problem}")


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

    return _Table(list(arrays), min(lengths.values()), read)
