"""The numeric arrays of MATLAB files from before version 7.3, which is HDF5. They are loaded whole.

SciPy's `loadmat` is not used, because a damaged file can crash the process that calls it.
"""

import struct
import zlib
from collections.abc import Iterator, Mapping

import numpy as np

from .array_tables import StoredArray
from .arrays import ArraySource
from .columns import Column
from .errors import FormatError

_HEADER_BYTES = 128
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
# The types of elements, and the classes of the matrices that they make up.
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_MATRIX, _COMPRESSED = 14, 15
_STRUCT_CLASS, _NUMERIC_CLASSES, _COMPLEX_FLAG = 2, range(6, 16), 0x800


class MatlabSource(ArraySource):
    """Any table of events among the file's numeric variables and its structs' fields."""

    format = "mat"
    _library_errors = (struct.error, zlib.error, ValueError, LookupError, TypeError, RecursionError)

    def _list_arrays(self) -> Mapping[str, StoredArray]:
        data = memoryview(self._file.read())
        if (order := _BYTE_ORDERS.get(bytes(data[_HEADER_BYTES - 2 : _HEADER_BYTES]))) is None:
            raise FormatError("cut or damaged inside its header")
        self._order = order
        arrays: dict[str, StoredArray] = {}
        for kind, content in self._elements(data[_HEADER_BYTES:]):
            if kind == _COMPRESSED:
                ((kind, content),) = self._elements(memoryview(zlib.decompress(content)))
            if kind != _MATRIX:
                raise FormatError("damaged: one of its variables is not an array")
            arrays.update(self._arrays_in(content))
        return arrays

    def _elements(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        """Each element's type and content. One of up to four bytes has both in the space of a tag."""
        while data:
            kind, length = struct.unpack_from(f"{self._order}II", data)
            if kind >> 16:
                yield kind & 0xFFFF, data[4 : 4 + (kind >> 16)]
                data = data[8:]
            elif not kind or 8 + length > len(data):
                raise FormatError("cut or damaged inside one of its variables")
            else:
                yield kind, data[8 : 8 + length]
                data = data[8 + length + (0 if kind == _COMPRESSED else -length % 8) :]

    def _numbers(self, element: tuple[int, memoryview]) -> Column:
        return np.frombuffer(element[1], self._order + _NUMBERS[element[0]])

    def _arrays_in(self, matrix: memoryview, path: str = "") -> Iterator[tuple[str, StoredArray]]:
        """A struct's fields are named like the members of an HDF5 group. Text and cells are passed over."""
        if not (elements := list(self._elements(matrix))):
            return
        (flags,) = struct.unpack_from(f"{self._order}I", elements[0][1])
        if flags & _COMPLEX_FLAG or flags & 0xFF not in (_STRUCT_CLASS, *_NUMERIC_CLASSES):
            return
        _, sides, (_, name), *contents = elements
        shape, path = self._numbers(sides).astype("i8").tolist(), path or bytes(name).decode(errors="replace")
        if flags & 0xFF != _STRUCT_CLASS:
            values = self._numbers(contents[0]).reshape(shape, order="F")
            yield path, _stored_array(np.atleast_1d(values.squeeze()))
        elif shape == [1, 1] and contents[2:]:
            name_bytes, (_, names), *fields = contents
            field_names = np.frombuffer(names, f"S{abs(int(self._numbers(name_bytes)[0]))}")
            for field, (_, content) in zip(field_names, fields, strict=True):
                field_name = field.partition(b"\0")[0].decode(errors="replace")
                yield from self._arrays_in(content, f"{path}/{field_name}")


def _stored_array(values: Column) -> StoredArray:
    def read(axis: int, step: int) -> Iterator[Column]:
        for start in range(0, values.shape[axis], step):
            yield values[(slice(None),) * axis + (slice(start, start + step),)]

    return StoredArray(values.shape, values.dtype, read)
