"""The real daemon with its models on: the results of `process` at any speed, and models that are broken."""

import json

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from evlive.drivers.simulator.demo import open_demo
from tests.models.onnx_files import constant_model
from tests.service.harness import Daemon, patched, play_to_the_end, record, run_evlive


def raising_model(path, input_shape, output_shape):
    """Loads, and then fails in every run, because its input does not have the output's size."""
    tensors = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)
        for name, shape in (("input", input_shape), ("output", output_shape))
    ]
    size = helper.make_tensor("size", TensorProto.INT64, [len(output_shape)], output_shape)
    nodes = [helper.make_node("Reshape", ["input", "size"], ["output"])]
    graph = helper.make_graph(nodes, "raising", tensors[:1], tensors[1:], [size])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9), path)
    return path


@pytest.fixture(scope="module")
def person(tmp_path_factory):
    """A recording of the demo, and what `process` finds in it."""
    path = tmp_path_factory.mktemp("person") / "demo.aedat4"
    with open_demo(1.5) as source:
        record(path, source.sensor, source)
    results = [json.loads(line) for line in run_evlive("process", path, models=True).stdout.splitlines()]
    assert any(result["faces"] for result in results)
    assert any(result["action"] for result in results)
    return path, results


@pytest.fixture(scope="module")
def with_models(person, tmp_path_factory):
    """The person at three speeds, and with each of several broken models."""
    folder, nan = tmp_path_factory.mktemp("models"), np.nan
    planes, crops, clips = [1, 2, "height", "width"], ["n", 2, 64, 64], ["n", "t", "height", "width", "c"]
    cameras = {
        "half.speed": 0.5,
        "real.speed": 1,
        "unpaced.speed": 0,
        "detector_raises.faces.detector": raising_model(folder / "a.onnx", planes, [1, 1, 5]),
        "detector_nan.faces.detector": constant_model(folder / "b.onnx", planes, [[[[1, nan, nan, 9, 9]]]]),
        "landmarks_nan.faces.landmarks": constant_model(
            folder / "c.onnx", crops, [np.full((1, 9, 2), nan), [1]]
        ),
        "action_nan.action.model": constant_model(
            folder / "d.onnx", clips, [[[nan, 0]]], '{"labels": ["a", "b"]}'
        ),
    }
    options = [f"--set=cameras.{key}={value}" for key, value in cameras.items()]
    # The same results are promised unless it is overloaded, which a busy test machine would otherwise decide.
    never_late = patched("from evlive.service.camera import shedding; shedding._MIN_STRIDE_S = 1e9")
    with Daemon(
        f"--set=source={person[0]}", *options, "--hold", "--speed", 0, models=True, launcher=never_late
    ) as daemon:
        yield daemon


@pytest.mark.parametrize("camera", ["detector_raises", "detector_nan", "landmarks_nan", "action_nan"])
def test_a_broken_model_stops_no_other_result_and_the_status_says_so(person, with_models, camera):
    stage = camera.partition("_")[0]
    broken, sound = ("action", "faces") if stage == "action" else ("faces", "action")
    results, status = play_to_the_end(with_models, camera)
    assert (status["state"], list(status["model_errors"])) == ("ended", [stage])
    assert [result[sound] for result in results] == [result[sound] for result in person[1]]
    assert not any(result[broken] for result in results)


@pytest.mark.parametrize("speed", ["half", "real", "unpaced"])
def test_any_speed_gives_the_results_of_process(person, with_models, speed):
    results, _ = play_to_the_end(with_models, speed)
    expected = [result | {"camera": speed} for result in person[1]]
    assert [{key: result[key] for key in expected[0]} for result in results] == expected
