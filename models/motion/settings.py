"""What a user can change about motion compensation."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, PositiveFloat

_STRICT = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)


class ScaleFactor(BaseModel):
    """The paper's gamma = minimum + (maximum - minimum) / (a * samples in the group + b); 1 by default."""

    model_config = _STRICT

    minimum: PositiveFloat = 1.0
    maximum: PositiveFloat = 1.0
    a: NonNegativeFloat = 1.0
    b: float = Field(default=1.0, ge=1)


class StabilizationSettings(BaseModel):
    """Motion compensation. The lens, the IMU's axes and its time offset are settings of the source."""

    model_config = _STRICT

    enabled: bool = True
    """Undo the camera's rotation."""
    source: Literal["auto", "imu", "events"] = "auto"
    """Where the rotation comes from. `auto` is the gyro while it is usable, and otherwise the events."""
    check_sharpness: bool = True
    """Set the gyro aside for as long as it blurs the events."""
    warp: Literal["exact", "paper"] = "exact"
    """The exact rotation through the lens, or the AIMC paper's approximation."""
    scale_factor: ScaleFactor = ScaleFactor()
    """Scales the angles of the paper's warp."""
    gyro_range_deg_s: PositiveFloat | None = None
    """The rate at which the gyro saturates. The usual ranges are recognised without it."""
