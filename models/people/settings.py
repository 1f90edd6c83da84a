"""What a user can choose about people."""

from pathlib import Path

from pydantic import Field

from ..declaration import StageSettings


class PeopleSettings(StageSettings):
    """The `people` section of the settings."""

    model: Path | None = Field(
        default=None, frozen=True, description="An ONNX file to use in place of the shipped people model."
    )
    min_score: float = Field(
        default=0.75, gt=0, lt=1, description="How sure the model must be of a new person."
    )
    max_people: int = Field(default=8, ge=1, le=64, description="How many people are followed at once.")
