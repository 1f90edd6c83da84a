"""The contents of a data folder that scenes are made from. docs/people.md lists its sets."""

import json
import zlib
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from evlive.drivers.errors import ModelError
from evlive.drivers.packets import Image

from ..actions.skeletons import load_takes
from ..tables import read_picture, read_table
from .avatars import Avatar, load_avatar
from .chance import Rng, pick
from .cutouts import Cutout, load_cutout
from .mocap import load_cmu, load_sbu
from .performances import Repertoire

_TEXTURE_PX = 64
_PHOTO_PX = 320


def is_library(data: Path) -> bool:
    """Whether a folder holds the sets that scenes are made from, rather than recordings."""
    return (data / "valid" / "avatars").is_dir()


class Library:
    """One split, `train` or `test`, of the avatars, takes and pictures. Each is read when first drawn.

    Avatars are split by identity and takes by performer. Real people in photos and videos are only in
    `train`. `cache_folder` keeps the simplified avatars.
    """

    def __init__(self, data: Path, split: str, cache_folder: Path) -> None:
        self.data, self._split = data, split
        paths = sorted(data.glob("valid/avatars/*/*.glb"))
        self._avatars = [path for path in paths if self._holds(path.stem.rpartition("_")[0])]
        self._avatars += 2 * [path for path in self._avatars if path.stem.endswith("Casual")]
        if not self._avatars:
            raise ModelError(f"{data / 'valid' / 'avatars'} holds no avatars for {split}; see docs/people.md")
        rooms = sorted(data.glob("houses/*/*.jpg"))
        self._rooms = [path for path in rooms if self._holds(path.stem.partition("_")[0])]
        self._places = [
            row["file"] for row in read_table(data / "faces" / "backgrounds.csv", ["file"], split)
        ]
        labelled = data / "poses.json"
        self.poses: dict[str, Any] = (
            json.loads(labelled.read_text()) if split == "train" and labelled.exists() else {}
        )
        self.videos = [name for name in self.poses if name.endswith(".avi")]
        self.photos = [name for name in self.poses if name.endswith(".jpg")]
        self._avatar = cache(lambda path: load_avatar(path, cache_folder))
        self._cutout = cache(lambda name: load_cutout(data / name, np.array(self.poses[name]["0"]["joints"])))
        self._picture = cache(self._read_picture)

    @cached_property
    def repertoire(self) -> Repertoire:
        """The recorded movements of this split."""
        takes = load_takes(self.data, self._split) + load_cmu(self.data / "cmu", self._split)
        return Repertoire(takes, load_sbu(self.data / "sbu", self._split))

    def avatar(self, rng: Rng) -> Avatar:
        """A random avatar."""
        return self._avatar(pick(rng, self._avatars))

    def cutout(self, rng: Rng) -> Cutout:
        """A random photo of a real person."""
        return self._cutout(pick(rng, self.photos))

    def backdrop(self, rng: Rng) -> Image:
        """A photo of a room or another place, from 0 to 1."""
        name: Path | str = (
            pick(rng, self._rooms) if self._rooms and rng.random() < 0.5 else pick(rng, self._places)
        )
        return np.asarray(self._picture(name) / np.float32(255), np.float32)

    def texture(self, rng: Rng) -> Image:
        """Stripes, checks, blotches or a piece of a photo, from -1 to 1."""
        kind, wave = rng.random(), np.sin(np.arange(_TEXTURE_PX) * 2 * np.pi / pick(rng, (4, 8, 16)))
        if kind < 0.15:
            values = np.add.outer(*(wave * weight for weight in pick(rng, [(1, 0), (0, 1), (1, 1)])))
        elif kind < 0.45:
            values = cv2.GaussianBlur(
                rng.normal(size=(_TEXTURE_PX, _TEXTURE_PX)), (0, 0), rng.uniform(0.7, 3)
            )
        else:
            photo = self._picture(pick(rng, self._places))
            values = cv2.resize(photo, (_TEXTURE_PX, _TEXTURE_PX), interpolation=cv2.INTER_AREA)
        return np.asarray(np.tanh((values - values.mean()) / (1.5 * values.std() + 1e-6)), np.float32)

    def _read_picture(self, name: Path | str) -> Any:
        if isinstance(name, str):
            return read_picture(self.data / "faces" / "backgrounds.zip", name)
        photo = np.asarray(cv2.imread(str(name), cv2.IMREAD_REDUCED_GRAYSCALE_2))
        return cv2.resize(photo, (_PHOTO_PX, _PHOTO_PX * 3 // 4), interpolation=cv2.INTER_AREA)

    def _holds(self, identity: str) -> bool:
        return (zlib.crc32(identity.encode()) % 6 == 0) == (self._split != "train")
