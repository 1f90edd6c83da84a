"""Tables of gyro readings: which columns they are in, their units, and whole logs of them."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..imu.inivation import AXIS_SIGNS, M_S2_PER_G
from ..packets import Floats, ImuSamples, join_imu, make_imu
from .columns import Column, name_words
from .errors import FormatError, NoEventsError
from .gyro_units import gyro_scales
from .settings import CHUNK_BYTES, TimeUnit
from .text_lines import split_names
from .text_table import LineError, TextPath, TextTable
from .time_units import count_times, gyro_time_unit, to_microseconds

MAX_GYRO_RAD_S = 70.0
"""Just over 4000 degrees a second, the widest range of common gyros."""
TOO_FAST = f"has a turn of over {MAX_GYRO_RAD_S:g} rad/s; check imu_gyro_unit and imu_columns"
ROWS_TO_JUDGE = 32

_SPINNING_RAD_S = 9.0
"""A hand does not keep this up. Degrees give more, and so does gravity in an accelerometer's rows."""
_REPEAT_US = 100_000
"""A lesser fall in time is passed on, to be counted as an IMU fault."""
_JAER_MARK = "imu-samples: One measurement per line"

# Each is tried on all names before the next. `{axis}` is x, y or z, and what follows the match is the unit.
_TIME_NAMES = (r".*\bheader\.stamp$", r"(t|ts|stamp|millis|micros)(?![a-z])|time", r".*[\W_]time")
_GYRO = r"(gyr|gyro|gyroscope|omega|ang(ular)?[ _]?(vel|velocity|rate|speed)|rotation[ _]?rate)"
_GYRO_NAMES = (
    rf"(g|w|w_rs_s|{_GYRO})[ _.-]?{{axis}}",
    rf".*[\W_](g|w|{_GYRO})[ _.-]?{{axis}}",
    rf"{{axis}}[ _.-]?{_GYRO}",
    r"{axis}(?![a-z])(?![ _]*\W*(m/s|g\b|acc))",
)
_NOT_GYRO = {"yaw", "pitch", "roll", "heading", "pan", "tilt", "angle", "euler", "orientation", "mag", "pos"}
"""Other readings, and axes that aircraft and cameras assign to x, y and z in different ways."""
_ACCEL_NAMES = (r"(.*[\W_])?(a|a_rs_s|acc|accel|acceleration|accelerometer)[ _.-]?{axis}",)


@dataclass(frozen=True)
class GyroColumns:
    """Where a table's time and gyro are, and their units."""

    places: Sequence[int]
    """Of t, gx, gy and gz."""
    time_name: str
    scales: Sequence[float]
    """Rad/s for one unit of each axis."""
    is_unit_stated: bool

    @classmethod
    def find(
        cls, names: Sequence[str], numeric: Sequence[int], remarks: str, given: str | None, unit: str | None
    ) -> "GyroColumns":
        """Go by the `given` names, or the header's `names`, or else take the only four `numeric` columns.

        `remarks` are the other lines above the rows. A `unit` overrides theirs and the names'.
        """
        places = find_gyro(split_names(given) if given else names)
        if not places and not given and len(numeric) == 4 and not _find_axes(_ACCEL_NAMES, names):
            _check_names([names[place] for place in numeric[1:]])
            axes = _find_axes([r".*{axis}"], [names[place] for place in numeric[1:]]) or range(3)
            places = [numeric[0], *(numeric[1 + axis] for axis in axes)]
        if not places or max(places) > max(numeric):
            raise FormatError(
                f"cannot tell which of its {len(numeric)} columns are the time and the gyro; "
                "name them in imu_columns, such as 't ax ay az gx gy gz'"
            )
        if unit:
            scales = gyro_scales([unit] * 3, "")
        else:
            labels = [split_names(given), names] if given else [names]
            units = [" ".join(_unit_in(each[place]) for each in labels) for place in places[1:]]
            scales = gyro_scales(units, remarks)
        return cls(
            places, (split_names(given) if given else names)[places[0]], scales or [1.0] * 3, bool(scales)
        )

    def time_unit(self, times: Column) -> TimeUnit:
        """The unit that fits the first `times`. Raises `FormatError` if they are too few, or none fits."""
        if len(times := times[np.abs(times) < 1e30][:ROWS_TO_JUDGE]) < 2:
            raise FormatError("it has no lines of `t gx gy gz`, or only one")
        return gyro_time_unit(self.time_name, times)


def find_gyro(names: Sequence[str]) -> list[int] | None:
    """The places of t, gx, gy and gz, if the names give them all."""
    names = [
        "" if re.search(r"[(\[](g|m/s.*)[)\]]", _plain(name)) else name for name in names
    ]  # gravity's `gx`
    time, axes = _find_name(_TIME_NAMES, names), _find_axes(_GYRO_NAMES, names)
    return [time, *axes] if time is not None and axes and time not in axes else None


