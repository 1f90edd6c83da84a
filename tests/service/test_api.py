import json
import time
from itertools import pairwise

import cv2
import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import TypeAdapter
from websockets.exceptions import ConnectionClosedError, InvalidStatus

from evlive.service.messages import ResultMessage, StreamMessage
from tests.service.harness import messages, only, read_results, read_until
from tests.waiting import wait_until


@pytest.fixture
def settings_path(daemon):
    path = "/cameras/cam1/settings"
    before = daemon.http.get(path).json()
    yield path
    assert daemon.http.patch(path, json=before).json() == before


def test_the_stream_opens_with_hello_and_then_accounts_for_every_window(daemon):
    with daemon.stream("camera=cam0") as socket:
        hello = next(messages(socket))
        results = read_results(socket, 60)
    assert (hello["type"], hello["protocol"], len(hello["landmark_names"])) == ("hello", 1, 5)
    assert [camera["id"] for camera in hello["cameras"]] == ["cam0"]
    assert all(set(result) == set(ResultMessage.model_fields) for result in results)
    assert all(result["camera"] == "cam0" and result["latency_us"] >= 0 for result in results)
    assert results[-1]["unix_us"] == pytest.approx(time.time() * 1e6, abs=60e6)
    for before, after in pairwise(results):
        assert after["seq"] == before["seq"] + 1 or (after["seq"] > before["seq"] and after["skipped"])


def test_a_loop_raises_the_epoch_while_seq_goes_on(daemon):
    with daemon.stream("camera=cam0") as socket:
        results = read_results(socket, 60)
    assert results[-1]["epoch"] > results[0]["epoch"]
    assert all(each["t_us"] == 10_000 * (each["seq"] - 50 * each["epoch"] + 1) for each in results)


def test_status_describes_each_camera_and_its_accounts_balance(daemon, clip):
    with daemon.stream():
        status = daemon.http.get("/status").json()
    camera = status["cameras"][0]
    assert status["subscribers"] >= 1
    expected = {
        "source": str(clip),
        "width": 64,
        "height": 48,
        "rate_hz": 100,
        "simulated": False,
        "error": None,
    }
    assert {name: camera[name] for name in expected} == expected
    assert 0 <= camera["latency_ms"]["p50"] <= camera["latency_ms"]["p99"]
    assert (
        camera["events_in"] == sum(camera[f"events_{fate}"] for fate in ("used", "filtered", "dropped")) > 0
    )
    assert [daemon.http.get(probe).status_code for probe in ("/healthz", "/readyz")] == [200, 200]


def test_max_hz_thins_each_camera(daemon):
    with daemon.stream("max_hz=10") as socket:
        results = read_results(socket, 12)
    for camera in ("cam0", "cam1"):
        times_us = [result["unix_us"] for result in results if result["camera"] == camera]
        assert times_us[-1] - times_us[0] >= 99_000 * (len(times_us) - 1) > 0


def test_imu_samples_come_on_request(daemon):
    with daemon.stream("camera=cam0&imu=1") as socket:
        imu = read_until(socket, lambda message: message["type"] == "imu")[-1]
    assert imu["gyro"] == [[0, 0.25, 0]] * len(imu["t_us"]) != []
    TypeAdapter(StreamMessage).validate_python(imu)


def test_surfaces_come_on_request_as_binary_messages(daemon):
    with daemon.stream("camera=cam0&surface_hz=20") as socket:
        frame = next(message for message in socket if isinstance(message, bytes))
    length = int.from_bytes(frame[:4], "little")
    header = json.loads(frame[4 : 4 + length])
    image = np.frombuffer(frame[4 + length :], np.uint8).reshape(header["height"], header["width"])
    assert (header["type"], header["camera"], image.shape) == ("surface", "cam0", (48, 64))
    assert np.median(image) == 128


def test_the_latest_result_and_surface_have_their_own_routes(daemon):
    def surface():
        png = daemon.http.get("/cameras/cam0/surface.png").content
        return cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED)

    assert ResultMessage(**daemon.http.get("/cameras/cam1/result").json()).camera == "cam1"
    assert surface().shape == (48, 64)
    wait_until(lambda: np.ptp(surface()) > 50)


def test_an_unknown_camera_is_refused_with_the_known_ones(daemon):
    response = daemon.http.get("/cameras/door/result")
    assert (response.status_code, "'cam0', 'cam1'" in response.json()["detail"]) == (404, True)


