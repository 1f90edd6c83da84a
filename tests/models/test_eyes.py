import functools
from dataclasses import replace

import numpy as np
import onnx
import pytest

from evlive.drivers import Sensor, cut_windows, open_source
from evlive.drivers.demo.portrait import Features, draw_portrait
from evlive.drivers.packets import copy_events
from evlive.drivers.simulator import Layer, Pixels, flicker, placement
from evlive.models import Blink, Pipeline
from evlive.models.faces.lids import Lids
from evlive.models.network import SHIPPED_WEIGHTS
from evlive.service.outputs.changes import ChangeTracker
from tests.models.face_scenes import HEIGHT, Covered, Heads, between, face_settings, find_faces, ids, swaying
from tests.shared_data import recording

RATES = pytest.mark.parametrize("rate_hz", [30, 240])


def read(keys, rate_hz, other_eye=None, error=0.05, moving=True):
    """`keys` are seconds and openings, in turns."""
    lids = Lids()
    for t_s in np.arange(1, round(keys[-2] * rate_hz)) / rate_hz:
        opening = float(np.interp(t_s, keys[::2], keys[1::2]))
        both = opening, opening if other_eye is None else other_eye
        lids.read(both, error if t_s > 0.5 else 0, round(t_s * 1e6), moving=moving)
    return lids


BLINK = (0, 1, 1, 1, 1.06, 0, 1.1, 0, 1.25, 1, 2, 1)


@RATES
@pytest.mark.parametrize(
    ("keys", "blinks"),
    [
        pytest.param(BLINK, 1, id="a blink"),
        pytest.param((0, 1, 1, 1, 1.06, 0, 1.2, 1, 1.26, 0, 1.4, 1, 2, 1), 2, id="two at once"),
        pytest.param((0, 0.65, 1, 0.65, 1.06, 0.1, 1.25, 0.6, 2, 0.6), 1, id="from narrow eyes"),
        pytest.param(
            (0, 1, 1, 1, 1.06, 0, 1.2, 0.6, 3, 0.6, 3.06, 0, 3.2, 0.6, 4, 0.6), 1, id="after narrowing"
        ),
        pytest.param((0, 1, 1, 1, 1.06, 0.7, 1.2, 1, 2, 1), 0, id="a twitch"),
        pytest.param((0, 1, 1, 1, 1.06, 0, 3, 0, 3.2, 1, 4, 1), 0, id="a doze"),
        pytest.param((0, 1, 1, 1, 3, 0, 3.2, 1, 4, 1), 0, id="a slow droop"),
        pytest.param((0, 0, 1, 0, 1.2, 1, 2, 1), 0, id="waking"),
    ],
)
def test_only_a_quick_closing_and_opening_is_a_blink(keys, blinks, rate_hz):
    assert read(keys, rate_hz).blinks == blinks


@RATES
def test_a_blink_has_its_start_and_duration(rate_hz):
    near = functools.partial(pytest.approx, abs=1e6 / rate_hz + 5000)
    assert read(BLINK, rate_hz).last_blink == Blink(near(1_005_000), near(205_000))


def test_a_wink_is_no_blink_and_neither_is_a_guess():
    assert read(BLINK, 240, other_eye=1.0).blinks == read(BLINK, 240, error=0.4).blinks == 0


def test_eyes_that_the_model_stays_unsure_of_keep_their_value_and_then_have_none():
    assert read((0, 0, 0.5, 0, 0.6, 0.6, 1.4, 0.6), 30, error=0.4).opening == (0, 0)
    assert read((0, 0, 0.5, 0, 0.6, 0.6, 1.7, 0.6), 30, error=0.4).opening is None


def test_shut_eyes_open_at_once_only_if_their_lids_were_seen_to_move():
    keys = (0, 0, 1, 0, 1.05, 0.9, 1.3, 0.9)
    assert max(read(keys, 30, moving=False).opening) < 0.3 < 0.8 < min(read(keys, 30).opening)
    assert min(read((*keys, 2, 0.9), 30, moving=False).opening) > 0.8


def test_eyes_that_were_out_of_sight_did_not_blink():
    lids = read(BLINK[:8], 240)
    lids.lose_sight()
    assert lids.opening is None
    lids.read((1.0, 1.0), 0.05, 1_200_000, moving=True)
    assert (lids.opening, lids.blinks) == ((1.0, 1.0), 0)


class Blinking(Heads):
    """One head, whose eyes follow `keys`, and which stops moving at `rests_s`."""

    def __init__(self, keys, rests_s=np.inf, face_px=120, path=None):
        super().__init__(lambda t_s: (path or swaying())(min(t_s, rests_s)), face_px=face_px)
        self._keys = keys
        self._portraits = [draw_portrait(Features(), face_px, step / 6) for step in range(7)]

    def __call__(self, t_s):
        self.portrait = self._portraits[round(6 * np.interp(t_s, self._keys[::2], self._keys[1::2]))]
        return super().__call__(t_s)


OPEN = (0, 1)


@RATES
@pytest.mark.parametrize("rests_s", [0.6, np.inf])
def test_a_blink_is_counted_and_is_a_change(rate_hz, rests_s):
    results = find_faces(Blinking(BLINK, rests_s).film(1.8), rate_hz=rate_hz)
    tracker = ChangeTracker("cam0")
    [blink] = (each for result in results for each in tracker.since_last(result) if each["type"] == "blink")
    assert (blink["id"], results[-1].faces[0].blinks) == (1, 1)
    assert blink["t_us"] == pytest.approx(1_010_000, abs=45_000)
    assert blink["duration_us"] == pytest.approx(200_000, abs=70_000)
    assert min(min(result.faces[0].eyes_open) for result in between(results, 1.5)) > 0.7


