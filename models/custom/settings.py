"""What a user says about a model of their own."""

from pathlib import Path
from typing import Annotated, Literal, TypeAlias

from pydantic import Field, StringConstraints

from ..declaration import StageSettings


class CustomSettings(StageSettings):
    """One `[custom.NAME]` table."""

    model: Path = Field(frozen=True)
    """An ONNX file whose one input, [1, 1, height, width], takes the signed surface."""
    output: Literal["raw", "classes", "boxes", "keypoints"] = Field(default="raw", frozen=True)
    """How its output is read."""
    labels: tuple[str, ...] | None = Field(default=None, frozen=True)
    """The classes' names. By default those in an Ultralytics export, or else their numbers."""
    rate_hz: float = Field(default=10.0, ge=0.01, le=1000)
    """Runs a second, at most one a window."""
    min_score: float = Field(default=0.25, ge=0, le=1)
    """boxes: those that score less are left out."""
    max_iou: float = Field(default=0.45, ge=0, le=1)
    """boxes: of two with one label that overlap more than this, the weaker is left out."""


ModelName: TypeAlias = Annotated[str, StringConstraints(pattern=r"^[^.\x00-\x1f]{1,64}$")]
