"""Writes surfaces as HDF5."""

from collections.abc import Iterable
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
from isal import isal_zlib

from evlive.drivers import Sensor
from evlive.models.frontend import Observation

from .recipe import METADATA_KEY, Recipe

_FACTS = np.dtype([("t_us", np.int64), ("epoch", np.int64), ("stabilized", np.bool_)])
_FACTS_A_CHUNK = 1024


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

        def add(index: int, seen: Observation) -> tuple[int, int, bool]:
            surfaces.id.set_extent((index + 1, *size))
            # ISA-L packs as tightly as HDF5's own zlib, in a tenth of the time.
            surfaces.id.write_direct_chunk((index, 0, 0), isal_zlib.compress(seen.surface_image().data, 1))
            return seen.window.end_us, seen.window.epoch, seen.view.stabilized

        added = (add(index, seen) for index, seen in enumerate(observations))
        while len(facts := np.fromiter(islice(added, _FACTS_A_CHUNK), _FACTS)):
            for name, column in columns.items():
                column.resize((len(column) + len(facts),))
                column[-len(facts) :] = facts[name]
