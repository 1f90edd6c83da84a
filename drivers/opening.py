"""Opens any source by its name."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from .cameras import find_driver, open_camera
from .files import open_file
from .imu.live import LiveGyro
from .imu.logged import LoggedGyro
from .mounting import MountedSource
from .settings import SourceSettings
from .source import Source

logger = logging.getLogger(__name__)


def open_source(name: str | Path | None = None, settings: SourceSettings | None = None) -> Source:
    """Open a camera, a recording, a video or the demo.

    Args:
        name: `davis`, `inivation` or `prophesee`, each with an optional `:SERIAL`; `dv://HOST:PORT`; `demo`;
            or a file's name. None is the first connected camera, and a `Path` is always a file.
        settings: How it is read and mounted.

    Returns:
        The source, which the caller closes. Its packets are upright, with the IMU in the camera frame and
        on the events' clock.

    Raises:
        SourceLostError: A camera is absent. One that goes away later raises this while it is read, and
            opening `source.name` then gets the same camera again.
        SourceError: A file cannot be read, or a camera's SDK does not load.
        SettingsError: A setting does not fit this source.
    """
    settings = settings or SourceSettings()
    with ExitStack() as on_failure:
        source = on_failure.enter_context(_open_bare(name, settings))
        if settings.imu:
            source = on_failure.enter_context(attach_gyro(source, settings.imu, settings))
        source = MountedSource(source, settings)
        on_failure.pop_all()
    return source


def is_camera(name: str | Path | None) -> bool:
    """Whether `open_source` takes this name for a live camera."""
    return name is None or (isinstance(name, str) and find_driver(name) is not None)


def _open_bare(name: str | Path | None, settings: SourceSettings) -> Source:
    if is_camera(name):
        return open_camera(None if name is None else str(name), settings)
    if settings.biases or settings.max_event_rate_hz:
        logger.warning("%s is not a camera, so biases and max_event_rate_hz do nothing", name)
    if name == "demo":
        from .demo.scene import open_demo

        return open_demo()
    return open_file(Path(str(name)), settings)


def attach_gyro(source: Source, path: Path, settings: SourceSettings) -> Source:
    """Give `source` a separate device's gyro, in place of its own IMU.

    `path` is a log for a recording, and a pipe or serial port for a camera. One that cannot be read raises
    `SourceError`, and one whose columns or unit are unclear raises `SettingsError`.
    """
    wrapper = (LiveGyro if source.live else LoggedGyro)(source, path, settings)
    wrapper.sensor = replace(source.sensor, has_imu=True)
    wrapper.grounds = {**source.grounds, "imu": "--imu"}
    return wrapper
