"""Rigged human figures: simplified, given other builds and clothes, and moved by recorded joints."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.demo.body import ARMS, HEAD, HIPS, LEGS, NECK, SPINE
from evlive.drivers.packets import Floats, Image

from .chance import Rng, log_uniform, pick
from .gltf import Character
from .meshes import Mesh, transforms, unit, vertex_normals

Outfit = Literal["camouflage", "silhouette"]
"""Some parts just as bright as the wall, or all of them alike and unlike it."""

# Each bone begins at a node of the rig, and takes in those below it that begin no other.
_ARM_AND_LEG = (("Arm", "ForeArm", "Hand"), ("UpLeg", "Leg", "Foot"))
_LIMB_NODES = [[side + node for node in nodes] for nodes in _ARM_AND_LEG for side in ("Left", "Right")]
_BONE_NODES = ["Hips", "Spine1", "Head", *(node for limb in _LIMB_NODES for node in limb[:2])]
_PELVIS, _CHEST, _HEAD = range(3)
_UPPER_ARMS, _FOREARMS, _THIGHS, _SHINS = ([first, first + 2] for first in (3, 4, 7, 8))
_POINT_NODES = [*_BONE_NODES, *(limb[2] for limb in _LIMB_NODES), "LeftEye", "RightEye"]
_POINT_BONES = [*range(len(_BONE_NODES)), *_FOREARMS, *_SHINS, _HEAD, _HEAD]
_WRISTS, _ANKLES, _EYES = [11, 12], [13, 14], [15, 16]
_BODY_AND_WIG = ("H_DDS_HighRes", "h_wig")
_CELL_M = 0.045
_SKIN, _HAIR, _TOP, _TROUSERS, _SHOES = range(5)


@dataclass(frozen=True, slots=True)
class Avatar:
    """A figure with its arms out, facing +z, in metres."""

    vertices: Floats
    triangles: NDArray[np.int32]
    normals: Floats
    weights: Floats
    brightness: Floats
    is_wig: NDArray[np.bool_]
    points: Floats
    """Where the bones begin, then the wrists, ankles and eyes."""


def load_avatar(path: Path, cache: Path) -> Avatar:
    """A VALID avatar. Simplifying it takes a while, so the result is kept in the folder `cache`."""
    kept = cache / f"{path.stem}.avatar"
    if not kept.exists():
        avatar = _simplified(Character(path))
        cache.mkdir(parents=True, exist_ok=True)
        with kept.with_suffix(".part").open("wb") as file:
            np.savez(file, **{field.name: getattr(avatar, field.name) for field in fields(avatar)})
        kept.with_suffix(".part").replace(kept)
    with np.load(kept) as arrays:
        return Avatar(**arrays)


def _simplified(character: Character) -> Avatar:
    """Merge the vertices within each cell of a grid. A cleverer way leaves none at knees and elbows."""

    def bone_of(node: int) -> int:
        if character.names[node] in _BONE_NODES:
            return _BONE_NODES.index(character.names[node])
        return bone_of(character.parents[node]) if node in character.parents else _PELVIS

    to_bones = np.eye(len(_BONE_NODES))[[bone_of(node) for node in range(len(character.names))]]
    parts = [character.part(name) for name in _BODY_AND_WIG if name in character.names]
    scale = 1.72 / np.ptp(parts[0].vertices[:, 1])
    columns, triangles, count = [], [], 0
    for index, part in enumerate(parts):
        _, cell, sizes = np.unique(
            scale * part.vertices // _CELL_M, axis=0, return_inverse=True, return_counts=True
        )
        x, y = (part.uv % 1 * part.texture.shape[::-1]).astype(int).T
        sums = np.zeros((len(sizes), 4 + len(_BONE_NODES)))
        np.add.at(
            sums,
            cell.ravel(),
            np.column_stack([scale * part.vertices, part.texture[y, x] / 255, part.weights @ to_bones]),
        )
        columns.append((*np.split(sums / sizes[:, None], [3, 4], axis=1), np.full(len(sizes), index > 0)))
        corners = cell.ravel()[part.triangles]
        triangles.append(
            np.unique(corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)], axis=0) + count
        )
        count += len(sizes)
    vertices, brightness, weights, is_wig = (
        np.concatenate(column).copy() for column in zip(*columns, strict=True)
    )
    joined = np.concatenate(triangles).astype(np.int32)
    points = scale * np.array([character.position(name) for name in _POINT_NODES])
    return Avatar(
        vertices, joined, vertex_normals(vertices, joined), weights, brightness[:, 0], is_wig, points
    )


def dress(rng: Rng, avatar: Avatar, cloth: Image, wall: float, outfit: Outfit | None = None) -> Mesh:
    """The avatar in another build and other clothes. `wall` is the brightness of what is behind it."""
    x, y, z = avatar.vertices.T
    bone, regions = avatar.weights.argmax(axis=1), _regions(rng, avatar)
    tones = np.array([rng.uniform(0.15, 0.8), log_uniform(rng, 0.02, 0.5), *2 ** rng.uniform(-5, 0, 3)])
    if rng.random() < 0.3:  # low contrast throughout
        tones = wall * (tones / wall) ** rng.uniform(0.2, 0.6)
    if rng.random() < 0.15:
        tones[_TROUSERS] = tones[_TOP]
    patterns = np.array([0, 0.2, *rng.uniform(0, 1, 3) ** 2 * (0.9, 0.5, 0.5)])
    detail = np.full(5, rng.uniform(0, 0.9))
    if outfit == "camouflage":
        hidden = rng.random(5) < (0.7, 0.4, 0.25, 0.65, 0.7)
        tones[hidden], patterns[hidden], detail[hidden] = wall * rng.uniform(0.93, 1.1, hidden.sum()), 0, 0
        patterns *= rng.random() ** 2
    elif outfit == "silhouette":
        tones = (
            wall * 2 ** (rng.normal(pick(rng, (-2.2, -2.2, -1.2, 1)), 0.5) + rng.normal(0, 0.35, 5))
        ).clip(0, 1)
        patterns, detail = 0.1 * patterns, 0.3 * detail
    own = np.log(avatar.brightness + 0.05)
    own -= (np.bincount(regions, own, 5) / np.bincount(regions, minlength=5).clip(1))[regions]

    girth_m = rng.triangular(-0.004, 0.003, 0.025)
    padding_m = np.array([0, *rng.uniform(0, 1, 3) ** 2 * (0.025, 0.035, 0.025), 0.005])[regions]
    padding_m += girth_m * (bone != _HEAD) * (1 + (bone <= _CHEST))
    vertices = avatar.vertices + padding_m[:, None] * avatar.normals
    if rng.random() < 0.12:  # a backpack
        on_back = (bone == _CHEST) & (avatar.normals[:, 2] < -0.4) & (abs(x) < 0.15)
        vertices[:, 2] -= rng.uniform(0.08, 0.18) * (on_back & (y < avatar.points[_UPPER_ARMS[0], 1]))
    vertices += rng.uniform(-0.05, 0.2) * avatar.weights[:, [_HEAD]] * (vertices - avatar.points[_HEAD])
    uv = np.stack([x + 0.7 * z + 2, y + 2], axis=1) * log_uniform(rng, 30, 120)
    tone = (tones[regions] * np.exp(detail[regions] * own)).clip(0, 1)
    shading = rng.uniform(0, 0.2 if outfit else 0.75)
    return Mesh(
        vertices,
        avatar.triangles,
        avatar.normals,
        avatar.weights,
        tone,
        patterns[regions],
        uv,
        cloth,
        shading,
        closed=True,
    )


def _regions(rng: Rng, avatar: Avatar) -> NDArray[np.int64]:
    x, y, z = avatar.vertices.T
    points, eye = avatar.points, avatar.points[_EYES[0]]
    regions = np.where(y < points[_THIGHS[0], 1] + rng.uniform(-0.15, 0.12), _TROUSERS, _TOP)
    sleeve = 1.0 if rng.random() < 0.6 else rng.uniform(0.3, 0.7)
    regions[(abs(x) > sleeve * abs(points[_WRISTS[0], 0])) & (regions == _TOP)] = _SKIN
    regions[(y < points[_SHINS[0], 1] + rng.uniform(-0.1, 0.2)) & (rng.random() < 0.2)] = _SKIN
    regions[y < points[_ANKLES[0], 1] + 0.02] = _SHOES
    head = avatar.weights[:, _HEAD] > 0.3
    regions[head] = _SKIN
    regions[avatar.is_wig | (head & (y - eye[1] > 0.05 + 0.9 * (z - eye[2]).clip(max=0)))] = _HAIR
    return np.asarray(regions)


def forearm(avatar: Avatar, mesh: Mesh) -> tuple[NDArray[np.int32], Floats]:
    """The triangles of one arm, which points along +x, and where its wrist is."""
    on_arm = avatar.weights[:, [_UPPER_ARMS[0], _FOREARMS[0]]].sum(axis=1) > 0.9
    return mesh.triangles[on_arm[mesh.triangles].all(axis=1)], avatar.points[_WRISTS[0]]


def retarget(avatar: Avatar, joints: Floats, gaze: Floats) -> tuple[Floats, Floats]:
    """Bones that follow [frames, 20, 3] recorded joints, and the avatar's own 13 joints and two eyes.

    The avatar keeps its own limb lengths and takes the directions. `gaze` is [frames, 3, 3], and turns the
    head on the neck. Of each pair of joints, the person's left comes first.
    """
    rest, limbs = avatar.points, (*ARMS, *LEGS)
    shoulders, hips = (joints[:, left[0]] - joints[:, right[0]] for left, right in (ARMS, LEGS))
    turns = np.empty((len(joints), len(_BONE_NODES), 3, 3))
    turns[:, _PELVIS] = _frame(hips, joints[:, NECK] - joints[:, HIPS])
    turns[:, _CHEST] = _frame(shoulders, joints[:, NECK] - joints[:, SPINE])
    turns[:, _HEAD] = _frame(shoulders, joints[:, HEAD] - (joints[:, NECK] + joints[:, SPINE]) / 2) @ gaze
    parents = {_CHEST: _PELVIS, _HEAD: _CHEST}
    for index, (limb, tip) in enumerate(zip(limbs, _WRISTS + _ANKLES, strict=True)):
        upper = 3 + 2 * index
        parents |= {upper: _CHEST if index < 2 else _PELVIS, upper + 1: upper}
        for bone, end, start_joint, end_joint in (
            (upper, upper + 1, *limb[:2]),
            (upper + 1, tip, *limb[1:3]),
        ):
            carried = turns[:, parents[bone]] @ unit(rest[end] - rest[bone])
            wanted = unit(joints[:, end_joint] - joints[:, start_joint])
            turns[:, bone] = _swing(carried, wanted) @ turns[:, parents[bone]]

    starts = np.empty((len(joints), len(_BONE_NODES), 3))
    starts[:, _PELVIS] = joints[:, HIPS]
    for bone, parent in parents.items():
        starts[:, bone] = starts[:, parent] + turns[:, parent] @ (rest[bone] - rest[parent])
    bones = transforms(turns, rest[: len(_BONE_NODES)], starts)
    rest = rest.copy()
    rest[_HEAD] = rest[_EYES].mean(axis=0) - (0, 0, 0.07)  # the middle of the head
    points = np.einsum("fpij,pj->fpi", bones[:, _POINT_BONES], np.column_stack([rest, np.ones(len(rest))]))
    lift_m = (joints[..., 1].min(axis=1) + 0.04 - points[..., 1].min(axis=1))[:, None]
    bones[..., 1, 3] += lift_m
    points[..., 1] += lift_m
    return bones, points[:, [_HEAD, *_UPPER_ARMS, *_FOREARMS, *_WRISTS, *_THIGHS, *_SHINS, *_ANKLES, *_EYES]]


def _frame(leftwards: Floats, upwards: Floats) -> Floats:
    up = unit(upwards)
    forward = unit(np.cross(leftwards, up))
    return np.stack([np.cross(up, forward), up, forward], axis=-1)


def _swing(start: Floats, end: Floats) -> Floats:
    """The least rotations from one set of unit vectors to another: two reflections."""
    first, second = (np.eye(3) - 2 * v[:, :, None] * v[:, None] for v in (unit(start + end + 1e-6), end))
    return np.asarray(second @ first)
