"""jAER's AEDAT 2.0 from DAVIS cameras: a text header, then an address and a time for each word."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..imu.inivation import imu_from_device
from ..packets import Events, ImuSamples, make_events
from .event_words import OFF_SENSOR
from .recording import FormatError, count_leading
from .word_stream import ClockUnwrapper, WordRecording

_CHIP_SIZES = {
    "davis128": (128, 128),
    "davis208": (208, 192),
    "davis240": (240, 180),
    "davis346": (346, 260),
    "davis640": (640, 480),
}

_NOT_EVENT = 1 << 31 | 1 << 10
_IMU = 1 << 31 | 3 << 10
_IMU_CHANNELS = 7  # three of acceleration, temperature, three of rotation
_IMU_SEARCH_BYTES = 1 << 24
_LEAP_US = 60_000_000
"""Any address is valid, so damage shows only in the times. A pause makes one leap, never two in a row."""

# Counts per unit, by the range that the header names. The defaults are jAER's.
_GYRO_COUNTS = {"250": 131.0, "500": 65.5, "1000": 32.8, "2000": 16.4}
_ACCEL_COUNTS = {"2": 16384.0, "4": 8192.0, "8": 4096.0, "16": 2048.0}


class Aedat2Recording(WordRecording):
    format = "aedat2"

    def _open(self) -> tuple[int, int]:
        lines, self._data_start = self._read_header_lines(b"#", b"#End Of ASCII Header")
        header = "\n".join(lines)
        chip = _find(r"AEChip: *(?:\w+\.)*(\w+)", header, "")
        self._gyro_counts = _GYRO_COUNTS[
            _find(r'"GyroFullScaleDegPerSec(250|500|1000|2000)"', header, "1000")
        ]
        self._accel_counts = _ACCEL_COUNTS[_find(r'"ImuAccelScaleG(2|4|8|16)"', header, "8")]
        self._size = self._chip_size(chip)
        self._has_imu = self._starts_with_imu()
        return self._size

    def _chip_size(self, chip: str) -> tuple[int, int]:
        """Addresses count from the far corner, so the size cannot be taken from the events."""
        if chip and "davis" not in chip.lower():
            raise FormatError(
                f"it is AEDAT 2.0 from a {chip}; evlive reads that format from DAVIS cameras only"
            )
        if size := _CHIP_SIZES.get(chip.lower()[:8]):
            return size
        if self._settings.width and self._settings.height:
            return self._settings.width, self._settings.height
        raise FormatError("its header names no known DAVIS chip; if it is from one, set --width and --height")

    def _starts_with_imu(self) -> bool:
        try:
            for position, address, _ in self._read_records():
                if (found := (address & _IMU == _IMU).any()) or position > _IMU_SEARCH_BYTES:
                    return bool(found)
        except FormatError:
            pass  # reported when the events get there
        return False

    def _read_records(self) -> Iterator[tuple[int, NDArray[Any], NDArray[np.int64]]]:
        unwrap, earlier_us = ClockUnwrapper(), None
        for position, records in self._read_words(self._data_start, ">u4,>u4"):
            t_us = unwrap(records["f1"])
            recent_us = np.concatenate([t_us[[0, 0]] if earlier_us is None else earlier_us, t_us])
            earlier_us, leaps = recent_us[-2:], np.abs(np.diff(recent_us)) > _LEAP_US
            good = count_leading(~(leaps[:-1] & leaps[1:]))
            yield position, records["f0"][:good].astype(np.int64), t_us[:good]
            if good < len(records):
                raise FormatError(f"damaged at byte {position + (good - 1) * 8}: its times leap about")

    def _read_events(self) -> Iterator[Events]:
        width, height = self._size
        for position, address, t_us in self._read_records():
            self._progress = position / self._file_bytes
            is_event = address & _NOT_EVENT == 0
            address = address[is_event]
            x, y = width - 1 - (address >> 12 & 0x3FF), height - 1 - (address >> 22)
            yield make_events(t_us[is_event], x & OFF_SENSOR, y & OFF_SENSOR, address >> 11 & 1)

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


def _find(pattern: str, header: str, default: str) -> str:
    match = re.search(pattern, header)
    return match[1] if match else default
