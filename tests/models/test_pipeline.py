import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

import numpy as np
import onnx
import pytest

from evlive.drivers import Packet, Sensor, make_events, make_imu
from evlive.drivers.demo.scene import open_demo
from evlive.drivers.errors import ModelError, SettingsError
from evlive.drivers.simulator import Layer, Pixels, Shake, SimulatedCamera
from evlive.drivers.windows import Window, cut_windows
from evlive.models import Pipeline, PipelineSettings
from evlive.models.network import SHIPPED_WEIGHTS
from evlive.models.slow_job import Wait
from tests.models.face_scenes import HEIGHT, WIDTH, Heads, face_settings, ids, swaying
from tests.models.onnx_files import constant_model
from tests.soaking import IS_SOAK

SENSOR = Sensor(WIDTH, HEIGHT)


@pytest.fixture(scope="module")
def windows():
    return list(cut_windows(Heads(swaying()).film(1.5), 30))


def test_a_worker_thread_does_not_change_the_results(windows):
    with ThreadPoolExecutor(1) as worker:
        threaded = list(map(Pipeline(SENSOR, new_worker=lambda: worker).step, windows))
    assert threaded == list(map(Pipeline(SENSOR).step, windows))
    assert threaded[-1].faces


def test_a_late_detector_is_counted_and_takes_effect_when_it_is_done(windows):
    release = threading.Event()
    with ThreadPoolExecutor(1) as worker:
        worker.submit(release.wait)
        pipeline = Pipeline(SENSOR, face_settings(), new_worker=lambda: worker)
        late = [pipeline.step(window, wait=Wait.NEVER) for window in windows[:10]]
        release.set()
        after = [pipeline.step(window) for window in windows[10:]]
    assert (late[-1].skipped, late[-1].faces, pipeline.status().misses) == (
        ("detector",),
        (),
        {"detector": 1},
    )
    assert (after[-1].skipped, len(after[-1].faces)) == ((), 1)


def test_shed_landmarks_do_not_look_fresh(windows):
    pipeline = Pipeline(SENSOR, face_settings())
    measured = [pipeline.step(window) for window in windows[:20]][-1]
    shed = pipeline.step(windows[20], shed=("landmarks", "action", "detector"))
    assert shed.skipped == ("detector", "landmarks")
    assert shed.faces[0].t_us == measured.t_us < shed.t_us


def test_a_restart_clears_the_faces_and_does_not_reuse_their_ids(windows):
    pipeline = Pipeline(SENSOR, face_settings())
    first = list(map(pipeline.step, windows))
    second = list(map(pipeline.step, [replace(windows[0], restarted=True), *windows[1:]]))
    assert (ids(first[-1:]), ids(second[:1]), ids(second[-1:])) == ({(1,)}, {()}, {(2,)})


def test_a_new_surface_method_keeps_the_face(windows):
    pipeline = Pipeline(SENSOR, face_settings())
    list(map(pipeline.step, windows[:20]))
    pipeline.configure(face_settings(surface={"method": "rate", "tau": 0.06}))
    assert ids(map(pipeline.step, windows[20:])) == {(1,)}
    assert pipeline.status().surface.parameters["tau"] == 0.06


def test_stabilization_can_be_switched_while_running():
    camera = Heads(swaying()).film(1.5, shake=Shake(30))
    pipeline, results = Pipeline(camera.sensor), []
    for window in cut_windows(camera, 30):
        if window.index == 20:
            pipeline.configure(PipelineSettings(stabilization={"enabled": False}))
        results.append(pipeline.step(window))
        assert pipeline.surface_image().shape == (HEIGHT, WIDTH)
    assert (results[19].stabilized, results[20].stabilized, len(results[-1].faces)) == (True, False, 1)


def test_refused_settings_change_nothing(windows, tmp_path):
    pipeline = Pipeline(SENSOR, face_settings())
    with pytest.raises(ModelError, match="no such model file"):
        pipeline.configure(
            face_settings(surface={"method": "fft"}, faces={"detector": tmp_path / "absent.onnx"})
        )
    assert pipeline.settings == face_settings()
    assert list(map(pipeline.step, windows))[-1].faces


