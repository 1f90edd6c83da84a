"""The `.bin` files of N-MNIST and N-Caltech101: no header, and five bytes an event."""

from collections.abc import Iterator

import numpy as np

from ..packets import Events, make_events
from .errors import FormatError
from .file_source import count_leading
from .word_stream import WordSource

_OVERFLOW_ROW, _OVERFLOW_US = 240, 1 << 13
"""A record in this row is no event: it moves the later times on."""
_MAX_FALL_US = 100_000


class NmnistSource(WordSource):
    """Events on N-MNIST's 34x34 pixels or, if they do not fit those, on N-Caltech101's 240x180."""

    format = "nmnist"

    def _open(self) -> None:
        self._usual_sizes = [(34, 34), (240, 180)]

    def _read_events(self) -> Iterator[Events]:
        overflows, latest_us = 0, 0
        for position, records in self._read_words(0, "u1,u1,u1,>u2"):
            self._progress = position / self._file_bytes
            t_us = (records["f2"] & 0x7F).astype(np.int64) << 16 | records["f3"]
            indices = np.arange(len(records))
            if (is_overflow := records["f1"] == _OVERFLOW_ROW).any() or overflows:
                t_us += (overflows + is_overflow.cumsum()) * _OVERFLOW_US
                overflows += int(is_overflow.sum())
                records, t_us, indices = records[~is_overflow], t_us[~is_overflow], indices[~is_overflow]
            good = count_leading(np.diff(t_us, prepend=latest_us) > -_MAX_FALL_US)
            yield make_events(t_us, records["f0"], records["f1"], records["f2"] >> 7)[:good]
            if good < len(records):
                raise FormatError(
                    f"damaged at byte {position + indices[good] * records.itemsize}: its time falls"
                )
            latest_us = int(t_us[-1]) if good else latest_us
