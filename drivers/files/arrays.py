"""Finds the events, the IMU and the lens among the named arrays of a NumPy, HDF5 or MATLAB file."""

import math
import re
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ..packets import Floats, ImuSamples, make_imu
from .array_tables import ArrayTable, StoredArray, find_tables
from .calibration import kalibr_camera
from .clock_wraps import ClockUnwrapper
from .columns import Column
from .errors import FormatError
from .gyro_log import ROWS_TO_JUDGE
from .layouts import ImuArrays, Marks
from .settings import TimeUnit
from .sizes import Size
from .tables import Rows, TableSource
from .time_units import PER_SECOND, count_times, gyro_time_unit, named_time_unit, to_microseconds

_IMU_ROWS = 1024
_LATEST_S = 4e9
_MAX_SMALL_VALUES = 16
_OWN_IMU = ImuArrays("imu_t", "gyro", "accel")
_KALIBR_KEYS = ("resolution", "intrinsics", "distortion_coeffs", "distortion_model")


class ArraySource(TableSource):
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
        self._settle_columns(names, self._table.numeric, marks, Path(self.name))
        if size := self._stated_size():
            self._check_not_transposed(size)
        is_own_layout = size and self._time_name and self._sample[0].dtype.kind in "iu"
        self._settle_time_unit(self._stated_time_unit(), "us" if is_own_layout else None)
        self._time_offset_us = self._read_time_offset_us()
        self._find_imu()
        self._find_lens()
        return size or self._layout_size()

    def _read_nearest(self, name: str) -> Column | None:
        """A small array of this name among the events, or else in the nearest group around them."""
        stream = PurePosixPath(self._stream.strip("/"))
        found = (self._read_small(str(group / name)) for group in (stream, *stream.parents))
        return next((values for values in found if values is not None), None)

    def _read_number(self, name: str) -> int | float | None:
        if (values := self._read_nearest(name)) is None:
            return None
        if values.dtype.kind in "SUO" and len(values) == 1:
            values = values.astype(str).astype(np.float64)
        if len(values) != 1 or values.dtype.kind not in "iuf":
            raise FormatError(f"its {name} must be one number")
        if not count_times(values, "us"):
            raise FormatError(f"its {name}, {values[0]}, is out of range")
        return values[0].item()  # type: ignore[no-any-return]

    def _stated_time_unit(self) -> TimeUnit | None:
        on_times = [f"{self._time_name}/{key}" for key in ("unit", "units") if self._time_name]
        for name in (*on_times, "time_unit", "time_units", "t_unit", "timestamp_unit"):
            if (
                (values := self._read_nearest(name)) is not None
                and values.dtype.kind in "SUO"
                and len(values)
            ):
                return named_time_unit(
                    text.decode(errors="replace") if isinstance(text := values[0], bytes) else str(text)
                )
        return None

    def _read_time_offset_us(self) -> int:
        """It is in the times' unit, unless that would put it beyond any clock: then it is in microseconds."""
        offset = self._read_number("t_offset") or 0
        is_in_unit = abs(offset) / PER_SECOND[self._unit] < _LATEST_S
        return int(to_microseconds(np.array([offset]), self._unit if is_in_unit else "us")[0])

    def _stated_size(self) -> Size | None:
        geometry = self._read_nearest("geometry")
        if geometry is not None and (match := re.search(r"(\d+)x(\d+)", str(geometry))):
            return int(match[1]), int(match[2])
        width, height = self._read_number("width"), self._read_number("height")
        if width is not None and height is not None:
            return int(width), int(height)
        for name in ("sensor_resolution", "resolution", "sensor_size", "sensor_shape", "image_size"):
            sides = self._read_nearest(name)
            if (
                sides is not None
                and len(sides) >= 2
                and sides.dtype.kind in "iuf"
                and np.isfinite(sides).all()
            ):
                self._note("size", f"its {name}")
                height, width = sorted(map(int, sides[:2]))  # tools disagree on the order
                return self._orient_size((width, height))
        return None

    def _choose_table(self) -> tuple[str, ArrayTable]:
        tables = find_tables(self._arrays, self._settings)
        stream = self._choose_among({path: table.names for path, table in tables.items()})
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
        self._imu_rotation, self._imu_unit = self._find_imu_rotation(), self._find_imu_unit(times)

    def _find_imu_unit(self, array: StoredArray) -> TimeUnit:
        """A gyro's sample rate shows its unit. Another than the events' puts a guess at theirs in doubt."""
        times, unit = next(array.read(0, _IMU_ROWS)), self._unit
        if (
            len(times) >= ROWS_TO_JUDGE
            and times.dtype.kind in "iuf"
            and count_times(times, "ns") == len(times)
        ):
            with suppress(FormatError):
                unit = gyro_time_unit("", times.astype(np.float64))
        if unit != self._unit and self._is_unit_guessed:
            raise FormatError(
                f"its IMU's times are in {unit}, so its events' may not be in {self._unit}; "
                "set --time-unit to the events' unit"
            )
        return unit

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
        unwrap = ClockUnwrapper.for_column(self._imu_arrays[0].dtype)
        for times, gyro, *accel in zip(
            *(array.read(0, _IMU_ROWS) for array in self._imu_arrays), strict=True
        ):
            if count_times(times, self._imu_unit) < len(times):
                raise FormatError("its IMU holds an impossible time")
            vectors = [gyro[:, self._imu_place.gyro_column :], *(each[:, :3] for each in accel)]
            if self._imu_rotation is not None:
                vectors = [each @ self._imu_rotation.T for each in vectors]
            yield make_imu(to_microseconds(unwrap(times), self._imu_unit) + self._time_offset_us, *vectors)


def _row_error(first_row: int, row: int, problem: str) -> FormatError:
    return FormatError(f"event {first_row + row} {problem}")
