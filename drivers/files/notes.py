"""What evlive's recordings carry beyond what the vendors' formats have a place for."""

from pydantic import BaseModel, ConfigDict, Field

from ..lens import Lens

NOTES_KEY = "evlive"


class Notes(BaseModel):
    """Stored as JSON in one header field, which other readers pass over."""

    model_config = ConfigDict(frozen=True)

    lens: Lens | None = None
    simulated: bool = False
    time_offset_us: int = Field(default=0, gt=-(1 << 62), lt=1 << 62)
    """Added to the file's times, in a format too narrow for the source's own."""
