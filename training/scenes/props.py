"""Things that are not people: furniture that hides them, and objects, machines and pets that move."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from evlive.drivers.packets import Floats, Image

from .chance import Rng, log_uniform, pick, pick_weighted, wander
from .meshes import TRANSPARENT, Mesh, Thing, grid_triangles, transforms, unit, vertex_normals

_Piece = tuple[Floats, int]
"""A grid of points, [rows, columns, 3], and the bone that carries it."""


def _lathe(radii: ArrayLike, heights: ArrayLike, sides: int = 10) -> Floats:
    """A closed solid of revolution within a cube of side 1 about the origin."""
    angles = (np.arange(sides + 1) + 0.5) * 2 * np.pi / sides
    radius = np.pad(np.asarray(radii, float), 1)[:, None] / 2 / np.cos(np.pi / sides)
    y = np.pad(np.asarray(heights, float), 1, "edge")[:, None] - 0.5 + 0 * angles
    return np.stack([radius * np.cos(angles), y, radius * np.sin(angles)], axis=2)


_BOX = _lathe([1, 1, 1, 1], [0, 0.01, 0.99, 1], sides=4)
_ROD = _lathe([1, 1], [0, 1], sides=8)
_BALL = _lathe(np.sin(np.linspace(0.3, np.pi - 0.3, 6)), (1 - np.cos(np.linspace(0.3, np.pi - 0.3, 6))) / 2)
_RING = np.array(
    [
        [((0.42 + 0.08 * np.cos(b)) * np.cos(a), (0.42 + 0.08 * np.cos(b)) * np.sin(a), 0.2 * np.sin(b))
         for b in np.linspace(0, 2 * np.pi, 5)]
        for a in np.linspace(0, 2 * np.pi, 13)
    ]
)  # fmt: skip


def _solid(rng: Rng) -> Floats:
    if (kind := rng.random()) < 0.15:  # a bottle: body, shoulders and neck are much like a person's
        neck, shoulder = rng.uniform(0.25, 0.5), rng.uniform(0.55, 0.8)
        return _lathe(
            [1, rng.uniform(0.8, 1), 1, neck, neck, 1.2 * neck], [0, 0.4, shoulder, shoulder + 0.12, 0.94, 1]
        )
    if kind < 0.35:  # a vase or a lamp
        return _lathe(rng.uniform(0.15, 1, 3).repeat(2), [0, *np.sort(rng.random(4)), 1])
    return pick(rng, [_BOX, _BOX, _ROD, _BALL, _RING])


def _mesh(rng: Rng, pieces: list[_Piece], texture: Image) -> Mesh:
    sizes = [grid.shape[0] * grid.shape[1] for grid, _ in pieces]
    vertices = np.concatenate([grid.reshape(-1, 3) for grid, _ in pieces])
    starts = np.cumsum([0, *sizes[:-1]], dtype=np.int32)
    triangles = np.concatenate(
        [grid_triangles(*g.shape[:2]) + at for (g, _), at in zip(pieces, starts, strict=True)]
    )
    bones = np.repeat([bone for _, bone in pieces], sizes)
    tones = 2 ** (rng.uniform(-4.5, 0) + rng.normal(0, rng.uniform(0, 1.5), len(pieces))).clip(-6, 0)
    patterns = rng.random(len(pieces)) * pick(rng, (0, 0.3, 0.9))
    uv = (vertices @ [[1, 0], [0, 1], [0.7, 0.3]] + 50) * log_uniform(rng, 15, 120)
    weights, normals = np.eye(bones.max() + 1)[bones], vertex_normals(vertices, triangles)
    shading = rng.uniform(0, 0.8)
    return Mesh(
        vertices,
        triangles,
        normals,
        weights,
        tones.repeat(sizes),
        patterns.repeat(sizes),
        uv,
        texture,
        shading,
    )


def turns(axis: ArrayLike, angles_rad: Floats) -> Floats:
    """[frames, 3, 3] rotations about one axis."""
    return np.asarray(Rotation.from_rotvec(np.outer(angles_rad, np.asarray(axis))).as_matrix())


def furniture(rng: Rng, t_s: Floats, texture: Image, position: Floats) -> Thing:
    """A table, a cupboard, a sofa or a post, which stands still on the floor."""
    width, height, depth = rng.uniform((0.4, 0.4, 0.3), (1.8, 1.05, 0.8))
    kind = pick_weighted(rng, {"table": 2, "block": 2, "post": 1.5})
    if kind == "table":
        legs = [(x * width, height / 2, z * depth) for x in (-0.45, 0.45) for z in (-0.45, 0.45)]
        grids = [
            _BOX * (width, 0.05, depth) + (0, height, 0),
            *(_BOX * (0.05, height, 0.05) + at for at in legs),
        ]
    else:
        size = (width, height, depth) if kind == "block" else (width / 4, 2.5 * height, width / 4)
        grids = [((_BOX if kind == "block" else _solid(rng)) + np.array([0, 0.5, 0])) * size]
    facing = turns((0, 1, 0), np.full(len(t_s), rng.normal(0, 0.5)))
    return Thing(
        _mesh(rng, [(grid, 0) for grid in grids], texture), transforms(facing, (0, 0, 0), position)[:, None]
    )


def floor(rng: Rng, t_s: Floats, texture: Image) -> Thing:
    """Ground, which streams past a travelling camera."""
    x, z = np.meshgrid(*2 * [np.sinh(np.linspace(-3, 3, 25)) * 1.5])
    mesh = _mesh(rng, [(np.stack([x, 0 * x, z], axis=2), 0)], texture)
    mesh = replace(
        mesh, uv=(mesh.vertices[:, ::2] + 50) * log_uniform(rng, 6, 30), pattern=0 * mesh.tone + rng.random()
    )
    return Thing(mesh, np.tile(np.eye(3, 4), (len(t_s), 1, 1, 1)))


def moving_prop(rng: Rng, t_s: Floats, texture: Image, position: Floats, size_m: float) -> Thing:
    """Something about `size_m` across that moves, or flickers, around `position`."""
    kind = pick_weighted(rng, {_object: 9.0, _fan: 1.2, _door: 1.5, _plant: 1.5, _pet: 1.5, _vehicle: 2.0})
    pieces, bones = kind(rng, t_s)
    facing = size_m * turns((0, 1, 0), rng.uniform(0, 2 * np.pi, 1))[0]
    mesh, bones = _mesh(rng, pieces, texture), facing @ bones
    bones[..., 3] += position
    mesh = replace(mesh, normals=mesh.normals / size_m)
    if rng.random() < 0.08:  # a screen or a lamp
        glow = np.exp(rng.uniform(0.1, 0.5) * wander(rng, t_s, 1, log_uniform(rng, 0.5, 10))[:, 0])
        return Thing(mesh, bones[:1].repeat(len(t_s), axis=0), glow)
    return Thing(mesh, bones)


def photo_card(rng: Rng, t_s: Floats, photo: Image, facing: Floats, position: Floats, size_m: float) -> Thing:
    """A piece of a photo with a random outline, often symmetric. It has the detail that solids lack."""
    rows = int(rng.uniform(0.3, 1) * min(photo.shape))
    half = max(2, int(rows * log_uniform(rng, 0.08, 0.5)))
    top, left = rng.integers(0, np.subtract(photo.shape, (rows, 2 * half)) + 1)
    piece = photo[top : top + rows, left : left + 2 * half]
    if rng.random() < 0.6:
        piece = np.hstack([piece[:, :half], piece[:, half - 1 :: -1]])
    y, x = np.linspace(-1, 1, rows)[:, None], np.linspace(-1, 1, 2 * half)
    widths = np.interp(y, np.linspace(-1, 1, 5), 1 - rng.random(5) ** 2 * rng.uniform(0, 0.8))
    roundness = rng.uniform(2, 8)
    inside = abs(x / widths) ** roundness + abs(y) ** roundness < 1
    texture = np.where(inside, np.tanh((piece - piece.mean()) / (piece.std() + 0.02)), TRANSPARENT).astype(
        np.float32
    )
    corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)]) * 0.998 + 0.001
    vertices, ones = np.column_stack([(corners - 0.5) * (2 * half / rows, 1), np.zeros(4)]), np.ones(4)
    tone, pattern, uv = (
        log_uniform(rng, 0.1, 0.55) * ones,
        rng.uniform(0.3, 0.95) * ones,
        corners * (2 * half, rows),
    )
    mesh = Mesh(vertices, grid_triangles(2, 2), 0 * vertices, ones[:, None], tone, pattern, uv, texture, 0.0)
    if rng.random() < 0.3:  # along its length, as a car seen from above
        motion = transforms(np.eye(3), (0, 0, 0), np.outer(t_s - t_s[-1] / 2, (0, rng.normal(0, 0.7), 0)))
    else:
        motion = rigid_motion(rng, t_s)
    bones = size_m * facing @ turns((0, 0, 1), rng.normal(0, pick(rng, (0.1, 0.1, 1.5)), 1)) @ motion
    bones[..., 3] += position
    return Thing(mesh, bones[:, None])


def held_object(rng: Rng, texture: Image, places: Floats, size_m: float) -> Thing:
    """Something upright that hangs from a hand at [frames, 3] `places`."""
    girth = rng.uniform(0.1, 0.5)
    grid = _solid(rng) * size_m * (girth, 1, girth)
    return Thing(
        _mesh(rng, [(grid, 0)], texture), transforms(np.eye(3), (0, 0.7 * size_m, 0), places)[:, None]
    )


def rigid_motion(rng: Rng, t_s: Floats) -> Floats:
    """[frames, 3, 4] for something of size 1: it spins, swings, slides or is waved about, and may stop."""
    if rng.random() < 0.3:
        t_s = np.minimum(t_s, rng.uniform(0.4, t_s[-1]))
    t_s = t_s - t_s[-1] / 2
    kind = pick(rng, ("spin", "swing", "slide", "wave", "wave"))
    if kind == "spin":
        axis = (0, 1, 0) if rng.random() < 0.7 else unit(rng.normal(size=3))
        return transforms(turns(axis, log_uniform(rng, 0.4, 6) * t_s), rng.normal(0, 0.1, 3), (0, 0, 0))
    if kind == "swing":
        pivot = (0, pick(rng, (-0.5, 0.5, 1, 2)), 0)
        angles = rng.uniform(0.05, 0.6) * np.sin(log_uniform(rng, 2, 9) * t_s + rng.uniform(0, 6))
        return transforms(turns((0, 0, 1), angles), pivot, pivot)
    if kind == "slide":
        velocity = log_uniform(rng, 0.1, 2) * unit(rng.normal(size=3) * (1, 0.4, 1))
        return transforms(turns((0, 1, 0), rng.normal(0, 0.3) * t_s), (0, 0, 0), np.outer(t_s, velocity))
    motion = wander(rng, t_s, 6, log_uniform(rng, 0.2, 1.2)) * log_uniform(rng, 0.006, 0.3)
    return transforms(Rotation.from_rotvec(1.5 * motion[:, :3]).as_matrix(), (0, 0, 0), motion[:, 3:])


def _object(rng: Rng, t_s: Floats) -> tuple[list[_Piece], Floats]:
    """A few solids stuck together. Many are upright and slim, as people are."""
    girth = log_uniform(rng, 0.06, 0.8)
    pieces = [
        (_solid(rng) * (girth, rng.uniform(0.5, 1), pick(rng, (girth, log_uniform(rng, 0.05, 0.7)))), 0)
    ]
    for _ in range(pick(rng, (0, 0, 1, 1, 2, 3, 5))):
        grid = _solid(rng) * 2 ** rng.uniform(-4, -0.7, 3)
        if rng.random() < 0.5:
            grid = grid @ Rotation.from_rotvec(rng.normal(0, 1, 3)).as_matrix()
        pieces.append((grid + rng.normal(0, (0.15, 0.3, 0.15)), 0))
    lean = Rotation.from_rotvec(rng.normal(0, pick(rng, (0, 0.2, 1)), 3)).as_matrix()
    return [(grid @ lean, 0) for grid, _ in pieces], rigid_motion(rng, t_s)[:, None]


def _fan(rng: Rng, t_s: Floats) -> tuple[list[_Piece], Floats]:
    blade = pick(rng, [_BALL, _BOX]) * (rng.uniform(0.05, 0.3), 0.5, 0.03) + (0, 0.27, 0)
    spokes = turns((0, 0, 1), np.linspace(0, 2 * np.pi, rng.integers(2, 7), endpoint=False))
    spin = transforms(turns((0, 0, 1), log_uniform(rng, 1, 40) * t_s), (0, 0, 0), (0, 0, 0))
    return [(blade @ spoke, 0) for spoke in spokes], spin[:, None]


def _door(rng: Rng, t_s: Floats) -> tuple[list[_Piece], Floats]:
    width = rng.uniform(0.3, 0.55)
    angles = rng.uniform(0.3, 1.5) * np.sin(rng.uniform(0.5, 2.5) * t_s + rng.uniform(0, 6))
    swing = transforms(turns((0, 1, 0), angles), (-width / 2, 0, 0), (-width / 2, 0, 0))
    return [(_BOX * (width, 1.1, 0.02), 0), (_BALL * 0.05 + (0.4 * width, 0, 0), 0)], swing[:, None]


def _plant(rng: Rng, t_s: Floats) -> tuple[list[_Piece], Floats]:
    """Leaves on stalks, or a curtain's folds, that each sway by themselves."""
    count, hanging = int(rng.integers(3, 10)), rng.random() < 0.4
    pieces, pivot = [], (0, 0.5 if hanging else -0.5, 0)
    for bone in range(count):
        if hanging:
            pieces.append((_ROD * (0.09, 1, 0.05) + (0.08 * (bone - count / 2), 0, 0), bone))
            continue
        lean, length = Rotation.from_rotvec(rng.normal(0, 0.35, 3)).as_matrix(), rng.uniform(0.4, 1)
        stalk, leaf = _ROD * (0.015, length, 0.015) + (0, length / 2, 0), _BALL * rng.uniform(0.03, 0.3, 3)
        pieces += [(stalk @ lean + pivot, bone), ((leaf + np.array([0, length, 0])) @ lean + pivot, bone)]
    sway = wander(rng, t_s, 3 * count, 0.7).reshape(-1, count, 3) + wander(rng, t_s, 3, 0.4)[:, None]
    swings = Rotation.from_rotvec(log_uniform(rng, 0.01, 0.08) * sway.reshape(-1, 3)).as_matrix()
    return pieces, transforms(swings.reshape(-1, count, 3, 3), pivot, pivot)


