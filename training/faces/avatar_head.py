"""The head and shoulders of a VALID avatar, whose pose, lids, gaze and mouth are known exactly."""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from evlive.drivers.packets import Floats, Image
from evlive.models.faces.geometry import face_points

from ..scenes.gltf import Character
from ..scenes.meshes import (
    Canvas,
    Mesh,
    Thing,
    grid_triangles,
    pose,
    project,
    transforms,
    unit,
    vertex_normals,
)
from .animated_photo import feather
from .choreography import Stance
from .labels import Expression, Label
from .meshes import WIDE_OPEN_MOUTH

_MORPHS = (
    "ReyeClose_h",
    "LeyeClose_h",
    "MouthOpen_h",
    "RsmileClose_h",
    "LsmileClose_h",
    "RbrowUp_h",
    "LbrowUp_h",
)
_BODY, _HEAD, _EYES = 0, 1, (2, 3)
_SKIN, _WIG, _EYEBALL, _MOUTH = range(4)
_FACE_M = 0.19
_FRAME = np.array([1.8, 2.1])  # in face heights
_FINEST_FACE_PX = 230
# The forehead, chin, ears, temples and jaw, from between the eyes.
_OUTLINE_M = np.array(
    [(0, 0.074, 0.0), (0, -0.114, 0.01)]
    + [
        (side * x, y, z)
        for side in (-1, 1)
        for x, y, z in [(0.071, -0.01, -0.07), (0.055, 0.04, -0.015), (0.05, -0.085, -0.04)]
    ]
)


@dataclass(frozen=True, slots=True)
class _Bust:
    """In metres from between the eyes, facing +z."""

    mesh: Mesh
    morphs: Floats
    kinds: NDArray[np.int64]
    pivots: Floats
    marks: list[int]
    """The vertices of the nose, the mouth's corners and the lower lip."""


@cache
def _load(path: Path) -> _Bust:
    character = Character(path, cv2.IMREAD_REDUCED_GRAYSCALE_2)
    eyes = np.array([character.position(name) for name in ("RightEye", "LeftEye")])
    origin = eyes.mean(axis=0)
    in_head = np.array([name.startswith(("Head", "LeftEye", "RightEye")) for name in character.names])
    head_share = in_head + 0.5 * (np.array(character.names) == "Neck")
    columns, textures, count = [], [], 0
    triangles: list[NDArray[np.integer]] = []
    for name, kind in (
        ("H_DDS_HighRes", _SKIN),
        ("h_wig", _WIG),
        ("h_R_eye", _EYEBALL),
        ("h_L_eye", _EYEBALL),
    ):
        if name not in character.names:
            continue
        part = character.part(name, _MORPHS if kind == _SKIN else ())
        vertices = part.vertices - origin
        shown = (vertices[:, 1] > -0.3) & (abs(vertices[:, 0]) < 0.24)
        if kind == _WIG:  # long hair would hide a profile
            shown &= (vertices[:, 1] > 0.03) | (vertices[:, 2] < -0.055)
        used, renumbered = np.unique(part.triangles[shown[part.triangles].all(axis=1)], return_inverse=True)
        share = (part.weights[used] @ head_share)[:, None]
        weights = np.eye(4)[_HEAD] * share + np.eye(4)[_BODY] * (1 - share)
        if kind == _EYEBALL:
            weights[:] = np.eye(4)[_EYES[name == "h_L_eye"]]
        if kind != _EYEBALL:
            textures.append(cv2.resize(part.texture, (1024, 1024)))
        uv = (part.uv[used] - np.floor(part.uv[used].mean(axis=0))).clip(0, 0.999)
        uv[:, 1] += kind == _WIG
        morphs = part.morphs[:, used] if kind == _SKIN else np.zeros((len(_MORPHS), len(used), 3))
        columns.append((vertices[used], weights, uv * 1024, morphs.swapaxes(0, 1), np.full(len(used), kind)))
        triangles.append(renumbered.reshape(-1, 3) + count)
        count += len(used)

    skin, _, _, shifts, _ = columns[0]
    lips_y = character.part("h_TeethDown").vertices[:, 1].max() - origin[1] - 0.003
    nose = int(np.argmax(skin[:, 2] - abs(skin[:, 1] + 0.035) / 4))
    corners = [
        int(np.argmin(np.hypot(skin[:, 0] - x, skin[:, 1] - lips_y) - skin[:, 2] / 8))
        for x in (-0.025, 0.025)
    ]
    lip = int(np.argmin(shifts[:, 2, 1] + np.hypot(skin[:, 0], skin[:, 1] - lips_y)))
    # A dark wall behind the lips, whose top rows are the teeth. The real ones have too many triangles.
    x, y = np.meshgrid(np.linspace(0.028, -0.028, 5), lips_y + np.array([0.012, -0.003, -0.004, -0.04]))
    wall = np.column_stack(
        [x.ravel(), y.ravel(), (skin[corners[0], 2] - 22 * x**2 + 0.5 * (y - lips_y).clip(max=0)).ravel()]
    )
    columns.append(
        (
            wall,
            np.eye(4)[[_HEAD] * 20],
            np.zeros((20, 2)),
            np.zeros((20, len(_MORPHS), 3)),
            np.full(20, _MOUTH),
        )
    )
    triangles.append(grid_triangles(4, 5) + count)

    vertices, weights, uv, morphs, kinds = (np.concatenate(column) for column in zip(*columns, strict=True))
    joined = np.concatenate(triangles).astype(np.int32)
    # Vertices are doubled along the texture's seams, which must not show in the shading.
    _, first, twin = np.unique(vertices.round(5), axis=0, return_index=True, return_inverse=True)
    normals = vertex_normals(vertices[first], twin.ravel()[joined].astype(np.int32))[twin.ravel()]
    tone = np.concatenate([np.ones(count), np.repeat([0.6, 0.6, 0.04, 0.04], 5)])
    mesh = Mesh(
        vertices,
        joined,
        normals,
        weights,
        tone,
        1.0 * (kinds != _MOUTH),
        uv,
        np.vstack(textures),
        closed=True,
    )
    neck = character.position("Head") - origin
    return _Bust(
        mesh,
        morphs.swapaxes(0, 1).astype(np.float32),
        kinds,
        np.array([neck, neck, *(eyes - origin)]),
        [nose, *corners, lip],
    )


