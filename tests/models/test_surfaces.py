import numpy as np
import pytest

from evlive.drivers import make_events
from evlive.models.surfaces import Surface
from tests.bench.scenes import moving_texture, split_windows
from tests.models.lads_peer import make_peer, peer_update
from tests.shared_data import recording

METHODS = ["histogram", "global", "rate", "log", "fft"]
PAPER = [
    ("fes", {"method": "histogram"}),
    ("fes", {"method": "global", "tau": 0.05}),
    ("blink", {"method": "global", "tau": 0.2}),
    ("fes", {"method": "rate", "tau": 0.05, "reference_rate": 16}),
    ("blink", {"method": "rate", "tau": 0.2, "reference_rate": 2}),
    ("fes", {"method": "log", "tau": 12.5, "falloff": 0.25}),
    ("blink", {"method": "log", "tau": 7.5, "falloff": 0.75}),
    ("fes", {"method": "fft", "radius": 0.25, "recursive": False}),
    ("fes", {"method": "fft", "radius": 0.25, "threshold": 0.5, "recursive": True, "patch_size": 120}),
    ("blink", {"method": "fft", "radius": 0.01, "threshold": 0.9, "recursive": True, "patch_size": 120}),
]


@pytest.fixture(scope="module")
def real_windows():
    with np.load(recording("face_turning.npz")) as file:
        return split_windows(make_events(file["t"], file["x"], file["y"], file["p"]), 30)[:100]


def assert_agrees_with_peer(surface, peer, windows, dt_s):
    for window in windows:
        assert np.abs(surface.update(window, dt_s) - peer_update(peer, window, dt_s)).max() < 1e-3


def random_events(width, height, count, seed=0):
    rng = np.random.default_rng(seed)
    return make_events(np.arange(count), *(rng.integers(limit, size=count) for limit in (width, height, 2)))


@pytest.mark.parametrize(("preset", "keywords"), PAPER)
def test_presets_agree_with_event_lads_on_real_events(real_windows, preset, keywords):
    surface = Surface(
        480, 480, method=keywords["method"], preset=preset, recursive=keywords.get("recursive", True)
    )
    assert_agrees_with_peer(surface, make_peer(480, 480, **keywords), real_windows, 1 / 30)


def test_deep_subdivision_agrees_with_event_lads(real_windows):
    keywords = {"method": "fft", "radius": 0.3, "threshold": 0.7, "patch_size": 240, "min_patch_size": 30}
    peer = make_peer(480, 480, recursive=True, **keywords)
    assert_agrees_with_peer(Surface(480, 480, **keywords), peer, real_windows[:40], 1 / 30)


def test_patches_of_an_odd_size_agree_with_event_lads():
    keywords = {"method": "fft", "radius": 0.3, "recursive": False, "patch_size": 21}
    windows = split_windows(moving_texture(105, 63, 2e5, 0.2), 30)
    assert_agrees_with_peer(Surface(105, 63, **keywords), make_peer(105, 63, **keywords), windows, 1 / 30)


@pytest.mark.parametrize("keywords", [keywords for preset, keywords in PAPER if preset == "fes"])
def test_pinned_parameters_agree_with_event_lads_at_240_hz(keywords):
    windows = split_windows(moving_texture(480, 360, 2.8e6, 0.05), 240)
    assert_agrees_with_peer(Surface(480, 360, **keywords), make_peer(480, 360, **keywords), windows, 1 / 240)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("width", "height"), [(346, 260), (1280, 720), (54, 61)])
def test_the_far_corner_takes_events_and_forgets_them_under_activity_there(method, width, height):
    surface = Surface(width, height, method=method, preset="fes")
    assert surface.update(make_events([0], [width - 1], [height - 1], [1]), 1 / 30)[-1, -1] == 1
    events = random_events(width, height, width * height)
    near = (events["x"] >= 0.8 * width) & (events["y"] >= 0.7 * height)
    events = events[near & ((events["x"] < width - 1) | (events["y"] < height - 1))]
    for _ in range(40):
        image = surface.update(events, 1 / 30)
    assert image[-1, -1] < 0.1


