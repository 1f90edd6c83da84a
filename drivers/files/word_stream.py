"""What RAW, DAT and AEDAT 2.0 share: a header of text lines, then words of one size with no checksum."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiled import kernel
from .errors import FormatError
from .file_source import FileSource
from .limits import MAX_HEADER_BYTES

_SECTOR_BYTES = 512


class WordSource(FileSource):
    """Adds readers of the header and of the words, which notice a cut or a blank sector."""

    def _read_header_lines(self, prefix: bytes, last: bytes) -> tuple[list[str], int]:
        """The text of the leading lines that start with `prefix`, and where the data starts."""
        lines, position = [], 0
        while (line := self._file.readline(MAX_HEADER_BYTES)).startswith(prefix):
            if b"\0" in line[:4]:  # a first word that happens to start like a comment
                break
            if (position := position + len(line)) >= MAX_HEADER_BYTES:
                raise FormatError(f"its header is over the limit of {MAX_HEADER_BYTES >> 20} MiB")
            if not line.endswith(b"\n"):
                raise FormatError(f"cut inside its header, at byte {position}")
            lines.append(line[len(prefix) :].decode(errors="replace").strip())
            if line.rstrip() == last:
                break
        return lines, position

    def _read_words(self, position: int, dtype: str) -> Iterator[tuple[int, NDArray[Any]]]:
        """Yield the rest of the file as whole words, each chunk with its position.

        All zeros and all ones are valid words, but a sector of them is what a failing disk or card leaves.
        """
        word_bytes = np.dtype(dtype).itemsize
        step = max(self._chunk_bytes // word_bytes, 1) * word_bytes
        while data := self._read_at(position, step + _SECTOR_BYTES):
            blank = _find_blank_sector(data)
            count = min(len(data), step, step if blank < 0 else blank + word_bytes - 1) // word_bytes
            if not count:
                problem = "cut inside a word" if blank < 0 else "damaged: a blank stretch starts"
                raise FormatError(f"{problem} at byte {position}")
            yield position, np.frombuffer(data, dtype, count)
            position += count * word_bytes


def _find_blank_sector(data: bytes) -> int:
    if not _may_be_blank(np.frombuffer(data, np.int64, len(data) // 8)):
        return -1
    starts = [data.find(fill * _SECTOR_BYTES) for fill in (b"\0", b"\xff")]
    return min((start for start in starts if start >= 0), default=-1)


@kernel
def _may_be_blank(words: NDArray[np.int64]) -> bool:
    """Looks at two words of every sector."""
    found = False
    for index in range(0, len(words), _SECTOR_BYTES // 16):
        found |= -1 <= words[index] <= 0
    return found
