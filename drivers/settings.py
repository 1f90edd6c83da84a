"""How a source is opened, mounted and tuned."""

import re
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveInt, field_validator, model_validator

from .files import FileSettings
from .lens import Lens
from .packets import Floats

_SIGNED_AXIS = re.compile(r"([+-]?)([xyz])")


class SourceSettings(FileSettings):
    """All but `rotate` and `mirror` describe the sensor as it is built, so they hold for any mounting."""

    rotate: int = 0
    """Degrees to turn the picture clockwise: 0, 90, 180 or 270."""
    mirror: bool = False
    """Swap left and right, after turning."""
    roi: tuple[NonNegativeInt, NonNegativeInt, PositiveInt, PositiveInt] | None = None
    """Left, top, width and height of the only part of the sensor to use."""

    focal_px: Annotated[FiniteFloat, Field(gt=0)] | None = None
    lens: Lens | None = None
    calibration: Path | None = None
    """A file that holds the lens."""

    imu: Path | None = None
    """A file, pipe or serial port of timestamped gyro lines, used in place of the source's own IMU."""
    imu_baud: PositiveInt = 115_200
    imu_columns: str | None = None
    """The names of its columns, such as `t ax ay az gx gy gz`."""
    imu_gyro_unit: Literal["rad/s", "deg/s"] | None = None
    """By default what its header says, or else rad/s."""
    imu_axes: str = "+x +y +z"
    """Which of the source's IMU axes point to the sensor's right, down and forward."""
    imu_rotation_deg: tuple[FiniteFloat, FiniteFloat, FiniteFloat] = (0.0, 0.0, 0.0)
    """A rotation vector, applied after `imu_axes`, for an IMU that is not square to the sensor."""
    imu_offset_us: Annotated[int, Field(gt=-(2**62), lt=2**62)] | None = None
    """Added to the IMU's times. By default 0, or what undoes a live camera's known delay."""

    biases: dict[str, int | tuple[int, int]] = Field(default_factory=dict)
    """By the vendor's names: a number each for Prophesee, coarse and fine for a DAVIS."""
    max_event_rate_hz: Annotated[int, Field(gt=0, lt=2**32)] | None = None
    """Events a second, for a sensor with a rate controller."""
    batch_us: Annotated[int, Field(ge=200, le=50_000)] = 1000
    """How long a camera may gather events before it hands them over."""
    lost_after_s: Annotated[float, Field(ge=0.2, le=3600)] = 2.0
    """How long a camera may give no sign of life."""
    openeb_python: Path | None = None
    """The Python that has OpenEB's bindings. By default it is searched for."""

    @field_validator("rotate")
    @classmethod
    def _check_quarter_turns(cls, degrees: int) -> int:
        if degrees % 90:
            raise ValueError("must be 0, 90, 180 or 270")
        return degrees % 360

    @field_validator("imu_axes")
    @classmethod
    def _check_axes(cls, text: str) -> str:
        return " ".join(sign + axis for sign, axis in _signed_axes(text))

    @field_validator("calibration", "imu", "openeb_python")
    @classmethod
    def _expand_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()

    @model_validator(mode="after")
    def _check_one_lens(self) -> "SourceSettings":
        given = [name for name in ("focal_px", "lens", "calibration") if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each describe the lens; keep one")
        return self


def axes_matrix(text: str) -> Floats:
    """The matrix that turns a reading (x, y, z) into, for `-y +x +z`, (-y, x, z)."""
    return np.array([np.eye(3)["xyz".index(axis)] * int(sign + "1") for sign, axis in _signed_axes(text)])


def _signed_axes(text: str) -> list[tuple[str, str]]:
    terms = _SIGNED_AXIS.findall(text.lower())
    if sorted(axis for _, axis in terms) != ["x", "y", "z"] or _SIGNED_AXIS.sub("", text.lower()).strip(" ,"):
        raise ValueError("must name x, y and z once each, with their signs, such as '-x +y -z'")
    return [(sign or "+", axis) for sign, axis in terms]
