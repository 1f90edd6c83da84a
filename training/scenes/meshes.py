"""Triangle meshes that are moved by bones, and the rasteriser that draws them."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike, NDArray

from evlive.drivers.compiled import kernel
from evlive.drivers.packets import Floats, Image

TRANSPARENT = -2.0
"""A texture's value where nothing is drawn."""
NEAREST_M = 0.1


@dataclass(frozen=True, slots=True)
class Mesh:
    """A surface at rest, in metres, with y up. Arrays have a row for each vertex, but for the triangles."""

    vertices: Floats
    triangles: NDArray[np.int32]
    normals: Floats
    weights: Floats
    """[vertices, bones]: how far each bone carries each vertex."""
    tone: Floats
    """Brightness from 0 to 1, in full light."""
    pattern: Floats
    """How strongly the texture, which runs from -1 to 1, changes the tone."""
    uv: Floats
    """Places on the texture, in its pixels, and not negative. It repeats."""
    texture: Image = field(default_factory=lambda: np.zeros((1, 1), np.float32))
    shading: float = 0.4
    """How much darker the side away from the light is."""
    closed: bool = False
    """Its triangles run anticlockwise and have no visible backs, so half of them need not be drawn."""


@dataclass(frozen=True, slots=True)
class Thing:
    """A mesh in motion."""

    mesh: Mesh
    bones: Floats
    """[frames, bones, 3, 4]: takes each bone's vertices from rest to the world."""
    glow: Floats | None = None
    """A factor on its brightness in each frame."""


def transforms(rotations: Floats, pivots: ArrayLike, positions: ArrayLike) -> Floats:
    """[..., 3, 4] matrices that turn about `pivots` and carry them to `positions`."""
    shift = np.asarray(positions) - (rotations @ np.asarray(pivots, float)[..., None])[..., 0]
    return np.concatenate([np.broadcast_to(rotations, (*shift.shape, 3)), shift[..., None]], axis=-1)


def vertex_normals(vertices: Floats, triangles: NDArray[np.int32]) -> Floats:
    """Unit normals, each the mean of its triangles'."""
    a, b, c = vertices[triangles.T]
    normals = np.zeros_like(vertices)
    np.add.at(normals, triangles, np.cross(b - a, c - a)[:, None])
    return unit(normals)


def unit(vectors: Floats) -> Floats:
    """The vectors along the last axis, at length 1."""
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12))


def grid_triangles(rows: int, columns: int) -> NDArray[np.int32]:
    """The triangles over a grid of vertices that are numbered row by row."""
    corners = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return np.asarray(corners + np.array([0, 1, columns, 1, columns + 1, columns]), np.int32).reshape(-1, 3)


class Canvas:
    """An image with a depth buffer, which also knows what was drawn at each pixel."""

    def __init__(self, background: Image) -> None:
        self.image = background
        self.owners = np.zeros(background.shape, np.uint8)
        self._nearness = np.zeros(background.shape, np.float32)

    def draw(self, mesh: Mesh, points: Floats, brightness: Floats, owner: int) -> None:
        """`points` are the mesh's vertices as `project` gives them."""
        _fill(
            *(points, mesh.triangles, brightness, mesh.pattern, mesh.uv, mesh.texture, mesh.closed),
            *(owner, self.image, self._nearness, self.owners),
        )


def pose(thing: Thing, frame: int, to_light: Floats) -> tuple[Floats, Floats]:
    """The vertices in the world, and their brightness."""
    mesh = thing.mesh
    vertices, facing = _skin(mesh.vertices, mesh.normals, mesh.weights, thing.bones[frame], to_light)
    glow = 1.0 if thing.glow is None else thing.glow[frame]
    return vertices, mesh.tone * (glow + glow * mesh.shading / 2 * (facing.clip(-1, 1) - 1))


@kernel
def project(camera: Floats, vertices: Floats) -> Floats:
    """Pixels from the image's corner, and 1 / depth, by a 3x4 matrix. The last is 0 behind the lens."""
    points = np.zeros((len(vertices), 3))
    for i in range(len(vertices)):
        x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
        depth = camera[2, 0] * x + camera[2, 1] * y + camera[2, 2] * z + camera[2, 3]
        if depth > NEAREST_M:
            for k in range(2):
                points[i, k] = (camera[k, 0] * x + camera[k, 1] * y + camera[k, 2] * z + camera[k, 3]) / depth
            points[i, 2] = 1 / depth
    return points


