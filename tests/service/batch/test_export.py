import json
import re
import subprocess
import sys
from itertools import islice
from pathlib import Path

import h5py
import numpy as np
import pytest

from evlive.drivers import cut_windows, open_source
from evlive.models import iter_surfaces
from evlive.service import subscribe
from tests.models.onnx_files import one_operator
from tests.service.batch.runs import json_lines, run_here, started
from tests.service.harness import save_recording

EXAMPLE = Path(__file__).parents[3] / "examples" / "train_on_surfaces.py"


@pytest.mark.parametrize(("method", "rate_hz"), [("log", 30), ("fft", 100)])
def test_an_export_and_iter_surfaces_are_what_a_custom_model_is_fed(clip, tmp_path, method, rate_hz):
    options = ["--rate", rate_hz, "--set", f"surface.method={method}"]
    run_here("export", clip, "--out", tmp_path, *options)
    with h5py.File(tmp_path / "clip.npz.h5") as file:
        surfaces, times_us = file["surfaces"][:], file["t_us"][:].tolist()
        assert (file["surfaces"].chunks, file["surfaces"].compression) == ((1, 48, 64), "gzip")
        assert file["stabilized"][:].any()
        assert json.loads(file.attrs["evlive"])["settings"]["surface"]["method"] == method
    assert (len(surfaces), surfaces.dtype, surfaces.any()) == (rate_hz // 2, np.float32, True)

    with open_source(clip) as source:
        yielded = list(iter_surfaces(source, rate_hz, method=method))
    with open_source(clip) as source:
        assert [window.end_us for window in cut_windows(source, rate_hz)] == times_us
    assert [t_us for t_us, _ in yielded] == times_us
    np.testing.assert_array_equal([image for _, image in yielded], surfaces)

    echo = one_operator(tmp_path / "echo.onnx", [1, 1, 48, 64], "Identity")
    run_here("process", clip, "--out", tmp_path / "fed", "--set", f"custom.echo.model={echo}", *options)
    answers = [each["custom"]["echo"] for each in json_lines((tmp_path / "fed").read_bytes())]
    fed = {answer["t_us"]: answer["outputs"]["output"][0][0] for answer in answers if answer}
    assert len(fed) >= 3
    for t_us, image in fed.items():
        np.testing.assert_array_equal(image, surfaces[times_us.index(t_us)])


def test_an_export_has_a_time_for_every_surface_however_many(tmp_path):
    long = save_recording(tmp_path / "long.npz", np.arange(0, 1_100_001, 100_000))
    none = save_recording(tmp_path / "none.npz", [])
    run_here("export", long, none, "--out", tmp_path, "--rate", 1000)
    for name, count in (("long", 1101), ("none", 0)):
        with h5py.File(tmp_path / f"{name}.npz.h5") as file:
            assert file["surfaces"].shape == (count, 48, 64)
            assert file["t_us"][:].tolist() == [1000 * (index + 1) for index in range(count)]


def test_iter_surfaces_loads_no_model_and_refuses_a_wrong_setting(clip):
    program = (
        "import sys; from evlive.models import iter_surfaces; "
        "print(len(list(iter_surfaces(sys.argv[1]))), {'onnxruntime', 'torch'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, clip], text=True) == "15 set()\n"
    with pytest.raises(ValueError, match="metod"):
        iter_surfaces(clip, metod="fft")


def test_the_example_trains_on_an_export_and_its_network_is_right_when_served(tmp_path):
    with started(tmp_path, "--port", 0, launcher=(sys.executable, EXAMPLE)) as example:
        log = ""
        while not (address := re.search(r"subscribe at (\S+)", log)):
            line = example.stderr.readline()
            assert line, log
            log += line
        answers = (result.custom["ball"] for result in subscribe(address[1]))
        labels = [answer.classes[0].label for answer in islice(filter(None, answers), 25)]
    assert labels == ["right"] * 25
    run_here(
        "process",
        tmp_path / "recordings/left/0.npz",
        "--config",
        tmp_path / "evlive.toml",
        "--out",
        tmp_path / "left",
    )
    assert json_lines((tmp_path / "left").read_bytes())[-1]["custom"]["ball"]["classes"][0]["label"] == "left"
