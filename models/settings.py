"""What a user can choose about the pipeline: the front end's settings, and a table for each stage."""

from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from .frontend import FrontEndSettings
from .network import CPU_PROVIDER
from .results import STAGES

if TYPE_CHECKING:

    class _WithStages(FrontEndSettings):
        def __init__(self, **values: Any) -> None: ...

        def __getattr__(self, stage: str) -> Any: ...

else:
    _WithStages = create_model(
        "_WithStages",
        __base__=FrontEndSettings,
        **{name: (stage.settings, stage.settings()) for name, stage in STAGES.items()},
    )


class PipelineSettings(_WithStages):
    """Each stage's table has the stage's name, such as `faces`."""

    provider: str = Field(
        default=CPU_PROVIDER, frozen=True, description="The onnxruntime execution provider."
    )