@pytest.mark.parametrize(("width", "height"), [(1, 1), (54, 61), (1280, 720), (640, 8)])
@pytest.mark.parametrize("has_imu", [False, True])
def test_any_sensor_size_runs(width, height, has_imu):
    pipeline = Pipeline(Sensor(width, height, has_imu))
    for index in range(12):
        t_us = np.arange(index * 100_000, (index + 1) * 100_000, 1000)
        events = make_events(t_us, width - 1, t_us // 1000 % height, 1)
        result = pipeline.step(
            Window(
                index, t_us[0], t_us[-1] + 1000, events, make_imu(t_us + 1000, np.sin(t_us / 1e5)[:, None])
            )
        )
    assert (result.events, result.skipped, pipeline.status().model_errors) == (100, (), {})


def test_a_model_that_gives_nan_is_reported_and_the_rest_goes_on(windows, tmp_path):
    broken = constant_model(tmp_path / "nan.onnx", ["n", 2, 64, 64], [np.full((1, 9, 2), np.nan), [1.0]])
    pipeline = Pipeline(SENSOR, PipelineSettings(faces={"landmarks": broken}))
    results = list(map(pipeline.step, windows))
    assert any("landmarks" in result.skipped for result in results)
    assert "not numbers" in pipeline.status().model_errors["landmarks"]
    assert results[-1].action is not None
    json.dumps([asdict(result) for result in results], allow_nan=False)


def test_a_stage_that_fails_after_a_result_is_skipped_in_the_next(windows, monkeypatch):
    pipeline = Pipeline(SENSOR, face_settings())
    with monkeypatch.context() as broken:
        broken.setattr("evlive.models.faces.stage.FaceStage.finish", lambda *_: 1 / 0)
        assert [pipeline.step(window).skipped for window in windows[:3]] == [(), ("faces",), ("faces",)]
    assert pipeline.step(windows[3]).skipped == ()


def test_a_users_own_detector_is_one_setting(windows, tmp_path):
    never = constant_model(tmp_path / "never.onnx", [1, 2, "h", "w"], [np.zeros((1, 1, 5))])
    assert ids(map(Pipeline(SENSOR, face_settings(faces={"detector": never})).step, windows)) == {()}


def test_a_model_of_the_wrong_shape_is_refused_with_both_shapes(tmp_path):
    path = constant_model(tmp_path / "rgb.onnx", [1, 3, 640, 640], [np.zeros((1, 1, 5))])
    with pytest.raises(ModelError, match=r'\[1, 2, "height", "width"\], but is .*\[1, 3, 640, 640\]'):
        Pipeline(SENSOR, face_settings(faces={"detector": path}))


def test_other_unusable_models_are_refused_by_cause(tmp_path):
    (tmp_path / "text.onnx").write_text("not a model")
    newer = constant_model(tmp_path / "newer.onnx", [1, 2, "h", "w"], [np.zeros((1, 1, 5))], '{"format": 99}')
    causes = {
        tmp_path / "text.onnx": "not a usable ONNX file",
        SHIPPED_WEIGHTS / "face_landmarks.onnx": "kind is face_landmarks, where face_detector",
        newer: "needs a newer evlive",
    }
    for path, cause in causes.items():
        with pytest.raises(ModelError, match=cause):
            Pipeline(SENSOR, face_settings(faces={"detector": path}))
    with pytest.raises(SettingsError, match="CPUExecutionProvider"):
        Pipeline(SENSOR, face_settings(provider="AbacusProvider"))


def test_the_shipped_models_describe_themselves_and_stay_under_20_mb():
    paths = sorted(SHIPPED_WEIGHTS.glob("*.onnx"))
    contracts = [json.loads(onnx.load(path).metadata_props[0].value) for path in paths]
    assert [contract["kind"] for contract in contracts] == [
        "action",
        "action foreground",
        "action joints",
        "face_detector",
        "face_eyes",
        "face_landmarks",
        "people",
    ]
    assert all(contract["input"] and contract["labels"] for contract in contracts)
    assert sum(path.stat().st_size for path in paths) < 20_000_000


@pytest.mark.parametrize("row", [(0.9, np.nan, 9, 9, 9), (np.nan, 9, 9, 9, 9), (0.9, 1e30, 9, np.inf, 9)])
def test_a_detector_that_gives_nonsense_is_reported(windows, tmp_path, row):
    broken = constant_model(tmp_path / "nonsense.onnx", [1, 2, "h", "w"], [[[row]]])
    pipeline = Pipeline(SENSOR, face_settings(faces={"detector": broken}))
    assert ids(map(pipeline.step, windows[:8])) == {()}
    assert list(pipeline.status().model_errors) == ["detector"]


def test_faces_that_are_no_longer_measured_are_soon_left_out(windows):
    pipeline = Pipeline(SENSOR, face_settings())
    assert list(map(pipeline.step, windows[:20]))[-1].faces
    assert [pipeline.step(window, shed=("landmarks",)) for window in windows[20:40]][-1].faces == ()


@pytest.mark.soak
def test_an_hour_of_low_light_noise_leaves_a_bounded_surface_and_no_face():
    dark = [Layer(np.full((48, 64), 0.1, np.float32))]
    pixels = Pixels(darkness=1, dark_noise_hz=5, hot_pixel_hz=9000)
    camera = SimulatedCamera(
        lambda t_s: dark, 64, 48, duration_s=3600 if IS_SOAK else 300, pixels=pixels, step_hz=1
    )
    pipeline = Pipeline(camera.sensor, face_settings(rate_hz=1))
    assert ids(pipeline.run(camera)) == {()}
    assert np.abs(pipeline.surface_image()).max() < 5


def test_a_pipeline_that_is_used_again_is_like_a_new_one(windows):
    person, rng = list(Heads(swaying()).film(1.5)), np.random.default_rng(0)
    noise = [Packet(make_events(np.arange(0, 10**6, 1000), *rng.integers(0, HEIGHT, (2, 1000)), 1))]
    pipeline = Pipeline(SENSOR)
    first = list(pipeline.run(person))
    assert first[-1].faces
    assert list(pipeline.run(noise)) == list(Pipeline(SENSOR).run(noise))
    assert list(map(pipeline.step, windows)) == first


def test_two_runs_at_once_or_another_sensor_are_refused():
    pipeline, person = Pipeline(SENSOR, face_settings()), list(Heads(swaying()).film(0.2))
    with pytest.raises(RuntimeError, match="one source at a time"):
        list(zip(pipeline.run(person), pipeline.run(person), strict=True))
    with pytest.raises(ValueError, match="made for"):
        next(Pipeline(Sensor(64, 48)).run(Heads(swaying()).film(0.2)))


@pytest.mark.parametrize(
    "change",
    [
        {"stabilization": {"check_sharpness": False}, "action": {"min_score": 0.4, "decisions_hz": 8}},
        {"stabilization": {"enabled": False}, "denoise": False, "faces": {"smoothing": False}},
    ],
)
def test_a_live_change_keeps_the_face_the_person_their_ids_and_the_action(change):
    camera = open_demo(3.0)
    pipeline, results = Pipeline(camera.sensor), []
    for window in cut_windows(camera, 30):
        if window.index == 75:
            settings = PipelineSettings(**change)
            assert pipeline.prepare(settings) == {}
            pipeline.configure(settings)
        results.append(pipeline.step(window))
    assert ids(results[74:]) == {(1,)}
    assert {tuple(person.id for person in result.people) for result in results[74:]} == {(1,)}
    assert {result.action.label for result in results[74:]} == {"wave"}


def test_faces_that_are_switched_off_and_on_again_get_new_ids(windows):
    pipeline = Pipeline(SENSOR, face_settings())
    assert ids([list(map(pipeline.step, windows[:20]))[-1]]) == {(1,)}
    pipeline.configure(face_settings(faces={"enabled": False}))
    assert pipeline.step(windows[20]).faces == ()
    pipeline.configure(face_settings(), pipeline.prepare(face_settings()))
    assert ids([list(map(pipeline.step, windows[21:]))[-1]]) == {(2,)}
