"""The kinds of camera. To add one, write its reader and give it an entry in `DRIVERS`."""

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import ArrayLike

from ..imu.inivation import imu_from_device
from ..packets import ImuSamples, make_imu
from ..settings import SourceSettings
from .readers.dv_stream import DvStream
from .readers.inivation import Davis, Inivation
from .readers.prophesee import Prophesee
from .readers.reader import Reader


def _own_python(settings: SourceSettings) -> list[str]:
    return [sys.executable]


def _openeb_pythons(settings: SourceSettings) -> list[str]:
    """OpenEB's bindings are built for one Python and its NumPy, usually the system's."""
    if settings.openeb_python:
        name = str(settings.openeb_python)
        return [str(Path(shutil.which(name) or name).absolute())]
    system = [
        path
        for pattern in ("python3", "python3.[6-9]", "python3.[1-9][0-9]")
        for folder in ("/usr/bin", "/usr/local/bin")
        for path in Path(folder).glob(pattern)
    ]
    # A virtual environment's Python is a link too, but it has other packages than its target.
    candidates = [*map(os.path.realpath, system), sys.executable, shutil.which("python3") or sys.executable]
    return list(dict.fromkeys(candidates))


@dataclass(frozen=True)
class Driver:
    """One kind of camera: how its sources are named, and what reads them."""

    scheme: str
    """A source is named `scheme` or `scheme:address`."""
    reader: type[Reader]
    convert_imu: Callable[[ArrayLike, ArrayLike, ArrayLike], ImuSamples] = make_imu
    """From the device's times, gyro and accelerometer to SI units in the camera frame."""
    pythons: Callable[[SourceSettings], list[str]] = _own_python
    """The interpreters in which to look for the SDK, in order."""
    surveyed: bool = True
    """False if it cannot discover its cameras, or another driver lists them."""


DRIVERS = (
    Driver("inivation", Inivation, convert_imu=imu_from_device),
    Driver("davis", Davis, convert_imu=imu_from_device, surveyed=False),
    Driver("dv", DvStream, convert_imu=imu_from_device, surveyed=False),
    Driver("prophesee", Prophesee, pythons=_openeb_pythons),
)


def find_driver(name: str) -> Driver | None:
    """The driver for a source's name, such as `davis:00000123`, or None if it names no camera."""
    scheme = name.partition(":")[0].lower()
    return next((driver for driver in DRIVERS if driver.scheme == scheme), None)
