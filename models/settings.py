"""What a user can choose about the pipeline."""

from pydantic import BaseModel, ConfigDict, Field

from .actions import ActionSettings
from .faces import FaceSettings
from .motion import StabilizationSettings
from .network import CPU_PROVIDER
from .surfaces import SurfaceSettings


class PipelineSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    rate_hz: float = Field(default=30.0, ge=1, le=1000, description="Windows, and so results, a second.")
    denoise: bool = Field(default=True, description="Remove hot pixels and background noise.")
    stabilization: StabilizationSettings = StabilizationSettings()
    surface: SurfaceSettings = SurfaceSettings()
    faces: FaceSettings = FaceSettings()
    action: ActionSettings = ActionSettings()
    provider: str = Field(default=CPU_PROVIDER, description="The onnxruntime execution provider.")
