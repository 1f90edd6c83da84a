import itertools

import cv2
import numpy as np
import onnx
import pytest

from evlive.drivers import open_source
from evlive.drivers.packets import make_events, make_imu
from evlive.drivers.simulator import Pixels, Shake, flicker
from evlive.drivers.windows import Window, cut_windows
from evlive.models import Pipeline
from evlive.models.faces.crops import crop_into
from evlive.models.faces.pose import HEAD_MM, head_pose
from evlive.models.network import SHIPPED_WEIGHTS
from tests.models.face_scenes import (
    Covered,
    Followed,
    Heads,
    between,
    face_settings,
    find_faces,
    ids,
    swaying,
)
from tests.shared_data import recording, shared_path

RATES = pytest.mark.parametrize("rate_hz", [30, 240])


def from_first_event(results, seconds):
    return between(results, results[0].t_us / 1e6 + seconds)


def share_with_a_face(results):
    return np.mean([bool(result.faces) for result in results])


@RATES
@pytest.mark.parametrize(("settings", "oldest_us"), [({}, 12_501), ({"min_rate_hz": 240}, 0)])
def test_a_moving_face_is_followed_in_every_window_and_says_when_it_was_measured(
    rate_hz, settings, oldest_us
):
    scene = Heads(swaying())
    camera = scene.film(1.0)
    results = between(find_faces(camera, rate_hz=rate_hz, faces=settings), 0.3, 1.0)
    assert ids(results) == {(1,)}
    assert max(result.t_us - result.faces[0].t_us for result in results) <= (oldest_us if rate_hz > 60 else 0)
    assert all(one.faces[0].box != other.faces[0].box for one, other in itertools.pairwise(results))
    assert np.mean([scene.landmark_error(result, camera) for result in results]) < 0.04


def test_a_fast_face_is_measured_in_every_window():
    camera = Heads(lambda t_s: (450 * t_s, 130)).film(0.6, step_hz=240)
    results = between(find_faces(camera, rate_hz=240), 0.45, 0.6)
    assert [face.t_us for result in results for face in result.faces] == [result.t_us for result in results]


@pytest.mark.parametrize("method", ["histogram", "global", "rate", "fft"])
def test_every_surface_gives_faces(method):
    assert (
        share_with_a_face(between(find_faces(Heads(swaying()).film(1.0), surface={"method": method}), 0.3))
        > 0.9
    )


@pytest.mark.parametrize("face_px", [32, 220])
def test_small_and_frame_filling_faces_are_found(face_px):
    assert ids(between(find_faces(Heads(swaying(), face_px=face_px).film(1.0)), 0.4)) == {(1,)}


def test_a_shaking_camera_reports_landmarks_where_the_sensor_sees_them():
    scene = Heads(swaying())
    camera = scene.film(1.2, step_hz=240, shake=Shake(80, seed=3))
    results = [result for result in between(find_faces(camera), 0.4, 1.2) if result.faces]
    assert len(results) > 20
    assert all(result.stabilized for result in results)
    assert np.mean([scene.landmark_error(result, camera) for result in results]) < 0.04


@RATES
def test_a_face_that_the_camera_follows_is_not_smeared_by_the_turn(rate_hz):
    scene = Followed(lambda t_s: (173 + 4 * np.sin(7 * t_s), 130 + 3 * np.cos(5 * t_s)), speed_px_s=200)
    camera = scene.film(1.2)
    results = between(find_faces(camera, rate_hz=rate_hz), 0.5, 1.2)
    assert np.mean([result.stabilized for result in results]) > 0.9
    assert ids(results) == {(1,)}
    assert np.mean([scene.landmark_error(result, camera) for result in results]) < 0.06


def test_a_face_that_holds_still_for_30_s_keeps_its_place_and_id():
    scene = Heads(lambda t_s: swaying()(min(t_s, 1.0)))
    camera = scene.film(31, step_hz=30, pixels=Pixels(noise_hz=1.0))
    results = between(find_faces(camera), 0.5)
    assert ids(results) == {(1,)}
    assert scene.landmark_error(results[-1], camera) < 0.08
    assert results[-1].faces[0].t_us == pytest.approx(1e6, abs=2e5)


