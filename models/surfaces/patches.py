"""What the surface's kernels share: working images, and sums over patches."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Image

Edges: TypeAlias = NDArray[np.int64]

_LINE_VALUES = 16  # in a cache line, and in the widest vector


@kernel
def whole_vectors(length: int) -> int:
    """The length, rounded up so that a vectorised loop leaves no remainder."""
    return -(-length // _LINE_VALUES) * _LINE_VALUES


@kernel
def blank_image(height: int, width: int) -> Image:
    """Zeros that start on a cache line. A vector that straddles two takes twice as long to load."""
    spare = np.zeros(height * width + _LINE_VALUES, np.float32)
    start = -(np.int64(spare.ctypes.data) // spare.itemsize) % _LINE_VALUES
    return spare[start : start + height * width].reshape(height, width)


@kernel
def patch_means(column_sums: Image, row_edges: Edges, column_edges: Edges) -> Image:
    """Each patch's mean, from the sums down the columns of each row of patches."""
    means = np.empty((len(row_edges) - 1, len(column_edges) - 1), np.float32)
    for row in range(means.shape[0]):
        for column in range(means.shape[1]):
            sums = column_sums[row, column_edges[column] : column_edges[column + 1]]
            total = np.float32(0)
            for x in range(len(sums)):
                total += sums[x]
            means[row, column] = total / (len(sums) * (row_edges[row + 1] - row_edges[row]))
    return means
