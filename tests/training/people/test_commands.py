import json
import logging

import numpy as np
import pytest

from evlive.drivers.errors import ModelError
from evlive.drivers.packets import join_events
from evlive.models.network import SHIPPED_WEIGHTS
from evlive.training.people.evaluate import score_recordings, score_scenes
from evlive.training.people.presence import score_presence
from evlive.training.people.recipe import Round, train_people
from evlive.training.people.recordings import find_recordings
from tests.models.people.walkers import Walker, film, people_settings
from tests.service.harness import run_evlive
from tests.training.scenes.small_library import make_library

WALKER = Walker([(0, "walk", 0.25), (2, "walk", 0.75)])


def save(path, walkers):
    events = join_events([packet.events for packet in film(walkers, 2)])
    np.savez(path, **{name: events[name] for name in "txyp"}, width=173, height=130)


def label(folder, widen_px=0):
    lines = ["t_us,x,y,w,h,posture,head_x,head_y"]
    for t_s in np.arange(0.8, 2, 0.2):
        joints = WALKER.joints_px(t_s, 173, 130)[:, :2]
        low, high = joints.min(axis=0) - (3 + widen_px, 6), joints.max(axis=0) + np.array([3 + widen_px, 2])
        lines.append(",".join(map(str, [round(1e6 * t_s), *low, *(high - low), "Standing", *joints[3]])))
    (folder / "walk.people.csv").write_text("\n".join(lines))
    return folder


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    save(tmp_path / "data" / "walk.npz", [WALKER])
    return label(tmp_path / "data")


def test_the_command_scores_labelled_recordings(folder):
    row = json.loads(run_evlive("eval", "people", "--data", folder, "--rate", 30).stdout)
    assert (row["people"], row["postures_right"]) == (6, 1)
    assert row["ap50"] > 0.6


def test_training_learns_a_users_labels_and_resumes(folder, tmp_path, caplog):
    def recall(model):
        [row] = score_recordings(folder, [people_settings(people={"model": model})])
        return row["recall"]

    label(folder, widen_px=22)
    arguments = (folder, tmp_path / "out", [Round(0, 0, 40, 4e-3)], SHIPPED_WEIGHTS / "people.onnx")
    assert recall(None) == 0
    assert recall(train_people(*arguments)) > 0.6
    with caplog.at_level(logging.INFO):
        train_people(*arguments)
    assert "going on from step 40" in caplog.text
    label(folder)
    with pytest.raises(ModelError, match="other data"):
        train_people(*arguments)


def test_a_model_is_trained_and_scored_on_scenes(tmp_path):
    (tmp_path / "data").mkdir()
    data = make_library(tmp_path / "data")
    model = train_people(data, tmp_path / "out", [Round(3, 1, 2, 1e-3)])
    rows = list(score_scenes(data, [people_settings(people={"model": model})], clips=1))
    assert [row["condition"] for row in rows] == ["good light", "low light", "shake"]
    assert all(row["people"] and row["recall"] == 0 for row in rows)


def test_head_counts_are_scored_and_training_files_left_out(folder):
    save(folder / "empty.npz", [])
    rows = ["walk.npz,test,1,0,2", "empty.npz,test,2+,,", "absent.npz,train,0,,"]
    (folder / "index.csv").write_text("\n".join(["file,split,people,start_s,end_s", *rows]))
    walk, empty, *_ = score_presence(folder, people_settings())
    assert walk["windows"]["right"] == walk["ids_kept"]["right"] == 1
    assert empty["windows"]["right"] == empty["clips"]["right"] == 0


def test_a_spreadsheets_labels_read_like_clean_ones(folder):
    (folder / "walk.people.csv").write_bytes(
        "\ufeffT_us;X;Y;W;H;Posture\r\n9\r\n5;1,5;2;3;4; lying\r\n".encode()
    )
    [recording] = find_recordings(folder)
    assert recording.t_us.tolist() == [5, 9]
    assert [(p["box"].tolist(), p["posture"].tolist()) for p in recording.people] == [
        ([[1.5, 2, 4.5, 6]], [2]),
        ([], []),
    ]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("t_us,x,y,w\n1,2,3,4", "no column h"),
        ("t_us,x,y,w,h", "no rows"),
        ("t_us,x,y,w,h\n1,2,3,0,5", "positive w and h"),
        ("t_us,x,y,w,h,posture\n1,2,3,4,5,asleep", "line 2: posture is 'asleep'"),
    ],
)
def test_bad_labels_are_refused_by_cause(folder, text, cause):
    (folder / "walk.people.csv").write_text(text)
    with pytest.raises(ModelError, match=cause):
        find_recordings(folder)
