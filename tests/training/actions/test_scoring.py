import shutil

import pytest

from evlive.drivers import SourceSettings
from evlive.drivers.errors import ModelError
from evlive.training.actions.indexed import score_index
from evlive.training.actions.scoring import Outcome, alarms, promptness, settings_for, summary
from tests.shared_data import shared_path


def score(folder, only="*"):
    return list(score_index(folder, only, SourceSettings(), settings_for(None, 30)))


def test_a_verdict_is_the_label_shown_longest_from_just_after_the_start_to_just_after_the_end():
    said = ["clap"] * 14 + ["idle"] * 9 + ["wave"] * 3 + ["kick"] * 20
    assert Outcome("wave", said, 10, "a", (1.0, 2.01)).verdict == "wave"
    assert Outcome("wave|kick", said, 10, "a").right


def test_accuracy_weighs_classes_equally():
    outcomes = [Outcome("wave", ["idle", "idle", "wave"], 1, "a")] * 9
    figures = summary([*outcomes, Outcome("clap", ["clap", "other", "other"], 1, "b")])
    assert (figures["accuracy"], figures["confusion"]) == (0.5, {"clap": {"other": 1}, "wave": {"wave": 9}})


def test_delay_runs_from_the_actions_start_and_outlasting_from_its_end():
    figures = promptness([Outcome("wave", ["idle", "idle", "wave", "wave", "wave"], 2, "a", (0.5, 2.0))])
    assert figures == {"median_delay_s": 1, "median_outlasts_s": 0.5, "most_outlasts_s": 0.5}


def test_a_fall_counts_however_briefly_it_is_shown():
    brief, none = ["walk"] * 9 + ["fall"], ["walk"]
    clips = [Outcome(truth, said, 1, "a") for truth, said in (("fall", brief), ("fall", none), ("", brief))]
    assert alarms(clips) == {"falls": 2, "found": 1, "others": 1, "false": 1}


def test_an_index_is_scored_by_its_stretches_and_its_empty_scenes(tmp_path):
    for name in ("paf/getup_4.npz", "nobody/car.npz"):
        shutil.copy(shared_path(f"real/{name}"), tmp_path)
    (tmp_path / "index.csv").write_text(
        "file,split,people,label,start_s,end_s\r\n"
        "getup_4.npz,test,1, stand_up ,2.64,5\r\ncar.npz,test,0\r\nabsent.npz,train,0,,,\r\n,,,,,\r\n",
        "utf-8-sig",
    )
    (row,) = score(tmp_path)
    assert row["confusion"] == {"stand_up": {"stand_up": 1}}
    assert row["nobody"]["results"] > 0
    assert row["nobody"]["named"] == {}


def test_a_spreadsheets_index_is_read_and_each_row_has_its_own_stretch(tmp_path):
    shutil.copy(shared_path("real/paf/getup_4.npz"), tmp_path)
    rows = ["File; People; Label; Start_s; End_s; Raum", "getup_4.npz;1;Stand_up | get_up;2,64;5;Küche"]
    (tmp_path / "index.csv").write_text("\r\n".join([*rows, "getup_4.npz;0;;0;0,5"]), "cp1252")
    (row,) = score(tmp_path)
    assert row["confusion"] == {"stand_up|get_up": {"stand_up": 1}}
    assert (row["nobody"]["results"], row["nobody"]["named"]) == (15, {})


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.npz,wave,soon,2", "must be seconds"),
        ("a.npz,wave,3,2", "that order"),
        ("a.npz,wave,1,2", r"a\.npz"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "index.csv").write_text(f"file,label,start_s,end_s\n{row}\n")
    with pytest.raises(ModelError, match=message):
        score(tmp_path)
