"""A table of numbers in text, as people and programs save it: events or a gyro's log."""

import io
import os
import re
import zipfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice, tee, zip_longest
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import FormatError, NoEventsError
from .text_kernel import byte_kinds, parse_lines
from .text_lines import FindPlaces, LineFormat, is_blank, is_comment, is_number, parse_number

TextPath: TypeAlias = Path | zipfile.Path

MAX_LINE_CHARS = 1 << 16
_MAX_PREAMBLE_LINES = 1000
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9],\d{3}")


@dataclass(frozen=True)
class TextRows:
    """The rows in one piece of text, with the number of each one's line."""

    values: NDArray[np.float64]
    """A row for each wanted column."""
    lines: NDArray[np.int64]
    text: str
    first_line: int

    @property
    def is_unfinished(self) -> bool:
        """Whether the last row ends the file with no line end, so that it may be cut."""
        is_open = len(self.lines) > 0 and not self.text.endswith("\n")
        return is_open and self.lines[-1] == self.first_line + self.text.count("\n")

    def error(self, row: int, problem: str) -> FormatError:
        """An error that names and quotes the line of this row, and says `problem` of it."""
        number = int(self.lines[row])
        return LineError(number, self.text.split("\n")[number - self.first_line], problem)


class LineError(FormatError):
    """One line is at fault. `is_unfinished`: it ends the file, with no line end."""

    def __init__(self, number: int, line: str, problem: str, is_unfinished: bool = False) -> None:
        super().__init__(f"line {number} {problem}: {line[:60]!r}")
        self.is_unfinished = is_unfinished


