import itertools
from concurrent.futures import Future

import numpy as np
import pytest

from evlive.drivers import open_source
from evlive.drivers.demo.body import HEAD, LEGS
from evlive.drivers.demo.scene import open_demo
from evlive.drivers.packets import make_events, make_imu
from evlive.drivers.simulator import Shake
from evlive.drivers.windows import Window, cut_windows
from evlive.models import Pipeline
from evlive.models.network import Network
from evlive.models.people import PEOPLE
from evlive.models.slow_job import Wait
from tests.models.people.walkers import SIDEWAYS, SITTING, STANDING, Walker, film, people_settings
from tests.shared_data import shared_path

CROSSING = [(0, "walk", 0.15), (3, "walk", 0.85)]
SITS_DOWN = [(0, "walk", 0.2), (1.2, "walk", 0.5), (1.5, STANDING, 0.52), (2.7, SITTING, 0.4)]


def run(source, **changes):
    return list(Pipeline(source.sensor, people_settings(**changes)).run(source))


def ids(results):
    return {tuple(person.id for person in result.people) for result in results}


def after(results, t_s):
    return [result for result in results if result.t_us >= 1e6 * t_s]


@pytest.mark.parametrize(
    ("width", "height", "height_share", "rate_hz"),
    [(128, 128, 0.7, 30), (346, 260, 0.7, 240), (346, 260, 0.2, 30), (1280, 720, 0.5, 30)],
)
def test_a_walker_is_followed_on_any_sensor(width, height, height_share, rate_hz):
    walker = Walker(
        [(0, "walk", 0.3), (1.2, "walk", 0.3 + 0.6 * height_share * height / width)], height_share
    )
    results = after(run(film([walker], 1.2, width, height, step_hz=30), rate_hz=rate_hz), 0.7)
    assert ids(results) == {(1,)}
    [person] = results[-1].people
    true_px, size_px = walker.joints_px(results[-1].t_us / 1e6, width, height)[:, :2], height_share * height
    assert results[-1].t_us - person.t_us < 150_000
    assert person.posture == "standing"
    assert person.box[3] == pytest.approx(size_px, rel=0.2)
    assert np.linalg.norm(person.joints[0][:2] - true_px[HEAD]) < 0.1 * size_px
    assert abs(person.joints[11][1] - true_px[LEGS[0][2], 1]) < 0.15 * size_px


def test_someone_who_sits_still_stays_for_half_an_hour_with_their_true_age():
    source, rng = film([Walker(SITS_DOWN)], 4), np.random.default_rng(0)
    pipeline = Pipeline(source.sensor, people_settings())
    *_, last = pipeline.run(source)
    for index, start_us in enumerate(range(last.t_us, last.t_us + 1_800_000_000, 1_000_000), last.seq + 1):
        t_us = start_us + np.sort(rng.integers(1_000_000, size=2000))
        noise = make_events(t_us, *rng.integers((173, 130, 2), size=(2000, 3)).T)
        [person] = pipeline.step(Window(index, start_us, start_us + 1_000_000, noise, make_imu())).people
    assert (person.id, person.posture) == (1, "sitting")
    assert 2e6 < person.t_us < 3.2e6


@pytest.mark.parametrize("rate_hz", [30, 240])
@pytest.mark.parametrize("way_out", [(4.6, "walk", 1.15), (3.6, "run", 1.15), (4.6, "walk", -0.15)])
def test_someone_who_leaves_is_gone_within_a_second(rate_hz, way_out):
    script = [
        (0, "walk", 0.2),
        (1.2, "walk", 0.5),
        (1.5, STANDING, 0.52),
        (2.5, STANDING, 0.52),
        (2.7, way_out[1], 0.53),
        way_out,
    ]
    results = run(film([Walker(script)], 6.5), rate_hz=rate_hz)
    assert ids(after(results, way_out[0] + 0.8)) == {()}
    changes = [
        change for a, b in itertools.pairwise(results) for change in PEOPLE.changes(a.people, b.people)
    ]
    assert [(change["type"], change["id"]) for change in changes] == [
        ("person_appeared", 1),
        ("person_left", 1),
    ]


def test_someone_who_leaves_by_a_door_in_view_is_gone_within_a_second():
    results = run(film([Walker([(0, "walk", 0.1), (3, "walk", 0.9)])], 3.6, screen=(0.6, 1)))
    assert ids(after(results, 0.5)[:30]) == {(1,)}
    assert ids(after(results, 3.2)) == {()}


def test_someone_who_has_long_sat_still_outlasts_a_passer_by():
    passer_by = Walker([(0, "walk", 1.2), (8, "walk", 1.2), (11, "walk", -0.2)], 0.8, -SIDEWAYS, top=0.9)
    results = after(run(film([Walker(SITS_DOWN, 0.55), passer_by], 12.5, step_hz=30)), 3)
    assert ids(results) == {(1,), (1, 2)}
    assert [(person.id, person.posture) for person in results[-1].people] == [(1, "sitting")]


