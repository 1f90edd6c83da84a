"""Makes sense of lines of text that each hold a time and a gyro reading."""

import math
import re
from pathlib import Path
from statistics import median, mode

from ..errors import SettingsError
from ..settings import SourceSettings

MAX_LINE_BYTES = 1024
_MAX_GYRO_RAD_S = 70.0
"""Just over 4000 degrees a second, the widest range of common gyros."""

Sample = tuple[int, float, float, float]
"""Microseconds, and rad/s about x, y and z."""

_ROWS_TO_JUDGE = 32
_MAX_UNREADABLE_LINES = 200
# The sample rate tells the time's unit: these periods span less than the 1000 between two units.
_SHORTEST_PERIOD_US, _LONGEST_PERIOD_US = 110, 55_000
_TIME_NAME = re.compile(r"t|ts|t_.*|time.*|stamp|millis|micros")
_GYRO_AXIS = r"(?:g|w|gyr|gyro|gyroscope|omega|angular_velocity|w_rs_s)[_.]?([xyz])"
_GYRO_NAME = re.compile(rf"{_GYRO_AXIS}(?:_.*)?")


class GyroLines:
    """Holds back the first lines, from which it learns the columns and the unit of time."""

    def __init__(self, settings: SourceSettings) -> None:
        self._path, self._settings = settings.imu, settings
        self.unreadable_lines = 0
        """How many lines since the last good one were not samples."""
        self._header = ""
        self._held: list[list[float]] = []
        self._column_count = 0
        self._columns: list[int] = []
        self._us_per_unit = self._rad_per_unit = 1.0

    @property
    def started(self) -> bool:
        """Whether a line of numbers has come."""
        return bool(self._columns or self._held)

    def feed(self, line: bytes) -> list[Sample]:
        text = line.decode("utf-8-sig", errors="replace").strip()
        row = _numbers(text)
        if len(row) < 4 or (self._columns and not self._is_sample(row)):
            self._skip(text)
            return []
        self.unreadable_lines = 0
        if self._columns:
            return [self._sample(row)]
        self._held.append(row)
        return self.finish() if len(self._held) == _ROWS_TO_JUDGE else []

    def finish(self) -> list[Sample]:
        """Release the lines that were held back."""
        if self._columns:
            return []
        if len(self._held) < 2:
            raise self._not_gyro_lines()
        self._column_count = mode(map(len, self._held))
        self._columns = self._find_columns()
        rows = list(filter(self._is_sample, self._held))
        if len(rows) < 2:
            raise self._not_gyro_lines()
        self._us_per_unit = self._find_time_unit([row[self._columns[0]] for row in rows])
        if (self._settings.imu_gyro_unit or _gyro_unit(self._header)) == "deg/s":
            self._rad_per_unit = math.pi / 180
        return [self._sample(row) for row in rows]

    def _is_sample(self, row: list[float]) -> bool:
        """A reading that is not a number is passed on, to be counted as an IMU fault. A time must be one."""
        return len(row) == self._column_count and not math.isnan(row[self._columns[0]])

    def _skip(self, text: str) -> None:
        if not self.started and _named_columns(text):
            self._header = text
        if text and not text.startswith("#"):
            self.unreadable_lines += 1
        if self.unreadable_lines > _MAX_UNREADABLE_LINES and not self._columns:
            raise self._not_gyro_lines()

    def _not_gyro_lines(self) -> SettingsError:
        return SettingsError(f"{self._path} has no lines of `t gx gy gz`; for a serial port, check imu_baud")

    def _find_columns(self) -> list[int]:
        given = self._settings.imu_columns
        columns = _named_columns(given or self._header)
        if not columns and not given and self._column_count == 4:
            return [0, 1, 2, 3]
        if not columns or max(columns) >= self._column_count:
            raise SettingsError(
                f"cannot tell which of the {self._column_count} columns of {self._path} are the time and "
                "the gyro; name them in imu_columns, such as 't ax ay az gx gy gz'"
            )
        return columns

    def _find_time_unit(self, times: list[float]) -> float:
        lag = max(1, len(times) // 4)  # several samples may share one coarse timestamp
        period = median(later - earlier for earlier, later in zip(times, times[lag:], strict=False)) / lag
        for us_per_unit in (1e6, 1e3, 1.0, 1e-3):
            if _SHORTEST_PERIOD_US <= period * us_per_unit <= _LONGEST_PERIOD_US:
                return us_per_unit
        raise SettingsError(
            f"the times in {self._path} step by {period:g}, which is not 20 to 8000 samples a second "
            "in s, ms, us or ns; check imu_columns"
        )

    def _sample(self, row: list[float]) -> Sample:
        time, x, y, z = (row[column] for column in self._columns)
        scale = self._rad_per_unit
        return round(time * self._us_per_unit), x * scale, y * scale, z * scale


def is_plausible(sample: Sample) -> bool:
    return abs(sample[0]) < 2**62 and not any(abs(rate) > _MAX_GYRO_RAD_S for rate in sample[1:])


def implausible_error(path: Path) -> SettingsError:
    return SettingsError(
        f"{path} has turns of over {_MAX_GYRO_RAD_S:g} rad/s; check imu_gyro_unit and imu_columns"
    )


def _fields(text: str) -> list[str]:
    if ";" in text or ("\t" in text and ",\t" not in text):
        text = text.replace(",", ".")  # with these separators, a comma is a decimal point
    return re.findall(r"""[^\s,;"']+""", text)


def _numbers(text: str) -> list[float]:
    try:
        row = [float(field.replace("ovf", "nan")) for field in _fields(text)]  # as an Arduino prints
    except ValueError:
        return []
    return [value if abs(value) < 1e30 else math.nan for value in row]


def _gyro_unit(header: str) -> str:
    """Degrees in the name of another column, such as a heading or a temperature, say nothing."""
    per_second = r"deg[a-z]*\W*(per)?[ _]*s(ec|\b)|dps|°/s"
    after_gyro_name = rf"\b{_GYRO_AXIS}[ _(\[]*(deg|°)"
    return "deg/s" if re.search(f"{per_second}|{after_gyro_name}", header.lower()) else "rad/s"


def _named_columns(header: str) -> list[int]:
    """The places of t, gx, gy and gz, if the header names them all."""
    places: dict[str, int] = {}
    without_units = re.sub(r"\[.*?]|\(.*?\)", "", header.lower().lstrip("#% "))
    for place, name in enumerate(_fields(without_units)):
        if _TIME_NAME.fullmatch(name):
            places.setdefault("t", place)
        elif gyro := _GYRO_NAME.fullmatch(name):
            places.setdefault(gyro[1], place)
    return [places[key] for key in "txyz"] if len(places) == 4 else []
