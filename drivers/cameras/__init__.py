"""Live cameras, each read by a child process."""

from ..errors import SourceLostError
from ..settings import SourceSettings
from ..source import Source
from .driver import find_driver
from .source import CameraSource
from .survey import Survey, survey_cameras

__all__ = ["Survey", "find_driver", "open_camera", "survey_cameras"]


def open_camera(name: str | None, settings: SourceSettings) -> Source:
    """Open the camera of this name, which must have a driver; for None, the first connected one.

    Raises:
        SourceLostError: It is absent, in use or not permitted.
        SourceError: Its SDK does not load.
        SettingsError: It refuses its address or a setting.
    """
    name = name or _first_camera(settings)
    driver = find_driver(name)
    assert driver is not None
    return CameraSource(driver, name.partition(":")[2], settings)


def _first_camera(settings: SourceSettings) -> str:
    surveys = survey_cameras(settings)
    for survey in surveys:
        if survey.cameras:
            return survey.scheme  # its reader passes over cameras that are in use
    problems = "; ".join(f"{survey.scheme}: {survey.problem}" for survey in surveys)
    raise SourceLostError(
        f"no camera found ({problems})\n"
        "Check the SDK, udev rules and MV_HAL_PLUGIN_PATH (see `evlive cameras`), or try `evlive serve demo`."
    )
