import itertools

import cv2
import numpy as np
import pytest
from pydantic import ValidationError

from evlive.drivers import Lens, Packet, Sensor, Source, SourceSettings, make_events, make_imu
from evlive.drivers.errors import SettingsError
from evlive.drivers.mounting import MountedSource
from evlive.drivers.settings import axes_matrix

LENS = Lens(fx_px=50, fy_px=55, cx_px=33, cy_px=21, distortion=(-0.3, 0.1, 0.01, -0.02, 0.03))
each_mounting = pytest.mark.parametrize(
    ("rotate", "mirror"), list(itertools.product([0, 90, 180, 270], [0, 1]))
)


class OnePacket(Source):
    name = format = "test"

    def __init__(self, events, imu, lens):
        self.sensor, self._packet = Sensor(64, 48, True, lens), Packet(events.copy(), imu, 7, 3)

    def __iter__(self):
        yield self._packet


def mount(events=None, imu=None, source_lens=LENS, **settings):
    bare = OnePacket(
        make_events() if events is None else events, make_imu() if imu is None else imu, source_lens
    )
    source = MountedSource(bare, SourceSettings(**settings))
    return source.sensor, next(iter(source))


def every_pixel():
    y, x = np.indices((48, 64)).reshape(2, -1)
    return make_events(np.arange(len(x)), x, y, x % 2)


def after_turning(pixels, lens, turn_rad):
    """Where a camera that has turned by this rotation vector sees what was at these pixels."""
    matrix = np.array([[lens.fx_px, 0, lens.cx_px], [0, lens.fy_px, lens.cy_px], [0, 0, 1]])
    distortion = np.array(lens.distortion)
    rays = cv2.convertPointsToHomogeneous(cv2.undistortPoints(pixels[:, None], matrix, distortion))
    return cv2.projectPoints(rays, -np.float64(turn_rad), np.zeros(3), matrix, distortion)[0][:, 0]


@each_mounting
def test_the_picture_turns_clockwise_and_is_then_mirrored(rotate, mirror):
    sensor, packet = mount(every_pixel(), rotate=rotate, mirror=mirror)
    picture = np.full((sensor.height, sensor.width), -1)
    picture[packet.events["y"], packet.events["x"]] = packet.events["t"]
    expected = np.rot90(np.arange(48 * 64).reshape(48, 64), -rotate // 90)
    np.testing.assert_array_equal(picture, np.fliplr(expected) if mirror else expected)
    assert (packet.clock_us, packet.events_dropped) == (7, 3)


@each_mounting
def test_the_gyro_and_the_lens_predict_the_same_motion_in_the_upright_picture(rotate, mirror):
    turn_rad, events = (0.03, -0.05, 0.08), every_pixel()[::97]
    sensor, packet = mount(events, make_imu([0], [turn_rad]), rotate=rotate, mirror=mirror)
    pixels, upright = (np.c_[each["x"], each["y"]].astype(float) for each in (events, packet.events))
    # The mounting, as the affine map that the events themselves show.
    affine = np.linalg.lstsq(np.c_[pixels, np.ones(len(pixels))], upright, rcond=None)[0]
    expected = np.c_[after_turning(pixels, LENS, turn_rad), np.ones(len(pixels))] @ affine
    np.testing.assert_allclose(
        after_turning(upright, sensor.lens, packet.imu["gyro"][0]), expected, atol=1e-4
    )


def test_gravity_points_down_the_picture_once_a_camera_on_its_side_is_turned_upright():
    _, packet = mount(imu=make_imu([0], accel=[(-9.8, 0, 0)]), rotate=90, mirror=True)
    np.testing.assert_allclose(packet.imu["accel"], [(0, -9.8, 0)])


def test_the_imus_axes_come_first_then_its_rotation_then_the_mounting():
    settings = {"imu_axes": "-y +z +x", "imu_rotation_deg": (90, 0, 0), "rotate": 180, "imu_offset_us": -40}
    _, packet = mount(imu=make_imu([100], [(1, 2, 3)]), **settings)
    np.testing.assert_allclose(packet.imu["gyro"], [(2, 1, 3)], atol=1e-6)  # by (-2, 3, 1) and (-2, -1, 3)
    assert packet.imu["t"].tolist() == [60]


def test_the_region_of_interest_is_in_sensor_pixels_and_keeps_the_pictures_size():
    sensor, packet = mount(every_pixel(), roi=(10, 20, 3, 2), rotate=180)
    assert (sensor.width, sensor.height) == (64, 48)
    assert set(packet.events[["x", "y"]].tolist()) == set(itertools.product([51, 52, 53], [26, 27]))
    assert packet.events.flags.c_contiguous


def test_a_region_beyond_the_sensor_is_refused():
    with pytest.raises(SettingsError, match="64x48"):
        mount(roi=(60, 0, 5, 5))


def test_a_focal_length_keeps_the_rest_of_a_known_lens():
    assert mount(focal_px=70)[0].lens == LENS.model_copy(update={"fx_px": 70, "fy_px": 70})
    assert mount(focal_px=70, source_lens=None)[0].lens == Lens.centered(64, 48, 70)
    assert mount(source_lens=None)[0].lens is None


@pytest.mark.parametrize("text", ["-x +y -z", "-x,y,-z", "-X+Y-Z", " -x, +y, -z "])
def test_axes_may_be_typed_in_any_usual_way(text):
    assert SourceSettings(imu_axes=text).imu_axes == "-x +y -z"
    np.testing.assert_array_equal(axes_matrix(text), np.diag([-1, 1, -1]))


@pytest.mark.parametrize(
    "settings",
    [
        {"imu_axes": "x x z"},
        {"imu_axes": "x y"},
        {"imu_axes": "x - y z"},
        {"rotate": 45},
        {"focal_px": 9, "lens": LENS},
    ],
)
def test_wrong_settings_are_refused_by_name(settings):
    with pytest.raises(ValidationError, match=next(iter(settings))):
        SourceSettings(**settings)
