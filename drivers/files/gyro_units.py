"""The unit of a gyro's readings, as a header spells it."""

import math
import re

from .errors import FormatError

_DEGREE = math.pi / 180
# How a gyro's unit is spelled, and its size in rad/s. The first match wins; None is one that cannot be used.
_GYRO_UNITS = {
    r"(/|\bper) *(h|hr|hour|ms)\b|\b(dph|rps|lsb|counts?)\b": None,
    r"\brpm\b|\brev\w* */ *min": math.tau / 60,
    r"(/|\bper) *min": None,
    r"\brev\w* *(/|per) *s": math.tau,
    r"\b(m|milli ?)(dps|deg|°)": _DEGREE / 1000,
    r"\b(m|milli ?)rad": 1e-3,
    r"\b(deg|d\.?p\.?s|grad|d *(/|per)? *s(ec)?\b)|[°º˚\ufffd]|\bo */ *s": _DEGREE,  # U+FFFD was Latin-1's °
    r"\brad|\b(1|r) */ *s": 1.0,
    r"/": None,
}
_UNIT_IN_A_SENTENCE = re.compile(
    r"\b(m?dps|(m?deg[a-z]*|m?rad[a-z]*|d)\W*(/|per)\W*s(ec|\b))|\b(deg|rad) s\W*1|[°º\ufffd] */ *s"
    r"|(?<=gyro in )(degrees|radians)",
    re.IGNORECASE,
)


def gyro_scales(units: list[str], remarks: str) -> list[float]:
    """Rad/s for one unit of each axis: by what follows its name, or the other axes', or the `remarks`.

    Empty if none of them gives a unit.
    """
    scales = [_gyro_scale(unit) for unit in units]
    known = {scale for scale in scales if scale} or {
        _gyro_scale(match[0]) or 1.0 for match in _UNIT_IN_A_SENTENCE.finditer(remarks)
    }
    if len(known) > 1 and not all(scales):
        raise FormatError("its header gives the gyro several units; set imu_gyro_unit")
    return [scale or max(known) for scale in scales] if known else []


def _gyro_scale(unit: str) -> float | None:
    for spelling, scale in _GYRO_UNITS.items():
        if re.search(spelling, unit.lower().replace("_", " ")):
            if scale is None:
                raise FormatError(
                    f"its gyro's unit, {unit.strip(' _()[]')!r}, is not known; "
                    "if it is rad/s or deg/s, set imu_gyro_unit"
                )
            return scale
    return None
