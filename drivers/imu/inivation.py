"""iniVation's IMU axes and units, which its cameras and its files share."""

import numpy as np
from numpy.typing import ArrayLike

from ..packets import Floats, ImuSamples, make_imu

# The device's X points left, Y down and Z backward. rpg_dvs_ros uses these signs for DAVIS and DVXplorer.
AXIS_SIGNS = np.array([-1.0, 1.0, -1.0])
_RAD_PER_DEG = AXIS_SIGNS * np.pi / 180
M_S2_PER_G = 9.80665


def imu_from_device(t_us: ArrayLike, gyro_deg_s: ArrayLike, accel_g: ArrayLike) -> ImuSamples:
    """Turn [n, 3] readings on the device's axes into SI samples in the camera frame."""
    gyro, accel = np.reshape(gyro_deg_s, (-1, 3)), np.reshape(accel_g, (-1, 3))
    with np.errstate(all="ignore"):  # a damaged reading may be any float
        return make_imu(t_us, gyro * _RAD_PER_DEG, accel * AXIS_SIGNS * M_S2_PER_G)


def imu_to_device(samples: ImuSamples) -> tuple[Floats, Floats]:
    """The inverse: degrees a second and g, on the device's axes."""
    return samples["gyro"] / _RAD_PER_DEG, samples["accel"] / (AXIS_SIGNS * M_S2_PER_G)
