"""What the front end tells of itself. Clients import this, so it loads no compiler."""

from dataclasses import dataclass
from typing import Literal

from evlive.drivers.lens import Lens


@dataclass(frozen=True, slots=True)
class NoiseStatus:
    """What the noise filter has measured, and how it filters."""

    background_hz: float
    """The measured noise, in events per pixel and second."""
    support_us: int
    """An event passes if one of its eight neighbours fired this recently."""
    hot_pixels: int


@dataclass(frozen=True, slots=True)
class ImuFaults:
    """Gaps in the stream, and samples that were repeated or out of order, not numbers, or out of range."""

    gaps: int
    duplicates: int
    invalid: int
    saturated: int


@dataclass(frozen=True, slots=True)
class StabilizationStatus:
    """Whether compensation is on, why not, and what it works with."""

    on: bool
    reason: str | None
    source: Literal["imu", "events"] | None
    """Where the rotation comes from, while compensation is on."""
    source_reason: str | None
    """Why it comes from there."""
    rate_scale_assumed: bool
    """The events give the rate through an assumed focal length, so pan and tilt are out by its error."""
    moving: bool
    sharpness_gain: float
    """From -1 to 1: above zero if compensation sharpened the events when the camera last turned."""
    lens: Lens | None
    lens_assumed: bool
    gyro_bias_deg_s: tuple[float, ...]
    imu_faults: ImuFaults
    windows_suspended: int
    events_off_canvas: int


@dataclass(frozen=True, slots=True)
class SurfaceStatus:
    """How the surface decays."""

    method: str
    parameters: dict[str, float]
    """The values in use."""
    activity_hz: float
    """Recent events per pixel and second."""
