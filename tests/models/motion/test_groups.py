import numpy as np
import pytest

from evlive.drivers.simulator.shake import Shake
from evlive.models.motion import adaptive_groups

T_US = np.arange(0, 500_001, 1000)


def test_a_sine_is_cut_at_its_zeros_its_extrema_and_halfway_through_each_angle():
    gyro = np.sin(2 * np.pi * T_US / 500_000)[:, None] * [0.1, 0, -2]
    phases_deg = [0, 60, 90, 120, 180, 240, 270, 300, 360]
    np.testing.assert_allclose(adaptive_groups(T_US, gyro), np.array(phases_deg) / 360 * 500_000, atol=1500)


@pytest.mark.parametrize("speed_deg_s", [0, 10, 150])
def test_groups_cover_the_samples_and_none_is_too_short(speed_deg_s):
    edges_us = adaptive_groups(T_US, Shake(speed_deg_s).read_imu(T_US)["gyro"], min_us=12_000)
    assert (edges_us[0], edges_us[-1]) == (0, 500_000)
    assert np.diff(edges_us).min() >= 12_000


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_a_few_samples_are_one_group_at_most(count):
    assert len(adaptive_groups(T_US[:count], np.ones((count, 3)))) == min(count, 2)
