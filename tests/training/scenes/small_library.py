"""A data folder with the shared takes and backgrounds, and a figure of tubes in the avatars' file format."""

import json
import struct

import cv2
import numpy as np

from evlive.training.scenes.meshes import grid_triangles
from tests.shared_data import shared_path

_TRUNK = {
    "Hips": (None, (0, 95, 0)),
    "Spine1": ("Hips", (0, 115, 0)),
    "Head": ("Spine1", (0, 152, 0)),
    "HeadEnd": ("Head", (0, 172, 0)),
}
_LEFT = {
    "Eye": ("Head", (3, 162, 8)),
    "Arm": ("Spine1", (18, 142, 0)),
    "ForeArm": ("Arm", (46, 142, 0)),
    "Hand": ("ForeArm", (72, 142, 0)),
    "UpLeg": ("Hips", (9, 90, 0)),
    "Leg": ("UpLeg", (9, 48, 0)),
    "Foot": ("Leg", (9, 4, 0)),
}
_RIG = _TRUNK | {
    side + name: (parent if parent in _TRUNK else side + parent, (sign * x, y, z))
    for side, sign in (("Left", 1), ("Right", -1))
    for name, (parent, (x, y, z)) in _LEFT.items()
}


def make_library(folder):
    for name in ("actions", "faces"):
        (folder / name).symlink_to(shared_path(name))
    avatars = folder / "valid" / "avatars" / "Tubes"
    avatars.mkdir(parents=True)
    for number in range(12):  # enough identities for both splits
        (avatars / f"Tubes_{number}_Casual.glb").write_bytes(_figure())
    return folder


def _tube(start, end, radius):
    along = (end - start) / np.linalg.norm(end - start)
    across = np.cross(along, (0.01, 0.01, 1))
    angles = np.linspace(0, 2 * np.pi, 13)[:, None]
    ring = radius * (np.cos(angles) * across + np.sin(angles) * np.cross(along, across))
    return (np.linspace(start, end, 12)[:, None] + np.pad(np.ones(10), 1)[:, None, None] * ring).reshape(
        -1, 3
    )


def _figure():
    names, places = list(_RIG), {name: np.array(place, float) for name, (_, place) in _RIG.items()}
    bones = [(parent, name) for name, (parent, _) in _RIG.items() if parent and "Eye" not in name]
    tubes = [_tube(places[a], places[b], 12 if b in ("Spine1", "Head") else 7) for a, b in bones]
    vertices = np.concatenate(tubes)
    inverses = np.tile(np.eye(4), (len(names), 1, 1))
    inverses[:, 3, :3] = [-places[name] for name in names]
    arrays = {
        "POSITION": (vertices.astype("<f4"), 5126, "VEC3"),
        "TEXCOORD_0": (np.zeros((len(vertices), 2), "<f4"), 5126, "VEC2"),
        "JOINTS_0": (
            np.repeat([[names.index(a)] * 4 for a, _ in bones], 156, axis=0).astype("u1"),
            5121,
            "VEC4",
        ),
        "WEIGHTS_0": (np.full((len(vertices), 4), 0.25, "<f4"), 5126, "VEC4"),
        "indices": (
            np.concatenate([grid_triangles(12, 13) + 156 * i for i in range(len(tubes))])
            .ravel()
            .astype("<u4"),
            5125,
            "SCALAR",
        ),
        "inverses": (inverses.astype("<f4"), 5126, "MAT4"),
    }
    contents = [array.tobytes() for array, *_ in arrays.values()] + [
        cv2.imencode(".webp", np.full((16, 16), 128, np.uint8))[1].tobytes()
    ]
    starts = np.cumsum([0, *map(len, contents)]).tolist()
    nodes = [
        {
            "name": name,
            "translation": (places[name] - places.get(parent, 0)).tolist(),
            "children": [index for index, child in enumerate(names) if _RIG[child][0] == name],
        }
        for name, (parent, _) in _RIG.items()
    ]
    index = {
        "nodes": [*nodes, {"name": "H_DDS_HighRes", "mesh": 0, "skin": 0}],
        "skins": [{"joints": list(range(len(names))), "inverseBindMatrices": 5}],
        "meshes": [
            {
                "primitives": [
                    {"attributes": dict(zip(arrays, range(4), strict=False)), "indices": 4, "material": 0}
                ]
            }
        ],
        "accessors": [
            {"bufferView": view, "componentType": kind, "type": shape, "count": len(array)}
            for view, (array, kind, shape) in enumerate(arrays.values())
        ],
        "bufferViews": [
            {"byteOffset": at, "byteLength": len(part)} for at, part in zip(starts, contents, strict=False)
        ],
        "materials": [{"pbrMetallicRoughness": {"baseColorTexture": {"index": 0}}}],
        "textures": [{"extensions": {"EXT_texture_webp": {"source": 0}}}],
        "images": [{"bufferView": 6}],
    }
    text = json.dumps(index).encode()
    header = struct.pack("<4sIII4s", b"glTF", 2, 28 + len(text) + starts[-1], len(text), b"JSON")
    return header + text + struct.pack("<I4s", starts[-1], b"BIN\0") + b"".join(contents)
