"""Reads a rigged character from a binary glTF file, as the VALID avatars are stored."""

import json
import struct
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

from evlive.drivers.packets import Floats

_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}


@dataclass(frozen=True, slots=True)
class Part:
    """One of a character's meshes, in its rest pose and the file's units."""

    vertices: Floats
    triangles: NDArray[np.int64]
    weights: Floats
    """[vertices, nodes]"""
    uv: Floats
    texture: NDArray[np.uint8]
    """Grey, and reduced."""
    morphs: Floats
    """[morphs, vertices, 3]: how far each morph that was asked for moves each vertex."""


class Character:
    """The nodes of a file, and its meshes by name. `reduced` is OpenCV's flag for the textures' size."""

    def __init__(self, path: Path, reduced: int = cv2.IMREAD_REDUCED_GRAYSCALE_8) -> None:
        self._reduced = reduced
        self._textures: dict[int, NDArray[np.uint8]] = {}
        content = path.read_bytes()
        (length,) = struct.unpack_from("<I", content, 12)
        self._index, self._binary = json.loads(content[20 : 20 + length]), content[28 + length :]
        self._views: dict[int, bytes] = {}
        nodes = self._index["nodes"]
        self.names: list[str] = [node["name"] for node in nodes]
        self.parents = {child: i for i, node in enumerate(nodes) for child in node.get("children", ())}
        self._placements = np.array([self._placement(i) for i in range(len(nodes))])

    def position(self, name: str) -> Floats:
        """Where a node is at rest."""
        return np.asarray(self._placements[self.names.index(name), :3, 3])

    def part(self, name: str, morphs: Sequence[str] = ()) -> Part:
        """The mesh of the node of this name."""
        node = self._index["nodes"][self.names.index(name)]
        skin, (primitive,) = (
            self._index["skins"][node["skin"]],
            self._index["meshes"][node["mesh"]]["primitives"],
        )
        stored, uv, joints, shares = (
            self._read(primitive["attributes"][key])
            for key in ("POSITION", "TEXCOORD_0", "JOINTS_0", "WEIGHTS_0")
        )
        inverses = self._read(skin["inverseBindMatrices"]).reshape(-1, 4, 4).transpose(0, 2, 1)
        matrices = np.einsum(
            "vk,vkij->vij", shares, (self._placements[skin["joints"]] @ inverses)[joints, :3]
        )
        weights = np.zeros((len(stored), len(self.names)), np.float32)
        np.add.at(weights, (np.arange(len(stored))[:, None], np.array(skin["joints"])[joints]), shares)
        vertices = np.einsum("vij,vj->vi", matrices[..., :3], stored) + matrices[..., 3]
        triangles = self._read(primitive["indices"]).reshape(-1, 3).astype(int)
        shifts = np.zeros((len(morphs), *vertices.shape))
        for shift, morph in zip(shifts, morphs, strict=True):
            names = self._index["meshes"][node["mesh"]]["extras"]["targetNames"]
            target = primitive["targets"][[each.rpartition(".")[2] for each in names].index(morph)]
            shift[:] = np.einsum("vij,vj->vi", matrices[..., :3], self._read(target["POSITION"]))
        if (material := primitive["material"]) not in self._textures:
            self._textures[material] = self._texture(material)
        return Part(vertices, triangles, weights, uv, self._textures[material], shifts)

    def _placement(self, index: int) -> Floats:
        node, matrix = self._index["nodes"][index], np.eye(4)
        matrix[:3, :3] = Rotation.from_quat(node.get("rotation", (0, 0, 0, 1))).as_matrix() * node.get(
            "scale", 1
        )
        matrix[:3, 3] = node.get("translation", 0)
        return self._placement(self.parents[index]) @ matrix if index in self.parents else matrix

    def _texture(self, material: int) -> NDArray[np.uint8]:
        colour = self._index["materials"][material]["pbrMetallicRoughness"]["baseColorTexture"]
        source = self._index["textures"][colour["index"]]["extensions"]["EXT_texture_webp"]["source"]
        encoded = np.frombuffer(self._view(self._index["images"][source]["bufferView"]), np.uint8)
        return np.asarray(cv2.imdecode(encoded, self._reduced), np.uint8)

    def _read(self, index: int) -> NDArray[Any]:
        accessor = self._index["accessors"][index]
        dtype, width = np.dtype(_TYPES[accessor["componentType"]]), _WIDTHS[accessor["type"]]
        stride = self._index["bufferViews"][accessor["bufferView"]].get("byteStride", width * dtype.itemsize)
        content, offset = self._view(accessor["bufferView"]), accessor.get("byteOffset", 0)
        values: NDArray[Any] = np.ndarray(
            (accessor["count"], width), dtype, content, offset, (stride, dtype.itemsize)
        )
        return values / np.iinfo(dtype).max if accessor.get("normalized") else values

    def _view(self, index: int) -> bytes:
        if index not in self._views:
            view = self._index["bufferViews"][index]
            packed = view.get("extensions", {}).get("EXT_meshopt_compression")
            start = (packed or view).get("byteOffset", 0)
            content = self._binary[start : start + (packed or view)["byteLength"]]
            self._views[index] = _unpack(content, packed) if packed else content
        return self._views[index]


def _unpack(content: bytes, packing: dict[str, Any]) -> bytes:
    import meshoptimizer

    count, stride = packing["count"], packing["byteStride"]
    if packing["mode"] == "TRIANGLES":
        return bytes(meshoptimizer.decode_index_buffer(count, 4, content).astype(f"<u{stride}").tobytes())
    return bytes(meshoptimizer.decode_vertex_buffer(count, stride, content).tobytes())