class AvatarHead:
    """One avatar with other proportions, skin, hair and light. It faces `yaw_rad` and `pitch_rad` at rest.

    `swing` scales the turns of a stance. At 0 the head is a still picture, but for its lids and mouth.
    """

    def __init__(
        self,
        path: Path,
        face_px: float,
        rng: np.random.Generator,
        yaw_rad: float,
        pitch_rad: float,
        swing: float,
    ) -> None:
        self._bust = bust = _load(path)
        self._facing, self._swing = np.array([yaw_rad, pitch_rad]), swing
        self._body_yaw_rad = yaw_rad * rng.uniform(0.2, 1)
        self._size = tuple((face_px * _FRAME).astype(int).tolist())
        self._fine = min(1.7, _FINEST_FACE_PX / face_px)
        self.center = np.array(self._size) * (0.5, 0.47)
        distance_m = rng.uniform(0.6, 2.5)
        focal_px = face_px / _FACE_M * distance_m
        lens = np.array([[focal_px, 0, self.center[0]], [0, focal_px, self.center[1]], [0, 0, 1]])
        self._camera = lens @ [
            [1, 0, 0, -0.03 * math.sin(yaw_rad)],
            [0, -1, 0, -0.02],
            [0, 0, -1, distance_m],
        ]
        self._to_light = unit(np.array([rng.normal(0, 0.7), rng.normal(0.6, 0.5), rng.uniform(0.2, 1)]))
        self._expression = np.repeat(rng.random(2) ** 2, 2)
        self._droop = rng.uniform(-0.05, 0.2)
        self._stretch = np.exp(rng.normal(0, (0.05, 0.04, 0.05)))
        self._mesh = _made_up(bust, self._stretch, face_px * self._fine, rng)
        self._border = feather(np.ones(self._size[::-1], np.float32), 0.02 * face_px)
        self._drawn: tuple[bytes, Image, Image] | None = None

    def draw(self, stance: Stance) -> tuple[Image, Image]:
        """Its image and opacity. A pose is drawn only once in a row."""
        bones, morphs, _ = self._rig(stance)
        key = bones.round(3).tobytes() + morphs.round(2).tobytes()
        if self._drawn is None or self._drawn[0] != key:
            mesh = replace(
                self._mesh, vertices=self._mesh.vertices + np.tensordot(morphs, self._bust.morphs, 1)
            )
            vertices, brightness = pose(Thing(mesh, bones[None]), 0, self._to_light)
            width, height = (round(side * self._fine) for side in self._size)
            canvas = Canvas(np.zeros((height, width), np.float32))
            scale = np.array([[width / self._size[0]], [height / self._size[1]], [1]])
            canvas.draw(mesh, project(scale * self._camera, vertices), brightness, 1)
            image, alpha = (
                cv2.resize(cv2.GaussianBlur(each, (3, 3), 0.8), self._size)
                for each in (canvas.image, canvas.owners.astype(np.float32))
            )
            image = np.asarray(image / np.maximum(alpha, np.float32(0.01)), np.float32)
            self._drawn = key, image, np.asarray(alpha * self._border, np.float32)
        return self._drawn[1:]

    def label(self, stance: Stance) -> Label:
        """Its face, in the pixels of that image."""
        bones, morphs, (yaw_rad, pitch_rad) = self._rig(stance)
        bust = self._bust
        shifts = np.tensordot(morphs, bust.morphs[:, bust.marks], 1)
        pupils = bust.pivots[2:] * self._stretch + (0, 0, 0.012)
        marks = self._mesh.vertices[bust.marks] + shifts
        rest = np.vstack([pupils, marks[:3], _OUTLINE_M * self._stretch])
        points = project(self._camera, rest @ bones[_HEAD, :, :3].T + bones[_HEAD, :, 3])[:, :2] - 0.5
        expression = Expression(
            ((1 - morphs[:2]) / 0.8).clip(0, 1),
            min(1.0, -morphs[2] * bust.morphs[2, bust.marks[3], 1] / (WIDE_OPEN_MOUTH * _FACE_M)),
            bones[_EYES[0], :, 2] * (1, -1, 1),
        )
        return Label(
            face_points([points.min(axis=0), np.ptp(points, axis=0)], points[:5]),
            landmark_weight=0.4,  # people place them a little differently
            pose_deg=np.degrees([yaw_rad, pitch_rad, 0]),
            expression=expression,
        )

    def _rig(self, stance: Stance) -> tuple[Floats, Floats, Floats]:
        """The bones, the morphs' weights, and the head's yaw and pitch."""
        angles = self._facing + self._swing * np.array([stance.yaw_rad, -stance.pitch_rad])
        angles = angles.clip((-1.75, -0.9), (1.75, 0.9))
        body, head, eye = Rotation.from_euler(
            "YX", np.array([(self._body_yaw_rad, 0), angles, stance.glance_rad]) * (1, -1)
        ).as_matrix()
        pivots = self._bust.pivots * self._stretch
        places = pivots[_HEAD] + (pivots - pivots[_HEAD]) @ head.T
        bones = transforms(np.array([body, head, head @ eye, head @ eye]), pivots, places)
        rest = self._droop - 0.7 * stance.glance_rad[1]  # the lids follow the gaze
        lids = rest + (1 - rest) * np.array(stance.lids)
        return bones, np.array([*lids, 1.5 * stance.jaw, *self._expression], np.float32), angles


