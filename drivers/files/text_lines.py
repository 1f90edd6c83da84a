"""Splits single lines of text into cells, and finds a table's column names among the lines above it."""

import csv
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

FindPlaces: TypeAlias = Callable[[Sequence[str]], Sequence[int] | None]
"""Takes names, and gives the places of the wanted columns if they are all there."""

_SPACES, _MIXED = " \t", " \t,;"
_SEPARATORS = ("\t", ";", "|", ",", _SPACES, _MIXED)
_COMMENT = re.compile(r"\s*(%|//|#(?!N/A|[A-Z/0]+[!?]))")  # but not a spreadsheet's #N/A or #REF!
_NUMBER = re.compile(
    r"[-+\u2212]?((\d+([.,]\d*)?|[.,]\d+)(e[-+]?\d+)?|nan|inf|ovf)|true|false", re.IGNORECASE
)
_WORDS = {"true": "1", "false": "0", "ovf": "nan", "-ovf": "nan"}  # an Arduino prints `ovf`
_NAME_WITH_UNIT = re.compile(r"(?:[^\s,;(\[]|\([^()]*\)|\[[^][]*])+")


@dataclass(frozen=True)
class LineFormat:
    """How a table's lines are split."""

    separator: str
    """One character, or several, of which any run separates."""

    @classmethod
    def of_row(cls, line: str) -> "LineFormat | None":
        """The format in which this line is a row of at least four numbers, if there is one."""
        for candidate in map(cls, _SEPARATORS):
            count = candidate.count_numbers(line)
            is_plain = count == len(candidate.split(line)) and '"' not in line  # as "1,000" is not
            if count >= 4 and (is_plain or candidate.separator != _MIXED):
                return candidate
        return None

    def split(self, line: str) -> list[str]:
        """A line's cells, without their quotes and surrounding spaces."""
        if len(self.separator) > 1:
            return [cell.strip("\"'") for cell in re.findall(f"[^{self.separator}]+", line)]
        printable = line.replace("\0", "\ufffd").replace("\r", " ")  # `csv` refuses these
        cells = next(csv.reader([printable], delimiter=self.separator, skipinitialspace=True), [])
        return [cell.strip().strip("'") for cell in cells]

    def count_numbers(self, line: str) -> int:
        """How many cells are numbers. A comment has none, and neither has a header of 0, 1, 2 and so on."""
        numbers = list(filter(is_number, self.split(line)))
        is_numbered_header = numbers == [str(place) for place in range(len(numbers))]  # as pandas writes
        return 0 if is_comment(line) or is_numbered_header else len(numbers)

    def find_names(self, lines: Sequence[str], count: int, find: FindPlaces) -> tuple[list[str], int | None]:
        """The names of `count` columns, and the index of the last of `lines` in which `find` succeeds.

        A row of units under that line joins the names. With no such line, the names are the last line's.
        """
        for index in reversed(range(len(lines))):
            if find(names := self.split_header(lines[index], count, find)):
                below = lines[index + 1] if index + 1 < len(lines) else ""
                if len(units := self.split(below)) == len(names) and not any(map(is_number, units)):
                    names = [f"{name} ({unit})" for name, unit in zip(names, units, strict=True)]
                return names + [""] * (count - len(names)), index
        names = self.split_header(lines[-1], count, find) if lines else []
        return names if len(names) == count and not any(map(is_number, names)) else [""] * count, None

    def split_header(self, line: str, count: int, find: FindPlaces) -> list[str]:
        """The names in a line that may head `count` columns, even if it is a comment or a sentence."""
        line, comment_signs = re.subn(r"^[\s\ufeff]*(#|%|//)+\s*([\w -]+:\s*)*", "", line)
        line = re.sub(r"(?<![\s,;|]) +(?=[(\[])", "", line.lstrip("\ufeff"))  # a unit stays with its name
        names = self.split(line) if len(self.separator) == 1 else []
        if len(names) < min(count, 4) or any(name.count("(") != name.count(")") for name in names):
            names = split_names(line)
        if comment_signs and len(names) > count:  # a sentence, such as `the order is t x y p`
            places = sorted(find(names) or ())
            if count == 4:
                return [names[place] for place in places]
            return names if places and places[-1] < count else []
        return names


def split_names(text: str) -> list[str]:
    """Names with spaces, commas or semicolons between, each with any unit in brackets."""
    return [
        name.strip("\"'") for name in _NAME_WITH_UNIT.findall(re.sub(r"(?<![\s,])[\s,]+(?=[(\[])", "", text))
    ]


def is_comment(line: str) -> bool:
    """Whether a line starts with `#`, `%` or `//`."""
    return bool(_COMMENT.match(line))


def is_blank(line: str) -> bool:
    """Whether a line is a comment, or holds only separators."""
    return is_comment(line) or not line.strip(' \t,;|"\x1a\ufeff')


def is_number(cell: str) -> bool:
    """Whether a cell is a number, with a decimal point or comma, or is `true` or `false`."""
    return bool(_NUMBER.fullmatch(cell))


def parse_number(cell: str) -> float:
    """The value of a cell. One that is no number raises `ValueError`."""
    return float(_WORDS.get(cell.lower(), cell).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
