"""Labels the photos and videos of a data folder with MediaPipe's face mesh, into `meshes.npz`.

MediaPipe needs NumPy 1, so this file imports nothing of evlive and runs in an environment of its own:
`python -I label_meshes.py DATA`.
"""

import csv
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np

# Each eye, image-left first: its left and right corners, upper lid, lower lid and iris. Then the nose, the
# mouth's corners, the inner lips, and the face's left, right, top and bottom.
_POINTS = [33, 133, 159, 145, 468, 362, 263, 386, 374, 473, 4, 61, 291, 13, 14, 234, 454, 10, 152]


def label(model: Any, picture: Any) -> Any:
    """[points, 3] in pixels, or NaN if no face is found."""
    faces = model.process(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)).multi_face_landmarks
    if not faces:
        return np.full((len(_POINTS), 3), np.nan, np.float32)
    height, width = picture.shape[:2]
    points = [faces[0].landmark[index] for index in _POINTS]
    return np.array([(p.x * width - 0.5, p.y * height - 0.5, p.z * width) for p in points], np.float32)


def label_video(model: Any, path: Path) -> Any:
    """[frames, points, 3]."""
    model.reset()
    video, frames = cv2.VideoCapture(str(path)), []
    while (picture := video.read()[1]) is not None:
        frames.append(label(model, picture))
    return np.array(frames)


def main(data: Path) -> None:
    """Label everything in the data folder."""
    import mediapipe

    cv2.setNumThreads(1)
    face_mesh = mediapipe.solutions.face_mesh.FaceMesh
    follower, meshes = face_mesh(refine_landmarks=True), {}
    for path in sorted(data.glob("uadfv/*.mp4")):
        meshes[f"uadfv/{path.name}"] = label_video(follower, path)
    with zipfile.ZipFile(data / "videos.zip") as videos, tempfile.TemporaryDirectory() as scratch:
        for name in videos.namelist():
            meshes[name] = label_video(follower, Path(videos.extract(name, scratch)))
    finder = face_mesh(static_image_mode=True, refine_landmarks=True)
    archives = {path.stem: zipfile.ZipFile(path) for path in data.glob("photos_*.zip")}
    with (data / "labels.csv").open() as table:
        for row in csv.DictReader(table):
            # The test photos stay as they are, and smaller faces show too little of their eyes.
            if row["labelled_by"] == "publisher" and row["split"] != "test" and float(row["h"]) >= 100:
                encoded = np.frombuffer(archives[f"photos_{row['source']}"].read(row["file"]), np.uint8)
                meshes[row["file"]] = label(finder, cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    np.savez(data / "meshes.npz", **meshes)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
