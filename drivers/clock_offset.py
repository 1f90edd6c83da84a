"""Ties a device's clock to the host's."""

CRYSTAL_DRIFT = 500e-6
"""A camera's clock stays well within this, and a real delay grows much faster."""


class ClockOffset:
    """Estimates the offset between the two clocks from the reading that was least delayed on its way.

    The estimate falls at once, and rises only as fast as the device's clock can drift: by `max_drift`
    seconds a second. It therefore leaves out only the fixed delay, which no host can see.
    """

    def __init__(self, max_drift: float) -> None:
        self._max_drift = max_drift
        self.is_known = False
        self._origin_us = self.latest_us = 0
        self._origin_s = self.heard_s = 0.0

    def observe(self, device_us: int, host_s: float) -> None:
        """Learn from a reading that arrived at `host_s`. One that goes back in time begins a new clock."""
        if not self.is_known or device_us < self.latest_us:
            self.is_known, self._origin_us, self._origin_s = True, device_us, host_s
        delay_s = host_s - self.host_time_s(device_us)
        self._origin_s += min(delay_s, self._max_drift * (host_s - self.heard_s))
        self.latest_us, self.heard_s = device_us, host_s

    def host_time_s(self, device_us: int) -> float:
        """The host's time, in seconds, at which the device's clock read `device_us`."""
        return self._origin_s + (device_us - self._origin_us) / 1e6

    def device_time_us(self, host_s: float) -> int:
        """The inverse of `host_time_s`."""
        return self._origin_us + round((host_s - self._origin_s) * 1e6)
