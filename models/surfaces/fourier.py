"""The lowest spatial frequencies of an image's patches."""

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Image

from .histogram import Counts
from .patches import blank_image, whole_vectors

_GROUP = 8  # lines that are taken together, from the first-level cache


def make_waves(count: int, length: int) -> Image:
    """Cosines, then sines, about a line's middle. They are symmetric there, so the first half is enough."""
    offsets = np.arange(-(-length // (2 * _GROUP)) * _GROUP) - (length - 1) / 2
    angles = 2 * np.pi / length * np.outer(np.arange(count), offsets)
    share = (1 - np.sign(offsets)) / 2  # a middle pixel is its own mirror image
    return np.asarray(np.concatenate([np.cos(angles), np.sin(angles)]) * share, np.float32)


@kernel
def transform_patches(image: Counts, rows: int, columns: int, down: Image, across: Image) -> Image:
    """A line for each wave across. Along it come the waves down, each with a value for every patch."""
    height, width = image.shape[0] // rows, image.shape[1] // columns
    turned = blank_image(width, whole_vectors(len(down) * rows * columns))
    for row in range(rows):
        band = _transform_down(image[row * height : (row + 1) * height], down)
        for wave in range(len(down)):
            for column in range(columns):
                at = np.uint64((wave * rows + row) * columns + column)
                start = np.uint64(column * width)
                for x in range(np.uint64(width)):
                    turned[x, at] = band[wave, start + x]
    return _transform_down(turned, across)


@kernel
def _transform_down(image: Counts | Image, waves: Image) -> Image:
    """`waves @ image`. Cosines take the sums of mirrored lines and sines their differences: half the work."""
    height, width = image.shape
    products, folded = blank_image(len(waves), width), blank_image(2 * _GROUP, width)
    for start in range(0, waves.shape[1], _GROUP):
        for line in range(_GROUP):
            y = min(start + line, height - 1)
            for x in range(width):
                upper, lower = np.float32(image[y, x]), np.float32(image[height - 1 - y, x])
                folded[line, x], folded[_GROUP + line, x] = upper + lower, upper - lower
        for wave in range(len(waves)):
            w, product = waves[wave, start:], products[wave]
            a, b, c, d, e, f, g, h = w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7]
            lines = folded[2 * wave // len(waves) * _GROUP :]
            for x in range(width):
                first = a * lines[0, x] + b * lines[1, x] + c * lines[2, x] + d * lines[3, x]
                product[x] += first + e * lines[4, x] + f * lines[5, x] + g * lines[6, x] + h * lines[7, x]
    return products
