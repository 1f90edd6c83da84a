import shutil

import cv2
import numpy as np
import pytest

from evlive.drivers import SourceSettings
from evlive.drivers.errors import ModelError
from evlive.models.actions.recognizer import SHIPPED_ACTIONS
from evlive.training.actions.folders import find_clips, score_folder
from evlive.training.actions.scoring import settings_for


def write_swipe(path, direction, seed=0, frames=30):
    rng = np.random.default_rng(seed)
    row, radius = int(rng.integers(40, 80)), int(rng.integers(9, 15))
    path.parent.mkdir(parents=True, exist_ok=True)
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 20, (160, 120), False)
    for index in range(frames):
        center = (80 + direction * (3 * index - 45), row)
        writer.write(cv2.circle(np.full((120, 160), 50, np.uint8), center, radius, 220, -1))
    writer.release()


def test_new_classes_that_differ_only_in_direction_are_learnt_and_served(tmp_path):
    fine_tuning = pytest.importorskip("evlive.training.actions.fine_tuning")
    for seed in range(4):
        for label, direction in (("swipe left", -1), ("swipe right", 1)):
            write_swipe(
                tmp_path / ("seen" if seed < 3 else "unseen") / label / f"{seed}.avi", direction, seed
            )
    model = tmp_path / "mine.onnx"
    fine_tuning.fine_tune(tmp_path / "seen", model, SHIPPED_ACTIONS, 60, False, SourceSettings())
    (row,) = score_folder(tmp_path / "unseen", SourceSettings(), settings_for(model, 30))
    assert row["confusion"] == {"swipe left": {"swipe left": 1}, "swipe right": {"swipe right": 1}}


def test_every_unreadable_clip_is_named(tmp_path):
    write_swipe(tmp_path / "wave" / "good.avi", 1, frames=5)
    (tmp_path / "wave" / "cut.mp4").write_bytes(b"not a video")
    (tmp_path / "wave" / "blank.aedat4").touch()
    with pytest.raises(ModelError, match=r"(?s)2 of 3 clips.*blank\.aedat4.*cut\.mp4"):
        list(score_folder(tmp_path, SourceSettings(), settings_for(None, 30)))


def test_a_class_that_the_model_lacks_is_named(tmp_path):
    write_swipe(tmp_path / "juggle" / "a.avi", 1, frames=5)
    with pytest.raises(ModelError, match="no class juggle"):
        list(score_folder(tmp_path, SourceSettings(), settings_for(None, 30)))


def test_an_empty_class_is_named_and_a_file_managers_leavings_are_no_clips(tmp_path):
    write_swipe(tmp_path / "wave" / "monday" / "a.avi", 1, frames=5)
    for name in ("clap/.DS_Store", "clap/Thumbs.db", "wave/._a.avi", "__MACOSX/wave/a.avi"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    with pytest.raises(ModelError, match=r"no clips in \S*clap;"):
        find_clips(tmp_path)
    shutil.rmtree(tmp_path / "clap")
    assert [(label, path.name) for path, label in find_clips(tmp_path).items()] == [("wave", "a.avi")]