class TextTable:
    """Finds the separator, the header and the first row, and then reads any columns, any number of times.

    `find` knows the wanted columns by name, and `row_noun` is what a row is called in errors.
    `unpacked_bytes` is the length of a text that is not a file of its own, for `progress`.
    """

    def __init__(
        self,
        open_bytes: Callable[[], IO[bytes]],
        find: FindPlaces,
        row_noun: str,
        chunk_bytes: int,
        unpacked_bytes: int | None = None,
    ) -> None:
        self._open_bytes, self._find, self._problem = open_bytes, find, f"is cut or is not {row_noun}"
        self._chunk_bytes, self._unpacked_bytes = chunk_bytes, unpacked_bytes
        self.progress = 0.0
        self.preamble, self._format, self.first_cells = self._find_first_row()
        self.numeric = [place for place, cell in enumerate(self.first_cells) if is_number(cell)]
        self.names, self._header = self._format.find_names(self.preamble, len(self.first_cells), find)

    def _find_first_row(self) -> tuple[list[str], LineFormat, list[str]]:
        texts = (text.removesuffix("\n") for text in self._read_text(0, 4096))
        lines: Iterator[str] = islice(
            chain.from_iterable(text.split("\n") for text in texts), _MAX_PREAMBLE_LINES
        )
        preamble: list[str] = []
        try:
            while (line := next(lines, None)) is not None:
                if line_format := LineFormat.of_row(line):
                    cells = line_format.split(line)
                    lines, ahead = tee(lines)
                    if all(map(is_number, filter(None, cells))) or _is_like_next(cells, line_format, ahead):
                        return preamble, line_format, cells
                preamble.append(line)
        except _LongLineError as error:
            raise NoEventsError(f"line {len(preamble) + 1} {error}") from error
        problem = "no line near its start has four plain numbers"
        for number, line in enumerate(preamble[:20], 1):
            if len(re.findall(r"\d+", line)) >= 3 and not is_comment(line):
                raise NoEventsError(f"it is text, but {problem}; line {number} is {line[:60]!r}")
        raise NoEventsError(f"it is text in an unknown format or with no rows: {problem}")

    def _check_preamble(self) -> None:
        """A first row with a bad cell must not pass for a title."""
        header = self._header
        for index, line in enumerate(self.preamble):
            cells, numbers = self._format.split(line), self._format.count_numbers(line)
            is_row_long = len(cells) == len(self.first_cells)
            starts_with_number = numbers > 0 and is_number(cells[0])
            if header is not None and index > header:
                may_be_size = numbers == len(cells) == 2 and is_comment(self.preamble[header])
                is_row = (is_row_long and numbers > 0) or (starts_with_number and not may_be_size)
            else:
                is_row = is_row_long and numbers + starts_with_number >= 3
            if is_row:
                raise LineError(index + 1, line, self._problem)

    def _read_text(self, skipped_lines: int, chunk_chars: int) -> Iterator[str]:
        """Yield whole lines. Only the file's last can lack its line end."""
        with self._open_bytes() as stream, io.TextIOWrapper(stream, "utf-8-sig", "replace") as file:
            for _ in range(skipped_lines):
                file.readline()
            while text := file.read(chunk_chars):
                rest = file.readline(MAX_LINE_CHARS)
                if len(rest) == MAX_LINE_CHARS:
                    if whole_lines := text[: text.rfind("\n") + 1]:
                        yield whole_lines
                    raise _LongLineError(f"is over the limit of {MAX_LINE_CHARS} characters")
                if self._unpacked_bytes:
                    self.progress = stream.tell() / self._unpacked_bytes
                elif not isinstance(stream, zipfile.ZipExtFile):
                    descriptor = stream.fileno()
                    self.progress = os.lseek(descriptor, 0, os.SEEK_CUR) / max(
                        os.fstat(descriptor).st_size, 1
                    )
                yield text + rest

    def read(
        self, places: Sequence[int], *, pixels: Sequence[int] = (), ragged: bool = False
    ) -> Iterator[TextRows]:
        """Yield these columns, up to a line that is at fault.

        In the columns `pixels`, `1,024` is refused as ambiguous. `ragged`: a row may stop after the last of
        `places`.
        """
        self._check_preamble()
        fewest_cells = max(places if ragged else [*places, *self.numeric]) + 1
        slots = np.full(max(len(self.names), fewest_cells), -1)
        slots[list(places)] = range(len(places))
        rules = byte_kinds(self._format.separator), len(self._format.separator) > 1, slots, fewest_cells
        line = len(self.preamble) + 1
        try:
            for text in self._read_text(len(self.preamble), self._chunk_bytes):
                data = (text if text.endswith("\n") else f"{text}\n").encode()
                capacity = len(data) // (fewest_cells + len(places)) + 1  # a separator each, and some digits
                values, lines = np.empty((len(places), capacity)), np.empty(capacity, np.int64)
                first_line, start, row, fault = line, 0, 0, None
                while start < len(data) and not fault:
                    start, line, row = parse_lines(
                        np.frombuffer(data, np.uint8), start, line, row, *rules, values, lines
                    )
                    if start < len(data):
                        end = data.index(b"\n", start) + 1
                        odd = data[start : end - 1].decode()
                        try:
                            if cells := self._split_row(odd, fewest_cells, pixels):
                                values[:, row], lines[row] = [parse_number(cells[p]) for p in places], line
                                row += 1
                        except ValueError:
                            fault = LineError(line, odd, self._problem, end == len(data) and text[-1] != "\n")
                        start, line = end, line + 1
                yield TextRows(values[:, :row], lines[:row], text, first_line)
                if fault:
                    raise fault
        except _LongLineError as error:
            raise FormatError(f"line {line} {error}") from error

    def _split_row(self, line: str, fewest_cells: int, pixels: Sequence[int]) -> list[str]:
        """No cells for a line that is not meant as a row, such as the header once more."""
        if is_blank(line) or line.lstrip("\ufeff") in self.preamble:
            return []
        cells = self._format.split(line.lstrip("\ufeff").partition("#")[0])
        if len(cells) < fewest_cells or any(cells[len(self.names) :]):
            raise ValueError("not as many cells as the first row has")
        if any(_THOUSANDS_OR_DECIMALS.fullmatch(cells[place]) for place in pixels):
            raise ValueError("the comma may mark thousands or decimals")
        return cells


def _is_like_next(cells: list[str], line_format: LineFormat, lines: Iterator[str]) -> bool:
    """A title may hold four numbers too, but the next line has its numbers in other places."""
    following = next((line_format.split(line) for line in lines if not is_blank(line)), cells)
    return sum(is_number(a) != is_number(b) for a, b in zip_longest(cells, following, fillvalue="")) <= 1


class _LongLineError(FormatError):
    """Raised by what does not know the line's number."""
