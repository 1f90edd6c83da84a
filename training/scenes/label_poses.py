"""Labels the real videos and photos of a data folder with MediaPipe's pose model, into `poses.json`.

MediaPipe needs NumPy 1, so this file imports nothing of evlive and runs in an environment of its own:
`python label_poses.py DATA`.
"""

import json
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np

_FRAMES = (9, 16, 23, 30, 37)
_EARS, _LIMBS = [7, 8], [11, 12, 13, 14, 15, 16, 23, 24, 25, 26, 27, 28]
_LEAST_VISIBILITY = 0.9


def label(model: Any, picture: Any) -> dict[str, list[Any]] | None:
    """One person's box (x0, y0, x1, y1) and 13 joints, or None if the pose and the mask disagree."""
    found = model.process(cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
    if not found.pose_landmarks:
        return None
    height, width = picture.shape[:2]
    points = np.array([(p.x * width, p.y * height, p.visibility) for p in found.pose_landmarks.landmark])
    joints = np.vstack([points[_EARS].mean(axis=0), points[_LIMBS]])
    mask = (found.segmentation_mask > 0.5).astype(np.uint8)
    x, y = joints[((joints[:, :2] >= 0) & (joints[:, :2] < (width, height))).all(axis=1), :2].astype(int).T
    near_mask = cv2.dilate(mask, np.ones((7, 7), np.uint8))
    if len(x) < 3 or near_mask[y, x].mean() < 0.8 or joints[:3, 2].min() < _LEAST_VISIBILITY:
        return None
    left, top, across, down = cv2.boundingRect(mask)
    return {"box": [left, top, left + across, top + down], "joints": joints[:, :2].round(1).tolist()}


def main(data: Path) -> None:
    """Label everything in the data folder."""
    import mediapipe

    model = mediapipe.solutions.pose.Pose(
        static_image_mode=True, enable_segmentation=True, min_detection_confidence=0.6
    )
    poses: dict[str, dict[int, Any]] = {}
    for mask in sorted(data.glob("ccp/annotations/pixel-level/*.mat")):
        name = f"ccp/photos/{mask.stem}.jpg"
        if pose := label(model, cv2.imread(str(data / name))):
            poses[name] = {0: pose}
    for path in sorted(data.glob("jhmdb/data/*/*.avi")):
        video, frames = cv2.VideoCapture(str(path)), {}
        for index in range(_FRAMES[-1] + 1):
            readable, picture = video.read()
            if readable and index in _FRAMES and (pose := label(model, picture)):
                frames[index] = pose
        if len(frames) > 1:  # a person found only once is often a mistake
            poses[path.relative_to(data).as_posix()] = frames
    (data / "poses.json").write_text(json.dumps(poses))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
