"""What a user can choose about faces."""

from pathlib import Path

from pydantic import Field

from ..declaration import StageSettings


class FaceSettings(StageSettings):
    """The `[faces]` table."""

    detector: Path | None = Field(
        default=None, frozen=True, description="An ONNX file to use in place of the shipped detector."
    )
    landmarks: Path | None = Field(
        default=None, frozen=True, description="An ONNX file to use in place of the shipped landmark model."
    )
    eyes: bool = Field(default=True, description="Read the eyes and the mouth, and count blinks.")
    eye_model: Path | None = Field(
        default=None, frozen=True, description="An ONNX file to use in place of the shipped eye model."
    )
    min_rate_hz: float = Field(
        default=60,
        ge=10,
        le=1000,
        description="How often a slow face is measured. A fast or blinking one is, in every window.",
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
