import os
import sys
from dataclasses import astuple

import cv2
import numpy as np
import pytest
from onnx.helper import make_node

from evlive.drivers import Packet, Sensor, make_events
from evlive.drivers.errors import ModelError
from evlive.drivers.windows import cut_windows
from evlive.models import Pipeline, PipelineSettings
from evlive.models.custom.outputs import OutputReader
from evlive.models.results import STAGES
from tests.models.onnx_files import constant_model, one_operator, save_model

SENSOR, INPUT = Sensor(64, 48), [1, 1, 24, 16]
K = np.arange(10_000)
BAR = Packet(make_events(50 * K, K // 96 % 64, K % 48, K // 48 % 3))
OTHERS_OFF = {name: {"enabled": False} for name in STAGES if name != "custom"}


def pipeline(**tables):
    return Pipeline(SENSOR, PipelineSettings(custom=tables, **OTHERS_OFF))


def last_answer(**table):
    return list(pipeline(mine=table).run([BAR]))[-1].custom["mine"]


@pytest.mark.parametrize("shape", [[1, 1, 48, 64], ["batch", 1, "height", "width"], INPUT])
def test_a_model_is_fed_the_signed_surface_at_its_own_size(tmp_path, shape):
    running, surfaces = pipeline(mine={"model": one_operator(tmp_path / "a.onnx", shape, "Identity")}), {}
    for result in running.run([BAR]):
        surfaces[result.t_us] = running.surface_image()
    answer = result.custom["mine"]
    size = (16, 24) if shape == INPUT else (64, 48)
    expected = cv2.resize(surfaces[answer.t_us], size, interpolation=cv2.INTER_AREA)
    assert np.array_equal(answer.outputs["output"], expected[None, None])
    assert expected.any()


def test_an_ultralytics_export_with_free_axes_gets_the_size_that_it_names(tmp_path):
    nodes = [make_node("Identity", ["input"], ["output"])]
    path = save_model(tmp_path / "a.onnx", ["n", 1, "h", "w"], nodes, {"output": None}, imgsz="[32, 96]")
    assert np.shape(last_answer(model=path).outputs["output"]) == (1, 1, 32, 96)


def test_each_model_has_its_own_rate(tmp_path):
    path = constant_model(tmp_path / "a.onnx", INPUT, [[[1.0]]])
    results = list(
        pipeline(quick={"model": path, "rate_hz": 30}, slow={"model": path, "rate_hz": 5}).run([BAR])
    )
    times_us = {
        name: sorted({result.custom[name].t_us for result in results if result.custom[name]})
        for name in ("quick", "slow")
    }
    assert results[0].custom == {"quick": None, "slow": None}
    assert np.diff(times_us["quick"]) == pytest.approx([33_333] * 13, abs=1)
    assert times_us["slow"] == [100_000, 300_000]


def test_without_new_events_an_answer_keeps_its_time(tmp_path):
    path = constant_model(tmp_path / "a.onnx", INPUT, [[[1.0]]])
    last = list(pipeline(mine={"model": path}).run([BAR, Packet(make_events(), clock_us=3_000_000)]))[-1]
    assert (last.t_us, last.custom["mine"].t_us <= 600_000) == (3_000_000, True)


@pytest.mark.parametrize(
    ("values", "labels", "best"),
    [
        ([0.2, 0.7, 0.1], ["a", "b", "c"], ("b", 0.7)),
        ([0.0, np.log(3)], None, ("1", 0.75)),
        ([-np.log(3)], ["open"], ("open", 0.25)),
        ([-1e30, 1e30], None, ("1", 1.0)),
    ],
)
def test_classes_are_probabilities_best_first(tmp_path, values, labels, best):
    path = constant_model(tmp_path / "a.onnx", INPUT, [[values]])
    assert astuple(last_answer(model=path, output="classes", labels=labels).classes[0]) == best


CANDIDATES = [  # centre, size, and the scores of a car and of a bus
    (8, 12, 4, 6, 0.6, 0.0),
    (8, 12.5, 4, 6, 0.9, 0.0),
    (8, 12, 4, 6, 0.1, 0.5),
    (2, 2, 2, 2, 0.2, 0.1),
]
FINISHED = [(6, 9.5, 10, 15.5, 0.9, 0), (6, 9, 10, 15, 0.5, 1), *[(0,) * 6] * 298]


@pytest.mark.parametrize("output", [np.transpose(CANDIDATES), FINISHED, FINISHED[:20]])
def test_an_ultralytics_exports_boxes_are_suppressed_named_and_in_sensor_pixels(tmp_path, output):
    path = constant_model(tmp_path / "a.onnx", INPUT, [[output]], names="{0: 'car', 1: 'bus'}")
    assert [astuple(box) for box in last_answer(model=path, output="boxes").boxes] == [
        ("car", 0.9, (24, 19, 16, 12)),
        ("bus", 0.5, (24, 18, 16, 12)),
    ]
    assert last_answer(model=path, output="boxes", min_score=0.95).boxes == ()


@pytest.mark.parametrize(("point", "expected"), [((4, 6), (16, 12, 1)), ((4, 6, 0.5), (16, 12, 0.5))])
def test_keypoints_are_in_sensor_pixels(tmp_path, point, expected):
    path = constant_model(tmp_path / "a.onnx", INPUT, [[[point]]])
    assert last_answer(model=path, output="keypoints").keypoints == (expected,)


@pytest.mark.parametrize(
    ("input_shape", "output_shape", "table", "message"),
    [
        ([1, 3, 640, 640], (1, 2), {}, r"\[1, 1, height, width\].*but is .*\[1, 3, 640, 640\]"),
        ([1, 1, 9999, 8], (1, 2), {}, "up to 4096"),
        ([1, 48], (1, 2), {}, r"but is .*\[1, 48\]"),
        (INPUT, (1, 2), {"output": "boxes"}, r"\[1, 4 \+ classes, candidates\].*but is \[1, 2\]"),
        (INPUT, (1, 2520, 7), {"output": "boxes"}, r"candidates\].*but is \[1, 2520, 7\]"),
        (INPUT, (1, 3), {"output": "classes", "labels": ["a", "b"]}, r"with 2 labels.*but is \[1, 3\]"),
        (INPUT, (1, 5, 4), {"output": "keypoints"}, r"\[1, points, 3\], but is \[1, 5, 4\]"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_with_both_shapes(
    tmp_path, input_shape, output_shape, table, message
):
    path = constant_model(tmp_path / "a.onnx", input_shape, [np.zeros(output_shape)])
    with pytest.raises(ModelError, match=message):
        pipeline(mine={"model": path, **table})


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (("Div", np.float32(0)), "not numbers"),
        (("Reshape", np.array([7, -1])), "Reshape"),
        (("Tile", np.array([1, 1, 100, 100])), "over the limit"),
    ],
)
def test_a_failing_model_harms_only_its_own_answer(tmp_path, operator, message):
    good = {"model": constant_model(tmp_path / "good.onnx", INPUT, [[[1.0]]])}
    running = pipeline(
        bad={"model": one_operator(tmp_path / "bad.onnx", [1, 1, "h", "w"], *operator)}, good=good
    )
    results = list(running.run([BAR]))
    assert [result.custom for result in results] == [
        result.custom | {"bad": None} for result in pipeline(good=good).run([BAR])
    ]
    assert results[-1].skipped == ("custom.bad",)
    assert message in running.status().model_errors["custom.bad"]


def test_a_run_that_asks_for_too_much_memory_fails_without_taking_it(tmp_path):
    nodes = [
        make_node("Expand", ["input", "shape"], ["large"]),
        make_node("ReduceMax", ["large"], ["output"]),
    ]
    path = save_model(tmp_path / "a.onnx", INPUT, nodes, {"output": None}, {"shape": [2000, 2000, 1, 1]})
    running = pipeline(mine={"model": path})
    assert list(running.run([BAR]))[-1].custom == {"mine": None}
    assert "Available memory" in running.status().model_errors["custom.mine"]


def test_a_model_is_paused_without_touching_the_others(tmp_path):
    table = {"model": constant_model(tmp_path / "a.onnx", INPUT, [[[1.0]]])}
    running, (*earlier, last) = pipeline(a=table, b=table), cut_windows([BAR], 30)
    list(map(running.step, earlier))
    running.configure(PipelineSettings(custom={"a": table | {"enabled": False}, "b": table}, **OTHERS_OFF))
    assert {name: answer.outputs for name, answer in running.step(last).custom.items()} == {
        "b": {"output0": [[1.0]]}
    }


def test_a_failing_model_that_is_paused_is_no_longer_called_skipped(tmp_path):
    good = {"model": constant_model(tmp_path / "good.onnx", INPUT, [[[1.0]]])}
    bad = {"model": one_operator(tmp_path / "bad.onnx", INPUT, "Div", np.float32(0))}
    running, (*earlier, last) = pipeline(bad=bad, good=good), cut_windows([BAR], 30)
    assert list(map(running.step, earlier))[-1].skipped == ("custom.bad",)
    running.configure(PipelineSettings(custom={"bad": bad | {"enabled": False}, "good": good}, **OTHERS_OFF))
    assert running.step(last).skipped == ()


@pytest.mark.skipif(sys.platform != "linux", reason="names a file in Latin-1")
def test_a_models_name_need_not_be_utf_8(tmp_path):
    path = constant_model(tmp_path / os.fsdecode(b"caf\xe9.onnx"), INPUT, [[[1.0]]])
    assert last_answer(model=path).outputs == {"output0": [[1.0]]}


def test_logits_that_happen_to_lie_between_0_and_1_are_still_logits():
    reader = OutputReader(None, (1, 1))
    reader.classes(np.array([[-3.0, 2.0]]))
    assert [each.score for each in reader.classes(np.array([[0.2, 0.2]]))] == [0.5, 0.5]
