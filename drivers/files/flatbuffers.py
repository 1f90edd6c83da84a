"""Reads the little of FlatBuffers that AEDAT4 needs. An offset out of range raises `struct.error`."""

import struct
from collections.abc import Iterator
from typing import Any


class Table:
    """A table whose fields are found by their number in the schema."""

    def __init__(self, data: memoryview, pointer: int = 0) -> None:
        """Follow the offset stored at `pointer`; the root's is at the start of the buffer."""
        self._data = data
        self._position = pointer + self._read("<I", pointer)
        vtable = self._position - self._read("<i", self._position)
        fields = min(max(self._read("<H", vtable) // 2 - 2, 0), 16)
        self._offsets = struct.unpack_from(f"<{fields}H", data, vtable + 4)

    def scalar(self, field: int, layout: str, default: float = 0) -> Any:
        position = self._find(field)
        return self._read(layout, position) if position else default

    def vector(self, field: int, item_bytes: int) -> memoryview:
        start, count = self._vector(field, item_bytes)
        return self._data[start : start + count * item_bytes]

    def tables(self, field: int) -> Iterator["Table"]:
        start, count = self._vector(field, 4)
        return (Table(self._data, start + 4 * index) for index in range(count))

    def _vector(self, field: int, item_bytes: int) -> tuple[int, int]:
        if not (pointer := self._find(field)):
            return 0, 0
        start = pointer + self._read("<I", pointer) + 4
        count = self._read("<I", start - 4)
        if start + count * item_bytes > len(self._data):
            raise struct.error("a vector runs past the end of its buffer")
        return start, count

    def _find(self, field: int) -> int:
        offset = self._offsets[field] if field < len(self._offsets) else 0
        return self._position + offset if offset else 0

    def _read(self, layout: str, position: int) -> Any:
        if position < 0:
            raise struct.error("an offset points before the start of its buffer")
        return struct.unpack_from(layout, self._data, position)[0]