@kernel
def _skin(
    rest: Floats, normals: Floats, weights: Floats, bones: Floats, to_light: Floats
) -> tuple[Floats, Floats]:
    vertices, facing = np.zeros((len(rest), 3)), np.zeros(len(rest))
    for i in range(len(rest)):
        for bone in range(weights.shape[1]):
            weight = weights[i, bone]
            if weight:
                for k in range(3):
                    a, b, c = bones[bone, k, 0], bones[bone, k, 1], bones[bone, k, 2]
                    vertices[i, k] += weight * (
                        a * rest[i, 0] + b * rest[i, 1] + c * rest[i, 2] + bones[bone, k, 3]
                    )
                    facing[i] += (
                        weight * to_light[k] * (a * normals[i, 0] + b * normals[i, 1] + c * normals[i, 2])
                    )
    return vertices, facing


@kernel
def _fill(
    points: Floats,
    triangles: NDArray[np.int32],
    brightness: Floats,
    pattern: Floats,
    uv: Floats,
    texture: Image,
    closed: bool,
    owner: int,
    image: Image,
    nearness: Image,
    owners: NDArray[np.uint8],
) -> None:
    height, width = image.shape
    rows, columns = np.uint32(texture.shape[0]), np.uint32(texture.shape[1])
    for i in range(len(triangles)):
        a, b, c = triangles[i, 0], triangles[i, 1], triangles[i, 2]
        ax, ay, bx, by, cx, cy = (
            points[a, 0],
            points[a, 1],
            points[b, 0],
            points[b, 1],
            points[c, 0],
            points[c, 1],
        )
        area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay)
        if (closed and area > 0) or abs(area) < 1e-6 or min(points[a, 2], points[b, 2], points[c, 2]) == 0:
            continue
        left, right = max(0, int(min(ax, bx, cx) + 0.5)), min(width, int(max(ax, bx, cx) + 0.5))
        if left >= right:
            continue
        strength = (pattern[a] + pattern[b] + pattern[c]) / 3
        # The weights of corners b and c change steadily along a row, and so does all that they mix.
        step_b, step_c = (cy - ay) / area, (ay - by) / area
        for y in range(max(0, int(min(ay, by, cy) + 0.5)), min(height, int(max(ay, by, cy) + 0.5))):
            at_b = step_b * (0.5 - ax) + (y + 0.5 - ay) * (ax - cx) / area
            at_c = step_c * (0.5 - ax) + (y + 0.5 - ay) * (bx - ax) / area
            start, end = _narrowed(float(left), right - 1.0, at_b, step_b)
            start, end = _narrowed(start, end, at_c, step_c)
            start, end = _narrowed(start, end, 1 - at_b - at_c, -step_b - step_c)
            if start > end:
                continue
            weights = (at_b, at_c, step_b, step_c)
            near, near_step = _along_row(points[a, 2], points[b, 2], points[c, 2], weights)
            lit, lit_step = _along_row(brightness[a], brightness[b], brightness[c], weights)
            u, u_step = _along_row(uv[a, 0], uv[b, 0], uv[c, 0], weights)
            v, v_step = _along_row(uv[a, 1], uv[b, 1], uv[c, 1], weights)
            row = np.uint32(y)
            for column in range(math.ceil(start), int(end) + 1):
                x = np.uint32(column)
                if near + x * near_step > nearness[row, x]:
                    texel = texture[np.uint32(v + x * v_step) % rows, np.uint32(u + x * u_step) % columns]
                    if texel > TRANSPARENT:
                        image[row, x] = (lit + x * lit_step) * (1 + strength * texel)
                        nearness[row, x], owners[row, x] = near + x * near_step, owner


@kernel
def _narrowed(start: float, end: float, value: float, step: float) -> tuple[float, float]:
    """The part of a span in which value + step * x is not negative."""
    if step == 0:
        return (start, end) if value >= 0 else (1.0, 0.0)
    return (max(start, -value / step), end) if step > 0 else (start, min(end, -value / step))


@kernel
def _along_row(
    a: float, b: float, c: float, weights: tuple[float, float, float, float]
) -> tuple[float, float]:
    """A mix of three corners' values at x = 0, and its change for each pixel."""
    return a + weights[0] * (b - a) + weights[1] * (c - a), weights[2] * (b - a) + weights[3] * (c - a)
