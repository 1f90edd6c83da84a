import numpy as np
import pytest

from evlive.drivers.errors import ModelError
from evlive.models import Face, Pose
from evlive.models.faces.geometry import face_points
from evlive.training.faces.cleaning import clean
from evlive.training.faces.label_files import ROW_DTYPE, read_labels
from evlive.training.faces.labels import Label
from evlive.training.faces.recordings import find_recordings
from evlive.training.faces.scores import Scores

BOX = (100.0, 50.0, 60.0, 80.0)
LANDMARKS = np.array([(115, 80), (145, 80), (130, 97), (118, 112), (142, 112)], float)
HEADER = "t_us,x,y,w,h,x0,y0,x1,y1,x2,y2,x3,y3,x4,y4"


def steady_rows(count=120):
    rows = np.zeros(count, ROW_DTYPE)
    rows["t_us"], rows["box"], rows["landmarks"] = np.arange(count) * 33_333, BOX, LANDMARKS
    return rows


def face(box=BOX, score=0.9, shift_px=0.0):
    return Face(1, score, 0, box, LANDMARKS + np.array([shift_px, 0]), Pose(0, 0, 0))


def test_good_labels_are_all_kept():
    cleaned = clean(steady_rows())
    assert (len(cleaned.rows), cleaned.removed, cleaned.boxes_repaired) == (120, {}, 0)


@pytest.mark.parametrize(
    ("field", "value", "removed"),
    [
        ("t_us", 59 * 33_333, {"several labels at one time": 2}),
        (
            "box",
            (100, 50, 0, 80),
            {"no usable box": 1, "landmarks and box move apart": 1, "next to a faulty label": 10},
        ),
        ("landmarks", np.where(np.eye(5, 2), np.nan, LANDMARKS), {"fewer than five landmarks": 1}),
        ("landmarks", LANDMARKS[[1, 0, 2, 3, 4]], {"landmarks out of order": 1}),
        (
            "landmarks",
            LANDMARKS + np.eye(5, 2) * (-30, 0),
            {"landmarks outside the box": 1, "next to a faulty label": 4},
        ),
        (
            "landmarks",
            LANDMARKS + np.array([0, -25]),
            {"landmarks and box move apart": 2, "next to a faulty label": 10},
        ),
    ],
)
def test_each_rule_removes_its_fault_and_says_so(field, value, removed):
    rows = steady_rows()
    rows[field][60] = value
    cleaned = clean(rows)
    assert cleaned.removed == removed
    assert len(cleaned.rows) == 120 - sum(removed.values())


def test_a_box_that_is_slightly_too_small_is_enlarged():
    rows = steady_rows()
    rows["box"][60] = (100, 50, 41, 80)
    cleaned = clean(rows)
    assert (cleaned.boxes_repaired, cleaned.rows["box"][60].tolist()) == (1, [100, 50, 45, 80])


def test_a_stretch_under_a_second_is_removed():
    rows = steady_rows()
    rows["landmarks"][10] = LANDMARKS[::-1]
    assert clean(rows).removed == {"landmarks out of order": 1, "in a stretch under one second": 10}


@pytest.mark.parametrize(
    "text",
    [
        "t_us,x,y,w,h\n1000,1.5,2,3,4\n2000,,,,\n",
        "\ufeffT_us; X; Y; W; H\r\n1000;1,5;2;3;4\r\n;;;;\r\n2000;;;;\r\n",
        'My labels\n\nnote\th\tw\ty\tx\tt_us\n"a, b"\t4\t3\t2\t1.5\t1000\n\t\t\t\t\t2000',
        "t_us,x,y,w,h\n2000\n1e3,1.5,2,3,4,\n",
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(tmp_path, text):
    (path := tmp_path / "a.faces.csv").write_bytes(text.encode())
    rows = read_labels(path)
    assert (rows["t_us"].tolist(), rows["box"][0].tolist()) == ([1000, 2000], [1.5, 2, 3, 4])
    assert np.isnan(rows["box"][1]).all()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no header"),
        ("t_us,x,y\n", "no column w, h"),
        ("t_us,x,y,w,h\n1,2,three,4,5", "line 2: y is 'three'"),
    ],
)
def test_a_bad_csv_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "a.faces.csv").write_text(text)
    with pytest.raises(ModelError, match=cause):
        read_labels(path)


def test_fes_labels_find_their_recording_and_its_clock(tmp_path):
    (tmp_path / "events" / "7").mkdir(parents=True)
    words = np.array([8 << 28 | 5_000_000 >> 6, 1 << 28 | 3 << 11 | 4], "<u4")
    (tmp_path / "events" / "7" / "2.raw").write_bytes(b"% evt 2.0\n% system_ID 21\n" + words.tobytes())
    table = np.zeros(
        40, [("ts", "u8"), *[(name, "f4") for name in HEADER.split(",")[1:]], ("track_id", "u4")]
    )
    for index in range(40):
        table[index] = (index * 33_000, 100 + index, *BOX[1:], *(LANDMARKS + np.array([index, 0])).ravel(), 0)
    np.save(tmp_path / "7_2_bbox.npy", table)
    (recording,) = find_recordings(tmp_path)
    (label,) = recording.labels_at(5_000_000 + 16_500)
    assert label.points[:5] == pytest.approx(LANDMARKS + np.array([0.5, 0]))
    assert recording.labels_at(9_000_000) is None


def test_scores_match_a_worked_example():
    scores, label = Scores(), Label(face_points(BOX, LANDMARKS))
    scores.add([face(shift_px=2)], [label])
    scores.add([face((300, 50, 60, 80), 0.8)], [label])
    scores.add([face(score=0.7, shift_px=4), face(score=0.6)], [label])
    scores.add([face()], [Label(label.points, ignored=True)])
    summary = scores.summary()
    # Right, wrong, right, wrong, of three faces: (1 + 2/3) / 3.
    assert (summary["map50"], summary["recall_large"]) == (0.5556, 0.6667)
    assert (summary["nme_large"], summary["false_face_share"]) == (0.0375, 0.5)
