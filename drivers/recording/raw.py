"""Writes Prophesee RAW in EVT2."""

import numpy as np
from typing_extensions import override

from ..errors import SettingsError
from ..files.evt import EVT2_PERIOD_US, TIME_HIGH
from ..files.notes import NOTES_KEY, Notes
from ..packets import Events, ImuSamples
from ..source import Sensor
from .encoder import Block, Encoder

_MAX_SIDE_PX = 2048
_NOTES_CHARS = 512
_MAX_WORDS_PER_TIME_HIGH = 64


class RawEncoder(Encoder):
    """Times have 34 bits. Larger ones, such as Unix times, are stored from an offset in the header."""

    max_seconds = 4 * 3600.0

    def __init__(self, sensor: Sensor, notes: Notes) -> None:
        if sensor.has_imu:
            raise SettingsError("a .raw file has no place for this source's IMU; record to an .aedat4 file")
        if max(sensor.width, sensor.height) > _MAX_SIDE_PX:
            raise SettingsError(f"a .raw file holds {_MAX_SIDE_PX} pixels a side; record to an .aedat4 file")
        super().__init__(sensor, notes)
        self._has_offset = False

    @override
    def header(self, index_start: int | None = None) -> bytes:
        width, height = self._sensor.width, self._sensor.height
        fields = {
            "evt": "2.0",
            "format": f"EVT2;height={height};width={width}",
            "geometry": f"{width}x{height}",
            NOTES_KEY: self._notes.model_dump_json().ljust(_NOTES_CHARS),
        }
        return "".join([*(f"% {key} {value}\n" for key, value in fields.items()), "% end\n"]).encode()

    @override
    def encode(self, events: Events, imu: ImuSamples, position: int) -> Block:
        if len(events) and not self._has_offset:
            self._has_offset = True
            first_us = int(events["t"][0])
            if not 0 <= first_us < EVT2_PERIOD_US - self.max_seconds * 1e6:
                self._notes = self._notes.model_copy(update={"time_offset_us": first_us - 1_000_000})
        t_us = events["t"] - self._notes.time_offset_us
        fits = (t_us >= 0) & (t_us < EVT2_PERIOD_US)
        t_us, x, y, p = (
            column[fits].astype(np.int64) for column in (t_us, events["x"], events["y"], events["p"])
        )
        needs_time = np.diff(t_us >> 6, prepend=-1) != 0
        needs_time[::_MAX_WORDS_PER_TIME_HIGH] = True
        time_words = TIME_HIGH << 28 | t_us[needs_time] >> 6
        words = np.insert(p << 28 | (t_us & 0x3F) << 22 | x << 11 | y, np.flatnonzero(needs_time), time_words)
        return Block(words.astype("<u4").tobytes(), len(t_us))
