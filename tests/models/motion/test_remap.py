import cv2
import numpy as np
import pytest

from evlive.drivers.lens import Lens
from evlive.models.motion import Remap
from evlive.models.motion.optics import Optics

OPTICS = Optics(346, 260, Lens(fx_px=250, fy_px=250, cx_px=177, cy_px=133, distortion=(-0.38, 0.16, 0, 0, 0)))
TURN = cv2.Rodrigues(np.array([0.05, -0.08, 0.06]))[0]
CANVAS = (308, 394)


def test_inverse_points_undoes_points():
    remap, xy = Remap(OPTICS, 24, 0, TURN), np.random.default_rng(0).uniform(0, CANVAS[::-1], (100, 2))
    assert np.abs(remap.points(xy) - xy).max() > 20
    np.testing.assert_allclose(remap.inverse_points(remap.points(xy)), xy, atol=0.01)


def test_without_a_turn_the_margin_is_cropped_exactly():
    image = np.random.default_rng(0).random(CANVAS, np.float32)
    np.testing.assert_array_equal(Remap(OPTICS, 24, 0).image(image), image[24:-24, 24:-24])


@pytest.mark.parametrize("cell_px", [1, 2])
def test_an_image_goes_where_its_points_go_without_blur(cell_px):
    remap, shape = Remap(OPTICS, 24, 24, TURN), (CANVAS[0] // cell_px, CANVAS[1] // cell_px)
    numbered = remap.image(np.arange(1, 1 + np.prod(shape), dtype=np.float32).reshape(shape))
    assert numbered.shape == shape
    assert 0.7 < (numbered > 0).mean() < 0.95
    rows, columns = np.nonzero(numbered)
    copied = np.column_stack(np.unravel_index(numbered[rows, columns].astype(int) - 1, shape)[::-1])
    wanted = (
        remap.inverse_points((np.column_stack([columns, rows]) + 0.5) * cell_px - 0.5) + 0.5
    ) / cell_px - 0.5
    assert np.abs(copied - wanted).max() < 0.75
    assert np.abs((copied - wanted).mean(axis=0)).max() < 0.02


def test_nothing_is_seen_after_turning_right_round():
    assert not Remap(OPTICS, 24, 24, np.diag([-1.0, 1, -1])).image(np.ones(CANVAS, np.float32)).any()