@pytest.mark.parametrize(("height_share", "top"), [(0.55, 0.9), (0.62, 0.2)])
def test_someone_who_leaves_behind_another_leaves_no_ghost(height_share, top):
    way_out = [(4, "walk", 0.52), (6, "walk", 1.2)]
    waiting = Walker([*SITS_DOWN[:3], (3.9, STANDING, 0.52), *way_out], height_share)
    fetcher = Walker([(0, "walk", -0.2), (2, "walk", -0.2), *way_out], 0.85, top=top)
    results = run(film([waiting, fetcher], 7.5, step_hz=30))
    assert (1, 2) in ids(results)
    assert ids(after(results, 7)) == {()}


def test_someone_who_comes_to_rest_during_an_overload_stays():
    source = film([Walker(SITS_DOWN)], 6, step_hz=30)
    pipeline = Pipeline(source.sensor, people_settings())
    windows = cut_windows(source, 30)
    results = [pipeline.step(each, shed=("people",) * (2.6e6 < each.end_us < 4.5e6)) for each in windows]
    assert ids(after(results, 1)) == {(1,)}


def test_a_lower_limit_applies_at_once_to_people_at_rest():
    other = Walker([(0, "walk", 1.0), (1.2, "walk", 0.85), (1.5, STANDING, 0.83)], 0.7, -SIDEWAYS)
    source = film([Walker(SITS_DOWN[:3]), other], 3, step_hz=30)
    pipeline, (*windows, last) = Pipeline(source.sensor, people_settings()), cut_windows(source, 30)
    assert len(list(map(pipeline.step, windows))[-1].people) == 2
    pipeline.configure(people_settings(people={"max_people": 1}))
    assert len(pipeline.step(last).people) == 1


def test_a_failing_model_is_named_in_every_result(monkeypatch):
    monkeypatch.setattr(Network, "__call__", lambda *_: 1 / 0)
    assert {result.skipped for result in after(run(film([Walker(CROSSING)], 1.5)), 0.5)} == {("people",)}


def test_a_newcomer_is_found_while_another_is_followed():
    newcomer = Walker([(0, "walk", 1.15), (1.5, "walk", 1.15), (2.5, "walk", 0.8)], 0.7, -SIDEWAYS)
    results = run(film([Walker([(0, "walk", 0.1), (2.7, "walk", 0.5)]), newcomer], 2.7))
    assert ids(after(results, 2.5)) == {(1, 2)}


def test_two_who_pass_each_other_keep_their_ids():
    other = Walker([(0, "walk", 0.85), (3, "walk", 0.15)], 0.62, -SIDEWAYS, top=0.9)
    results = after(run(film([other, Walker(CROSSING)], 3)), 0.6)
    first, last = (
        [p.id for p in sorted(r.people, key=lambda p: p.box[0])] for r in (results[0], results[-1])
    )
    assert len(first) == 2
    assert last == first[::-1]


def test_a_person_is_placed_in_the_shaken_image():
    walker = Walker(CROSSING)
    source = film([walker], 2, shake=Shake(60, 1), step_hz=240)
    errors_px = []
    for result in after(run(source), 1):
        [person] = result.people
        x, y, scale = source.view(result.t_us / 1e6) @ (
            *walker.joints_px(result.t_us / 1e6, 173, 130)[HEAD, :2],
            1,
        )
        errors_px.append(np.hypot(person.joints[0][0] - x / scale, person.joints[0][1] - y / scale))
    assert np.median(errors_px) < 4


def test_a_face_is_linked_to_its_person():
    [*_, result] = run(open_demo(3), faces={"enabled": True})
    assert [person.face_id for person in result.people] == [face.id for face in result.faces] == [1]


def test_a_quiet_scene_runs_no_model(monkeypatch):
    calls = []
    monkeypatch.setattr(Network, "__call__", lambda *arguments: calls.append(arguments))
    assert ids(run(film([], 3))) == {()}
    assert calls == []


def test_a_late_model_delays_no_result_and_is_named():
    class Stuck:
        def submit(self, work):
            return Future()

    source = film([Walker(CROSSING)], 0.5)
    pipeline = Pipeline(source.sensor, people_settings(), new_worker=Stuck)
    *_, last = (pipeline.step(window, wait=Wait.NEVER) for window in cut_windows(source, 30))
    assert (last.people, last.skipped) == ((), ("people",))


@pytest.mark.parametrize("name", ["walking_124", "kicking_131", "sitdown_110"])
def test_a_real_person_is_followed(name):
    with open_source(shared_path(f"real/paf/{name}.npz")) as source:
        assert ids(after(run(source), 3.8)) == {(1,)}


@pytest.mark.parametrize(
    "name", ["real/nobody/car.npz", "real/nobody/screwdriver.npz", "videos/scenes/door.mp4"]
)
def test_a_thing_that_moves_is_nobody(name):
    with open_source(shared_path(name)) as source:
        assert ids(run(source)) == {()}
