import cv2
import numpy as np
import pytest

from evlive.drivers.packets import make_events
from evlive.drivers.simulator.shake import Shake
from evlive.models.motion import ScaleFactor, Stabilizer
from tests.models.motion import real_turns
from tests.models.motion.residuals import (
    GYRO_US,
    HEIGHT,
    PAPER,
    PINHOLE,
    T_REF_US,
    WIDE,
    WIDTH,
    perfect_shake,
    random_events,
    residuals_px,
)


@pytest.mark.parametrize("lens", [PINHOLE, WIDE])
@pytest.mark.parametrize("speed_deg_s", [20, 100, 300])
def test_residual_is_under_half_a_pixel_with_a_noisy_biased_gyro(lens, speed_deg_s):
    assert residuals_px(Stabilizer(WIDTH, HEIGHT, lens=lens), Shake(speed_deg_s)).max() < 0.5


def test_the_mounting_and_the_bias_are_taken_out():
    mounting, bias = cv2.Rodrigues(np.array([0.4, -1.9, 0.7]))[0], [0.3, -0.2, 0.1]
    stabilizer = Stabilizer(WIDTH, HEIGHT, 250, imu_to_camera=mounting, bias_rad_s=bias)
    assert residuals_px(stabilizer, perfect_shake(100), lambda gyro: (gyro + bias) @ mounting).max() < 0.02


def test_events_need_not_be_in_order():
    events = np.random.default_rng(1).permutation(random_events())
    assert residuals_px(Stabilizer(WIDTH, HEIGHT, 250), perfect_shake(100), events=events).max() < 0.02


def test_batching_of_the_gyro_changes_nothing():
    gyro, events = Shake(100).read_imu(GYRO_US)["gyro"], random_events(5000)
    whole, batched = Stabilizer(WIDTH, HEIGHT, 250), Stabilizer(WIDTH, HEIGHT, 250, history=150)
    whole.add_gyro(GYRO_US, gyro)
    for batch in np.array_split(np.arange(len(gyro)), 90):
        batched.add_gyro(GYRO_US[batch], gyro[batch])
    np.testing.assert_array_equal(batched.warp(events, T_REF_US), whole.warp(events, T_REF_US))


def test_the_history_is_bounded():
    stabilizer = Stabilizer(WIDTH, HEIGHT, 250, history=100)
    for batch_us in np.arange(0, 5_000_000, 1000).reshape(-1, 10):
        stabilizer.add_gyro(batch_us, np.ones((10, 3)))
    assert 100 <= len(stabilizer.track) < 250


def test_turning_right_moves_earlier_events_left():
    stabilizer = Stabilizer(WIDTH + 1, HEIGHT + 1, focal_px=250.0)
    stabilizer.add_gyro([0, 100_000], [[0, 1, 0], [0, 1, 0]])
    x, y = stabilizer.warp(make_events([0], 173, 130, 1), 100_000)
    assert x.dtype == y.dtype == np.float32
    assert (x[0], y[0]) == pytest.approx((173 - 250 * np.tan(0.1), 130), abs=0.01)


@pytest.mark.parametrize("settings", [None, PAPER])
@pytest.mark.parametrize("gyro_us", [[], [0], [10**9, 10**9 + 1000]])
def test_events_stay_put_where_there_is_no_gyro(settings, gyro_us):
    stabilizer, events = Stabilizer(WIDTH, HEIGHT, lens=WIDE, settings=settings), random_events()
    stabilizer.add_gyro(gyro_us, np.ones((len(gyro_us), 3)))
    np.testing.assert_allclose(stabilizer.warp(events, T_REF_US), [events["x"], events["y"]], atol=0.01)
    assert len(stabilizer.warp(make_events(), 0)[0]) == 0


def test_a_lens_whose_polynomial_folds_back_keeps_far_events_outside():
    folding = WIDE.model_copy(update={"distortion": (-0.38, 0, 0, 0, 0)})
    stabilizer = Stabilizer(WIDTH, HEIGHT, lens=folding)
    stabilizer.add_gyro(GYRO_US, np.tile([0, 15, 0], (len(GYRO_US), 1)))
    x, _ = stabilizer.warp(make_events(GYRO_US[:180], 177, 133, 1), 0)
    assert (np.diff(x[:100]) > 0).all()
    assert (x[70:] > WIDTH).all()


def test_events_in_another_librarys_layout_are_taken():
    stabilizer, events = Stabilizer(WIDTH, HEIGHT, 250), random_events()
    stabilizer.add_gyro(GYRO_US, np.ones((len(GYRO_US), 3)))
    other = np.rec.fromarrays([events["x"], events["y"], events["t"].astype(np.uint64)], names="x,y,t")
    np.testing.assert_array_equal(stabilizer.warp(other, T_REF_US), stabilizer.warp(events, T_REF_US))


def test_a_gyro_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match=r"\[n, 3\]"):
        Stabilizer(WIDTH, HEIGHT).add_gyro([0, 1], np.zeros((3, 2)))


def test_the_papers_warp_is_close_but_less_exact():
    shake = perfect_shake(100)
    paper = residuals_px(Stabilizer(WIDTH, HEIGHT, 250, settings=PAPER), shake).mean()
    unwarped = residuals_px(Stabilizer(WIDTH, HEIGHT, 250), shake, np.zeros_like).mean()
    assert residuals_px(Stabilizer(WIDTH, HEIGHT, 250), shake).mean() < paper < unwarped / 4


def test_the_scale_factor_follows_the_samples_in_a_group():
    scale = ScaleFactor(minimum=0.5, maximum=3, a=0.02, b=1)
    stabilizer = Stabilizer(
        WIDTH + 1, HEIGHT + 1, 250, settings=PAPER.model_copy(update={"scale_factor": scale})
    )
    stabilizer.add_gyro(GYRO_US, np.tile([0, 1, 0], (len(GYRO_US), 1)))
    x, _ = stabilizer.warp(make_events([0], 173, 130, 1), 100_000)
    gamma = 0.5 + 2.5 / (0.02 * 50 + 1)  # a steady turn is cut once, halfway
    assert x[0] == pytest.approx(173 - 250 * np.tan(gamma * 0.1), abs=0.05)


@pytest.mark.parametrize(("name", "published"), [("shapes", 2.20), ("dynamic", 1.44), ("roll", 1.31)])
def test_real_recordings_sharpen_as_published(name, published):
    assert real_turns.sharpening(*real_turns.load(name), undistorted=True) == pytest.approx(
        published, rel=0.03
    )


@pytest.mark.parametrize("name", real_turns.NAMES)
def test_real_recordings_are_as_sharp_as_dv_processing_makes_them(name):
    pytest.importorskip("dv_processing")
    loaded = real_turns.load(name)
    assert (
        real_turns.sharpening(*loaded) > 0.99 * real_turns.sharpening(*loaded, real_turns.dv_processing) > 1.2
    )
