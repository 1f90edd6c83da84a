import cv2
import numpy as np
import pytest

from evlive.drivers import Sensor
from evlive.drivers.errors import SettingsError
from evlive.drivers.files.calibration import read_lens
from tests.drivers.cameras.rig import needs_dv

SENSOR = Sensor(346, 260)
DISTORTION = [-0.38, 0.15, 0.001, 0.002]
ROS = """image_width: 346
image_height: 260
camera_name: DAVIS-00000001
camera_matrix:
  rows: 3
  cols: 3
  data: [250, 0, 177, 0, 251, 130, 0, 0, 1]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.38, 0.15, 1e-3, 0.002, 0]
"""


def assert_is_the_lens(lens):
    values = [lens.fx_px, lens.fy_px, lens.cx_px, lens.cy_px, *lens.distortion]
    np.testing.assert_allclose(values, [250, 251, 177, 130, *DISTORTION, 0], rtol=1e-6)


@pytest.fixture
def stereo_json(tmp_path):
    dv = needs_dv()
    calibration, models = dv.camera.CalibrationSet(), dv.camera.DistortionModel
    for name, model in [("DAVIS346_01", models.EQUIDISTANT), ("DAVIS346_02", models.RADIAL_TANGENTIAL)]:
        lens = (346, 260), (177, 130), (250, 251), DISTORTION, model
        camera = dv.camera.calibrations.CameraCalibration(
            name, "", True, *lens, dv.kinematics.Transformationf(), None
        )
        calibration.addCameraCalibration(camera)
    calibration.writeToFile(str(tmp_path / "stereo.json"))
    return tmp_path / "stereo.json"


def test_the_serial_number_picks_from_a_file_that_dv_wrote(stereo_json):
    assert_is_the_lens(read_lens(stereo_json, SENSOR, "davis:02"))


@pytest.mark.parametrize(
    ("name", "message"), [("davis:03", "DAVIS346_01, DAVIS346_02"), ("davis:01", "lens model")]
)
def test_another_cameras_lens_or_a_fisheye_is_refused(stereo_json, name, message):
    with pytest.raises(SettingsError, match=message):
        read_lens(stereo_json, SENSOR, name)


@pytest.mark.parametrize(("file_name", "node"), [("dv.xml", "DAVIS346_01"), ("opencv.yaml", None)])
def test_opencvs_storage_is_read(tmp_path, file_name, node):
    storage = cv2.FileStorage(str(tmp_path / file_name), cv2.FILE_STORAGE_WRITE)
    if node:
        storage.startWriteStruct(node, cv2.FileNode_MAP)
    storage.write("camera_matrix", np.array([[250.0, 0, 177], [0, 251, 130], [0, 0, 1]]))
    storage.write("distortion_coefficients", np.array([DISTORTION]).T)
    storage.release()
    assert_is_the_lens(read_lens(tmp_path / file_name, SENSOR, "davis:07"))


@pytest.mark.parametrize("text", [ROS, "\ufeff" + ROS.replace("\n", "\r\n")])
def test_a_ros_camera_info_is_read(tmp_path, text):
    (tmp_path / "ros.yaml").write_bytes(text.encode())
    assert_is_the_lens(read_lens(tmp_path / "ros.yaml", SENSOR, "clip.aedat4"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ROS.replace("346", "640").encode(), "for a 640x260 sensor, not 346x260"),
        (ROS.replace("plumb_bob", "equidistant").encode(), "lens model"),
        *[
            (junk, "no usable lens")
            for junk in (ROS.replace("250", "0").encode(), b"", b"{}", b"<a", b"\xff", b"1 2")
        ],
        (None, "No such file"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(tmp_path, content, message):
    if content is not None:
        (tmp_path / "lens").write_bytes(content)
    with pytest.raises(SettingsError, match=message):
        read_lens(tmp_path / "lens", SENSOR, "davis:01")
