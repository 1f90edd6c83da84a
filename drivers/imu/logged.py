"""Joins a gyro's log file to a recording."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import SettingsError, SourceError
from ..files.errors import FormatError
from ..files.gyro_log import read_gyro_log
from ..files.text_table import LineError
from ..packets import ImuSamples, Packet
from ..settings import SourceSettings
from ..source import Source, SourceWrapper

logger = logging.getLogger(__name__)

_LEAD_US = 100_000
_SAME_CLOCK_SLACK_US = 10_000_000
_UNIX_TIME_US = 10**15  # 2001; no device has been on for that long


class LoggedGyro(SourceWrapper):
    """A log that covers the recording's start, or shares Unix time, is on its clock. Others start with it."""

    def __init__(self, source: Source, path: Path, settings: SourceSettings) -> None:
        super().__init__(source)
        self._path, self._offset_us = path, settings.imu_offset_us or 0
        self._samples = _read_log(path, settings)

    def __iter__(self) -> Iterator[Packet]:
        samples, times_us, sent = self._samples.copy(), None, 0
        for packet in self._source:
            start = sent
            if len(packet.events):
                if times_us is None:
                    times_us = self._align(samples, int(packet.events["t"][0]))
                # The median is a time that one wild event cannot move far ahead.
                last_us = int(np.median(packet.events["t"][-5:]))
                sent = max(sent, int(times_us.searchsorted(last_us + _LEAD_US)))
            yield replace(packet, imu=samples[start:sent])

    def _align(self, samples: ImuSamples, first_event_us: int) -> NDArray[np.int64]:
        """Move the samples onto the events' clock, and return their times as they will be once offset."""
        times_us: NDArray[np.int64] = samples["t"]
        covers_start = times_us[0] - _SAME_CLOCK_SLACK_US <= first_event_us - self._offset_us <= times_us[-1]
        if not covers_start and min(times_us[0], first_event_us) < _UNIX_TIME_US:
            logger.warning("%s has its own clock; taking it to start with the events", self._path)
            times_us += first_event_us - times_us[0]
        return times_us + self._offset_us


def _read_log(path: Path, settings: SourceSettings) -> ImuSamples:
    if path.exists() and not path.is_file():
        raise SettingsError(f"{path} is not a file; a pipe or serial port can only join a live camera")
    try:
        return read_gyro_log(path, settings.imu_columns, settings.imu_gyro_unit)
    except OSError as error:
        raise SourceError(f"cannot read the IMU log {path}: {error.strerror}") from error
    except FormatError as error:
        raise (SourceError if isinstance(error, LineError) else SettingsError)(f"{path}: {error}") from error
