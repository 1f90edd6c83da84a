from dataclasses import replace

import numpy as np
import pytest

from evlive.drivers.packets import make_events, make_imu
from evlive.drivers.simulator.layers import project
from evlive.drivers.simulator.shake import Shake
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window, cut_windows
from evlive.models.motion import StabilizationSettings, VirtualCamera
from evlive.models.surfaces import Surface
from tests.models.motion import real_turns
from tests.models.motion.footage import FOCAL_PX, HEIGHT, WIDTH, Pan, film, shaken, with_gyro

SENSOR = Sensor(WIDTH, HEIGHT, has_imu=True)
GYRO_ONLY = StabilizationSettings(source="imu")
UNCHECKED = StabilizationSettings(check_sharpness=False)


def follow(camera, packets, rate_hz=30):
    return [(window, camera.follow(window)) for window in cut_windows(packets, rate_hz)]


def stabilized(followed, start_s, end_s):
    return [view.stabilized for window, view in followed if start_s <= window.start_us / 1e6 < end_s]


def static_windows(gyro_deg_s, count, duration_us=100_000, events=2000, first=0):
    """Someone moves in one place before a camera whose picture does not turn, whatever its gyro says."""
    rng = np.random.default_rng(0)
    for index in range(first, first + count):
        start_us, end_us = index * duration_us, (index + 1) * duration_us
        angle = rng.uniform(0, 2 * np.pi, events)
        t_us, imu_us = (
            np.sort(rng.integers(start_us, end_us, events)),
            np.arange(start_us, end_us, 5000) + 5000,
        )
        outline = make_events(t_us, 120 + 30 * np.cos(angle), 90 + 40 * np.sin(angle), angle < np.pi)
        gyro = np.radians(gyro_deg_s + rng.normal(0, 0.15, (len(imu_us), 3)))
        yield Window(index, start_us, end_us, outline, make_imu(imu_us, gyro))


@pytest.mark.parametrize(
    ("sensor", "enabled", "reason"),
    [(Sensor(WIDTH, HEIGHT), True, "no IMU"), (SENSOR, False, "switched off")],
)
def test_without_compensation_the_canvas_is_the_sensor(sensor, enabled, reason):
    camera = VirtualCamera(sensor, StabilizationSettings(enabled=enabled, source="imu"))
    window, view = follow(camera, shaken(60)[1])[3]
    assert (camera.width, camera.height, view.stabilized, camera.status().on) == (WIDTH, HEIGHT, False, False)
    np.testing.assert_array_equal(view.events, window.events)
    assert reason in camera.status().reason


def test_an_hour_of_drifting_bias_moves_nothing_and_is_learnt():
    camera = VirtualCamera(SENSOR)
    for minute in range(60):
        bias_deg_s = np.array([3, -1.5, 0.5]) + minute / 60
        for window in static_windows(bias_deg_s, 60, 1_000_000, events=50, first=60 * minute):
            view = camera.follow(window)
            assert view.stabilized
            assert view.moved is None
            assert (view.events["x"] == window.events["x"] + camera.margin_px).all()
            assert (view.events["y"] == window.events["y"] + camera.margin_px).all()
    assert camera.status().gyro_bias_deg_s == pytest.approx(bias_deg_s, abs=0.1)


def test_a_slow_pan_is_not_taken_for_bias():
    source, packets = film(Pan((0, 4, 0), gyro_bias_deg_s=0), 2.0, step_hz=60)
    camera = VirtualCamera(source.sensor)
    follow(camera, packets)
    assert camera.status().gyro_bias_deg_s == (0, 0, 0)


@pytest.mark.parametrize(("speed_deg_s", "rate_hz"), [(12, 240), (60, 30), (60, 240), (150, 240)])
def test_a_point_on_the_canvas_stays_on_its_object(speed_deg_s, rate_hz):
    source, packets = film(Shake(speed_deg_s, gyro_bias_deg_s=0), 1.0, step_hz=240)
    camera, at_rest, on_canvas = VirtualCamera(source.sensor), np.array([[150.0, 70.0]]), None
    for window, view in follow(camera, packets, rate_hz)[:-1]:
        truth = project(source.view(window.end_us / 1e6), at_rest)
        if on_canvas is None:
            on_canvas = view.to_sensor.inverse_points(truth)
        elif view.moved:
            on_canvas = view.moved.points(on_canvas)
        assert view.stabilized
        assert np.abs(view.to_sensor.points(on_canvas) - truth).max() < 0.5
        assert view.events["x"].max(initial=0) < camera.width
        assert view.events["y"].max(initial=0) < camera.height


@pytest.mark.parametrize("warp", ["exact", "paper"])
def test_a_second_of_shake_accumulates_sharply_and_moves_the_canvas_seldom(warp):
    source, packets = shaken(60)

    def energy(settings):
        camera = VirtualCamera(source.sensor, settings)
        image, moves = np.zeros((camera.height, camera.width), np.float32), 0
        for _, view in follow(camera, packets, 240)[:240]:
            if view.moved:
                image, moves = view.moved.image(image), moves + 1
            np.add.at(image, (view.events["y"], view.events["x"]), 1)
        assert moves < 15
        return np.square(image).sum()

    assert energy(StabilizationSettings(warp=warp)) > 2 * energy(StabilizationSettings(enabled=False))


def test_a_pan_of_several_full_turns_is_followed():
    camera = VirtualCamera(SENSOR, UNCHECKED)
    corners = np.array([[0, 0], [WIDTH - 1, HEIGHT - 1]])
    for window in static_windows((0, 120, 0), 500, 20_000, events=100):
        view = camera.follow(window)
        assert len(view.events) == 100
        assert (
            np.abs(view.to_sensor.inverse_points(corners) - camera.margin_px - corners).max()
            <= camera.margin_px
        )