def _made_up(bust: _Bust, stretch: Floats, face_px: float, rng: np.random.Generator) -> Mesh:
    mesh, kinds = bust.mesh, bust.kinds
    x, y, z = mesh.vertices.T
    on_head = (kinds == _SKIN) * mesh.weights[:, _HEAD]
    hair = on_head * ((y - rng.uniform(0.055, 0.085) - 0.75 * z.clip(-0.16, 0)) / 0.015).clip(0, 1)
    beard = on_head * ((-0.047 - y - 0.25 * z.clip(max=0)) / 0.012).clip(0, 1) * (z > -0.075)
    tone = mesh.tone * np.where(kinds == _EYEBALL, rng.uniform(0.4, 1), 1)
    tone *= 1 - rng.uniform(-0.5, 0.8) * np.maximum(hair, kinds == _WIG)
    tone *= 1 - (rng.random() < 0.25) * rng.uniform(0.2, 0.75) * beard
    tone *= 1 - rng.uniform(0, 0.5) * np.exp(-(((abs(x) - 0.028) / 0.025) ** 2) - ((y - 0.005) / 0.016) ** 2)
    vertices = mesh.vertices + rng.uniform(0, 0.15) ** 2 * hair[:, None] * mesh.normals
    vertices[:, 2] += (
        rng.normal(0.003, 0.004) * np.exp(-((x / 0.015) ** 2) - ((y + 0.03) / 0.02) ** 2) * (z > 0)
    )
    shrink = min(1.0, face_px / 260)  # the rasteriser takes the nearest texel
    texture = cv2.resize(mesh.texture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    texture = cv2.GaussianBlur(texture.astype(np.float32) / 255, (3, 3), 0.7) ** rng.uniform(0.7, 1.4)
    return replace(
        mesh,
        vertices=vertices * stretch,
        tone=tone * rng.uniform(0.8, 1.7),
        uv=mesh.uv * shrink,
        texture=texture.astype(np.float32) - 1,
        shading=rng.uniform(0.4, 1),
    )
