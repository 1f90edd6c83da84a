import json
import os
import shutil

import numpy as np
import pytest

from evlive.drivers import SettingsError
from evlive.drivers.errors import ModelError
from evlive.service.messages import VERSION
from tests.models.onnx_files import constant_model
from tests.service.batch.runs import json_lines, run_here, save_clips, tree
from tests.service.harness import save_recording
from tests.shared_data import SHARED_DATA


@pytest.fixture
def data(tmp_path):
    return save_clips(tmp_path / "data", "a.npz", "day/a.npz", "day/deep/b.npz")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


def test_a_folder_gives_the_same_tree_with_each_files_own_results(data, out, tmp_path):
    status, said = run_here("process", data, "--out", out, "--rate", 60)
    assert (status, "3 written, 0 skipped as done, 0 failed" in said) == (0, True)
    assert set(tree(out)) == {"a.npz.jsonl", "day/a.npz.jsonl", "day/deep/b.npz.jsonl"}
    for name, content in tree(out).items():
        run_here("process", data / name.removesuffix(".jsonl"), "--rate", 60, "--out", tmp_path / "alone")
        assert content == (tmp_path / "alone").read_bytes() != b""
    receipt = json.loads((out / ".a.npz.jsonl.json").read_text())
    assert (receipt["version"], receipt["settings"]["rate_hz"]) == (VERSION, 60)
    assert sorted(entry.name for entry in out.iterdir()) == [".a.npz.jsonl.json", "a.npz.jsonl", "day"]


@pytest.mark.parametrize("command", [("process", "--format", "parquet"), ("export",)])
def test_the_outputs_are_the_same_for_any_number_of_workers(data, tmp_path, command):
    for workers in (1, 3):
        run_here(*command, data, "--out", tmp_path / str(workers), "--workers", workers)
    assert tree(tmp_path / "1") == tree(tmp_path / "3") != {}


def test_sources_of_one_name_keep_their_folders_and_none_is_done_twice(data, out, monkeypatch):
    monkeypatch.chdir(data / "day")
    _, said = run_here("process", "../a.npz", "a.npz", "deep", "deep/../deep/b.npz", "--out", out)
    assert set(tree(out)) == {"a.npz.jsonl", "day/a.npz.jsonl", "day/deep/b.npz.jsonl"}
    assert "3 recordings" in said


def test_another_recordings_output_is_not_replaced_unasked(data, out):
    out.mkdir()
    run_here("process", data / "a.npz", "--out", out)
    first = tree(out)
    status, said = run_here("process", data / "day/a.npz", "--out", out)
    assert (status, tree(out), f"is the output of {data / 'a.npz'}" in said) == (1, first, True)
    assert run_here("process", data / "day/a.npz", "--out", out, "--overwrite")[0] == 0
    assert tree(out) != first


def test_what_belongs_to_a_recording_is_not_taken_for_one_and_nor_are_outputs(data):
    (data / "a_labels.csv").write_text("start_us,end_us,label\n0,1000,wave\n")
    (data / "gyro.csv").write_text(
        "t,gx,gy,gz\n" + "".join(f"{t},0.1,0.2,0.3\n" for t in range(0, 9000, 1000))
    )
    (data / "README.md").write_text("# Notes\n")
    (data / "._a.npz").write_bytes(b"\0\5\x16\7")
    (data / "day/again").symlink_to(data)
    for command in (("export",), ("process", "--format", "csv"), ("process",)):
        status, said = run_here(*command, data, "--out", data)
        assert (status, "3 written" in said) == (0, True), said
        assert "not taken for recordings: README.md, a_labels.csv, gyro.csv\n" in said


@pytest.mark.skipif(not (SHARED_DATA / "cases").is_dir(), reason="needs the shared data")
def test_a_changed_file_beside_a_recording_is_a_changed_input(tmp_path, out):
    data = shutil.copytree(SHARED_DATA / "cases/ecd", tmp_path / "ecd", copy_function=shutil.copyfile)
    assert "1 written" in run_here("process", *data.iterdir(), "--out", out)[1]
    assert "1 skipped" in run_here("process", data, "--out", out)[1]
    (data / "imu.txt").touch()
    assert "1 written" in run_here("process", data, "--out", out)[1]
    assert list(tree(out)) == ["events.txt.jsonl"]


