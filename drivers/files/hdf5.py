"""HDF5, as Prophesee's writer and the public data sets lay it out."""

import math
from collections.abc import Iterator, Mapping
from importlib import import_module
from typing import Any

import h5py
import numpy as np

from .array_tables import StoredArray
from .arrays import ArraySource
from .columns import Column
from .errors import FormatError
from .limits import MAX_BLOCK_BYTES
from .sizes import Size

_ECF_FILTER = 36559
_CACHED_CHUNKS = 7
"""For each array. A chunk that slices share is unpacked once, even if each column of a matrix has its own."""


class Hdf5Source(ArraySource):
    """Any table of events in an HDF5 file, which may be one of MATLAB 7.3."""

    format = "hdf5"
    _library_errors = (OSError, ValueError, KeyError, RuntimeError, TypeError)

    def _open(self) -> Size | None:
        self._hdf5 = self._resources.enter_context(
            h5py.File(self.name, "r", locking=False, rdcc_nbytes=MAX_BLOCK_BYTES, rdcc_nslots=_CACHED_CHUNKS)
        )
        self._attributes: dict[str, Mapping[str, Any]] = {}
        return super()._open()

    def _read_small(self, path: str) -> Column | None:
        """An attribute counts as an array of its group."""
        group, _, name = path.rpartition("/")
        if group not in self._attributes:  # a dozen names are looked for, and h5py is slow to find a group
            self._attributes[group] = getattr(self._hdf5.get(group or "/"), "attrs", {})
        if name in self._attributes[group]:
            return np.ravel(self._attributes[group][name])
        return super()._read_small(path)

    def _list_arrays(self) -> Mapping[str, StoredArray]:
        arrays = {}

        def note(path: str, item: object) -> None:
            if isinstance(item, h5py.Dataset) and item.shape is not None:
                arrays[path] = _stored_array(item)

        self._hdf5.visititems(note)
        return arrays


def _stored_array(dataset: h5py.Dataset) -> StoredArray:
    def read(axis: int, step: int) -> Iterator[Column]:
        _check_readable(dataset)
        if not dataset.shape:
            yield np.asarray(dataset[()])
            return
        for start in range(0, dataset.shape[axis], step):
            yield dataset[(slice(None),) * axis + (slice(start, start + step),)]

    return StoredArray(dataset.shape, dataset.dtype, read)


def _check_readable(dataset: h5py.Dataset) -> None:
    if dataset.external or dataset.is_virtual:
        raise FormatError(f"{dataset.name} is stored in other files; copy it into this one with h5repack")
    if math.prod(dataset.chunks or ()) * dataset.dtype.itemsize > MAX_BLOCK_BYTES:
        limit = f"the limit of {MAX_BLOCK_BYTES >> 20} MiB"
        raise FormatError(f"the chunks of {dataset.name} are over {limit}; make them smaller with h5repack")
    if dataset.size and not dataset.id.get_storage_size():
        raise FormatError(f"{dataset.name} claims {dataset.size} values, but none was written")
    properties = dataset.id.get_create_plist()
    for number, *_ in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(number):
            import_module("hdf5plugin")  # registers Blosc, Zstandard, LZ4 and others
        if h5py.h5z.filter_avail(number):
            continue
        if number == _ECF_FILTER:
            raise FormatError(
                "it needs Prophesee's ECF filter, which comes with OpenEB (or from prophesee-ai/hdf5_ecf);\n"
                "set HDF5_PLUGIN_PATH to the folder that holds libH5Zecf, or use the RAW file"
            )
        raise FormatError(f"it needs HDF5 filter {number}; set HDF5_PLUGIN_PATH to a folder that holds it")
