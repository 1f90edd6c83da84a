"""From pixels to rays and back, through a distorting lens. A ray (u, v) is the direction (u, v, 1)."""

import functools
from typing import Any

import numpy as np

from evlive.drivers.compiled import kernel
from evlive.drivers.lens import USUAL_FOCAL_PER_SIDE, Lens
from evlive.drivers.packets import Floats

_MIN_SLOPE = 0.2
_MAX_RADIUS = 3.0
_MIN_DEPTH = np.float32(1e-3)
_ONE, _TWO = np.float32(1), np.float32(2)  # plain numbers would widen the kernels to float64


def usual_lens(width: int, height: int) -> Lens:
    """The lens to assume when none is known."""
    return Lens.centered(width, height, round(USUAL_FOCAL_PER_SIDE * max(width, height), 1))


class Optics:
    """A lens on a sensor, in the form that kernels take."""

    def __init__(self, width: int, height: int, lens: Lens) -> None:
        self.width, self.height, self.lens = width, height, lens
        intrinsics = [lens.fx_px, lens.fy_px, lens.cx_px, lens.cy_px]
        self.terms = np.array([*intrinsics, *lens.distortion, _trusted_radius(lens) ** 2], np.float32)

    @functools.cached_property
    def rays(self) -> Floats:
        """[height, width, 2]: each pixel's ray. Empty without distortion, where arithmetic is faster."""
        if not any(self.lens.distortion):
            return np.empty((0, 0, 2), np.float32)
        return _ray_table(self.terms, self.width, self.height)

    @functools.cached_property
    def ray_bounds(self) -> Floats:
        """[2, 2]: the lowest u and v that the sensor sees, then the highest."""
        corners = [(x, y) for x in (0, self.width) for y in (0, self.height)]
        lens = tuple(self.terms)
        rays = [_ray(float(x), float(y), lens) for x, y in corners]
        return np.nan_to_num([np.min(rays, axis=0), np.max(rays, axis=0)])

    def turn(self, xy: Floats, rotation: Floats, before_px: float = 0.0, after_px: float = 0.0) -> Floats:
        """Where [n, 2] pixels go when their rays are rotated, with the images' margins before and after."""
        points = np.ascontiguousarray(xy, np.float64).reshape(-1, 2)
        return _turn(points, np.ascontiguousarray(rotation), self.terms, float(before_px), float(after_px))


def _trusted_radius(lens: Lens) -> float:
    """A distortion polynomial folds back outside the field of view. From here on it is held constant."""
    k1, k2, _, _, k3 = lens.distortion
    radii = np.linspace(0, _MAX_RADIUS, 601)
    slope = np.polyval([7 * k3, 5 * k2, 3 * k1, 1], radii**2)
    return float(radii[slope < _MIN_SLOPE].min(initial=_MAX_RADIUS))


@kernel
def unpack(terms: Floats) -> tuple[Any, ...]:
    """A loop vectorises over a tuple, which cannot change under it as an array might."""
    return terms[0], terms[1], terms[2], terms[3], terms[4], terms[5], terms[6], terms[7], terms[8], terms[9]


@kernel
def project(x: Any, y: Any, z: Any, lens: tuple[Any, ...]) -> tuple[Any, Any]:
    """The pixel that sees a direction. One behind the camera lands far outside the image."""
    fx, fy, cx, cy, k1, k2, p1, p2, k3, limit = lens
    nearness = _ONE / max(z, _MIN_DEPTH)
    u, v = x * nearness, y * nearness
    r2 = u * u + v * v
    held = min(r2, limit)
    radial = _ONE + held * (k1 + held * (k2 + held * k3)) + _TWO * (p1 * v + p2 * u)
    return cx + fx * (u * radial + p2 * r2), cy + fy * (v * radial + p1 * r2)


@kernel
def pixel_ray(event: Any, rays: Floats, lens: tuple[Any, ...]) -> tuple[Any, Any]:
    """An event's ray, from `Optics.rays` if that holds its pixel."""
    if event.y < rays.shape[0] and event.x < rays.shape[1]:
        return rays[event.y, event.x, 0], rays[event.y, event.x, 1]
    return (np.float32(event.x) - lens[2]) / lens[0], (np.float32(event.y) - lens[3]) / lens[1]


@kernel
def _ray(x: float, y: float, lens: tuple[Any, ...]) -> tuple[float, float]:
    """Invert `project` by Newton's method."""
    step = 1e-6
    u, v = (x - lens[2]) / lens[0], (y - lens[3]) / lens[1]
    for _ in range(30):
        seen_x, seen_y = project(u, v, 1.0, lens)
        miss_x, miss_y = x - seen_x, y - seen_y
        if not abs(miss_x) + abs(miss_y) > 1e-4:
            break
        right, down = project(u + step, v, 1.0, lens), project(u, v + step, 1.0, lens)
        a, b, c, d = right[0] - seen_x, down[0] - seen_x, right[1] - seen_y, down[1] - seen_y
        u += step * (d * miss_x - b * miss_y) / (a * d - b * c)
        v += step * (a * miss_y - c * miss_x) / (a * d - b * c)
    return u, v


@kernel
def _ray_table(terms: Floats, width: int, height: int) -> Floats:
    rays, lens = np.empty((height, width, 2), np.float32), unpack(terms)
    for y in range(height):
        for x in range(width):
            rays[y, x, 0], rays[y, x, 1] = _ray(float(x), float(y), lens)
    return rays


@kernel
def _turn(points: Floats, m: Floats, terms: Floats, before_px: float, after_px: float) -> Floats:
    turned, lens = np.empty_like(points), unpack(terms)
    for i in range(len(points)):
        u, v = _ray(points[i, 0] - before_px, points[i, 1] - before_px, lens)
        x, y = project(
            m[0, 0] * u + m[0, 1] * v + m[0, 2],
            m[1, 0] * u + m[1, 1] * v + m[1, 2],
            m[2, 0] * u + m[2, 1] * v + m[2, 2],
            lens,
        )
        turned[i, 0], turned[i, 1] = x + after_px, y + after_px
    return turned
