"""Prophesee DAT: a text header, a type and a size, then a time and an address for each event."""

from collections.abc import Iterator

from ..packets import Events, make_events
from .clock_wraps import ClockUnwrapper
from .errors import FormatError, NoEventsError
from .file_source import count_leading
from .word_stream import WordSource

_PIXEL_EVENT_TYPES = (0, 12)


class DatSource(WordSource):
    """Pixel events of version 2. Their 32-bit times run on across an overflow."""

    format = "dat"
    _library_errors = (ValueError,)

    def _open(self) -> tuple[int, int] | None:
        lines, position = self._read_header_lines(b"% ", b"% end")
        fields = {key.lower(): value for key, _, value in (line.partition(" ") for line in lines)}
        if position + 2 > self._file_bytes:
            raise FormatError(f"cut inside its header, at byte {self._file_bytes}")
        event_type, event_bytes = self._read_at(position, 2)
        if event_type not in _PIXEL_EVENT_TYPES or event_bytes != 8:
            raise NoEventsError(
                f"it holds DAT records of type {event_type}, not pixel events; open the _cd or _td file"
            )
        if int(fields.get("version", 2)) < 2:
            raise FormatError("it is a version 1 DAT file, whose addresses evlive does not read")
        self._data_start = position + 2
        return (int(fields["width"]), int(fields["height"])) if {"width", "height"} <= fields.keys() else None

    def _read_events(self) -> Iterator[Events]:
        unwrap = ClockUnwrapper()
        for position, records in self._read_words(self._data_start, "<u4,<u4"):
            self._progress = position / self._file_bytes
            address = records["f1"]
            good = count_leading(address >> 29 == 0)
            events = make_events(
                unwrap(records["f0"]), address & 0x3FFF, address >> 14 & 0x3FFF, address >> 28
            )
            yield events[:good]
            if good < len(records):
                raise FormatError(
                    f"damaged at byte {position + good * records.itemsize}: this is not an event"
                )
