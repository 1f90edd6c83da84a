"""NumPy's .npy and .npz, read a slice at a time. `numpy.load` would unpack whole arrays."""

import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from .array_tables import StoredArray
from .arrays import ArraySource
from .columns import Column
from .errors import FormatError

_MAX_ITEM_BYTES = 256
_NPY_ERRORS = (ValueError, TypeError, SyntaxError, tokenize.TokenError)


class NpySource(ArraySource):
    """One array of records, or one matrix."""

    format = "npy"
    _library_errors: tuple[type[Exception], ...] = _NPY_ERRORS

    def _list_arrays(self) -> Mapping[str, StoredArray]:
        return {"events": _stored_array(lambda: Path(self.name).open("rb"))}


class NpzSource(ArraySource):
    """Any table of events in the archive, with its size and IMU."""

    format = "npz"
    _library_errors = (*_NPY_ERRORS, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError)

    def _list_arrays(self) -> Mapping[str, StoredArray]:
        if not zipfile.is_zipfile(self._file):
            raise FormatError(
                f"cut at byte {self._file_bytes}, before the list of contents that ends an .npz or a .zip"
            )
        archive = self._resources.enter_context(zipfile.ZipFile(self._file))
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        return {name.removesuffix(".npy"): _stored_array(partial(archive.open, name)) for name in members}


def _stored_array(open_stream: Callable[[], IO[bytes]]) -> StoredArray:
    with open_stream() as stream:
        is_version_1 = npy.read_magic(stream) == (1, 0)
        if not is_version_1 and int.from_bytes(stream.read(4), "little") > 0xFFFF:
            raise FormatError("an array's header is over the limit of 64 KiB")
        stream.seek(npy.MAGIC_LEN)
        read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(stream)
        data_start = stream.tell()

    def read(axis: int, step: int) -> Iterator[Column]:
        if dtype.hasobject or not 0 < dtype.itemsize <= _MAX_ITEM_BYTES:
            raise FormatError("it holds pickled objects or very wide records; save plain numeric arrays")
        length = shape[axis] if shape else 1
        width = math.prod(shape) // max(length, 1)
        # Where the long axis is the inner one, each column is a run of its own, with its own cursor.
        runs = width if len(shape) == 2 and fortran_order != bool(axis) else 1
        row_bytes = width // max(runs, 1) * dtype.itemsize
        with ExitStack() as stack:
            streams = [stack.enter_context(open_stream()) for _ in range(runs)]
            for run, stream in enumerate(streams):
                stream.seek(data_start + run * length * row_bytes)
            for start in range(0, length, step):
                wanted = min(step, length - start)
                parts = [stream.read(wanted * row_bytes) for stream in streams]
                rows = min(map(len, parts)) // row_bytes
                values = np.frombuffer(b"".join(part[: rows * row_bytes] for part in parts), dtype)
                if len(shape) == 2:
                    values = values.reshape(width, rows).T if runs > 1 else values.reshape(rows, width)
                yield values.T if axis else values
                if rows < wanted:
                    raise FormatError(f"cut at row {start + rows} of {length}")

    return StoredArray(shape, dtype, read)
