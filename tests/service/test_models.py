"""The real daemon with its models on: any speed, broken models, and scenes that could mislead the tracker."""

import json
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from evlive.drivers.demo.scene import open_demo
from evlive.drivers.simulator import flicker
from tests.models.face_scenes import Heads, swaying
from tests.models.onnx_files import constant_model
from tests.service.harness import Daemon, patched, play_to_the_end, record, run_evlive

SCENES = {
    "flicker": lambda: Heads(swaying()).film(1.0, step_hz=400, light=flicker(0.3)),
    "blackout": lambda: Heads(swaying()).film(3.0, light=lambda t_s: 0.02 if 1 < t_s < 1.8 else 1.0),
    "crossing": lambda: Heads(
        lambda t_s: (60 + 110 * t_s, 120), lambda t_s: (286 - 110 * t_s, 140), face_px=70
    ).film(2.0),
}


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
def played(person, tmp_path_factory):
    """The person at three speeds and with each of several broken models, and the scenes: each camera's
    results and last status. They play at once, since the paced ones mostly wait.
    """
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
    for name, film in SCENES.items():
        cameras[f"{name}.source"] = path = folder / f"{name}.aedat4"
        cameras[f"{name}.action.enabled"] = "false"
        record(path, (camera := film()).sensor, camera)
    options = [f"--set=cameras.{key}={value}" for key, value in cameras.items()]
    # The same results are promised unless it is overloaded, which a busy test machine would otherwise decide.
    never_late = patched("from evlive.service.camera import scheduler; scheduler._MIN_STRIDE_S = 1e9")
    with Daemon(
        f"--set=source={person[0]}", *options, "--hold", "--speed", 0, models=True, launcher=never_late
    ) as daemon:
        names = [camera["id"] for camera in daemon.http.get("/status").json()["cameras"]]
        with ThreadPoolExecutor(len(names)) as pool:
            return dict(zip(names, pool.map(partial(play_to_the_end, daemon), names), strict=True))


@pytest.mark.parametrize("camera", ["detector_raises", "detector_nan", "landmarks_nan", "action_nan"])
def test_a_broken_model_stops_no_other_result_and_the_status_says_so(person, played, camera):
    stage = camera.partition("_")[0]
    broken, sound = ("action", "faces") if stage == "action" else ("faces", "action")
    results, status = played[camera]
    assert (status["state"], list(status["model_errors"])) == ("ended", [stage])
    assert [result[sound] for result in results] == [result[sound] for result in person[1]]
    assert not any(result[broken] for result in results)


@pytest.mark.parametrize("speed", ["half", "real", "unpaced"])
def test_any_speed_gives_the_results_of_process(person, played, speed):
    results, _ = played[speed]
    expected = [result | {"camera": speed} for result in person[1]]
    assert [{key: result[key] for key in expected[0]} for result in results] == expected


def ids_from_left_to_right(results):
    """For each window, of which there are 30 a second."""
    return [
        tuple(face["id"] for face in sorted(each["faces"], key=lambda face: face["box"])) for each in results
    ]


def test_flicker_adds_no_face_and_the_true_one_keeps_its_id(played):
    assert set(ids_from_left_to_right(played["flicker"][0])[15:]) == {(1,)}


def test_lights_that_go_off_and_on_add_no_face_and_the_true_one_keeps_its_id(played):
    ids = ids_from_left_to_right(played["blackout"][0])
    assert set(ids[15:30] + ids[72:]) == {(1,)}
    assert set(ids) <= {(), (1,)}


def test_two_faces_that_cross_keep_their_ids(played):
    ids = ids_from_left_to_right(played["crossing"][0])
    assert len(ids[12]) == 2
    assert ids[57] == ids[12][::-1]
