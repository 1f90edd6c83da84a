import zipfile

import cv2
import numpy as np
import pytest

from evlive.drivers.demo.portrait import Features, draw_portrait
from evlive.drivers.errors import ModelError
from evlive.training.actions.recipe import Round, train_actions
from evlive.training.faces.corpus import Corpus
from evlive.training.faces.curriculum import simulate
from tests.shared_data import shared_path

POINTS = [f"{name}_{axis}" for name in ("eye_l", "eye_r", "nose", "mouth_l", "mouth_r") for axis in "xy"]


@pytest.fixture
def corpus(tmp_path):
    """One photo and one background: no profiles, hands or videos."""
    portrait = draw_portrait(Features(), 80)
    wall = np.random.default_rng(0).random((120, 160))
    for archive, image in {"photos_mine.zip": portrait.image, "backgrounds.zip": wall}.items():
        with zipfile.ZipFile(tmp_path / archive, "w") as file:
            file.writestr("a.png", cv2.imencode(".png", np.uint8(255 * image.clip(0, 1)))[1].tobytes())
    points = ",".join(map(str, [*portrait.box, *np.ravel(portrait.landmarks)]))
    (tmp_path / "labels.csv").write_text(
        f"file,source,split,labelled_by,truncated,pose,x,y,w,h,{','.join(POINTS)}\n"
        f"a.png,mine,train,publisher,0,3,{points}\n",
        "utf-8-sig",
    )
    (tmp_path / "backgrounds.csv").write_text("file,source,split\na.png,mine,train\n")
    return tmp_path


def test_photos_and_backgrounds_are_enough(corpus):
    snapshots = [snapshot for seed in range(6) for snapshot in simulate(Corpus(corpus, "train"), seed)]
    assert any(len(snapshot.labels) for snapshot in snapshots)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("nose_x", "nose", "no column named nose_x"),
        ("train", "training", "in the train split"),
        ("a.png", "b.png", r"cannot read b\.png in .*photos_mine\.zip"),
    ],
)
def test_a_fault_in_a_table_is_named(corpus, old, new, message):
    table = corpus / "labels.csv"
    table.write_text(table.read_text().replace(old, new))
    with pytest.raises(ModelError, match=message):
        Corpus(corpus, "train").photo(np.random.default_rng(0))


def test_an_action_run_is_not_resumed_with_other_options(tmp_path):
    shared_path("faces")
    (tmp_path / "work").mkdir()
    (tmp_path / "work" / "fingerprint").write_text("another run's")
    (tmp_path / "work" / "action.pt").touch()
    with pytest.raises(ModelError, match="choose a new --out"):
        train_actions(shared_path("actions").parent, tmp_path, [Round(1, 1, 1)], None)
