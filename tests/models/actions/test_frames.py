import numpy as np
import pytest

from evlive.drivers import Packet, Sensor, make_events, make_imu
from evlive.drivers.simulator import Layer, Pixels, Shake, SimulatedCamera
from evlive.drivers.windows import cut_windows
from evlive.models.actions.frames import FRAME_HZ, SPAN_FRAMES, FrameHistory
from evlive.models.motion import VirtualCamera


def history_of(packets, sensor, rate_hz, **options):
    camera = VirtualCamera(sensor)
    history = FrameHistory(camera.width, camera.height, **options)
    for window in cut_windows(packets, rate_hz):
        history.observe(window, camera.follow(window))
    return history


def counts(frame):
    return np.exp(2 * frame.planes[0]) - 1


def random_events(seconds, sensor):
    rng = np.random.default_rng(0)
    t_us = np.sort(rng.integers(seconds * 1e6, size=5000))
    return make_events(t_us - t_us[0], *rng.integers((sensor.width, sensor.height, 2), size=(5000, 3)).T)


@pytest.mark.parametrize("rate_hz", [2, 25, 240])
def test_frames_do_not_depend_on_the_window_rate(rate_hz):
    sensor = Sensor(346, 260)
    packets = [Packet(random_events(1, sensor))]
    usual, other = (history_of(packets, sensor, rate).frames for rate in (30, rate_hz))
    assert len(usual) == len(other) == FRAME_HZ
    assert np.array_equal([frame.planes for frame in usual], [frame.planes for frame in other])
    assert sum(counts(frame).sum() for frame in other) == pytest.approx(5000, abs=1)


@pytest.mark.parametrize("size", [(1, 1), (54, 61), (1280, 720), (4096, 16)])
def test_any_sensor_gets_a_small_grid_and_a_bounded_history(size):
    sensor = Sensor(*size)
    history = history_of([Packet(random_events(4, sensor))], sensor, 30)
    assert len(history.frames) == SPAN_FRAMES + 2
    assert history.frames[0].planes[0].size < 12_000


def spot_scene():
    image = np.full((130, 173), 0.1, np.float32)
    image[62:68, 83:89] = 0.9
    return lambda t_s: [Layer(image)]


def test_a_still_spot_keeps_its_cell_through_a_shake_that_moves_the_canvas():
    shake = Shake(150, seed=3, gyro_bias_deg_s=0)
    camera = SimulatedCamera(
        spot_scene(), 173, 130, duration_s=1, shake=shake, pixels=Pixels(noise_hz=0, hot_pixels=0)
    )
    history = history_of(camera, camera.sensor, 30)
    cells = np.mgrid[: history.shape[0], : history.shape[1]]
    centers = np.array([(cells * counts(f)).sum(axis=(1, 2)) / counts(f).sum() for f in history.frames])
    assert np.ptp([camera.view(t_s)[:2, 2] for t_s in np.linspace(0, 1, 50)], axis=0).max() > 20
    assert np.ptp(centers, axis=0).max() < 1.5


def test_the_grid_follows_a_long_pan():
    sensor = Sensor(173, 130, has_imu=True)
    t_us = np.arange(0, 6_000_000, 1000)
    history = history_of([Packet(make_events(t_us, 86, 65, 1), make_imu(t_us, (0, 0.5, 0)))], sensor, 30)
    per_event = 16 / history.cell_px**2
    assert counts(history.frames[-1]).sum() > 0.3 * per_event * 1000 / FRAME_HZ
