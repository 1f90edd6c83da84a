"""Finds the connected cameras, or the reason why a driver sees none."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

from ..settings import SourceSettings
from .child import ChildError, start_child
from .driver import DRIVERS, Driver
from .readers.reader import NO_PERMISSION, Reader

USB_DEVICES = Path("/sys/bus/usb/devices")
USB_NODES = Path("/dev/bus/usb")


@dataclass(frozen=True)
class Survey:
    """What one driver sees."""

    scheme: str
    cameras: tuple[str, ...] = ()
    """Their source names."""
    problem: str = ""
    advice: str = ""


def survey_cameras(settings: SourceSettings) -> list[Survey]:
    """Ask each driver for its cameras, all at once. A driver's fault is reported in its `Survey`."""
    drivers = [driver for driver in DRIVERS if driver.surveyed]
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda driver: _survey(driver, settings), drivers))


def _survey(driver: Driver, settings: SourceSettings) -> Survey:
    reader, scheme = driver.reader, driver.scheme
    try:
        with closing(start_child(driver.pythons(settings), reader, {"address": None})) as child:
            cameras = tuple(child.read_message()["names"])
            complaints = " ".join(child.sdk_log.take_complaints())
    except ChildError as error:
        return Survey(scheme, (), str(error), reader.sdk_advice if error.kind == "missing" else "")
    problem = complaints or permission_problem(reader)
    if cameras or problem:
        return Survey(scheme, cameras, problem)
    is_plugged_in = _usb_nodes(reader.usb_ids)
    problem = (
        "a camera is plugged in, but it is in use or unknown to the SDK"
        if is_plugged_in
        else "none connected"
    )
    return Survey(scheme, (), problem, reader.usb_advice)


def permission_problem(reader: type[Reader]) -> str:
    """What to say if a plugged-in camera of this kind may not be opened, or else nothing."""
    locked = [node for node in _usb_nodes(reader.usb_ids) if not os.access(node, os.R_OK | os.W_OK)]
    return NO_PERMISSION.format(node=locked[0]) if locked else ""


def _usb_nodes(usb_ids: tuple[str, ...]) -> list[Path]:
    """The device files of the plugged-in cameras, which Linux shows whether or not they can be opened."""
    nodes = []
    for device in USB_DEVICES.glob("*"):
        with suppress(OSError):  # an interface, not a device
            vendor, product, bus, number = (
                (device / name).read_text().strip() for name in ("idVendor", "idProduct", "busnum", "devnum")
            )
            if any(fnmatch(f"{vendor}:{product}", pattern) for pattern in usb_ids):
                nodes.append(USB_NODES / bus.zfill(3) / number.zfill(3))
    return nodes
