import numpy as np
import pytest

from evlive.drivers import make_events
from evlive.drivers.packets import join_events
from evlive.drivers.simulator import Layer, Pixels, SimulatedCamera
from evlive.drivers.windows import cut_windows
from evlive.models.denoise import NoiseFilter
from tests.bench.scenes import moving_texture, split_windows
from tests.shared_data import recording

GREY = np.full((120, 160), 0.4, np.float32)


def filter_still_scene(pixels, start_us=0):
    """The events of the last of two seconds, before and after, and the filter."""
    noise_filter, before, after = NoiseFilter(160, 120), [], []
    camera = SimulatedCamera(lambda t_s: [Layer(GREY)], 160, 120, duration_s=2, pixels=pixels, step_hz=30)
    for window in cut_windows(camera, 30):
        window.events["t"] += start_us
        before.append(window.events)
        after.append(noise_filter.apply(window.events, window.start_us + start_us, window.end_us + start_us))
    return join_events(before[30:]), join_events(after[30:]), noise_filter


def share_kept(windows, width, height, rate_hz):
    noise_filter, period_us = NoiseFilter(width, height), 1e6 / rate_hz
    kept = [
        noise_filter.apply(events, int(n * period_us), int((n + 1) * period_us))
        for n, events in enumerate(windows)
    ]
    return sum(map(len, kept)) / sum(map(len, windows))


@pytest.mark.parametrize("noise_hz", [0.3, 1, 5])
@pytest.mark.parametrize("start_us", [0, 2**31 - 1_500_000, 1_700_000_000_000_000])
def test_background_noise_is_measured_and_mostly_removed(noise_hz, start_us):
    before, after, noise_filter = filter_still_scene(Pixels(noise_hz=noise_hz, hot_pixels=0), start_us)
    assert noise_filter.status.background_hz == pytest.approx(noise_hz, rel=0.2)
    assert len(after) < 0.13 * len(before)


def test_hot_pixels_are_masked():
    before, after, noise_filter = filter_still_scene(Pixels(noise_hz=0, hot_pixels=9, hot_pixel_hz=9000))
    assert (noise_filter.status.hot_pixels, len(after)) == (9, 0)
    assert len(before) > 9000


def test_two_hot_pixels_side_by_side_do_not_vouch_for_each_other():
    noise_filter = NoiseFilter(64, 48)
    for start_us in range(0, 500_000, 50_000):
        t_us = np.arange(start_us, start_us + 50_000, 100)
        kept = noise_filter.apply(make_events(t_us, 10 + t_us // 100 % 2, 10, 1), start_us, start_us + 50_000)
    assert len(kept) == 0


def test_a_pixel_that_cools_down_is_unmasked():
    noise_filter = NoiseFilter(64, 48)
    noise_filter.apply(make_events(np.arange(0, 100_000, 100), 10, 10, 1), 0, 100_000)
    assert noise_filter.status.hot_pixels == 1
    noise_filter.apply(make_events(), 100_000, 400_000)
    assert noise_filter.apply(make_events([400_000, 400_001], [11, 10], 10, 1), 400_000, 410_000)[
        "x"
    ].tolist() == [10]


def test_moving_edges_pass():
    assert share_kept(split_windows(moving_texture(320, 240, 1e6, 0.5), 240), 320, 240, 240) > 0.95


def faint_patch_kept(duration_s):
    """The share kept in the last 0.3 s of a patch that fires as often again as the noise, and of the rest."""
    rng, noise_filter, counts = np.random.default_rng(0), NoiseFilter(160, 120), []
    for start_us in range(0, round(duration_s * 1e6), 33_333):
        xy = np.vstack([rng.integers((160, 120), size=(640, 2)), rng.integers(40, 80, (53, 2))])
        xy = rng.permutation(xy if start_us > 1e6 else xy[:640])
        events = make_events(np.sort(rng.integers(33_333, size=len(xy))) + start_us, *xy.T, 1)
        kept = noise_filter.apply(events, start_us, start_us + 33_333)
        inside = [(abs(each["x"] - 60.0) < 16) & (abs(each["y"] - 60.0) < 16) for each in (kept, events)]
        counts.append([*map(np.sum, inside), np.sum(kept["x"] > 100), np.sum(events["x"] > 100)])
    patch_kept, patch, rest_kept, rest = np.sum(counts[-9:], axis=0)
    return patch_kept / patch, rest_kept / rest


def test_a_faint_thing_passes_whole_and_the_noise_around_it_does_not():
    patch, rest = faint_patch_kept(2.2)
    assert patch > 0.9
    assert rest < 0.13


def test_a_place_that_is_always_noisier_is_filtered_like_the_rest():
    assert faint_patch_kept(10)[0] < 0.3


def test_a_sparse_real_face_passes():
    with np.load(recording("face_turning.npz")) as file:
        events = make_events(file["t"], file["x"], file["y"], file["p"])
    assert share_kept(split_windows(events, 30), 480, 480, 30) > 0.8


def test_a_neighbour_from_long_ago_does_not_come_back_when_32_bits_wrap():
    noise_filter = NoiseFilter(64, 48)
    noise_filter.apply(make_events([0], 10, 10, 1), 0, 1000)
    for start_us in range(1000, 2**32, 10_000_000):
        noise_filter.apply(make_events(), start_us, min(2**32, start_us + 10_000_000))
    assert len(noise_filter.apply(make_events([2**32 + 5], 11, 10, 1), 2**32, 2**32 + 1000)) == 0