def test_bad_files_are_named_with_their_causes_and_the_others_finish(data, out):
    (data / "empty.raw").touch()
    rows = "".join(f"{t},{t % 61},{t % 47},{t % 2}\n" for t in range(0, 300_000, 51))
    (data / "torn.csv").write_text(f"t,x,y,p\n{rows}300000,oops\n{rows}")
    status, said = run_here("process", data, data / "absent.raw", "--out", out)
    assert (status, len(tree(out))) == (1, 3)
    for words in (
        "empty.raw is empty",
        "torn.csv: line",
        "No such file",
        "3 written, 0 skipped as done, 3 failed",
    ):
        assert words in said


def test_a_second_run_does_only_what_has_changed(data, out, tmp_path):
    model = constant_model(tmp_path / "own.onnx", [1, 1, 8, 8], [[1.0]])

    def written(*options):
        status, said = run_here("process", data, "--out", out, "--set", f"custom.own.model={model}", *options)
        assert status == 0, said
        return int(said.rpartition(": ")[2].split()[0])

    assert [written(), written(), written("--rate", 30)] == [3, 0, 0]
    before = (data / "a.npz").stat()
    save_recording(data / "a.npz", np.arange(0, 200_000, 50) * 2)
    os.utime(data / "a.npz", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (data / "a.npz").stat().st_size == before.st_size
    assert (written(), len(json_lines(tree(out)["a.npz.jsonl"]))) == (1, 12)
    (out / "day/a.npz.jsonl").unlink()
    (out / "a.npz.jsonl").write_bytes(tree(out)["a.npz.jsonl"][:100])
    assert written() == 2
    constant_model(model, [1, 1, 8, 8], [[2.0]])
    assert [written(), written("--seconds", 0.1), written("--mirror")] == [3, 3, 3]


def test_an_output_that_the_user_has_changed_is_kept(data, out):
    run_here("process", data, "--out", out, "--format", "csv")
    with (out / "a.npz.csv").open("a") as file:
        file.write("my notes\n")
    status, said = run_here("process", data, "--out", out, "--format", "csv", "--rate", 60)
    assert (status, "2 written" in said, "--overwrite" in said) == (1, True, True)
    assert tree(out)["a.npz.csv"].endswith(b"my notes\n")


def test_a_table_never_replaces_its_source(data):
    before = tree(data)
    status, said = run_here(
        "process", data / "a.npz", "--format", "csv", "--out", data / "a.npz", "--overwrite"
    )
    assert (status, "the source itself" in said, tree(data)) == (1, True, before)


def test_a_recording_with_its_own_table_of_settings_keeps_them_in_a_folder(data, out, tmp_path):
    (config := tmp_path / "evlive.toml").write_text('[cameras.door]\nsource = "data/a.npz"\nrate_hz = 100\n')
    run_here("process", data, "--out", out, "--config", config)
    own, other = (json_lines(tree(out)[name]) for name in ("a.npz.jsonl", "day/a.npz.jsonl"))
    assert (own[0]["camera"], len(own), other[0]["camera"], len(other)) == ("door", 20, "cam0", 6)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("process a.npz day", "add --out"),
        ("process day --out a.npz", "names a folder"),
        ("process day --out out --video a.mp4", "one source"),
        ("process day davis --out out", "is a camera"),
        ("process day --out out --workers 2 --scheduler 127.0.0.1:1", "leave it out"),
        ("process day --out out --scheduler http://127.0.0.1:1", "unknown address scheme"),
        ("export demo --out out", "--seconds"),
        ("export day --out out --set faces.enabled=false", "does nothing"),
        ("export empty --out out", "no recording"),
        ("process day --out out --set custom.own.model=absent.onnx", "no such model"),
    ],
)
def test_a_run_that_cannot_work_is_refused(data, monkeypatch, arguments, words):
    monkeypatch.chdir(data)
    (data / "empty").mkdir()
    before = tree(data)
    with pytest.raises((SettingsError, ModelError), match=words):
        run_here(*arguments.split())
    assert tree(data) == before
