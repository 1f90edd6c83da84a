"""Events as lines of text: CSV and its relatives, with or without a header, plain or compressed."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

import numpy as np

from .columns import find_roles
from .errors import FormatError, NoEventsError
from .formats import HEAD_BYTES, TEXT
from .gyro_log import find_gyro
from .layouts import Marks
from .sizes import Size
from .tables import Rows, TableSource
from .text_lines import split_names
from .text_table import TextPath, TextTable
from .time_units import remarked_time_unit

_SIZE_LINE = re.compile(
    r"\W*(\d{2,4})[\s,;x]+(\d{2,4})\W*"
    r"|.*\b(?:geometry|resolution)\W+(\d+)\W*[x,]\W*(\d+)\W*"
    r"|.*\bwidth\W+(\d+)\W+height\W+(\d+)\W*",
    re.IGNORECASE,
)
_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNPACKING_ERRORS = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError)
_MAX_MEMBERS_TRIED = 50


class TextSource(TableSource):
    """A table with one event on each line."""

    format = "text"
    _library_errors = _UNPACKING_ERRORS

    def _open(self) -> Size | None:
        file, self._table = self._open_table()
        table, self._places = self._table, []
        if find_gyro(table.names) and not find_roles(table.names) and not self._settings.columns:
            raise NoEventsError("it is a gyro's log; give it as --imu, beside a recording")
        marks = Marks(self.format, file.name, "", "\n".join(table.preamble))
        self._settle_columns(table.names, table.numeric, marks, file)
        first_time = "".join(table.first_cells[self._places[0] :][:1])
        if re.fullmatch(r"\d[.,]\d{1,5}E\+\d\d", first_time):
            raise FormatError(
                f"a spreadsheet has rounded its times, as in {first_time}; use the original file"
            )
        self._settle_time_unit(remarked_time_unit(marks.contents))
        return self._stated_size() or self._layout_size()

    def _open_table(self) -> tuple[TextPath, TextTable]:
        path = Path(self.name)
        try:
            return path, self._table_in(lambda: path.open("rb"))
        except NoEventsError as error:
            header = self._read_at(0, HEAD_BYTES).decode("utf-8-sig", "replace").partition("\n")[0]
            if find_roles(split_names(header)):  # a recording after all, and one at fault
                raise FormatError(error) from error
            raise

    def _table_in(self, open_bytes: Callable[[], IO[bytes]], unpacked_bytes: int | None = None) -> TextTable:
        return TextTable(open_bytes, _find_events_or_gyro, "an event", self._chunk_bytes, unpacked_bytes)

    def _stated_size(self) -> Size | None:
        """Two bare numbers may be no size at all: the events tell."""
        x, y = self._sample[1:3]
        for number, line in enumerate(self._table.preamble, 1):
            if match := _SIZE_LINE.fullmatch(line[:200]):
                first, second = map(int, filter(None, match.groups()))
                width, height = self._orient_size((first, second))
                if ((x < width) & (y < height)).mean() > 0.5:
                    self._note("size", f"line {number}")
                    return width, height
        return None

    def _read_columns(self, places: Sequence[int]) -> Iterator[Rows]:
        ends_in_time = self._places[:1] == [places[0]] == [len(self._table.first_cells) - 1]
        last_times = np.empty(0)
        for rows in self._table.read(
            places, pixels=places[1:3] if places[:4] == self._places else (), ragged=True
        ):
            self._progress = self._table.progress
            last_times = np.append(last_times, rows.values[0, -2:])[-2:]
            # A time that has lost digits is still a number, but it falls, and no line end follows it.
            if ends_in_time and rows.is_unfinished and last_times[-1] < last_times[0]:
                yield Rows(list(rows.values[:, :-1]), rows.error)
                raise rows.error(-1, "is cut or is not an event")
            yield Rows(list(rows.values), rows.error)


class CompressedTextSource(TextSource):
    """gzip, bzip2 or xz."""

    def _open_table(self) -> tuple[TextPath, TextTable]:
        head = self._read_at(0, 8)
        unpack = next(unpack for magic, unpack in _UNPACKERS.items() if head.startswith(magic))
        open_bytes, is_text = partial(unpack, self.name, "rb"), False
        with suppress(OSError, *_UNPACKING_ERRORS):
            is_text = _is_text(open_bytes)
        if not is_text:
            raise NoEventsError("it is compressed, and is cut or holds no text; unpack it first")
        return Path(self.name), self._table_in(open_bytes)


class ZippedTextSource(TextSource):
    """A zip archive with a text of events, and perhaps the files that belong beside it."""

    def _open_table(self) -> tuple[TextPath, TextTable]:
        archive = self._resources.enter_context(zipfile.ZipFile(self._file))
        if "[Content_Types].xml" in archive.namelist() or "mimetype" in archive.namelist():
            raise NoEventsError("it is a spreadsheet or a document; save it as CSV")
        members = [
            each for each in archive.infolist() if not re.search(r"/$|(^|/)\.|\.(png|jpe?g)$", each.filename)
        ]
        members = [each for each in members if each.filename == self._settings.stream] or members
        tables = {}
        for member in members[:_MAX_MEMBERS_TRIED]:
            open_bytes = partial(archive.open, member)
            if _is_text(open_bytes):
                with suppress(*[NoEventsError] * (len(members) > 1)):
                    tables[member.filename] = self._table_in(open_bytes, member.file_size)
        likely = {
            name: each
            for name, each in tables.items()
            if len(each.numeric) <= 5 and not find_gyro(each.names)
        }
        if not (tables := likely or tables):
            raise NoEventsError("it is a zip archive with no text of events; unpack it first")
        name = self._choose_among({name: table.names for name, table in tables.items()})
        self._note("stream", name)
        return zipfile.Path(archive, name), tables[name]


def _find_events_or_gyro(names: Sequence[str]) -> list[int] | None:
    return find_roles(names) or find_gyro(names)


def _is_text(open_bytes: Callable[[], IO[bytes]]) -> bool:
    with open_bytes() as stream:
        return bool(re.match(TEXT, stream.read(HEAD_BYTES)))