def _check_names(names: Sequence[str]) -> None:
    """Refuse columns that by their names are not rates about x, y and z."""
    if others := [name for name in names if name_words(name) & _NOT_GYRO]:
        raise FormatError(
            f"its {', '.join(map(repr, others[:3]))} may not be rates of turn about x, y and z; if they are, "
            "name the axes in imu_columns. A camera's yaw, pitch and roll rates are 't gy gx gz'"
        )


def _find_axes(patterns: Sequence[str], names: Sequence[str]) -> list[int] | None:
    for pattern in patterns:
        endings = [pattern.replace("{axis}", axis) + "(?![a-z0-9]|.*bias)" for axis in "xyz"]
        places = [place for ending in endings if (place := _find_name([ending], names)) is not None]
        if len(set(places)) == 3:
            return places
    return None


def _find_name(patterns: Sequence[str], names: Sequence[str]) -> int | None:
    matches = (place for each in patterns for place, name in enumerate(names) if re.match(each, _plain(name)))
    return next(matches, None)


def _plain(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z][XYZ])(?=[A-Z][a-z])", " ", name[:100]).lower()  # `gyroXRpm`
    return re.sub(r"(?<=[xyz])(?=m?(dps|deg|rad))", " ", spaced)


def _unit_in(name: str) -> str:
    """What follows the axis, and a unit before it: not the path in a name such as `/imu/gyro/x`."""
    return re.sub(
        r"^[^(\[]*?[xyz](?![a-z])",
        lambda start: " ".join(re.findall("m?(?:dps|deg)|mrad", start[0])),
        _plain(name),
    )


def read_gyro_log(
    path: TextPath,
    columns: str | None = None,
    unit: str | None = None,
    *,
    usual_columns: str | None = None,
    with_accel: bool = False,
) -> ImuSamples:
    """Every sample of a log, or a `FormatError` that names the line at fault.

    `columns` and `unit` override the header. `usual_columns` stand in for a missing one, if they are as many.
    """
    try:
        table = TextTable(lambda: path.open("rb"), find_gyro, "a gyro sample", CHUNK_BYTES)
    except NoEventsError as error:
        raise FormatError(f"it has no lines of `t gx gy gz`; {error}") from error
    names, remarks = table.names, "\n".join([*table.preamble, *table.first_cells])  # a cell may hold the unit
    if usual_columns and not find_gyro(names) and len(split_names(usual_columns)) == len(table.numeric):
        names = split_names(usual_columns)
    gyro = GyroColumns.find(names, table.numeric, remarks, columns, unit)
    accel_places = (_find_axes(_ACCEL_NAMES, names) or []) if with_accel else []
    accel_scale = M_S2_PER_G if accel_places and "g" in name_words(names[accel_places[0]]) else 1
    signs = AXIS_SIGNS if _JAER_MARK in remarks and not columns else 1

    parts: list[ImuSamples] = []
    time_unit = None
    try:
        for rows in table.read([*gyro.places, *accel_places]):
            if len(times := rows.values[0]) < (1 if parts else 2):
                continue
            time_unit = time_unit or gyro.time_unit(times)
            if (count := count_times(times, time_unit)) < len(times):
                raise rows.error(count, "has an impossible time")
            t_us, readings = to_microseconds(times, time_unit), rows.values[1:4].T
            rates = np.where(np.abs(readings) < 1e30, readings, math.nan) * gyro.scales  # NaN is an IMU fault
            if (too_fast := (np.abs(rates) > MAX_GYRO_RAD_S).any(axis=1)).any():
                raise rows.error(int(too_fast.argmax()), TOO_FAST)
            if (falls := np.diff(t_us, prepend=parts[-1]["t"][-1] if parts else t_us[0]) < -_REPEAT_US).any():
                raise rows.error(int(falls.argmax()), "is where time goes back")
            accel = rows.values[4:].T.clip(-1e30, 1e30) * accel_scale * signs if accel_places else 0.0
            parts.append(make_imu(t_us, rates * signs, accel))
    except LineError as error:
        if not error.is_unfinished:  # a logger that was stopped may leave half a line
            raise
    if not parts:
        raise FormatError("it has no lines of `t gx gy gz`, or only one")
    samples = join_imu(parts)
    if names is not table.names and _is_gravity(samples["gyro"]) and not _is_gravity(samples["accel"]):
        raise FormatError(f"its columns are not {usual_columns}: that gyro would be reading gravity")
    speeds = np.linalg.norm(np.nan_to_num(samples["gyro"]), axis=1)
    if (
        not gyro.is_unit_stated
        and len(speeds) >= ROWS_TO_JUDGE
        and np.percentile(speeds, 75) > _SPINNING_RAD_S
    ):
        raise FormatError(
            f"it states no unit, and would keep turning at over {_SPINNING_RAD_S:g} rad/s; "
            "set imu_gyro_unit, and see that all its rows are the gyro's"
        )
    return samples


def _is_gravity(vectors: Floats) -> bool:
    return bool(abs(np.median(np.linalg.norm(vectors.astype(np.float64), axis=1)) - M_S2_PER_G) < 1)
