"""Camera intrinsics."""

from pydantic import BaseModel, ConfigDict, PositiveFloat

USUAL_FOCAL_PER_SIDE = 250 / 346
"""A DAVIS-346's usual lens: 69 degrees across."""


class Lens(BaseModel):
    """A pinhole with OpenCV's radial and tangential distortion. Pixel centres are whole numbers."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    fx_px: PositiveFloat
    fy_px: PositiveFloat
    cx_px: float
    cy_px: float
    distortion: tuple[float, float, float, float, float] = (0.0, 0.0, 0.0, 0.0, 0.0)
    """k1, k2, p1, p2, k3."""

    @classmethod
    def centered(cls, width: int, height: int, focal_px: float) -> "Lens":
        """A lens without distortion, centred on a sensor of `width` by `height` pixels."""
        return cls(fx_px=focal_px, fy_px=focal_px, cx_px=(width - 1) / 2, cy_px=(height - 1) / 2)