def test_a_quiet_patch_remembers_while_a_busy_one_forgets():
    surface = Surface(480, 360)
    surface.update(make_events([0, 0], [30, 450], [30, 330], [1, 0]), 1 / 30)
    busy = random_events(60, 60, 20_000)
    image = surface.update(busy[(busy["x"] != 30) | (busy["y"] != 30)], 1 / 30)
    assert image[330, 450] == pytest.approx(-1)
    assert image[30, 30] < 0.1


def test_the_unsigned_plane_keeps_what_reversed_motion_cancels():
    surface = Surface(64, 48, unsigned=True)
    surface.advance(make_events([0, 1], 5, 7, [1, 0]), 1 / 30)
    assert surface.planes[:, 7, 5].tolist() == [0, 2]


@pytest.mark.parametrize("method", METHODS)
def test_no_count_overflows(method):
    assert (
        Surface(64, 48, method=method).update(make_events(np.zeros(100_000), 3, 4, 1), 1 / 30)[4, 3]
        == 100_000
    )


@pytest.mark.parametrize("method", ["log", "fft"])
@pytest.mark.parametrize("polarity", [0, 1])
def test_a_flood_on_one_pixel_is_scored_like_a_lesser_one(method, polarity):
    def neighbour_after(count):
        surface = Surface(64, 48, method=method, preset="fes")
        surface.update(make_events([0], 2, 2, 1), 1 / 30)
        return surface.update(make_events(np.zeros(count), 3, 4, polarity), 1 / 30)[2, 2]

    assert neighbour_after(1 << 16) == pytest.approx(neighbour_after(10_000), abs=1e-4)
    assert neighbour_after(1 << 16) < 0.99


@pytest.mark.parametrize("method", METHODS)
def test_another_librarys_events_are_taken_by_their_field_names(method):
    surface = Surface(64, 48, method=method)
    events = np.rec.fromarrays([[1, 2, -3, 4], [5, 5, 5, 65541], [-1, 1000, 1, 1]], names="x,y,p")
    with pytest.raises(ValueError, match="2 events lie outside"):
        surface.update(events, 1 / 30)
    assert surface.planes[0, 5, :5].tolist() == [0, -1, 1, 0, 0]


def test_a_returned_image_is_the_callers_own():
    surface = Surface(64, 48, method="histogram")
    first = surface.update(make_events([0], 1, 1, 1), 1 / 30)
    surface.update(make_events(), 1 / 30)
    assert first[1, 1] == 1


def test_parameters_follow_activity_unless_pinned():
    def parameters(activity_hz, **pinned):
        surface = Surface(100, 100, method="rate", **pinned)
        surface.update(random_events(100, 100, 1000 * activity_hz), 0.1)
        return surface.status().parameters

    assert parameters(16) == {"tau": 0.05, "reference_rate": 16}
    assert parameters(1) == {"tau": 0.2, "reference_rate": 2}
    assert parameters(1, tau=0.07) == {"tau": 0.07, "reference_rate": 2}


def test_the_default_surface_forgets_as_fast_at_240_hz_as_at_30():
    events = random_events(480, 360, 70_000)
    events = events[(events["x"] != 200) | (events["y"] != 200)]
    left = []
    for rate_hz in (30, 240):
        surface = Surface(480, 360)
        surface.update(make_events([0], 200, 200, 1), 0)
        left.append(
            [surface.update(part, 1 / rate_hz) for part in np.array_split(events, rate_hz // 5)][-1][200, 200]
        )
    assert 0.2 < left[0] < 0.8
    assert left[1] == pytest.approx(left[0], rel=0.15)


@pytest.mark.parametrize("method", METHODS)
def test_a_tiny_surface_works(method):
    assert Surface(3, 2, method=method).update(make_events([0], 2, 1, 0), 0.01).tolist() == [
        [0, 0, 0],
        [0, 0, -1],
    ]


@pytest.mark.parametrize("method", METHODS)
def test_events_outside_are_refused(method):
    with pytest.raises(ValueError, match="1 events lie outside the 64x48 surface"):
        Surface(64, 48, method=method).update(make_events([0, 1], [64, 0], 0, 1), 1 / 30)


@pytest.mark.parametrize("keywords", [{"method": "lads"}, {"tau": -1}, {"radius": 2}, {"taus": 1}])
def test_bad_parameters_are_refused_by_name(keywords):
    with pytest.raises(ValueError, match=next(iter(keywords))):
        Surface(64, 48, **keywords)
