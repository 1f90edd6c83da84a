"""Prophesee RAW: a text header, then the sensor's own words."""

from collections.abc import Iterator

import numpy as np

from ..packets import Events
from .errors import FormatError
from .evt import ENCODINGS, TIME_HIGH, Decoder
from .notes import NOTES_KEY, Notes
from .word_stream import WordSource

# Old headers give only a system_ID, which stands for an encoding and a size.
_SYSTEMS = {
    **dict.fromkeys([21, 23, 25, 28, 29, 33, 34, 35, 41, 151, 153, 161, 162], ("evt2", (640, 480))),
    40: ("evt3", (640, 480)),
    **dict.fromkeys([26, 31, 39], ("evt2", (1280, 720))),
    **dict.fromkeys([30, 46, 48, 49, 50], ("evt3", (1280, 720))),
}
_VERSIONS = {"2.0": "evt2", "2.1": "evt21", "3.0": "evt3"}

# Once glibc has freed a block this large, it keeps the pages of decoded chunks for the next ones. Faulting
# in new pages costs as much as decoding.
np.empty(8 << 20, np.uint8)


class RawSource(WordSource):
    """EVT2, EVT2.1 or EVT3. Events before the first time word are dropped and counted."""

    _library_errors = (ValueError,)

    def _open(self) -> tuple[int, int] | None:
        lines, self._data_start = self._read_header_lines(b"% ", b"% end")
        fields = {key: value.strip() for key, _, value in (line.partition(" ") for line in lines)}
        name, *options = fields.get("format", "").split(";")
        fields |= {key: value for key, _, value in (option.partition("=") for option in options)}
        system_format, system_size = _SYSTEMS.get(int(fields.get("system_ID", 0)), (None, None))

        version = fields.get("evt", "")
        self.format = name.lower() or _VERSIONS.get(version, version) or system_format or "unstated"
        if self.format not in ENCODINGS:
            raise FormatError(
                f"its RAW encoding is {self.format.upper()}; evlive reads EVT2, EVT2.1 and EVT3"
            )
        self._swap_halves = self.format == "evt21" and self._is_legacy(fields.get("endianness"))
        self._notes = Notes.model_validate_json(fields.get(NOTES_KEY, "{}"))
        if not (size := self._stated_size(fields)) and system_size:
            self._note("size", f"its system_ID, {fields['system_ID']}")
        return size or system_size

    def _is_legacy(self, endianness: str | None) -> bool:
        """Whether EVT2.1's halves are swapped. Unstated, the time words tell: their other half is zero."""
        if endianness:
            return endianness == "legacy"
        data = self._read_at(self._data_start, 1 << 16)
        halves = np.frombuffer(data, "<u4", len(data) // 8 * 2).reshape(-1, 2)
        first, second = ((halves >> 28 == TIME_HIGH) & (halves[:, ::-1] == 0)).sum(axis=0)
        return bool(first > second)

    def _stated_size(self, fields: dict[str, str]) -> tuple[int, int] | None:
        sizes = set()
        if "width" in fields and "height" in fields:
            sizes.add((int(fields["width"]), int(fields["height"])))
        if "geometry" in fields:
            width, _, height = fields["geometry"].partition("x")
            sizes.add((int(width), int(height)))
        if len(sizes) > 1 and not (self._settings.width and self._settings.height):
            raise FormatError("its format and geometry lines give different sizes; set --width and --height")
        return min(sizes, default=None)

    def _read_events(self) -> Iterator[Events | int]:
        encoding = ENCODINGS[self.format]
        decoder = Decoder(encoding)
        for position, words in self._read_words(self._data_start, encoding.word_dtype):
            if self._swap_halves:
                words = words << 32 | words >> 32 & 0xFFFFFFFF
            undated = decoder.undated
            events, good_words = decoder.decode(words)
            if self._notes.time_offset_us:
                events["t"] += self._notes.time_offset_us
            self._progress = position / self._file_bytes
            yield decoder.undated - undated
            yield events
            if good_words < len(words):
                position += good_words * words.itemsize
                raise FormatError(f"damaged at byte {position}: these are not {self.format.upper()} words")
        if not decoder.has_time and self._file_bytes > self._data_start:
            raise FormatError(f"no {self.format.upper()} time word follows byte {self._data_start}")
