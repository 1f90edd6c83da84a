"""The units and axes of a gyro's log, wherever its header puts them."""

import numpy as np
import pytest

from evlive.drivers.files.errors import FormatError
from evlive.drivers.files.gyro_log import read_gyro_log

RAD_S = np.array([0.1, 0.5, -0.2])
DEGREES = ",".join(map(str, np.degrees(RAD_S)))


def write(tmp_path, header, *rows):
    lines = [f"{t_us},{row}\n" for t_us in range(0, 100_000, 1000) for row in rows]
    (tmp_path / "gyro.csv").write_text(f"{header}\n" + "".join(lines))
    return tmp_path / "gyro.csv"


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("t,gxDps,gyDps,gzDps", DEGREES),
        ("t,gxdeg,gydeg,gzdeg", DEGREES),
        ("t,gyro_dps_x,gyro_dps_y,gyro_dps_z", DEGREES),
        ("t,GyroDegX,GyroDegY,GyroDegZ", DEGREES),
        ("t,gx (d.p.s.),gy (d.p.s.),gz (d.p.s.)", DEGREES),
        ("# gyro in degrees\nt,gx,gy,gz", DEGREES),
        ("t,gx,gy,gz,unit", f"{DEGREES},deg/s"),
        ("t,rate_z,rate_y,rate_x", "-0.2,0.5,0.1"),
        ("t,gx (g),gy (g),gz (g),wx,wy,wz", "0,0,1,0.1,0.5,-0.2"),
    ],
)
def test_a_header_in_any_style_gives_the_same_rates(tmp_path, header, row):
    np.testing.assert_allclose(read_gyro_log(write(tmp_path, header, row))["gyro"], [RAD_S] * 100, rtol=1e-6)


@pytest.mark.parametrize(
    ("header", "rows"),
    [("t,gx,gy,gz", [DEGREES]), ("t,sensor,x,y,z", ["gyro,0.1,0.5,-0.2", "accel,0,0,9.8"])],
)
def test_a_log_that_would_keep_spinning_must_state_its_unit(tmp_path, header, rows):
    path = write(tmp_path, header, *rows)
    with pytest.raises(FormatError, match="set imu_gyro_unit"):
        read_gyro_log(path)
    assert np.abs(read_gyro_log(path, unit="rad/s")["gyro"]).max() > 9


@pytest.mark.parametrize(
    "header",
    [
        "t,yaw,pitch,roll",
        "time,Roll (deg/s),Pitch (deg/s),Yaw (deg/s)",
        "t,gyro_yaw,gyro_pitch,gyro_roll",
        "t,AngleX,AngleY,AngleZ",
    ],
)
def test_columns_that_are_angles_or_name_no_axis_are_asked_about(tmp_path, header):
    path = write(tmp_path, header, "0.5,0.1,-0.2")
    with pytest.raises(FormatError, match=r"may not be rates of turn about x, y and z; .* imu_columns"):
        read_gyro_log(path)
    np.testing.assert_allclose(read_gyro_log(path, "t gy gx gz", "rad/s")["gyro"], [RAD_S] * 100, rtol=1e-6)
