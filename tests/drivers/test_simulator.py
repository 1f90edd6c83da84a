import cv2
import numpy as np
import pytest

from evlive.drivers import SourceError
from evlive.drivers.packets import join_events
from evlive.drivers.simulator import Layer, Pixels, Shake, SimulatedCamera, flicker, placement

PERFECT = Pixels(threshold_spread=0, noise_hz=0, hot_pixels=0)
GREY = np.full((48, 64), 0.3, np.float32)


def film(scene=lambda t_s: [Layer(GREY)], duration_s=1.0, **keywords):
    return join_events(
        [packet.events for packet in SimulatedCamera(scene, 64, 48, duration_s=duration_s, **keywords)]
    )


def test_a_perfect_sensor_is_silent_before_a_still_scene():
    assert len(film(pixels=PERFECT)) == 0


@pytest.mark.parametrize(("darkness", "per_pixel"), [(0, 5), (1, 2.5)])
def test_events_count_the_thresholds_that_log_brightness_crosses(darkness, per_pixel):
    pixels = Pixels(threshold_spread=0, noise_hz=0, dark_noise_hz=0, hot_pixels=0, darkness=darkness)
    events = film(lambda t_s: [Layer(np.full_like(GREY, 0.23 * np.exp(t_s) - 0.03))], pixels=pixels)
    assert events["p"].all()
    assert len(events) / GREY.size == pytest.approx(per_pixel - 0.5, abs=0.1)


def test_a_bright_square_fires_on_ahead_and_off_behind_in_time_order():
    square = np.ones((10, 10), np.float32)
    events = film(
        lambda t_s: [Layer(GREY), Layer(square, placement((0, 0), (5 + 40 * t_s, 20)))], pixels=PERFECT
    )
    ahead_px = events["x"] - (5 + 40 * events["t"] / 1e6)
    assert np.all(np.diff(events["t"]) >= 0)
    assert np.median(ahead_px[events["p"] == 1]) == pytest.approx(9.5, abs=1)
    assert np.median(ahead_px[events["p"] == 0]) == pytest.approx(-0.5, abs=1)


def test_noise_rises_in_low_light():
    rates = [
        len(film(pixels=Pixels(noise_hz=0.5, darkness=dark, hot_pixels=0))) / GREY.size for dark in (0, 1)
    ]
    assert rates == pytest.approx([0.5, 3], rel=0.1)


def test_hot_pixels_fire_by_themselves():
    events = film(pixels=Pixels(noise_hz=0, hot_pixels=4))
    _, counts = np.unique(events[["x", "y"]], return_counts=True)
    assert len(counts) == 4
    assert counts.min() > 60


def test_a_lamp_flickers_at_its_frequency():
    events = film(pixels=PERFECT, light=flicker(0.5), step_hz=1000, duration_s=0.2)
    signal = np.bincount(events["t"] // 1000, 2.0 * events["p"] - 1, 200)
    assert np.abs(np.fft.rfft(signal)).argmax() / 0.2 == 100


def test_the_gyro_adds_up_to_the_shake_and_has_its_mean_speed():
    shake = Shake(100, gyro_bias_deg_s=0, gyro_noise_deg_s=0)
    gyro = shake.read_imu(np.arange(250, 2_000_000, 500))["gyro"].astype(float)
    orientation = shake.pose(0)[0]
    for rate in gyro:
        orientation = orientation @ cv2.Rodrigues(rate * 500e-6)[0]
    assert orientation == pytest.approx(shake.pose(2)[0], abs=1e-4)
    assert np.degrees(np.linalg.norm(gyro, axis=1).mean()) == pytest.approx(100, rel=0.15)


def test_a_still_cameras_gyro_has_bias_and_noise():
    gyro = np.degrees(Shake(0, gyro_bias_deg_s=2).read_imu(np.arange(0, 1_000_000, 1000))["gyro"])
    assert np.abs(gyro.mean(axis=0)).max() > 0.5
    assert gyro.std(axis=0) == pytest.approx(0.15, rel=0.15)


def test_a_seed_fixes_the_events():
    assert np.array_equal(film(seed=1), film(seed=1))
    assert not np.array_equal(film(seed=1), film(seed=2))


def test_a_second_pass_is_refused():
    camera = SimulatedCamera(lambda t_s: [Layer(GREY)], 64, 48, duration_s=0.01)
    assert list(camera)
    with pytest.raises(SourceError, match="open it again"):
        list(camera)
