"""IMU samples: their axes, their queue, and the gyro of a separate device."""
