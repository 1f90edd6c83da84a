"""jAER's AEDAT 2.0 from DAVIS and DVS128 cameras: a text header, then an address and a time for each word."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..imu.inivation import imu_from_device
from ..packets import Events, ImuSamples, make_events
from .clock_wraps import ClockUnwrapper
from .errors import FormatError
from .event_words import OFF_SENSOR
from .file_source import choose_stream, count_leading
from .sizes import Size
from .word_stream import WordSource

_CHIP_SIZES = {
    "(dvs|tmpdiff|davis)128": (128, 128),
    "davis208": (208, 192),
    "davis240": (240, 180),
    "davis346": (346, 260),
    "davis(het|rgb)?640": (640, 480),
}

_DVS128_BIT_15 = 1 << 15
"""Marks a pulse on the sync input or, in a stereo pair, the right camera."""
_CAMERA_BITS = 0xF
"""Where several DAVIS cameras share a file, as in DHP19."""
_MAX_CAMERAS = 8
_NOT_EVENT = 1 << 31 | 1 << 10
_IMU = 1 << 31 | 3 << 10
_IMU_CHANNELS = 7  # three of acceleration, temperature, three of rotation
_SEARCH_BYTES = 1 << 24
_LEAP_US = 60_000_000
"""Any address is valid, so damage shows only in the times. A pause makes one leap, never two in a row."""

# Counts per unit, by the range that the header names. The defaults are jAER's.
_GYRO_COUNTS = {"250": 131.0, "500": 65.5, "1000": 32.8, "2000": 16.4}
_ACCEL_COUNTS = {"2": 16384.0, "4": 8192.0, "8": 4096.0, "16": 2048.0}


class Aedat2Source(WordSource):
    """Events of one camera, turned upright, and a DAVIS's IMU. The size comes from the chip's name."""

    format = "aedat2"

    def _open(self) -> Size:
        lines, self._data_start = self._read_header_lines(b"#", b"#End Of ASCII Header")
        header = "\n".join(lines)
        chip = match[1] if (match := re.search(r"AEChip: *(?:\w+\.)*(\w+)", header)) else ""
        self._gyro_counts = _GYRO_COUNTS[
            _imu_range(header, chip, "GyroFullScaleDegPerSec", _GYRO_COUNTS) or "1000"
        ]
        self._accel_counts = _ACCEL_COUNTS[_imu_range(header, chip, "ImuAccelScaleG", _ACCEL_COUNTS) or "8"]
        head = self._read_at(self._data_start, _SEARCH_BYTES if "multi" in chip.lower() else 1 << 20)
        addresses = np.frombuffer(head, ">u4", len(head) // 8 * 2)[::2]
        self._size = self._settle_chip(chip, addresses)
        self._choose_camera(chip, addresses)
        self._has_imu = not self._is_dvs128 and self._starts_with_imu()
        return self._size

    def _settle_chip(self, chip: str, addresses: NDArray[Any]) -> Size:
        """Addresses count from the far corner, so the size cannot be taken from the events."""
        if not chip and len(addresses) and (addresses >> 16 == 0).mean() > 0.9:
            self._is_dvs128 = True
            self._note("size", "it names no chip, and has the 16-bit addresses of a DVS128")
            return 128, 128
        self._is_dvs128 = bool(re.search("(dvs|tmpdiff)128", chip, re.IGNORECASE))
        if not self._is_dvs128 and "davis" not in chip.lower() and (chip or not (addresses >> 22).any()):
            raise FormatError(
                f"it is AEDAT 2.0 from {f'a {chip}' if chip else 'an unknown chip'}; "
                "evlive reads that format from DAVIS and DVS128 cameras only"
            )
        if size := chip_size(chip):
            self._note("size", f"its chip, {chip}")
            return size
        if self._settings.width and self._settings.height:
            return self._settings.width, self._settings.height
        raise FormatError("its header names no known DAVIS chip; if it is from one, set --width and --height")

    def _choose_camera(self, chip: str, addresses: NDArray[Any]) -> None:
        """Set the bits of an address that tell its camera, and their value for the chosen one."""
        self._camera_bits = self._camera = 0
        if self._is_dvs128:
            self._camera_bits = _DVS128_BIT_15
            if "stereo" in chip.lower():
                self._note("stream", side := choose_stream(["left", "right"], self._settings.stream))
                self._camera = _DVS128_BIT_15 if side == "right" else 0
            return
        cameras = addresses[addresses & _NOT_EVENT == 0] & _CAMERA_BITS
        if len(cameras) and ("multi" in chip.lower() or (cameras != 0).mean() > 0.1):
            numbers = np.flatnonzero(np.bincount(cameras) > len(cameras) // 1000)
            if len(numbers) > _MAX_CAMERAS:  # these bits hold something else
                return
            self._note("stream", number := choose_stream(map(str, numbers), self._settings.stream))
            self._camera_bits, self._camera = _CAMERA_BITS, int(number)

    def _starts_with_imu(self) -> bool:
        try:
            for position, address, _ in self._read_records():
                if (found := (address & _IMU == _IMU).any()) or position > _SEARCH_BYTES:
                    return bool(found)
        except FormatError:
            pass  # reported when the events get there
        return False

    def _read_records(self) -> Iterator[tuple[int, NDArray[Any], NDArray[np.int64]]]:
        unwrap, earlier_us = ClockUnwrapper(), None
        for position, records in self._read_words(self._data_start, ">u4,>u4"):
            t_us = unwrap(records["f1"].astype(np.int64))
            recent_us = np.concatenate([t_us[[0, 0]] if earlier_us is None else earlier_us, t_us])
            earlier_us, leaps = recent_us[-2:], np.abs(np.diff(recent_us)) > _LEAP_US
            good = count_leading(~(leaps[:-1] & leaps[1:]))
            address, t_us = records["f0"][:good].astype(np.int64), t_us[:good]
            if self._camera_bits:
                is_chosen = address & self._camera_bits == self._camera
                address, t_us = address[is_chosen], t_us[is_chosen]
            yield position, address, t_us
            if good < len(records):
                raise FormatError(f"damaged at byte {position + (good - 1) * 8}: its times leap about")

    def _read_events(self) -> Iterator[Events]:
        width, height = self._size
        for position, address, t_us in self._read_records():
            self._progress = position / self._file_bytes
            is_event = address & (1 << 31 if self._is_dvs128 else _NOT_EVENT) == 0
            address = address[is_event]
            if self._is_dvs128:
                column, row, p = address >> 1 & 0x7F, address >> 8 & 0x7F, ~address & 1
            else:
                column, row, p = address >> 12 & 0x3FF, address >> 22, address >> 11 & 1
            yield make_events(
                t_us[is_event], width - 1 - column & OFF_SENSOR, height - 1 - row & OFF_SENSOR, p
            )

    def _read_imu(self) -> Iterator[ImuSamples]:
        words = times_us = np.empty(0, np.int64)
        for _, address, t_us in self._read_records():
            is_imu = address & _IMU == _IMU
            # The last few words of the chunk before may begin a sample.
            words = np.concatenate([words[1 - _IMU_CHANNELS :], address[is_imu]])
            times_us = np.concatenate([times_us[1 - _IMU_CHANNELS :], t_us[is_imu]])
            channels = np.arange(_IMU_CHANNELS)
            samples = np.arange(len(words) + 1 - _IMU_CHANNELS)[:, None] + channels
            samples = samples[(words[samples] >> 28 & 7 == channels).all(axis=1)]
            counts = (words[samples] >> 12).astype(np.int16)
            gyro, accel = counts[:, 4:] / self._gyro_counts, counts[:, :3] / self._accel_counts
            yield imu_from_device(times_us[samples[:, 0]], gyro, accel)


def chip_size(chip: str) -> Size | None:
    """The size of an iniVation sensor, by its name in jAER or cAER."""
    return next((size for name, size in _CHIP_SIZES.items() if re.search(name, chip, re.IGNORECASE)), None)


def _imu_range(header: str, chip: str, prefix: str, ranges: Iterable[str]) -> str | None:
    """For some years jAER wrote the preferences of every chip that it knew, each under the chip's name."""
    found = re.findall(rf'(?:key="(\w+)\.IMU\.\w+" +value=)?"{prefix}({"|".join(ranges)})"', header)
    owners = {owner.lower(): value for owner, value in reversed(found)}
    return owners.get(chip.lower()) or owners.get("")