@RATES
@pytest.mark.parametrize("rests_s", [0.6, np.inf])
def test_eyes_that_stay_shut_stay_shut(rate_hz, rests_s):
    camera = Blinking((0, 1, 1, 1, 1.1, 0), rests_s).film(4.2, step_hz=60, pixels=Pixels(noise_hz=0.5))
    faces = [result.faces[0] for result in between(find_faces(camera, rate_hz=rate_hz), 1.2)]
    assert max(max(face.eyes_open) for face in faces) < 0.3
    assert {(face.blinks, face.gaze_deg) for face in faces} == {(0, None)}


def test_shed_windows_and_a_switch_cost_no_more_than_they_must():
    camera = Blinking((*BLINK, 2.1, 0), rests_s=0.6).film(3)
    pipeline, faces = Pipeline(camera.sensor, face_settings()), []
    for window in cut_windows(camera, 30):
        pipeline.configure(face_settings(faces={"eyes": window.index != 85}))
        faces.append(pipeline.step(window, shed=("landmarks", "eyes") * (window.index in (26, 75))).faces)
    (shed,), (after,), (off,), (last,) = faces[75], faces[76], faces[85], faces[-1]
    assert (shed.eyes_open, shed.blinks, off.blinks, last.blinks) == (None, 1, None, 1)
    assert max(after.eyes_open) < 0.3


@RATES
def test_a_covered_face_has_no_eyes(rate_hz):
    scene = Covered(
        lambda t_s: swaying()(min(t_s, 0.6)), 0.55, lambda t_s: np.clip(2000 * (t_s - 0.9), 0, 300)
    )
    assert features(between(find_faces(scene.film(1.6), rate_hz=rate_hz), 1.1)) <= {(None, 0, None, None)}


class PassingHand(Blinking):
    def __call__(self, t_s):
        hand = np.full((HEIGHT, 110), 0.6, np.float32)
        return [*super().__call__(t_s), Layer(hand, placement((0, 0), (900 * (t_s - 1), 0)))]


@RATES
@pytest.mark.parametrize(
    "camera",
    [
        lambda: Blinking(OPEN, path=lambda t_s: (173, 130 + 14 * np.sin(12 * t_s))).film(2),
        lambda: Blinking(OPEN, 0.6).film(2, step_hz=500, light=flicker(0.2)),
        lambda: Blinking(OPEN, 0.6).film(2, light=lambda t_s: 1.6 if 1 < t_s < 1.15 else 1.0),
        lambda: PassingHand(OPEN, 0.6).film(2),
    ],
    ids=["nod", "flicker", "flash", "hand"],
)
def test_what_only_looks_like_a_blink_is_none(camera, rate_hz):
    assert {face.blinks for result in find_faces(camera(), rate_hz=rate_hz) for face in result.faces} == {0}


def features(results):
    return {(f.eyes_open, f.blinks, f.gaze_deg, f.mouth_open) for result in results for f in result.faces}


def test_nothing_is_said_of_a_small_face_or_with_eyes_off():
    assert features(find_faces(Blinking(BLINK, face_px=32).film(1.5))) == {(None, 0, None, None)}
    assert features(find_faces(Blinking(BLINK).film(1.5), faces={"eyes": False})) == {(None,) * 4}
    assert {blinks for _, blinks, *_ in features(find_faces(Blinking(BLINK).film(2), rate_hz=5))} == {None}


def test_a_landmark_model_without_a_pose_still_runs(tmp_path):
    model = onnx.load(SHIPPED_WEIGHTS / "face_landmarks.onnx")
    del model.graph.output[2:], model.metadata_props[:]
    onnx.save(model, tmp_path / "own.onnx")
    results = between(find_faces(Blinking(BLINK).film(1.5), faces={"landmarks": tmp_path / "own.onnx"}), 0.3)
    assert ids(results) == {(1,)}
    assert max(abs(result.faces[0].pose_deg.yaw) for result in results) < 15
    assert results[-1].faces[0].blinks == 1


def mirrored(events):
    events["x"] = 479 - events["x"]
    return events


def halved(events):
    """One pixel in four, as a smaller sensor would have."""
    events = events[(events["x"] % 2 == 0) & (events["y"] % 2 == 0)]
    events["x"], events["y"] = events["x"] // 2, events["y"] // 2
    return events


@RATES
@pytest.mark.parametrize(("change", "side_px"), [(copy_events, 480), (mirrored, 480), (halved, 240)])
def test_the_real_faces_blinks_are_found_and_no_others(change, side_px, rate_hz):
    with open_source(recording("face_turning.npz")) as source:
        packets = [replace(packet, events=change(copy_events(packet.events))) for packet in source]
    results = Pipeline(Sensor(side_px, side_px), face_settings(rate_hz=rate_hz)).run(packets)
    blinks = {face.last_blink for result in results for face in result.faces} - {None}
    starts_s = np.array([blink.t_us / 1e6 for blink in blinks if blink.t_us > 3e6])
    is_near = abs(starts_s[:, None] - [3.2, 4.05, 4.78, 5.25, 7.08, 8.75]) < 0.15
    assert is_near.any(axis=0).sum() == len(starts_s) >= 5
