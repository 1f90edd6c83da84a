"""The little of FlatBuffers that AEDAT4 needs. Reading raises `struct.error` for an offset out of range."""

import struct
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..compiled import kernel

_MAX_TABLES = 1 << 20


class Table:
    """A buffer's root table, whose fields are found by their number in the schema."""

    def __init__(self, data: memoryview) -> None:
        self._data = data
        self._position = self._read("<I", 0)
        self._vtable = self._position - self._read("<i", self._position)

    def scalar(self, field: int, layout: str, default: int = 0) -> Any:
        """A field's value, by its `struct` layout, or `default` if it was not written."""
        position = self._find(field)
        return self._read(layout, position) if position else default

    def vector(self, field: int, item_bytes: int) -> memoryview:
        """A view of a vector of structs or bytes. An absent one is empty."""
        start, count = self._vector(field, item_bytes)
        return self._data[start : start + count * item_bytes]

    def tables(self, field: int, dtype: np.dtype[Any]) -> NDArray[Any]:
        """A vector of tables, as records of their leading scalar fields. An absent field is zero."""
        start, count = self._vector(field, 4)
        if count > _MAX_TABLES:
            raise struct.error("too many tables")
        records = np.zeros((count, dtype.itemsize), np.uint8)
        if not _copy_fields(np.frombuffer(self._data, np.uint8), start, _field_spans(dtype), records):
            raise struct.error("a table lies outside its buffer")
        return records.view(dtype).reshape(count)

    def _vector(self, field: int, item_bytes: int) -> tuple[int, int]:
        if not (pointer := self._find(field)):
            return 0, 0
        start = pointer + self._read("<I", pointer) + 4
        count = self._read("<I", start - 4)
        if start + count * item_bytes > len(self._data):
            raise struct.error("a vector runs past the end of its buffer")
        return start, count

    def _find(self, field: int) -> int:
        slot = 4 + 2 * field
        offset = self._read("<H", self._vtable + slot) if slot < self._read("<H", self._vtable) else 0
        return int(self._position + offset) if offset else 0

    def _read(self, layout: str, position: int) -> Any:
        if position < 0:
            raise struct.error("an offset points before the start of its buffer")
        return struct.unpack_from(layout, self._data, position)[0]


def pack_structs(identifier: bytes, count: int, items: bytes) -> bytes:
    """A size-prefixed buffer whose root has one field: a vector."""
    root = struct.pack("<I4s2x3HiII", 16, identifier, 6, 8, 4, 6, 4, count)
    return struct.pack("<I", len(root) + len(items)) + root + items


def pack_tables(identifier: bytes, records: NDArray[Any]) -> bytes:
    """Likewise, with a table for each record. They all share one vtable."""
    count, offsets = len(records), 8 + _field_spans(records.dtype)[:, 0]
    layout = np.dtype([("to_vtable", "<i4"), ("padding", "<i4"), ("fields", records.dtype)])
    vtable = np.array([4 + 2 * len(offsets), layout.itemsize, *offsets], "<u2").tobytes()
    vtable += bytes(-(4 * count + len(vtable)) % 8)
    tables = np.zeros(count, layout)
    tables["to_vtable"], tables["fields"] = len(vtable) + layout.itemsize * np.arange(count), records
    pointers = tables["to_vtable"] + 4 * np.arange(count, 0, -1)
    return pack_structs(identifier, count, pointers.astype("<u4").tobytes() + vtable + tables.tobytes())


@cache
def _field_spans(dtype: np.dtype[Any]) -> NDArray[np.int64]:
    """The offset and the size of each field."""
    return np.array([(field[1], field[0].itemsize) for field in (dtype.fields or {}).values()])


@kernel
def _read_unsigned(data: NDArray[np.uint8], position: int, size: int) -> int:
    """Little-endian, or -1 if it lies outside the data."""
    if position < 0 or position + size > len(data):
        return -1
    value = 0
    for index in range(size):
        value |= data[position + index] << 8 * index
    return value


@kernel
def _copy_fields(
    data: NDArray[np.uint8], start: int, spans: NDArray[np.int64], records: NDArray[np.uint8]
) -> bool:
    for row in range(len(records)):
        table = start + 4 * row + _read_unsigned(data, start + 4 * row, 4)
        to_vtable = _read_unsigned(data, table, 4)
        vtable = table - (to_vtable ^ 1 << 31) + (1 << 31)  # the offset is signed
        vtable_bytes = _read_unsigned(data, vtable, 2)
        if to_vtable < 0 or vtable_bytes < 4:
            return False
        for field in range(min(len(spans), vtable_bytes // 2 - 2)):
            offset = _read_unsigned(data, vtable + 4 + 2 * field, 2)
            if offset < 0 or (offset and table + offset + spans[field, 1] > len(data)):
                return False
            for index in range(spans[field, 1] if offset else 0):
                records[row, spans[field, 0] + index] = data[table + offset + index]
    return True
