"""What a user can choose about action recognition."""

from pathlib import Path

from pydantic import Field

from ..declaration import StageSettings


class ActionSettings(StageSettings):
    """The `[action]` table."""

    model: Path | None = Field(
        default=None, frozen=True, description="An ONNX file from `evlive train action`, not the shipped one."
    )
    decisions_hz: float = Field(default=5.0, ge=0.5, le=8, description="Decisions a second.")
    min_score: float = Field(
        default=0.5, gt=0, lt=1, description="The score that a label needs to take over."
    )
