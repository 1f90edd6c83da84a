from dataclasses import replace

import numpy as np
import pytest

from evlive.drivers.errors import SourceError
from evlive.drivers.packets import make_events
from evlive.drivers.settings import axes_matrix
from evlive.drivers.simulator.pixels import Pixels
from evlive.drivers.simulator.shake import Shake
from evlive.drivers.source import Sensor
from evlive.models.motion.calibration import calibrate, gather_footage
from tests.models.motion.footage import FOCAL_PX, HEIGHT, WIDTH, AboutAxes, Pan, film, shaken, with_gyro


def calibrated(packets):
    return calibrate(gather_footage(Sensor(WIDTH, HEIGHT, has_imu=True), packets, seconds=6))


@pytest.mark.parametrize(
    ("axes", "offset_us", "focal_px", "pixels"),
    [("-y +z -x", 7300, 130, Pixels(hot_pixels=10)), ("+y +x +z", -412_000, 330, Pixels(darkness=1))],
)
def test_axes_offset_and_focal_length_are_found(axes, offset_us, focal_px, pixels):
    _, packets = film(Shake(50, seed=7), 2.5, focal_px=focal_px, pixels=pixels)
    found = calibrated(with_gyro(packets, lambda _, gyro: gyro @ axes_matrix(axes), -offset_us))
    assert (found.axes, found.undetermined_axes) == (axes, "")
    assert found.offset_us.value == pytest.approx(offset_us, abs=1000)
    assert found.focal_px.value == pytest.approx(focal_px, rel=0.05)
    assert not any(found.lens.distortion)


def test_barrel_distortion_is_found_and_does_not_mislead_the_focal_length():
    def bent(packet):
        center = np.array([[WIDTH - 1], [HEIGHT - 1]]) / 2
        rays = ([packet.events["x"], packet.events["y"]] - center) / FOCAL_PX
        r2 = np.square(rays).sum(axis=0)
        x, y = np.rint(center + FOCAL_PX * rays * (1 - 0.38 * r2 + 0.16 * r2**2))
        return replace(packet, events=make_events(packet.events["t"], x, y, packet.events["p"]))

    found = calibrated(map(bent, shaken(60)[1]))
    assert found.focal_px.value == pytest.approx(FOCAL_PX, rel=0.05)
    assert found.lens.distortion[0] == pytest.approx(-0.38, abs=0.08)


def test_rolling_tells_neither_the_other_axes_nor_the_focal_length():
    found = calibrated(film(AboutAxes(70, (0, 0, 1)), 1.5)[1])
    assert (found.axes, found.undetermined_axes) == ("+x +y +z", "xy")
    assert found.focal_px.error > 0.5 * found.focal_px.value


def test_a_steady_pan_tells_neither_the_offset_nor_the_focal_length():
    found = calibrated(film(Pan((0, 12, 0)), 1.5, step_hz=120)[1])
    assert found.undetermined_axes == "xz"
    assert found.offset_us.error > 5000
    assert found.focal_px.error > 0.1 * FOCAL_PX


def test_a_gyro_that_has_nothing_to_do_with_the_events_is_refused():
    other = Shake(60, seed=9)
    with pytest.raises(SourceError, match="no arrangement"):
        calibrated(with_gyro(shaken(60)[1], lambda t_us, _: other.read_imu(t_us)["gyro"]))


def test_a_still_camera_is_asked_to_shake():
    with pytest.raises(SourceError, match="shake it"):
        calibrated(film(Shake(0), 1.5, step_hz=30)[1])


def test_a_clock_beyond_the_search_is_named():
    with pytest.raises(SourceError, match=r"\+500\.0 s"):
        calibrated(with_gyro(shaken(60)[1], lambda _, gyro: gyro, 500_000_000))
