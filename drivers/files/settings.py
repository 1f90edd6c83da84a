"""What a user can say about a file that the file does not say itself."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, field_validator

from ..source import MAX_SIDE_PX

TimeUnit: TypeAlias = Literal["s", "ms", "us", "ns"]

CHUNK_BYTES = 1 << 18
"""How much of a file is decoded at a time: what comes of it stays in the processor's cache."""


class FileSettings(BaseModel):
    """Each setting overrides what the file states or what would be inferred from it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    width: int | None = Field(
        default=None, ge=1, le=MAX_SIDE_PX, description="The recording's width in pixels."
    )
    height: int | None = Field(
        default=None, ge=1, le=MAX_SIDE_PX, description="The recording's height in pixels."
    )
    columns: str | None = Field(default=None, description="A table's columns, such as x,y,p,t; _ skips one.")
    time_unit: TimeUnit | None = Field(default=None, description="The unit of a table's times.")
    stream: str | None = Field(
        default=None, description="Which events to read from a file that holds several sets."
    )

    @field_validator("columns")
    @classmethod
    def _name_each_column_once(cls, columns: str | None) -> str | None:
        if columns is None:
            return None
        letters = [letter for letter in columns.lower() if letter not in ", "]
        if sorted(letter for letter in letters if letter != "_") != sorted("txyp"):
            raise ValueError("give t, x, y and p once each, in the file's order, with _ for any other column")
        return ",".join(letters)