def _pet(rng: Rng, t_s: Floats) -> tuple[list[_Piece], Floats]:
    leg, girth = rng.uniform(0.15, 0.35), rng.uniform(0.15, 0.28)
    trunk = [
        _BALL * (0.7, girth, girth),
        _BALL * (0.24, 0.16, 0.15) + (0.42, 0.12, 0),
        _ROD * (0.03, 0.25, 0.03) + (-0.35, 0.14, 0),
    ]
    hips = np.array([(0, 0, 0), *((x, 0, z) for x in (-0.24, 0.24) for z in (-0.06, 0.06))])
    legs = [(_ROD * (0.06, leg, 0.06) + hip - (0, leg / 2, 0), 1 + i) for i, hip in enumerate(hips[1:])]
    pace = rng.uniform(0.3, 1.5)
    swings = np.stack(
        [turns((0, 0, 1), sign * 0.5 * np.sin(9 * pace * t_s)) for sign in (0, 1, -1, -1, 1)], axis=1
    )
    path = np.outer(t_s - t_s[-1] / 2, (pace, 0, 0))
    return [*((grid, 0) for grid in trunk), *legs], transforms(swings, hips, hips + path[:, None])


def _vehicle(rng: Rng, t_s: Floats) -> tuple[list[_Piece], Floats]:
    body = [
        pick(rng, [_BOX, _BALL]) * (1.4, 0.3, 0.6),
        _BOX * (rng.uniform(0.5, 1), 0.2, 0.52) + (-0.1, 0.22, 0),
    ]
    wheels = [_BALL * (0.24, 0.24, 0.08) + (x, -0.15, z) for x in (-0.45, 0.45) for z in (-0.3, 0.3)]
    windows = [_BOX * (0.16, 0.15, 0.54) + (x, 0.26, 0) for x in (-0.45, 0.25)]
    from_above = (
        turns((1, 0, 0), np.array([pick(rng, (0, 0, 1.5))]))[0] @ turns((0, 1, 0), rng.uniform(0, 6, 1))[0]
    )
    path = np.outer(t_s - t_s[-1] / 2, (log_uniform(rng, 0.3, 2.5), 0, 0))
    drive = transforms(np.eye(3), (0, 0, 0), path)
    return [(grid, 0) for grid in body + wheels + windows], (from_above @ drive)[:, None]
