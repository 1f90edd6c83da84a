import numpy as np
import pytest

from evlive.drivers.packets import make_events
from evlive.drivers.simulator.shake import Shake
from evlive.models.motion import StabilizationSettings, Stabilizer
from evlive.models.status import ImuFaults

T_US = np.arange(0, 1_000_000, 1000)
NO_FAULTS = ImuFaults(0, 0, 0, 0)


def fed(t_us, gyro, **settings):
    stabilizer = Stabilizer(346, 260, 250, settings=StabilizationSettings(**settings))
    stabilizer.add_gyro(t_us, gyro)
    return stabilizer


def warped(stabilizer, start_us, end_us):
    return np.array(stabilizer.warp(make_events(np.arange(start_us, end_us, 500), 100, 80, 1), end_us))


@pytest.fixture
def gyro():
    return Shake(100).read_imu(T_US)["gyro"]


def test_a_healthy_gyro_has_no_faults_though_it_is_coarse_and_its_clock_jitters():
    rng, t_us = np.random.default_rng(0), np.arange(0, 30_000_000, 1000)
    step = np.radians(1 / 16.4)
    coarse = np.rint(Shake(300).read_imu(t_us)["gyro"] / step) * step
    assert fed(t_us + rng.integers(900, size=len(t_us)), coarse).faults == NO_FAULTS


def test_a_slow_gyro_has_no_gaps(gyro):
    stabilizer = fed(T_US[::20], gyro[::20])
    assert stabilizer.faults == NO_FAULTS
    assert stabilizer.track.covers(0, 980_000)


@pytest.mark.parametrize("fault", ["gaps", "duplicates", "invalid", "saturated"])
def test_a_faulty_stretch_is_counted_and_left_uncompensated(gyro, fault):
    t_us, spoilt, stretch = T_US.copy(), gyro.copy(), slice(400, 500)
    if fault == "gaps":
        t_us, spoilt = np.delete(t_us, stretch), np.delete(spoilt, stretch, axis=0)
    elif fault == "duplicates":
        t_us[stretch] = t_us[399]
    else:
        spoilt[stretch, 1] = np.nan if fault == "invalid" else 1e30
    stabilizer = fed(t_us, spoilt)
    assert getattr(stabilizer.faults, fault) == (1 if fault == "gaps" else 100)
    assert not stabilizer.track.covers(420_000, 430_000)
    np.testing.assert_allclose(warped(stabilizer, 420_000, 490_000).T - (100, 80), 0, atol=0.01)
    np.testing.assert_allclose(
        warped(stabilizer, 510_000, 560_000), warped(fed(T_US, gyro), 510_000, 560_000), atol=0.01
    )


@pytest.mark.parametrize("wild_us", [10**15, -(10**15)])
def test_one_wild_time_stamp_costs_one_sample(gyro, wild_us):
    stabilizer = fed(np.where(T_US == 400_000, wild_us, T_US), gyro)
    assert stabilizer.faults.gaps + stabilizer.faults.duplicates == 1
    np.testing.assert_allclose(
        warped(stabilizer, 380_000, 420_000), warped(fed(T_US, gyro), 380_000, 420_000), atol=0.01
    )


@pytest.mark.parametrize(("range_deg_s", "setting"), [(250.1, None), (300, 300)])
def test_clipping_is_recognised(range_deg_s, setting):
    rate_deg_s = np.minimum(400 * np.sin(np.pi * T_US / 1e6), range_deg_s)
    stabilizer = fed(T_US, np.radians(rate_deg_s)[:, None] * [0, 1, 0], gyro_range_deg_s=setting)
    assert stabilizer.faults.saturated == pytest.approx((rate_deg_s == range_deg_s).sum(), abs=5)
    assert not stabilizer.track.covers(490_000, 510_000)