@pytest.mark.parametrize(
    ("moves_until_s", "panel", "speed_px_s", "rate_hz"),
    [
        (0.6, 0.1, 150, 30),
        (0.6, 0.55, 600, 240),
        (0.6, 0.9, 4000, 30),
        (0.6, "textured", 4000, 240),
        (9, 0.1, 4000, 240),
        (9, 0.55, 150, 30),
        (9, 0.9, 600, 30),
        (9, "textured", 600, 30),
    ],
)
def test_a_face_that_is_covered_is_gone_within_half_a_second(moves_until_s, panel, speed_px_s, rate_hz):
    def edge_px(t_s):
        return np.clip(90 + speed_px_s * (t_s - 0.9), 0, 300)

    covered_s = 0.9 + 150 / speed_px_s
    scene = Covered(lambda t_s: swaying()(min(t_s, moves_until_s)), panel, edge_px)
    results = find_faces(scene.film(covered_s + 1.2), rate_hz=rate_hz)
    assert ids(between(results, 0.4, 0.9)) == {(1,)}
    assert ids(between(results, covered_s + 0.5)) == {()}


@pytest.mark.parametrize(("moves_until_s", "panel"), [(0.6, 0.2), (9, "textured")])
def test_a_face_comes_back_under_its_id_when_the_cover_passes_on(moves_until_s, panel):
    scene = Covered(lambda t_s: swaying()(min(t_s, moves_until_s)), panel, lambda t_s: 400 * (t_s - 0.7))
    # A texture that slides across the whole image would pass for a turn of the camera.
    results = find_faces(scene.film(3.2), stabilization={"source": "imu"})
    assert ids(between(results, 1.7, 1.8)) == {()}
    assert ids(between(results, 2.7)) == {(1,)}


def scene_video(name, rate_hz, seconds):
    source = open_source(shared_path(f"videos/scenes/{name}"))
    results = Pipeline(source.sensor, face_settings(rate_hz=rate_hz)).run(source)
    return list(itertools.islice(results, round(seconds * rate_hz)))


@RATES
def test_the_filmed_face_is_gone_once_it_is_covered(rate_hz):
    results = scene_video("covered_face.mp4", rate_hz, 8)
    assert ids(between(results, 1.6, 2.7)) == {(1,)}  # it is too faint to be kept until the cover comes
    assert ids(between(results, 5.2)) == {()}


def test_a_blank_wall_holds_no_face():
    assert ids(scene_video("bottles.mp4", 30, 12)) == {()}


def test_a_close_up_has_one_face_and_none_on_its_glasses():
    assert ids(between(scene_video("close_up.mp4", 30, 8), 1.0)) == {(1,)}


def test_stray_events_renew_no_face_and_its_hold_runs_out():
    source = open_source(recording("face_turning.npz"))
    pipeline = Pipeline(source.sensor, face_settings())
    windows = list(itertools.islice(cut_windows(source, 30), 90, 159))
    stopped_us = list(map(pipeline.step, windows))[-1].t_us
    rng, results = np.random.default_rng(0), []
    for index in range(64):
        start_us = stopped_us + 5_000_000 * index
        strays = make_events(start_us + 100_000 * np.arange(50), *rng.integers(480, size=(2, 50)), 1)
        results.append(pipeline.step(Window(159 + index, start_us, start_us + 5_000_000, strays, make_imu())))
    assert {face.t_us for result in results for face in result.faces} == {stopped_us}
    assert [len(result.faces) for result in results] == [1] * 60 + [0] * 4


@pytest.mark.parametrize(("speed_px_s", "noise_hz"), [(500, 0.0), (500, 1.0), (1200, 0.1), (3000, 0.1)])
def test_a_face_that_leaves_is_gone_within_half_a_second(speed_px_s, noise_hz):
    scene = Heads(lambda t_s: swaying(173 + speed_px_s * max(0, t_s - 1))(t_s))
    results = find_faces(scene.film(3.0, pixels=Pixels(noise_hz=noise_hz)))
    at_the_edge_s = 1 + 173 / speed_px_s
    assert ids(between(results, 0.5, 1.0)) == {(1,)}
    assert ids(between(results, at_the_edge_s + 0.5)) == {()}


@RATES
@pytest.mark.parametrize("speed_px_s", [700, 1100, 1600, 2400])
def test_someone_who_runs_past_leaves_no_face_behind(speed_px_s, rate_hz):
    camera = Heads(lambda t_s: (speed_px_s * (t_s - 0.6), 130)).film(2.2, step_hz=240)
    assert ids(between(find_faces(camera, rate_hz=rate_hz), 1.1 + 346 / speed_px_s)) == {()}


def stopping():
    return Heads(lambda t_s: swaying()(min(t_s, 1.5)))


@pytest.mark.parametrize("gain", [0.6, 2.0])
def test_a_lamp_that_is_switched_leaves_a_still_face_in_place(gain):
    camera = stopping().film(4, step_hz=30, light=lambda t_s: gain if t_s > 2.5 else 1.0)
    assert ids(between(find_faces(camera), 0.5)) == {(1,)}


