"""Writes surfaces as HDF5."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import h5py
import numpy as np
from isal import isal_zlib

from evlive.drivers import Sensor
from evlive.models.frontend import Observation

from .recipe import METADATA_KEY, Recipe

_Facts: TypeAlias = tuple[int, int, bool]
_FACTS = np.dtype([("t_us", np.int64), ("epoch", np.int64), ("stabilized", np.bool_)])
_FACTS_A_CHUNK = 1024
_WINDOWS_AHEAD = 3


def write_surfaces(path: Path, observations: Iterable[Observation], sensor: Sensor, recipe: Recipe) -> None:
    """Each surface is one gzip chunk, which any HDF5 library reads without a plugin."""
    size = sensor.height, sensor.width
    with h5py.File(path, "w", locking=False) as file:
        file.attrs[METADATA_KEY] = recipe.as_json()
        file.attrs["rate_hz"] = recipe.pipeline.rate_hz
        surfaces = file.create_dataset(
            "surfaces", (0, *size), np.float32, maxshape=(None, *size), chunks=(1, *size), compression="gzip"
        )
        columns = {
            name: file.create_dataset(
                name, (0,), _FACTS[name], maxshape=(None,), chunks=(_FACTS_A_CHUNK,), compression="gzip"
            )
            for name in _FACTS.names or ()
        }

        def add(index: int, chunk: bytes, facts: _Facts) -> _Facts:
            surfaces.id.set_extent((index + 1, *size))
            surfaces.id.write_direct_chunk((index, 0, 0), chunk)
            return facts

        added = (add(index, *packed) for index, packed in enumerate(_packed(observations)))
        while len(facts := np.fromiter(islice(added, _FACTS_A_CHUNK), _FACTS)):
            for name, column in columns.items():
                column.resize((len(column) + len(facts),))
                column[-len(facts) :] = facts[name]


def _packed(observations: Iterable[Observation]) -> Iterator[tuple[bytes, _Facts]]:
    """Packing is up to half the work, so a second thread does it, a few windows behind."""
    waiting: deque[tuple[Future[bytes], _Facts]] = deque()
    with ThreadPoolExecutor(1) as packer:
        for seen in observations:
            # ISA-L packs as tightly as HDF5's own zlib, in a tenth of the time.
            packing = packer.submit(isal_zlib.compress, seen.surface_image().data, 1)
            waiting.append((packing, (seen.window.end_us, seen.window.epoch, seen.view.stabilized)))
            if len(waiting) > _WINDOWS_AHEAD:
                packing, facts = waiting.popleft()
                yield packing.result(), facts
        yield from ((packing.result(), facts) for packing, facts in waiting)
