from dataclasses import replace

import numpy as np
import pytest

from evlive.drivers.demo.portrait import Features, draw_portrait
from evlive.drivers.packets import make_events, make_imu
from evlive.drivers.simulator import Layer, Pixels, Shake, SimulatedCamera, flicker, placement
from evlive.drivers.simulator.layers import project
from evlive.drivers.source import Sensor
from evlive.drivers.windows import Window, cut_windows
from evlive.models.frontend import FrontEnd, FrontEndSettings
from evlive.models.motion import StabilizationSettings, VirtualCamera
from evlive.models.motion.event_sample import RecentEvents
from evlive.models.pipeline import Pipeline
from evlive.models.settings import PipelineSettings
from tests.models.motion.event_turns import (
    against_gyro,
    exercising,
    rates_deg_s,
    rms,
    rolling_camera,
    share_turning,
    views,
)
from tests.models.motion.footage import HEIGHT, WIDTH, Pan, film, shaken, shapes, with_gyro
from tests.shared_data import recording

NO_IMU = Sensor(WIDTH, HEIGHT)


def true_rates_deg_s(source, packets, rate_hz=30):
    return rates_deg_s(views(source.sensor, packets, rate_hz, source="imu"))


def statuses(camera, packets, rate_hz=30):
    return [(window, camera.follow(window), camera.status()) for window in cut_windows(packets, rate_hz)]


@pytest.mark.parametrize("speed_deg_s", [100, 300])
def test_shake_is_found_behind_a_person_who_jumps(speed_deg_s):
    clip = exercising(speed_deg_s, 0.5, step_hz=3 * speed_deg_s)
    rate, error, sharpness = against_gyro(*clip, 30, 0.1)
    assert error < 0.05 * rate
    assert sharpness > 0.95


def test_a_real_rolling_camera_agrees_with_its_gyro():
    _, error_deg_s, sharpness = against_gyro(*rolling_camera(), 30, biased=True)
    assert error_deg_s < 1.5
    assert sharpness > 0.95


@pytest.mark.parametrize("rate_hz", [2, 30, 240])
def test_a_pan_right_across_the_view_is_followed_at_any_window_rate(rate_hz):
    source, packets = film(Pan((10, 50, 0)), 1.6, step_hz=240)
    rates = rates_deg_s(views(source.sensor, packets, rate_hz, source="events"))
    assert rates[round(0.1 * rate_hz) : -1].mean(axis=0) == pytest.approx((10, 50, 0), abs=1.5)


def test_a_slow_pan_is_found():
    source, packets = film(Pan((0, 5, 0)), 1.0, step_hz=120)
    rates = rates_deg_s(views(source.sensor, packets, source="events"))
    assert rms(rates[8:-1] - (0, 5, 0)) < 1.5


def test_without_a_focal_length_the_image_is_steadied_and_the_scale_is_said_to_be_assumed():
    source, packets = film(Shake(80), 1.0, focal_px=260)
    camera, at_rest, on_canvas = VirtualCamera(NO_IMU), np.array([[150.0, 70.0]]), None
    path = []
    for window, view, status in statuses(camera, packets)[2:8]:
        path.append(truth := project(source.view(window.end_us / 1e6), at_rest))
        if on_canvas is None:
            on_canvas = view.to_sensor.inverse_points(truth)
        elif view.moved:
            on_canvas = view.moved.points(on_canvas)
        assert np.abs(view.to_sensor.points(on_canvas) - truth).max() < 3
        assert (status.on, status.source, status.rate_scale_assumed) == (True, "events", True)
        assert status.source_reason == "the source has no IMU"
    assert np.ptp(path, axis=0).max() > 15


def close_up(t_s):
    portrait = close_up.portrait
    sway = WIDTH / 2 + 25 * np.sin(5 * t_s), HEIGHT / 2 + 8 * np.sin(7 * t_s)
    where = placement(portrait.landmarks[2], sway, angle_rad=0.1 * np.sin(3 * t_s))
    return [Layer(shapes()), Layer(portrait.image, where, portrait.alpha)]


close_up.portrait = draw_portrait(Features(), 150)


@pytest.mark.parametrize(
    ("scene", "options"),
    [
        (close_up, {}),
        (close_up, {"light": flicker(0.3), "step_hz": 480}),
        (close_up, {"pixels": Pixels(darkness=1)}),
        (lambda t_s: [Layer(shapes())], {"light": flicker(0.4), "step_hz": 480}),
        (lambda t_s: [Layer(shapes())], {"pixels": Pixels(noise_hz=10)}),
    ],
)
def test_before_a_fixed_camera_the_surface_is_what_it_is_without_stabilization(scene, options):
    packets = list(SimulatedCamera(scene, WIDTH, HEIGHT, duration_s=1.2, **options))
    default, off = FrontEnd(NO_IMU), FrontEnd(NO_IMU, FrontEndSettings(stabilization={"enabled": False}))
    for seen, plain in zip(default.run(packets), off.run(packets), strict=True):
        assert (seen.view.stabilized, seen.view.rotation_rad_s) == (False, None)
        np.testing.assert_array_equal(seen.planes, plain.planes)
    assert "do not show the camera turning" in default.camera.status().reason


def test_a_real_face_that_fills_the_view_is_not_taken_for_a_turn():
    assert share_turning(recording("face_turning.npz"))[0] == 0


