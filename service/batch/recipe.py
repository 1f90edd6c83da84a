"""What is to be made of a recording."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evlive.drivers import Source, SourceSettings, Window, cut_windows
from evlive.models.frontend import FrontEndSettings
from evlive.models.settings import PipelineSettings

from ..alerts.rules import Rule
from ..messages import VERSION
from ..settings import CameraSettings
from ..validation import find, path_keys

METADATA_KEY = "evlive"
SURFACES = "h5"
_PATH_KEYS = path_keys(CameraSettings)


def heeded_keys(format: str) -> list[str]:
    """The top-level settings that have a say in this format."""
    return [*SourceSettings.model_fields, *_pipeline_type(format).model_fields]


@dataclass(frozen=True)
class Recipe:
    """With the input files, this decides every value of an output."""

    format: str
    """The output's suffix."""
    camera: str
    source: SourceSettings
    pipeline: FrontEndSettings
    """For results, a `PipelineSettings`."""
    seconds: float | None
    version: str
    rules: dict[str, Rule] = field(default_factory=dict)
    """Only for `process --changes`."""

    @classmethod
    def of(cls, format: str, name: str, camera: CameraSettings, seconds: float | None) -> "Recipe":
        """Its paths are absolute, since a cluster's workers start elsewhere."""
        values = camera.model_dump(exclude_unset=True)
        for table, key in _paths_in(values):
            table[key] = Path(table[key]).absolute()
        camera, kind = CameraSettings.model_validate(values), _pipeline_type(format)
        pipeline = kind(**{key: value for key, value in values.items() if key in kind.model_fields})
        return cls(format, name, camera.for_source(), pipeline, seconds, VERSION)

    @property
    def windows_wanted(self) -> float:
        """How many windows `seconds` holds. Without `seconds`, infinity."""
        return math.inf if self.seconds is None else self.seconds * self.pipeline.rate_hz

    def windows(self, source: Source) -> Iterator[Window]:
        """The source's windows, as far as `seconds`."""
        for window in cut_windows(source, self.pipeline.rate_hz):
            if window.index >= self.windows_wanted:
                return
            yield window

    def files(self) -> list[Path]:
        """Those that the settings name, such as models and a calibration."""
        return [Path(table[key]) for table, key in _paths_in(self._settings())]

    def as_json(self) -> str:
        """The version and every setting, as they are stored with an output."""
        described = {"version": self.version, "camera": self.camera, "seconds": self.seconds}
        return json.dumps(described | {"settings": self._settings()}, default=str)

    def _settings(self) -> dict[str, Any]:
        return self.source.model_dump() | self.pipeline.model_dump()


def _pipeline_type(format: str) -> type[FrontEndSettings]:
    return FrontEndSettings if format == SURFACES else PipelineSettings


def _paths_in(values: dict[str, Any]) -> list[tuple[dict[str, Any], str]]:
    return [(table, name) for key in _PATH_KEYS for table, name in find(values, key) if table[name]]
