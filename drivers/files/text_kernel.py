"""Parses plain lines of numbers. It stops at any other line, which is then judged cell by cell in Python."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ..compiled import kernel

Bytes = NDArray[np.uint8]

_OTHER, _SEPARATOR, _PADDING, _LINE_END = range(4)
_ZERO, _POINT, _COMMA, _MINUS, _PLUS, _E, _QUOTE, _NEWLINE, _HASH, _PERCENT, _SLASH = b'0.,-+e"\n#%/'
_A, _Z = b"az"
_LOWER_CASE = 0x20
_TRUE, _FALSE = (int.from_bytes(word, "big") for word in (b"true", b"false"))
_POWERS = 10 ** np.arange(19)
_FLOAT_POWERS = 10.0 ** np.arange(64)
_ONE = np.uint64(1)  # unsigned indices spare a test for each byte
_REFUSED = np.uint64(0)
_signed = cast(Callable[[Any], int], np.int64)


def byte_kinds(separator: str) -> Bytes:
    """What each byte is to `parse_lines`."""
    kinds = np.full(256, _OTHER, np.uint8)
    kinds[list(b" \t'")], kinds[list(separator.encode())], kinds[_NEWLINE] = _PADDING, _SEPARATOR, _LINE_END
    return kinds


@kernel
def _is_digit(byte: int) -> bool:
    return (byte >= _ZERO) & (byte <= _ZERO + 9)


@kernel
def _scale(digits: int, exponent: int) -> float:
    if exponent >= 0:
        return float(digits * _FLOAT_POWERS[exponent])
    if digits < 1 << 53 or exponent < -18:
        return float(digits / _FLOAT_POWERS[-exponent])
    # Rounding the digits first could move a Unix time by a microsecond.
    return float(digits // _POWERS[-exponent] + digits % _POWERS[-exponent] / _FLOAT_POWERS[-exponent])


@kernel
def parse_lines(
    text: Bytes,
    start: int,
    line: int,
    row: int,
    kinds: Bytes,
    in_runs: bool,
    slots: NDArray[np.int64],
    fewest_cells: int,
    values: NDArray[np.float64],
    lines: NDArray[np.int64],
) -> tuple[int, int, int]:
    """Parse from byte `start` of a text that ends in a newline. Return the next `start`, `line` and `row`.

    Cell n goes to `values[slots[n], row]`, or nowhere if that slot is negative, and the line's number to
    `lines[row]`. `in_runs`: a run of separators counts as one.
    """
    comma_is_point = kinds[_COMMA] == _OTHER

    # These two are closures, as handing `text` to a function counts references to it and doubles the time.
    def parse_number(at: np.uint64) -> tuple[float, np.uint64]:
        """The number and where it ends, which is `_REFUSED` for anything but a plain one."""
        sign = -1.0 if text[at] == _MINUS else 1.0
        at += np.uint64((text[at] == _MINUS) | (text[at] == _PLUS))
        first, digits, exponent = at, _signed(0), _signed(0)
        while _is_digit(text[at]):
            digits, at = digits * 10 + _signed(text[at]) - _ZERO, at + _ONE
        length = _signed(at - first)
        if length > 19 or (length == 19 and text[first] > _ZERO + 8):
            return 0.0, _REFUSED
        if text[at] == _POINT or (text[at] == _COMMA and comma_is_point):
            may_mark_thousands = text[at] == _COMMA and 1 <= digits <= 9
            at += _ONE
            while _is_digit(text[at]):
                if digits < 10**17:
                    digits, exponent = digits * 10 + _signed(text[at]) - _ZERO, exponent - 1
                length, at = length + 1, at + _ONE
            if may_mark_thousands and exponent == -3:
                return 0.0, _REFUSED
        if not length:
            return 0.0, _REFUSED
        if text[at] | _LOWER_CASE == _E:
            direction = -1 if text[at + _ONE] == _MINUS else 1
            at += _ONE + np.uint64(direction < 0 or text[at + _ONE] == _PLUS)
            if not _is_digit(text[at]):
                return 0.0, _REFUSED
            power = _signed(0)
            while _is_digit(text[at]) and power < 1000:
                power, at = power * 10 + _signed(text[at]) - _ZERO, at + _ONE
            exponent += direction * power
        if abs(exponent) >= len(_FLOAT_POWERS):
            return 0.0, _REFUSED
        return sign * _scale(digits, exponent), at

    def parse_word(at: np.uint64) -> tuple[float, np.uint64]:
        """As `parse_number`, for `true` and `false` in any case."""
        letters = _signed(0)
        while _A <= text[at] | _LOWER_CASE <= _Z and letters < 1 << 40:
            letters, at = letters << 8 | text[at] | _LOWER_CASE, at + _ONE
        return 1.0 if letters == _TRUE else 0.0, at if letters in (_TRUE, _FALSE) else _REFUSED

    at = np.uint64(start)
    while start < len(text):
        cell = 0
        while kinds[text[at]] != _LINE_END or (cell and not in_runs):
            while kinds[text[at]] == _PADDING or (in_runs and kinds[text[at]] == _SEPARATOR):
                at += _ONE
            if in_runs and kinds[text[at]] == _LINE_END:
                break
            is_quoted = text[at] == _QUOTE
            at += np.uint64(is_quoted)
            if cell < len(slots) and slots[cell] >= 0:
                value, at = parse_word(at) if text[at] > _ZERO + 9 else parse_number(at)
                if at == _REFUSED:
                    return start, line, row
                values[slots[cell], row] = value
            elif cell < len(slots):
                if not cell and (text[at] == _HASH or text[at] == _PERCENT or text[at] == _SLASH):
                    return start, line, row
                while (
                    text[at] != _QUOTE
                    and text[at] != _NEWLINE
                    and (is_quoted or kinds[text[at]] != _SEPARATOR)
                ):
                    at += _ONE
            if is_quoted:
                if text[at] != _QUOTE:
                    return start, line, row
                at += _ONE
            while kinds[text[at]] == _PADDING:
                at += _ONE
            cell += 1
            if kinds[text[at]] == _LINE_END:
                break
            if kinds[text[at]] != _SEPARATOR:
                return start, line, row
            at += _ONE
        if 0 < cell < fewest_cells:
            return start, line, row
        lines[row] = line
        at += _ONE
        start, line, row = _signed(at), line + 1, row + (cell > 0)
    return start, line, row
