"""What a user can choose about action recognition."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field


class ActionSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    enabled: bool = Field(default=True, description="Recognise actions.")
    model: Path | None = Field(
        default=None, description="An ONNX file from `evlive train action`, not the shipped one."
    )
    decisions_hz: float = Field(default=5.0, ge=0.5, le=8, description="Decisions a second.")
    min_score: float = Field(
        default=0.5, gt=0, lt=1, description="The score that a label needs to take over."
    )
