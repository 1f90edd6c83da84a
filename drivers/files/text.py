"""Events as lines of text: CSV and its relatives, with or without a header."""

import csv
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..packets import Events
from .columns import SAMPLE_ROWS, Column, choose_columns, find_roles, infer_columns
from .recording import FormatError, Recording
from .table_events import events_from_columns
from .time_units import choose_time_unit

_MAX_LINE_CHARS = 1 << 16
_MAX_PREAMBLE_LINES = 1000
_SEPARATORS = ("\t", ";", "|", ",", None)  # None is any run of spaces
_COMMENT = re.compile(r"[^\S\n]*(%|//|#(?!N/A|[A-Z/0]+[!?]))")  # but not a spreadsheet's #N/A or #REF!
_COMMENT_LINE = re.compile(f"\n{_COMMENT.pattern}.*")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|true|false", re.IGNORECASE)
_THOUSANDS_OR_DECIMALS = re.compile(r"\b[1-9],\d{3}\b")
_SIZE_LINE = re.compile(r"\W*(\d{2,4})[\s,;x]+(\d{2,4})\W*|.*\bgeometry\W+(\d+)\W*[x,]\W*(\d+)\W*")


class TextRecording(Recording):
    """Plain lines go through NumPy's parser. A chunk that it refuses is read cell by cell."""

    format = "text"
    _library_errors = (csv.Error,)

    def _open(self) -> tuple[int, int] | None:
        preamble, cells = self._find_first_row()
        self._first_line = len(preamble) + 1
        headers = [self._split_header(line, len(cells)) for line in reversed(preamble)]
        nearest = headers[0] if headers and len(headers[0]) == len(cells) else [""] * len(cells)
        self._names = next((names for names in headers if find_roles(names)), nearest)
        self._cell_count = len(cells)
        places = choose_columns(self._names, len(cells), self._settings)
        self._places = places or [place for place, cell in enumerate(cells) if cell]
        sample = self._read_sample()
        if not places:
            order = infer_columns(list(sample.T), [self._names[place] for place in self._places], self.name)
            self._places, sample = [self._places[place] for place in order], sample[:, order]
        time_place = self._places[0]
        if re.fullmatch(r"\d[.,]\d{1,5}E\+\d\d", cells[time_place]):
            raise FormatError(
                f"a spreadsheet has rounded its times, as in {cells[time_place]}; use the original file"
            )
        time_name = self._names[time_place] if time_place < len(self._names) else ""
        self._unit = self._settings.time_unit or choose_time_unit(
            time_name, sample[:, 0], self._read_times(), states_size=False
        )
        return _stated_size(preamble, sample[:, 1:3])

    def _find_first_row(self) -> tuple[list[str], list[str]]:
        """Settle the separator. Return the lines above the first row of numbers, and that row's cells."""
        preamble: list[str] = []
        lines = chain.from_iterable(text.split("\n") for _, text in self._read_lines(1))
        for line in islice(lines, _MAX_PREAMBLE_LINES):
            for self._separator in _SEPARATORS:
                if self._count_numbers(line) >= 4:
                    self._check_preamble(preamble, len(self._split(line)))
                    return preamble, self._split(line)
            preamble.append(line)
        problem = "no line near its start has plain numbers for t, x, y and p"
        for number, line in enumerate(preamble[:20], 1):
            if len(re.findall(r"\d+", line)) >= 3 and not _is_comment(line):
                raise FormatError(f"it is text, but {problem}; line {number} is {line[:60]!r}")
        raise FormatError(f"it is text in an unknown format or with no events: {problem}")

    def _check_preamble(self, preamble: list[str], cell_count: int) -> None:
        """A first row with a bad cell must not pass for a title."""
        for number, line in enumerate(preamble, 1):
            if self._count_numbers(line) >= 3 and len(self._split(line)) == cell_count:
                raise _bad_line(number, line)

    def _count_numbers(self, line: str) -> int:
        numbers = [cell for cell in self._split(line) if _NUMBER.fullmatch(cell)]
        is_numbered_header = numbers == [str(place) for place in range(len(numbers))]  # as pandas writes
        return 0 if _is_comment(line) or is_numbered_header else len(numbers)

    def _split(self, line: str) -> list[str]:
        if self._separator is None:
            return [cell.strip("\"'") for cell in line.split()]
        cells = next(csv.reader([line.rstrip("\n")], delimiter=self._separator, skipinitialspace=True), [])
        return [cell.strip().strip("'") for cell in cells]

    def _split_header(self, line: str, count: int) -> list[str]:
        line, is_comment = re.subn(r"^\s*(#|%|//)+\s*([\w ]+:)?", "", line)
        line = re.sub(r"\s+(?=[(\[])", "", line)  # a unit stays with its name
        names = self._split(line)
        names = names if len(names) >= min(count, 4) else re.split(r"[\s,;]+", line.strip())
        if is_comment and len(names) > count == 4:  # a sentence, such as `the order is t x y p`
            return [names[place] for place in sorted(find_roles(names) or ())]
        return names

    def _read_lines(self, first_line: int) -> Iterator[tuple[int, str]]:
        """Yield chunks of whole lines, without the last line end, each with the number of its first."""
        with Path(self.name).open(encoding="utf-8-sig", errors="replace") as file:
            for _ in range(first_line - 1):
                file.readline()
            # NumPy's parser holds the GIL, so it gets little at a time.
            while text := file.read(max(self._chunk_bytes // 8, 1)):
                rest = file.readline(_MAX_LINE_CHARS)
                text = (text + rest).removesuffix("\n")
                last_line = first_line + text.count("\n")
                if len(rest) == _MAX_LINE_CHARS:
                    yield first_line, text.rpartition("\n")[0]
                    raise FormatError(f"line {last_line} is over the limit of {_MAX_LINE_CHARS} characters")
                self._progress = os.lseek(file.fileno(), 0, os.SEEK_CUR) / self._file_bytes
                yield first_line, text
                first_line = last_line + 1

    def _read_rows(self) -> Iterator[tuple[int, str, Column]]:
        for first_line, text in self._read_lines(self._first_line):
            if (rows := self._parse_plain(text)) is not None:
                yield first_line, text, rows
                continue
            good: list[list[float]] = []
            for number, line in enumerate(text.split("\n"), first_line):
                try:
                    good += self._parse_cells(line)
                except (ValueError, IndexError):
                    yield first_line, text, np.reshape(good, (-1, len(self._places)))
                    raise _bad_line(number, line) from None
            yield first_line, text, np.reshape(good, (-1, len(self._places)))

    def _read_times(self) -> Iterator[Column]:
        with suppress(FormatError):  # reported when the events get there
            for _, _, rows in self._read_rows():
                yield rows[:, 0]

    def _parse_plain(self, text: str) -> Column | None:
        if any(sign in text for sign in "#%/"):
            text = _COMMENT_LINE.sub("", f"\n{text}")
        if "e" in (text := text.lower()):
            text = text.replace("true", "1").replace("false", "0")
        if self._separator != "," and "," in text and not _THOUSANDS_OR_DECIMALS.search(text):
            text = text.replace(",", ".")
        if not text.strip():
            return None
        try:
            rows: Column = np.loadtxt(
                text.split("\n"),
                usecols=self._places,
                delimiter=self._separator,
                quotechar='"',
                comments=None,
                ndmin=2,
            )
        except ValueError:
            return None
        cells = text.count(self._separator) + len(rows) if self._separator else len(text.split())
        return rows if cells == len(rows) * self._cell_count else None

    def _parse_cells(self, line: str) -> list[list[float]]:
        """One row, or none for a line that is not meant as one."""
        if self._is_filler(line):
            return []
        cells = self._split(line.partition("#")[0])
        if any(cells[max(self._cell_count, len(self._names)) :]):
            raise ValueError("more cells than the first row has")
        if any(_THOUSANDS_OR_DECIMALS.fullmatch(cells[place]) for place in self._places[1:3]):
            raise ValueError("the comma may mark thousands or decimals")
        return [[_parse_number(cells[place]) for place in self._places]]

    def _is_filler(self, line: str) -> bool:
        if _is_comment(line) or not line.strip(' \t,;|"\x1a\ufeff'):
            return True
        if any(map(str.isdigit, line)):
            return False
        return self._split_header(line.lstrip("\ufeff"), self._cell_count) == self._names

    def _read_sample(self) -> Column:
        parts = []
        try:
            for _, _, rows in self._read_rows():
                parts.append(rows)
                if sum(map(len, parts)) >= SAMPLE_ROWS:
                    break
        except FormatError:
            if not sum(map(len, parts)):  # otherwise the good part plays first
                raise
        return np.concatenate(parts)[:SAMPLE_ROWS]

    def _read_events(self) -> Iterator[Events]:
        previous_us = np.empty(0, np.int64)
        for first_line, text, rows in self._read_rows():
            events, last = events_from_columns(list(rows.T), self._unit), text[text.rfind("\n") + 1 :]
            previous_us = np.append(previous_us, events["t"][-2:])[-2:]
            if len(events) == len(rows) > 0 and self._is_cut_in_last_time(last, previous_us):
                yield events[:-1]
                raise _bad_line(first_line + text.count("\n"), last)
            yield events
            if len(events) < len(rows):
                lines = enumerate(text.split("\n"), first_line)
                numbered = [pair for pair in lines if not self._is_filler(pair[1])]
                number, line = numbered[len(events)]
                raise _bad_line(number, line, "has an impossible time, or a polarity other than -1, 0 or 1")

    def _is_cut_in_last_time(self, line: str, last_two_us: Column) -> bool:
        """A time that has lost digits is still a number, but it falls, and no line end follows it."""
        if self._places[0] != self._cell_count - 1 or last_two_us[-1] >= last_two_us[0]:
            return False
        ending = b"\n" + line.encode()
        return self._read_at(max(self._file_bytes - len(ending), 0), len(ending)) == ending


def _stated_size(preamble: list[str], pixels: Column) -> tuple[int, int] | None:
    """Two bare numbers may have the height first, or be no size at all: the events tell."""
    for line in preamble:
        if match := _SIZE_LINE.fullmatch(line[:200]):
            size = int(match[1] or match[3]), int(match[2] or match[4])
            inside = (pixels < size).all(axis=1)
            if not inside.all() and (pixels < size[::-1]).all():
                return size[1], size[0]
            if inside.mean() > 0.5:
                return size
    return None


def _bad_line(number: int, line: str, problem: str = "is cut or is not an event") -> FormatError:
    return FormatError(f"line {number} {problem}: {line[:60]!r}")


def _is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def _parse_number(cell: str) -> float:
    return float({"true": "1", "false": "0"}.get(cell.lower(), cell).replace(",", "."))
