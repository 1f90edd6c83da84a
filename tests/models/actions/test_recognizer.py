import itertools

import numpy as np
import pytest

from evlive.drivers import Packet, Sensor, make_events, open_source
from evlive.drivers.demo.scene import DemoScene, open_demo
from evlive.drivers.errors import ModelError
from evlive.drivers.simulator import Layer, Pixels, Shake, SimulatedCamera
from evlive.drivers.windows import cut_windows
from evlive.models import Pipeline, PipelineSettings
from evlive.models.actions.activity import SHIPPED_FOREGROUND
from evlive.models.actions.labelling import SteadyLabel
from tests.models.onnx_files import constant_model
from tests.shared_data import recording


def pipeline(sensor, rate_hz=30, people=True, **action):
    stages = {"faces": {"enabled": False}, "people": {"enabled": people}, "action": action}
    return Pipeline(sensor, PipelineSettings(rate_hz=rate_hz, **stages))


def labels_said(source):
    return {result.action.label for result in pipeline(source.sensor).run(source) if result.action}


def test_each_move_of_the_demo_is_named_within_two_seconds_and_for_as_long_as_it_lasts():
    demo = open_demo(19.0)
    for result in pipeline(demo.sensor).run(demo):
        truth, elapsed_s = demo.scene.action(min(result.t_us / 1e6, 18.99))
        if elapsed_s > 2.0:
            assert result.action.label == result.people[0].action.label == truth, result.t_us


def test_with_people_switched_off_the_scene_still_has_a_named_action():
    demo = open_demo(2.0)
    *_, last = pipeline(demo.sensor, people=False).run(demo)
    assert (last.people, last.action.label) == ((), "wave")


def test_a_model_trained_with_the_first_release_judges_the_scene_with_nobody_in_it(tmp_path):
    metadata = '{"format": 1, "kind": "action", "labels": ["idle", "swipe"], "keyframes": 8, "side": 48}'
    model = constant_model(tmp_path / "mine.onnx", ["batch", 8, 48, 48, 4], [[[0, 9], [0, 9]]], metadata)
    packets = [Packet(make_events(np.arange(0, 2_000_000, 50_000), 1, 1, 1))]
    *_, last = pipeline(Sensor(64, 64), model=model).run(packets)
    assert (last.people, last.action.label) == ((), "swipe")


def test_a_wave_is_named_at_240_hz_with_no_imu():
    camera = SimulatedCamera(DemoScene(), 480, 360, duration_s=2, step_hz=60)
    *_, last = pipeline(camera.sensor, 240).run(camera)
    assert last.action.label == "wave"


def test_a_dark_empty_room_and_a_shaking_camera_are_idle():
    room = [Layer(DemoScene()(0)[0].image[::2, ::2].copy())]
    camera = SimulatedCamera(
        lambda t_s: room, 240, 180, duration_s=3, shake=Shake(80, sway_px=2), pixels=Pixels(darkness=1)
    )
    assert labels_said(camera) == {"idle"}


@pytest.mark.parametrize("name", ["face_turning.npz", "davis240_roll.npz"])
def test_a_real_close_up_and_a_real_empty_scene_are_no_action(name):
    with open_source(recording(name)) as source:
        said = labels_said(source)
    assert said
    assert said <= {"idle", "other"}


def test_a_label_goes_stale_while_the_stage_is_shed():
    steps = pipeline(Sensor(64, 64))
    windows = list(cut_windows([Packet(make_events(np.arange(0, 4_000_000, 50_000), 1, 1, 1))], 30))
    assert [steps.step(window) for window in windows[:60]][-1].action.label == "idle"
    assert [steps.step(window, shed=("action",)) for window in windows[60:]][-1].action is None


def test_a_model_of_another_kind_is_refused():
    with pytest.raises(ModelError, match=r"action_foreground.onnx.*kind"):
        pipeline(Sensor(64, 64), model=SHIPPED_FOREGROUND)


def steady(*decisions, labels=("idle", "other", "wave", "clap")):
    label, said = SteadyLabel(labels), []
    for index, probabilities in enumerate(decisions):
        label.update(np.array(probabilities), 200_000 * index, 0.5)
        said.append(label.action and label.action.label)
    return said


def test_one_stray_decision_does_not_change_the_label():
    wave, clap = (0, 0, 0.95, 0.05), (0, 0, 0.1, 0.9)
    assert set(steady(*[wave] * 5, clap, *[wave] * 3)[2:]) == {"wave"}
    assert steady(*[wave] * 5, *[clap] * 3)[-1] == "clap"


def test_lasting_doubt_is_other_or_nothing_if_the_model_has_no_such_class():
    assert steady(*[(0, 0.2, 0.4, 0.4)] * 12)[-1] == "other"
    assert steady(*[(0, 0.3, 0.3, 0.4)] * 12, labels=("idle", "a", "b", "c"))[-1] is None


def test_brief_doubt_is_no_label_and_rest_does_not_outlast_it():
    idle, unclear, wave = (1.0, 0, 0, 0), (0.05, 0.15, 0.4, 0.4), (0, 0, 1.0, 0)
    said = steady(*[idle] * 3, *[unclear] * 6, *[wave] * 2)
    assert [label for label, _ in itertools.groupby(said)] == ["idle", None, "wave"]


def test_a_real_head_that_turns_is_not_idle():
    with open_source(recording("face_turning.npz")) as source:
        results = itertools.islice(Pipeline(source.sensor).run(source), 60)
        assert {result.action and result.action.label for result in results} <= {None, "other"}


def test_there_is_no_label_until_one_has_won():
    assert steady(*[(0.3, 0.1, 0.3, 0.3)] * 3, *[(1, 0, 0, 0)] * 2) == [None, None, None, "idle", "idle"]


def test_the_end_of_lying_down_is_no_fall_but_a_fall_may_begin_like_it():
    labels, lying, falling = ("idle", "other", "lie_down", "fall"), (0, 0, 1.0, 0), (0, 0, 0, 1.0)
    assert "fall" not in steady(*[lying] * 6, *[falling] * 4, labels=labels)
    assert steady(lying, *[falling] * 3, labels=labels)[-1] == "fall"