def test_it_starts_with_a_shake_and_stops_with_it():
    shake = Shake(80, strength=lambda t_s: np.sin(np.pi * np.clip(t_s - 0.5, 0, 1)))
    followed = views(NO_IMU, film(shake, 2.0, pixels=Pixels(noise_hz=1))[1])
    turning = np.array([view.rotation_rad_s is not None for _, view in followed])
    assert turning[20:40].all()
    assert not turning[:14].any()
    assert not turning[54:].any()
    assert followed[-1][1].to_sensor.rotation is None


@pytest.mark.parametrize("rate_hz", [30, 240])
@pytest.mark.parametrize("fault", ["gap", "saturation"])
def test_the_events_bridge_what_the_gyro_misses_with_no_jump(fault, rate_hz):
    source, packets = film(Shake(100, gyro_bias_deg_s=0), 0.8)
    if fault == "gap":
        packets = with_gyro(
            packets, lambda t_us, gyro: np.where((t_us // 200_000 % 2)[:, None], np.nan, gyro)
        )
    camera = VirtualCamera(
        source.sensor, StabilizationSettings(gyro_range_deg_s=100 if fault != "gap" else None)
    )
    at_rest, on_canvas, sources = np.array([[150.0, 70.0]]), None, set()
    for window, view, status in statuses(camera, packets, rate_hz)[round(0.1 * rate_hz) : -1]:
        truth = project(source.view(window.end_us / 1e6), at_rest)
        if on_canvas is not None:
            on_canvas = view.moved.points(on_canvas) if view.moved else on_canvas
            assert np.abs(view.to_sensor.points(on_canvas) - truth).max() < 1
        on_canvas = view.to_sensor.inverse_points(truth)
        sources.add((status.source, status.source_reason[:9]))
    assert sources == {("imu", "the gyro "), ("events", "IMU fault")}


@pytest.mark.parametrize("signs", [(-1, -1, -1), (-1, 1, 1), (1, 1, 1)])
def test_the_events_take_over_from_a_gyro_with_wrong_axes_only(signs):
    source, packets = shaken(60)
    followed = statuses(VirtualCamera(source.sensor), with_gyro(packets, lambda _, gyro: gyro * signs))
    assert {status.source for *_, status in followed[40:-1]} == {"events" if -1 in signs else "imu"}
    found, truth = rates_deg_s([each[:2] for each in followed]), true_rates_deg_s(source, packets)
    assert rms((found - truth)[40:-1]) < 6


def test_the_source_can_be_changed_while_running():
    source, packets = shaken(60)
    camera, truth = VirtualCamera(source.sensor), true_rates_deg_s(source, packets)
    for window in list(cut_windows(packets, 30))[:40]:
        chosen = ("imu", "events")[window.index // 10 % 2]
        camera.configure(StabilizationSettings(source=chosen))
        assert np.degrees(camera.follow(window).rotation_rad_s) == pytest.approx(truth[window.index], abs=12)
        assert camera.status().source == chosen


def test_results_give_the_rotation_and_are_the_same_every_time():
    source, packets = shaken(60)
    settings = PipelineSettings(faces={"enabled": False})
    first, second = (
        list(Pipeline(replace(source.sensor, has_imu=False), settings).run(packets)) for _ in "ab"
    )
    assert first == second
    rates = np.degrees([result.rotation_rad_s for result in first[1:-1]])
    assert rms(rates - true_rates_deg_s(source, packets)[1:-1]) < 5


def test_the_sample_after_a_restart_is_that_of_a_new_start():
    def window(index, count):
        t_us = index * 10_000 + np.arange(count)
        return Window(index, index * 10_000, (index + 1) * 10_000, make_events(t_us, 0, 0, 0), make_imu())

    new, used = RecentEvents(100), RecentEvents(100)
    used.add(window(0, 5000))
    used.clear()
    for index in range(20):
        for recent in (new, used):
            recent.add(window(index, 50))
        np.testing.assert_array_equal(new.between(0, 10**6), used.between(0, 10**6))


def test_the_gyros_rotation_is_its_mean_over_a_window_of_more_than_a_whole_turn():
    t_us, camera = np.arange(0, 1_001_000, 1000), VirtualCamera(replace(NO_IMU, has_imu=True))
    camera.configure(StabilizationSettings(check_sharpness=False))
    window = Window(0, 0, 1_000_000, make_events(t_us[:-1], 9, 9, 0), make_imu(t_us, (0, 0.5, 7)))
    assert camera.follow(window).rotation_rad_s == pytest.approx((0, 0.5, 7))


@pytest.mark.parametrize("size", [(1, 1), (3, 500), (640, 8), (54, 61), (2048, 2048)])
def test_random_events_in_disorder_on_any_sensor_show_no_turn(size):
    rng, camera = np.random.default_rng(0), VirtualCamera(Sensor(*size))
    camera.warm_up()
    for index, count in enumerate([30_000, 0, 1, 30_000, 5]):
        start_us = 2**40 + 30_000 * index
        t_us = start_us + rng.integers(-5000, 30_000, count) * (index > 0)
        events = make_events(t_us, *rng.integers((*size, 2), size=(count, 3)).T)
        assert (
            camera.follow(Window(index, start_us, start_us + 30_000, events, make_imu())).rotation_rad_s
            is None
        )
