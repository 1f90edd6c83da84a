"""The photos, videos and backgrounds that events are simulated from."""

import tempfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.errors import ModelError
from evlive.drivers.files.video import Video
from evlive.drivers.packets import Floats, Image
from evlive.models.faces.geometry import face_points
from evlive.models.tracking.boxes import Box

from ..scenes.chance import pick
from ..tables import read_member, read_picture, read_table
from . import meshes

Split: TypeAlias = Literal["train", "val", "test"]

_POINT_COLUMNS = [
    f"{name}_{axis}" for name in ("eye_l", "eye_r", "nose", "mouth_l", "mouth_r") for axis in "xy"
]
_FACE_COLUMNS = ("file", "x", "y", "w", "h", *_POINT_COLUMNS)
_PHOTO_COLUMNS = ("source", "labelled_by", "truncated", "pose")
_PROFILE_POSES = ("1", "5")
# People recur in UADFV. Those of these videos are in no other split.
_HELD_OUT_TALKS = {"val": (2, 7, 11, 21, 24, 31), "test": (1, 3, 6, 8, 17, 20, 23, 26, 29, 34)}
_LEAST_EYE_SHAPE = 0.22


@dataclass(frozen=True, slots=True)
class Photo:
    """A grey picture from 0 to 1, and the nine points of its main face."""

    image: Image
    points: Floats
    other_faces: list[Box]
    mesh: Floats | None = None
    """See meshes.py."""


@dataclass(frozen=True, slots=True)
class FaceVideo:
    """A decoded video, and the faces in it."""

    frames: NDArray[np.uint8]
    frame_hz: float
    points: list[list[Floats]]
    """Each frame's faces, model-labelled."""


class Corpus:
    """One split of a folder laid out as docs/models.md describes."""

    def __init__(self, folder: Path, split: Split) -> None:
        self.folder, self._split = folder, split
        faces = read_table(folder / "labels.csv", (*_FACE_COLUMNS, *_PHOTO_COLUMNS), split)
        self._photos = [row for row in faces if row["labelled_by"] == "publisher" and row["truncated"] == "0"]
        self._other_faces = defaultdict(list)
        for row in faces:
            if row["labelled_by"] != "publisher":
                self._other_faces[row["file"]].append(_box(row))
        self._backgrounds = read_table(folder / "backgrounds.csv", ("file", "source"), split)
        if not self._photos or not self._backgrounds:
            raise ModelError(f"{folder} needs a publisher's photo and a background in the {split} split")
        # Profiles, hands and videos are welcome, but one can do without.
        self._profiles = [row for row in self._photos if row["pose"] in _PROFILE_POSES] or self._photos
        self._hands = [
            row for row in self._backgrounds if row["source"] == "sign_digits"
        ] or self._backgrounds
        videos = (
            read_table(folder / "videos.csv", ("file",), split) if (folder / "videos.zip").exists() else []
        )
        self.video_names = [row["file"] for row in videos]
        self._videos: dict[str, FaceVideo] = {}
        self._decoded: dict[str, tuple[NDArray[np.uint8], float, float]] = {}
        # The split by identity is that of the people model's scenes.
        self.avatars = [
            path
            for path in sorted(folder.glob("valid/avatars/*/*_Casual.glb"))
            if (zlib.crc32(path.stem.rpartition("_")[0].encode()) % 6 == 0) == (split != "train")
        ]

    @cached_property
    def meshes(self) -> dict[str, Floats]:
        """By photo or video; empty if label_meshes.py has not been run."""
        if not (path := self.folder / "meshes.npz").exists():
            return {}
        with np.load(path) as file:
            return dict(file)

    @cached_property
    def talk_names(self) -> list[str]:
        """The videos of one face in which the mesh was found throughout."""

        def split_of(name: str) -> str:
            return next(
                (key for key, held in _HELD_OUT_TALKS.items() if int(Path(name).stem) in held), "train"
            )

        names = [name for name in self.meshes if name.startswith("uadfv/") and split_of(name) == self._split]
        names += [name for name in self.video_names if name in self.meshes and not name.startswith("intel")]
        return [name for name in names if np.isfinite(self.meshes[name]).all()]

    def talk(self, name: str) -> tuple[NDArray[np.uint8], Floats, float]:
        """One of `talk_names`: its frames, their meshes and their rate."""
        frames, frame_hz, scale = self._decode(name)
        return frames, self.meshes[name][: len(frames)] * scale, frame_hz

    def open_eyed_photo(self, rng: np.random.Generator) -> Photo:
        """A photo with a mesh."""
        row = pick(rng, self._open_eyed)
        return replace(self._photo(row), mesh=self.meshes[row["file"]])

    @cached_property
    def _open_eyed(self) -> list[dict[str, str]]:
        def is_usable(row: dict[str, str]) -> bool:
            mesh = self.meshes[row["file"]]
            apart_px = np.abs(meshes.mesh_points(mesh) - _points(row))[:2].max()
            return bool(
                apart_px < 0.04 * float(row["h"]) and meshes.eye_shapes(mesh).min() > _LEAST_EYE_SHAPE
            )

        return [row for row in self._photos if row["file"] in self.meshes and is_usable(row)]

    def photo(self, rng: np.random.Generator, *, profile: bool = False) -> Photo:
        """A random photo of a face."""
        rows = self._profiles if profile else self._photos
        return self._photo(pick(rng, rows))

    def _photo(self, row: dict[str, str]) -> Photo:
        image = self._picture(f"photos_{row['source']}.zip", row["file"])
        return Photo(image, _points(row), self._other_faces[row["file"]])

    def background(self, rng: np.random.Generator, *, hand: bool = False) -> Image:
        """A random picture without a face, from 0 to 1."""
        rows = self._hands if hand else self._backgrounds
        return self._picture("backgrounds.zip", rows[rng.integers(len(rows))]["file"])

    def video(self, name: str) -> FaceVideo:
        """One of `video_names`. It is decoded once."""
        if name not in self._videos:
            frames, frame_hz, scale = self._decode(name)
            points: list[list[Floats]] = [[] for _ in frames]
            for row in read_table(self.folder / "video_labels.csv", (*_FACE_COLUMNS, "frame")):
                if row["file"] == name:
                    points[int(row["frame"])].append(_points(row) * scale)
            self._videos[name] = FaceVideo(frames, frame_hz, points)
        return self._videos[name]

    def _decode(self, name: str) -> tuple[NDArray[np.uint8], float, float]:
        if name not in self._decoded:
            with tempfile.TemporaryDirectory() as scratch:
                if not (path := self.folder / name).exists():
                    path = Path(scratch, Path(name).name)
                    path.write_bytes(read_member(self.folder / "videos.zip", name))
                video = Video(path)
                frames = np.stack([np.rint(255 * frame).astype(np.uint8) for frame in video])
            self._decoded[name] = frames, video.frame_hz, video.scale
        return self._decoded[name]

    def _picture(self, archive: str, name: str) -> Image:
        return read_picture(self.folder / archive, name).astype(np.float32) / np.float32(255)


def _box(row: dict[str, str]) -> Box:
    return float(row["x"]), float(row["y"]), float(row["w"]), float(row["h"])


def _points(row: dict[str, str]) -> Floats:
    return face_points(_box(row), [float(row[column]) for column in _POINT_COLUMNS])


def is_corpus(folder: Path) -> bool:
    """Whether the folder holds photos to simulate from. Any other is searched for labelled recordings."""
    if not folder.is_dir():
        raise ModelError(f"{folder}: no such folder; --data names the training data")
    return any(folder.glob("photos_*.zip"))
