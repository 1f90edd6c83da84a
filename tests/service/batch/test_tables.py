import csv
import json
from dataclasses import fields

import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest

from evlive.models import Result
from evlive.service.messages import VERSION
from tests.models.onnx_files import constant_model
from tests.service.batch.runs import json_lines, run_here, save_clips
from tests.service.harness import NO_MODELS, save_recording


def test_a_table_holds_the_results_in_typed_columns(tmp_path, monkeypatch):
    for name in NO_MODELS:
        monkeypatch.delenv(name)
    for format in ("jsonl", "csv", "parquet"):
        run_here("process", "demo", "--seconds", 1, "--format", format, "--out", tmp_path / format)
    results = json_lines((tmp_path / "jsonl").read_bytes())
    faces = [face for result in results for face in result["faces"]]
    things = [len(result["faces"]) + len(result.get("people", ())) for result in results]
    assert faces
    assert 0 in things

    stored, text = pd.read_parquet(tmp_path / "parquet"), pd.read_csv(tmp_path / "csv")
    assert list(stored) == list(text)
    for table in (stored, text):
        assert table.groupby("seq").size().tolist() == [max(1, count) for count in things]
        assert table.kind.isna().sum() == things.count(0)
        rows = table[table.kind == "face"]
        assert rows.face_id.tolist() == [face["id"] for face in faces]
        assert rows.face_box_top.tolist() == [face["box"][1] for face in faces]
        assert rows.face_landmark_nose_y.tolist() == [face["landmarks"][2][1] for face in faces]
        assert rows.face_pose_deg_roll.tolist() == [face["pose_deg"]["roll"] for face in faces]
        assert table.dtypes[["t_us", "stabilized", "face_score"]].map(lambda each: each.kind).tolist() == [
            *"ibf"
        ]
    assert stored.face_id.dtype == "Int64"
    named = {field.name for field in fields(Result) if not isinstance(results[0][field.name], list | dict)}
    assert all(any(column.startswith(name) for column in stored) for name in named)
    recipe = json.loads(pyarrow.parquet.read_metadata(tmp_path / "parquet").metadata[b"evlive"])
    assert (recipe["version"], recipe["seconds"], recipe["settings"]["surface"]["method"]) == (
        VERSION,
        1,
        "log",
    )


@pytest.mark.parametrize("label", ["=1+1", "-2+3", "@SUM(A1)", "+1", 'é, "b"\nc'])
def test_text_in_a_csv_stays_text(tmp_path, label):
    data = save_clips(tmp_path / "data", "=a.npz")
    model = constant_model(tmp_path / "own.onnx", [1, 1, 8, 8], [[[0.75, 0.25]]])
    settings = {"model": model, "output": "classes", "labels": json.dumps([label, "other"])}
    options = [f"--set=custom.own.{key}={value}" for key, value in settings.items()]
    run_here("process", data, "--out", tmp_path, "--format", "csv", *options)
    with (tmp_path / "=a.npz.csv").open(encoding="utf-8-sig", newline="") as file:
        *_, last = csv.DictReader(file)
    assert (last["source"], last["custom_own_score"]) == ("'=a.npz", "0.75")
    assert last["custom_own_label"] == (label if label[0] == "é" else f"'{label}")
    assert json.loads(last["custom_own_classes"])[1] == {"label": "other", "score": 0.25}


def test_a_folder_of_parquet_files_of_any_length_reads_as_one_table(tmp_path):
    data = save_clips(tmp_path / "data", "a.npz", "day/b.npz")
    save_recording(data / "long.npz", np.arange(0, 4_200_001, 100_000))
    save_recording(data / "none.npz", [])
    run_here("process", data, "--out", tmp_path / "out", "--format", "parquet", "--rate", 1000)
    table = pd.read_parquet(tmp_path / "out")
    assert table.groupby("source").size().to_dict() == {"a.npz": 200, "day/b.npz": 200, "long.npz": 4201}


def test_the_name_of_the_output_chooses_the_format_unless_one_is_given(tmp_path):
    clip = save_clips(tmp_path, "a.npz") / "a.npz"
    run_here("process", clip, "--out", tmp_path / "a.PARQUET")
    run_here("process", clip, "--out", tmp_path / "a.csv", "--format", "jsonl")
    assert (
        len(pd.read_parquet(tmp_path / "a.PARQUET"))
        == len(json_lines((tmp_path / "a.csv").read_bytes()))
        == 6
    )


def test_a_table_goes_to_standard_output_too(tmp_path, capfdbinary):
    data = save_clips(tmp_path, "a.npz")
    run_here("process", data / "a.npz", "--out", tmp_path / "a.csv")
    run_here("process", data / "a.npz", "--format", "csv")
    assert capfdbinary.readouterr().out == (tmp_path / "a.csv").read_bytes()
