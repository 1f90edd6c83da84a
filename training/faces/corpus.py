"""The photos, videos and backgrounds that events are simulated from."""

import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from evlive.drivers.errors import ModelError
from evlive.drivers.files.video import Video
from evlive.drivers.packets import Floats, Image
from evlive.models.faces.geometry import face_points
from evlive.models.tracking.boxes import Box

from ..tables import read_member, read_picture, read_table

Split: TypeAlias = Literal["train", "val", "test"]

_POINT_COLUMNS = [
    f"{name}_{axis}" for name in ("eye_l", "eye_r", "nose", "mouth_l", "mouth_r") for axis in "xy"
]
_FACE_COLUMNS = ("file", "x", "y", "w", "h", *_POINT_COLUMNS)
_PHOTO_COLUMNS = ("source", "labelled_by", "truncated", "pose")
_PROFILE_POSES = ("1", "5")


@dataclass(frozen=True, slots=True)
class Photo:
    image: Image
    points: Floats
    other_faces: list[Box]


@dataclass(frozen=True, slots=True)
class FaceVideo:
    frames: NDArray[np.uint8]
    frame_hz: float
    points: list[list[Floats]]
    """Each frame's faces, model-labelled."""


class Corpus:
    """One split of a folder laid out as docs/models.md describes."""

    def __init__(self, folder: Path, split: Split) -> None:
        self._folder = folder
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

    def photo(self, rng: np.random.Generator, *, profile: bool = False) -> Photo:
        rows = self._profiles if profile else self._photos
        row = rows[rng.integers(len(rows))]
        image = self._picture(f"photos_{row['source']}.zip", row["file"])
        return Photo(image, _points(row), self._other_faces[row["file"]])

    def background(self, rng: np.random.Generator, *, hand: bool = False) -> Image:
        rows = self._hands if hand else self._backgrounds
        return self._picture("backgrounds.zip", rows[rng.integers(len(rows))]["file"])

    def video(self, name: str) -> FaceVideo:
        if name not in self._videos:
            with tempfile.TemporaryDirectory() as scratch:
                path = Path(scratch, Path(name).name)
                path.write_bytes(read_member(self._folder / "videos.zip", name))
                video = Video(path)
                frames = np.stack([np.rint(255 * frame).astype(np.uint8) for frame in video])
            points: list[list[Floats]] = [[] for _ in frames]
            for row in read_table(self._folder / "video_labels.csv", (*_FACE_COLUMNS, "frame")):
                if row["file"] == name:
                    points[int(row["frame"])].append(_points(row) * video.scale)
            self._videos[name] = FaceVideo(frames, video.frame_hz, points)
        return self._videos[name]

    def _picture(self, archive: str, name: str) -> Image:
        return read_picture(self._folder / archive, name).astype(np.float32) / np.float32(255)


def _box(row: dict[str, str]) -> Box:
    return float(row["x"]), float(row["y"]), float(row["w"]), float(row["h"])


def _points(row: dict[str, str]) -> Floats:
    return face_points(_box(row), [float(row[column]) for column in _POINT_COLUMNS])


def is_corpus(folder: Path) -> bool:
    """Whether the folder holds photos to simulate from. Any other is searched for labelled recordings."""
    if not folder.is_dir():
        raise ModelError(f"{folder}: no such folder; --data names the training data")
    return any(folder.glob("photos_*.zip"))