def test_the_canvas_faces_the_sensors_way_again_at_rest():
    camera = VirtualCamera(SENSOR, UNCHECKED)
    views = [
        camera.follow(window) for window in [*static_windows((0, 10, 0), 2), *static_windows(0, 10, first=2)]
    ]
    assert sum(view.moved is not None for view in views) == 1
    assert views[-1].to_sensor.rotation is None


@pytest.mark.parametrize("speed_deg_s", [12, 60])
def test_a_gyro_with_wrong_signs_is_suspended_and_resumed_when_right(speed_deg_s):
    source, packets = shaken(speed_deg_s)
    camera = VirtualCamera(source.sensor, GYRO_ONLY)
    followed = follow(
        camera, with_gyro(packets, lambda t_us, gyro: gyro * np.where(t_us < 1e6, -1, 1)[:, None])
    )
    assert not any(stabilized(followed, 0.4, 1.0))
    assert all(stabilized(followed, 1.6, 2.0))
    assert camera.status().windows_suspended == sum(not view.stabilized for _, view in followed)


@pytest.mark.parametrize(("events", "reason"), [(2000, "blurs the events"), (0, "scene does not move")])
def test_a_turning_car_suspends_compensation_until_it_goes_straight(events, reason):
    camera = VirtualCamera(SENSOR)
    for window in static_windows((0, 25, 0), 20, events=events):
        view = camera.follow(window)
        assert (view.stabilized, view.moved) == (False, None)
    assert view.to_sensor.rotation is None
    assert reason in camera.status().reason
    for window in static_windows(0, 20, events=events, first=20):
        view = camera.follow(window)
    assert view.stabilized
    assert camera.status().on
    assert camera.status().gyro_bias_deg_s == pytest.approx((0, 0, 0), abs=0.1)


@pytest.mark.parametrize("sign", [1, -1])
def test_on_a_real_rolling_camera_only_the_wrong_sign_is_suspended(sign):
    stabilizer, slices = real_turns.load("roll", sign=sign)
    t_us, camera, verdicts = stabilizer.track.t_us, VirtualCamera(SENSOR, GYRO_ONLY), set()
    imu = make_imu(t_us, stabilizer.track.rates)
    for index, events in enumerate(slices):
        start_us, end_us = (slices[0]["t"][0] + 100_000 * np.array([index, index + 1])).tolist()
        window = Window(index, start_us, end_us, events, imu[(t_us >= start_us) & (t_us < end_us)])
        verdicts.add(camera.follow(window).stabilized)
    assert verdicts == {sign > 0}


def test_a_stretch_of_nans_suspends_compensation_for_just_that_stretch():
    source, packets = shaken(60)
    camera = VirtualCamera(source.sensor, GYRO_ONLY)
    spoilt = with_gyro(packets, lambda t_us, gyro: np.where((t_us // 500_000 == 1)[:, None], np.nan, gyro))
    followed = follow(camera, spoilt, 240)
    assert all(stabilized(followed, 0, 0.49) + stabilized(followed, 1.01, 2))
    assert not any(stabilized(followed, 0.52, 0.99))
    assert all(np.isfinite(view.to_sensor.points([[9, 9]])).all() for _, view in followed)
    assert camera.status().imu_faults.invalid == 500


def test_a_silent_imu_is_given_as_the_reason():
    camera = VirtualCamera(SENSOR)
    assert not camera.follow(replace(next(static_windows(0, 1)), imu=make_imu())).stabilized
    assert "IMU fault" in camera.status().reason


def test_a_run_of_samples_from_the_far_future_is_outlived():
    camera, windows = VirtualCamera(SENSOR), list(static_windows(0, 5))
    windows[1].imu["t"] += 10**12
    assert [camera.follow(window).stabilized for window in windows][3:] == [True, True]
    assert camera.status().imu_faults.duplicates == 0


def test_a_restarted_clock_gives_the_same_views_again():
    source, packets = shaken(60)
    camera, windows = VirtualCamera(source.sensor), list(cut_windows(packets, 30))[:20]
    first = [camera.follow(window).events for window in windows]
    windows[0] = replace(windows[0], restarted=True)
    for window, events in zip(windows, first, strict=True):
        np.testing.assert_array_equal(camera.follow(window).events, events)


def test_the_status_gives_the_lens_in_use():
    assumed, known = (
        VirtualCamera(Sensor(346, 260, True)).status(),
        VirtualCamera(shaken(60)[0].sensor).status(),
    )
    assert (assumed.lens.fx_px, assumed.lens_assumed) == (250, True)
    assert (known.lens.fx_px, known.lens_assumed) == (FOCAL_PX, False)


@pytest.mark.parametrize("enabled", [True, False])
def test_switching_it_on_or_off_keeps_what_is_on_the_canvas(enabled):
    camera = VirtualCamera(SENSOR, StabilizationSettings(enabled=not enabled, check_sharpness=False))
    surface = Surface(camera.width, camera.height, method="global", tau=100)
    first, second = static_windows((0, 10, 0), 2, 10_000)
    view = camera.follow(first)
    surface.follow(view, 0.01)
    before = view.to_sensor.image(surface.planes[0])
    camera.configure(StabilizationSettings(enabled=enabled))
    view = camera.follow(replace(second, events=second.events[-1:]))
    surface.follow(view, 0.01)
    assert view.stabilized == enabled
    assert surface.planes.shape[1:] == (camera.height, camera.width)
    assert np.corrcoef(before.ravel(), view.to_sensor.image(surface.planes[0]).ravel())[0, 1] > 0.95
