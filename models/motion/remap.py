"""Carries points and images between two views from one spot."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats, Image

from .optics import Optics

_GRID_PX = 8


@dataclass(frozen=True, slots=True, eq=False)
class Remap:
    """From one view to another. Each is the sensor's image with a margin all round."""

    optics: Optics
    from_margin_px: int
    to_margin_px: int
    rotation: Floats | None = None
    """Takes the first view's rays to the second's. None if they look the same way."""

    def points(self, xy: ArrayLike) -> Floats:
        """Where [n, 2] points of the first view are in the second."""
        points: Floats = np.asarray(xy, float)
        if self.rotation is None:
            return points + (self.to_margin_px - self.from_margin_px)
        turned = self.optics.turn(points, self.rotation, self.from_margin_px, self.to_margin_px)
        return turned.reshape(points.shape)

    def inverse_points(self, xy: ArrayLike) -> Floats:
        """Where [n, 2] points of the second view are in the first."""
        return self.inverse().points(xy)

    def inverse(self) -> "Remap":
        """From the second view to the first."""
        back = None if self.rotation is None else self.rotation.T
        return Remap(self.optics, self.to_margin_px, self.from_margin_px, back)

    def image(self, image: Image) -> Image:
        """A new image of the second view, at the same scale as this one of the whole first view.

        Each pixel is a copy of the nearest one, so nothing blurs. What the first view did not see is zero.
        The image may be a stack of planes, [plane, row, column].
        """
        sensor, (rows, columns) = np.array([self.optics.width, self.optics.height]), image.shape[-2:]
        cell_px = (sensor + 2 * self.from_margin_px) / (columns, rows)
        width, height = np.rint((sensor + 2 * self.to_margin_px) / cell_px).astype(int)
        if self.rotation is None and self.from_margin_px >= self.to_margin_px:
            top, left = (rows - height) // 2, (columns - width) // 2
            return image[..., top : top + height, left : left + width].astype(np.float32)
        result = np.zeros((*image.shape[:-2], height, width), np.float32)
        if self.rotation is not None and self.rotation[2, 2] <= 0:
            return result
        step = max(1, round(_GRID_PX / cell_px.max()))
        grid = np.mgrid[: width + step : step, : height + step : step].T
        # Measured from the image's corner, not from its first pixel's centre, so that truncating rounds.
        sources = ((self.inverse_points((grid + 0.5) * cell_px - 0.5) + 0.5) / cell_px).clip(-1e4, 1e4)
        planes = np.ascontiguousarray(image, np.float32).reshape(-1, rows, columns)
        _resample(planes, np.ascontiguousarray(sources), step, result.reshape(len(planes), height, width))
        return result


@kernel
def _resample(planes: Image, sources: Floats, step: int, result: Image) -> None:
    """Interpolate the grid of source positions, in fixed point with 16 bits of fraction."""
    _, height, width = planes.shape
    per_step = 1 / step
    places = np.empty(sources.shape[1] * step, np.int32)
    for y in range(result.shape[1]):
        above, below = sources[y // step], sources[y // step + 1]
        share = (y % step) / step
        next_x = next_y = 0
        for node in range(len(above)):
            from_x, from_y = next_x, next_y
            next_x = int(65536 * (above[node, 0] + share * (below[node, 0] - above[node, 0])))
            next_y = int(65536 * (above[node, 1] + share * (below[node, 1] - above[node, 1])))
            step_x, step_y = int((next_x - from_x) * per_step), int((next_y - from_y) * per_step)
            span = places[max(0, node - 1) * step :]
            for x in range(step):
                column, row = (from_x + x * step_x) >> 16, (from_y + x * step_y) >> 16
                is_inside = (column >= 0) & (column < width) & (row >= 0) & (row < height)
                span[x] = row * width + column if is_inside else -1
        for plane in range(len(planes)):
            pixels, line = planes[plane].reshape(-1), result[plane, y]
            for x in range(len(line)):
                if places[x] >= 0:
                    line[x] = pixels[np.uint32(places[x])]