@pytest.mark.parametrize(("gain", "min_score"), [(0.85, 0.7), (1.01, 0.9)])
def test_a_model_with_other_scores_holds_a_still_face(gain, min_score, tmp_path):
    model = onnx.load(SHIPPED_WEIGHTS / "face_landmarks.onnx")
    next(node for node in model.graph.node if "score" in node.output).output[0] = "unscaled"
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(gain), "gain"))
    model.graph.node.append(onnx.helper.make_node("Mul", ["unscaled", "gain"], ["score"]))
    onnx.save(model, tmp_path / "own.onnx")
    camera = stopping().film(16, step_hz=30, pixels=Pixels(noise_hz=1.0))
    results = find_faces(camera, faces={"landmarks": tmp_path / "own.onnx", "min_score": min_score})
    assert ids(between(results, 0.5)) == {(1,)}


def test_a_still_face_is_held_without_the_noise_filter_too():
    camera = Heads(lambda t_s: swaying()(min(t_s, 1.0))).film(6, step_hz=30, pixels=Pixels(noise_hz=1.0))
    assert ids(between(find_faces(camera, denoise=False), 0.5)) == {(1,)}


def test_a_face_is_found_at_one_window_a_second():
    camera = Heads(lambda t_s: (160 + 3 * t_s, 130)).film(5, step_hz=10)
    assert ids(between(find_faces(camera, rate_hz=1), 3.5)) == {(1,)}


def test_flicker_makes_no_face():
    assert ids(find_faces(Heads().film(1.5, step_hz=500, light=flicker(0.3)))) == {()}


def test_smoothing_steadies_landmarks_and_can_be_switched_off():
    def jitter(smoothing):
        camera = Heads(lambda t_s: (173 + 15 * t_s, 130)).film(1.0, pixels=Pixels(threshold=0.1))
        results = between(find_faces(camera, rate_hz=240, faces={"smoothing": smoothing}), 0.6)
        return np.abs(np.diff([result.faces[0].landmarks for result in results], 2, axis=0)).mean()

    assert jitter(True) < 0.5 * jitter(False)


@RATES
def test_the_real_turning_face_is_followed(rate_hz):
    results = find_faces(open_source(recording("face_turning.npz")), rate_hz=rate_hz)
    assert share_with_a_face(between(results, 0.3)) >= 0.9
    assert [len(faces) for faces in ids(between(results, 3.0))] == [1]


@RATES
def test_the_real_dvxplorer_face_is_found_and_the_shirt_is_not(rate_hz):
    results = find_faces(open_source(recording("dvxplorer_person.aedat4")), rate_hz=rate_hz)
    assert share_with_a_face(from_first_event(results, 0.15)) >= 0.8
    for left, top, width, height in (face.box for result in results for face in result.faces):
        assert left < 212 < left + width
        assert top < 80 < top + height


@RATES
@pytest.mark.parametrize(
    "name", ["davis346_newtons_cradle.aedat4", "davis346_street_lz4.aedat4", "davis240_roll.npz"]
)
def test_real_recordings_without_a_face_show_none(name, rate_hz):
    assert share_with_a_face(find_faces(open_source(recording(name)), rate_hz=rate_hz)) <= 0.01


@pytest.mark.parametrize(
    ("yaw", "pitch", "roll"), [(0, 0, 0), (35, 0, 0), (0, 20, 0), (0, 0, -25), (-30, -15, 10)]
)
def test_pose_recovers_a_known_turn(yaw, pitch, roll):
    def about(axis, degrees):
        return cv2.Rodrigues(np.eye(3)[axis] * np.radians(degrees))[0]

    turned = HEAD_MM @ (about(2, roll) @ about(1, -yaw) @ about(0, -pitch)).T
    assert head_pose(0.7 * turned[:, :2] + 100) == pytest.approx((yaw, pitch, roll), abs=0.1)


def test_a_nose_to_the_right_and_up_means_positive_yaw_and_pitch():
    yaw, pitch, _ = head_pose(np.array([(0, 0), (60, 0), (45, 22), (5, 68), (55, 68)]))
    assert yaw > 15
    assert pitch > 15


def test_a_crop_averages_areas_and_is_blank_beyond_the_surface():
    planes = np.random.default_rng(0).random((2, 30, 45), np.float32)
    crop = np.empty((2, 14, 17), np.float32)
    crop_into(crop, planes, -3.5, -6.5, 3.0)
    expected = np.pad(planes.reshape(2, 10, 3, 15, 3).mean(axis=(2, 4)), [(0, 0), (2, 2), (1, 1)])
    assert crop == pytest.approx(expected, abs=1e-5)
