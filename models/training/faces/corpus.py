"""The photos, videos and backgrounds that events are simulated from."""

import csv
import tempfile
import zipfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray

from evlive.drivers.errors import ModelError
from evlive.drivers.packets import Floats, Image
from evlive.drivers.simulator.video import Video

from ...faces.geometry import Box, face_points

Split: TypeAlias = Literal["train", "val", "test"]

_POINT_COLUMNS = [
    f"{name}_{axis}" for name in ("eye_l", "eye_r", "nose", "mouth_l", "mouth_r") for axis in "xy"
]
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
        faces = self._read("labels.csv", split)
        self._photos = [row for row in faces if row["labelled_by"] == "publisher" and row["truncated"] == "0"]
        self._other_faces = defaultdict(list)
        for row in faces:
            if row["labelled_by"] != "publisher":
                self._other_faces[row["file"]].append(_box(row))
        self._profiles = [row for row in self._photos if row["pose"] in _PROFILE_POSES]
        self._backgrounds = self._read("backgrounds.csv", split)
        self._hands = [row for row in self._backgrounds if row["source"] == "sign_digits"]
        self.video_names = [row["file"] for row in self._read("videos.csv", split)]
        self._videos: dict[str, FaceVideo] = {}
        self._archive = cache(lambda name: zipfile.ZipFile(folder / name))

    def photo(self, rng: np.random.Generator, *, profile: bool = False) -> Photo:
        rows = self._profiles if profile else self._photos
        row = rows[rng.integers(len(rows))]
        image = self._decode(f"photos_{row['source']}.zip", row["file"])
        return Photo(image, _points(row), self._other_faces[row["file"]])

    def background(self, rng: np.random.Generator, *, hand: bool = False) -> Image:
        rows = self._hands if hand else self._backgrounds
        return self._decode("backgrounds.zip", rows[rng.integers(len(rows))]["file"])

    def video(self, name: str) -> FaceVideo:
        if name not in self._videos:
            with tempfile.TemporaryDirectory() as scratch:
                video = Video(Path(self._archive("videos.zip").extract(name, scratch)))
                frames = np.stack([np.rint(255 * frame).astype(np.uint8) for frame in video])
            points: list[list[Floats]] = [[] for _ in frames]
            for row in self._read("video_labels.csv"):
                if row["file"] == name:
                    points[int(row["frame"])].append(_points(row) * video.scale)
            self._videos[name] = FaceVideo(frames, video.frame_hz, points)
        return self._videos[name]

    def _read(self, name: str, split: Split | None = None) -> list[dict[str, str]]:
        if not (path := self._folder / name).is_file():
            raise ModelError(f"{path} is missing; docs/models.md describes the folder that --data must name")
        with path.open(encoding="utf-8-sig", newline="") as file:
            return [row for row in csv.DictReader(file) if split is None or row["split"] == split]

    def _decode(self, archive: str, member: str) -> Image:
        encoded = np.frombuffer(self._archive(archive).read(member), np.uint8)
        return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE), np.float32) / np.float32(255)


def _box(row: dict[str, str]) -> Box:
    return float(row["x"]), float(row["y"]), float(row["w"]), float(row["h"])


def _points(row: dict[str, str]) -> Floats:
    return face_points(_box(row), [float(row[column]) for column in _POINT_COLUMNS])


def is_corpus(folder: Path) -> bool:
    """Whether the folder holds photos to simulate from. Any other is searched for labelled recordings."""
    if not folder.is_dir():
        raise ModelError(f"{folder}: no such folder; --data names the training data")
    return any(folder.glob("photos_*.zip"))
