"""What a user can choose about the surface."""

from typing import Annotated, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field

MethodName: TypeAlias = Literal["histogram", "global", "rate", "log", "fft"]
Preset: TypeAlias = Literal["auto", "fes", "blink"]
_Positive: TypeAlias = Annotated[float, Field(gt=0, le=1e6)]
_Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
_PatchSize: TypeAlias = Annotated[int, Field(ge=4, le=4096)]


class SurfaceSettings(BaseModel):
    """A decay parameter that is given is pinned. The preset supplies the others."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    method: MethodName = "log"
    preset: Preset = Field(
        default="auto", description="Follow the stream's activity, or take one of the paper's sets."
    )
    tau: _Positive | None = Field(
        default=None, description="global, rate: seconds. log: the score at the sigmoid's middle."
    )
    falloff: _Positive | None = Field(
        default=None, description="log: how steeply decay rises with the score."
    )
    reference_rate: _Positive | None = Field(default=None, description="rate: events per pixel and second.")
    radius: _Share | None = Field(default=None, description="fft: where low frequencies end.")
    threshold: _Share | None = Field(default=None, description="fft: a patch that scores less is subdivided.")
    recursive: bool = Field(default=True, description="fft: subdivide patches.")
    patch_size: _PatchSize | None = Field(
        default=None,
        description="Pixels. By default an eighth of the longer side, or a quarter for the recursive fft.",
    )
    min_patch_size: _PatchSize | None = Field(
        default=None, description="fft: where subdivision stops. By default an eighth of the longer side."
    )
