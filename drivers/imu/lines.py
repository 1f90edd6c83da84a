"""Makes sense of a live gyro's lines, which come one at a time and may be garbled."""

import math
from collections import deque
from pathlib import Path
from statistics import mode

import numpy as np

from ..errors import SettingsError
from ..files.errors import FormatError
from ..files.gyro_log import MAX_GYRO_RAD_S, ROWS_TO_JUDGE, TOO_FAST, GyroColumns, find_gyro
from ..files.text_lines import LineFormat, is_blank, is_number, parse_number
from ..files.time_units import microseconds_in
from ..settings import SourceSettings

MAX_LINE_BYTES = 1024
_MAX_UNREADABLE_LINES = 200

Sample = tuple[int, float, float, float]
"""Microseconds, and rad/s about x, y and z."""


class GyroLines:
    """Holds back the first rows, from which it learns the columns and the units as from a log's."""

    def __init__(self, settings: SourceSettings) -> None:
        self._settings = settings
        self._remarks: deque[str] = deque(maxlen=_MAX_UNREADABLE_LINES)
        self._unreadable_lines = 0
        self._held: list[tuple[LineFormat, str]] = []
        self._columns: GyroColumns | None = None

    def feed(self, line: bytes) -> list[Sample]:
        """The samples that this line releases. Raises a `SettingsError` if the first lines make no sense."""
        text = line.decode("utf-8-sig", errors="replace").strip()
        if self._columns:
            return self._samples(self._columns, [text])
        if line_format := LineFormat.of_row(text):
            self._held.append((line_format, text))
            self._unreadable_lines = 0
        elif text:
            self._remarks.append(text)
            self._unreadable_lines += not is_blank(text)
        try:
            if self._unreadable_lines > _MAX_UNREADABLE_LINES:
                raise FormatError("it has no lines of `t gx gy gz`; for a serial port, check imu_baud")
            return self._settle() if len(self._held) == ROWS_TO_JUDGE else []
        except FormatError as error:
            raise SettingsError(f"{self._settings.imu}: {error}") from error

    def _settle(self) -> list[Sample]:
        """The most common form of row is the right one."""
        self._format, is_numeric = mode(
            (each, tuple(map(is_number, each.split(row)))) for each, row in self._held
        )
        self._cell_count, remarks, rows = len(is_numeric), list(self._remarks), [row for _, row in self._held]
        names, _ = self._format.find_names(remarks, self._cell_count, find_gyro)
        numeric = np.flatnonzero(is_numeric).tolist()
        given, unit = self._settings.imu_columns, self._settings.imu_gyro_unit
        self._columns = columns = GyroColumns.find(names, numeric, "\n".join(remarks), given, unit)
        times = np.array([values[0] for row in rows if (values := self._parse(columns, row))])
        self._us_per_unit = microseconds_in(columns.time_unit(times))
        return self._samples(columns, rows)

    def _parse(self, columns: GyroColumns, row: str) -> list[float]:
        """Nothing for a garbled row. A reading that is NaN is passed on, to be counted as an IMU fault."""
        cells = self._format.split(row)
        if len(cells) != self._cell_count or is_blank(row):
            return []
        try:
            values = [parse_number(cells[place]) for place in columns.places]
        except ValueError:
            return []
        return [value if abs(value) < 1e30 else math.nan for value in values] if abs(values[0]) < 1e30 else []

    def _samples(self, columns: GyroColumns, rows: list[str]) -> list[Sample]:
        x_scale, y_scale, z_scale = columns.scales
        parsed = filter(None, (self._parse(columns, row) for row in rows))
        return [
            (round(t * self._us_per_unit), x * x_scale, y * y_scale, z * z_scale) for t, x, y, z in parsed
        ]


def is_plausible(sample: Sample) -> bool:
    """Whether a real gyro could have given this time and these rates."""
    return abs(sample[0]) < 2**62 and not any(abs(rate) > MAX_GYRO_RAD_S for rate in sample[1:])


def implausible_error(path: Path) -> SettingsError:
    """The error for a gyro whose samples keep failing `is_plausible`."""
    return SettingsError(f"{path} {TOO_FAST}")
