"""What a user can choose about faces."""

from pathlib import Path

from pydantic import Field

from ..declaration import StageSettings


class FaceSettings(StageSettings):
    detector: Path | None = Field(
        default=None, frozen=True, description="An ONNX file to use in place of the shipped detector."
    )
    landmarks: Path | None = Field(
        default=None, frozen=True, description="An ONNX file to use in place of the shipped landmark model."
    )
    smoothing: bool = Field(default=True, description="Steady the landmarks of a still face.")
    min_score: float = Field(
        default=0.9, gt=0, lt=1, description="How sure the landmark model must be of a new face."
    )
    min_size_px: float | None = Field(
        default=None,
        ge=16,
        le=4096,
        description="The smallest face to look for. By default a sixteenth of the sensor's longer side.",
    )
    max_faces: int = Field(default=8, ge=1, le=64)