@pytest.mark.parametrize(
    ("query", "status", "named"),
    [
        ("camera=door", 404, "door"),
        ("max_hz=-1", 422, "max_hz"),
        ("maxhz=1", 422, "max_hz"),
        ("max_hz=nan", 422, "max_hz"),
    ],
)
def test_a_wrong_subscription_is_refused_by_name(daemon, query, status, named):
    with pytest.raises(InvalidStatus) as refusal:
        daemon.stream(query)
    assert refusal.value.response.status_code == status
    assert named in refusal.value.response.body.decode()


def test_settings_change_live_for_one_camera(daemon, settings_path):
    changes = {"rate_hz": 50, "surface": {"method": "histogram"}, "stabilization": {"enabled": False}}
    with daemon.stream("camera=cam1") as socket:
        assert daemon.http.patch(settings_path, json=changes).json()["surface"]["method"] == "histogram"
        told = only("camera", read_until(socket, lambda message: message["type"] == "camera"))[0]
        results = read_results(socket, 12)[2:]
    assert (told["rate_hz"], told["surface"]["method"], told["stabilization"]["on"]) == (
        50,
        "histogram",
        False,
    )
    periods_us = {
        (b["t_us"] - a["t_us"]) / (b["seq"] - a["seq"])
        for a, b in pairwise(results)
        if a["epoch"] == b["epoch"]
    }
    assert periods_us == {20_000}
    assert not any(result["stabilized"] for result in results)
    assert daemon.camera(0)["rate_hz"] == 100


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"surface": {"method": "sharp"}}, "surface.method"),
        ({"surface": {"metod": "fft"}}, "'surface.method'"),
        ({"surface": 3}, "surface"),
        ({"rate_hz": True}, "rate_hz"),
        ({"faces": {"enabled": True, "detector": "mine.onnx"}}, "faces.detector: cannot change"),
        ({"source": "other.npz"}, "source: cannot change"),
        ({"record": "out.aedat4"}, "record: cannot change"),
        ({"provider": "CUDAExecutionProvider"}, "provider: cannot change"),
    ],
)
def test_a_wrong_change_is_refused_whole_and_by_name(daemon, settings_path, changes, named):
    response = daemon.http.patch(settings_path, json={"rate_hz": 50} | changes)
    assert response.status_code == 422
    assert named in response.json()["detail"]
    assert daemon.http.get(settings_path).json()["rate_hz"] == 100


def test_a_whole_number_may_be_written_with_a_point(daemon, settings_path):
    assert (
        daemon.http.patch(settings_path, json={"faces": {"max_faces": 9.0}}).json()["faces"]["max_faces"] == 9
    )


def test_a_wrong_method_is_told_all_the_right_ones(daemon):
    response = daemon.http.put("/cameras/cam0/settings")
    assert (response.status_code, response.headers["Allow"]) == (405, "GET, HEAD, PATCH")


WRONG_BODIES = [
    b"{",
    b"[]",
    b"[" * 9000,
    b"\xff",
    b'{"\\ud800": 1}',
    b'{"rate_hz": NaN}',
    b'{"rate_hz": 1e999}',
]


@pytest.mark.parametrize(
    ("body", "status"), [*((body, 422) for body in WRONG_BODIES), (b" " * 20_000, 413)], ids=range(8)
)
def test_a_body_that_is_no_small_json_object_is_refused(daemon, body, status):
    assert daemon.http.patch("/cameras/cam1/settings", content=body).status_code == status


def test_an_oversized_message_closes_the_stream(daemon):
    with daemon.stream() as socket:
        socket.send("x" * 20_000)
        with pytest.raises(ConnectionClosedError):
            list(messages(socket))


def test_metrics_are_prometheus_text(daemon):
    families = text_string_to_metric_families(daemon.http.get("/metrics").text)
    values = {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}
    assert 0 < values["evlive_events_in_total", "cam0"] <= daemon.camera()["events_in"]
    assert values["evlive_camera_state", "cam1", "streaming"] == 1
    assert values["evlive_latency_seconds_count", "cam0"] > 0


def test_the_schema_covers_the_stream_and_has_no_dangling_reference(daemon):
    response = daemon.http.get("/openapi.json")
    schemas = response.json()["components"]["schemas"]
    referenced = {part.partition('"')[0] for part in response.text.split("#/components/schemas/")[1:]}
    assert (
        {"HelloMessage", "ResultMessage", "GapMessage", "CameraMessage", "Face"} <= referenced <= set(schemas)
    )
    assert "/stream" in response.json()["paths"]
    assert "detector" not in schemas["FaceSettings"]["properties"]
