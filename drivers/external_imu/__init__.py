"""Gives a source the gyro of a separate device: a log for a recording, a pipe or serial port for a camera."""

from dataclasses import replace
from pathlib import Path

from ..settings import SourceSettings
from ..source import Source
from .live import LiveGyro
from .logged import LoggedGyro


def attach_imu(source: Source, path: Path, settings: SourceSettings) -> Source:
    wrapper = (LiveGyro if source.live else LoggedGyro)(source, path, settings)
    wrapper.sensor = replace(source.sensor, has_imu=True)
    return wrapper
