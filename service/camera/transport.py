"""Measures how a live camera's clock relates to the host's."""

_MAX_DRIFT = 500e-6
"""How fast the clocks may part. Crystals stay well within this, and a real delay grows much faster."""
_SLIPPED_S = 0.25
_SLIP_PATIENCE_S = 1.5
"""Longer than a driver's own buffer takes to drain, so that a backlog is not taken for a slip."""
_PEAK_HALF_LIFE_S = 1.0
_FIRST_PEAK_S = 0.02
_MIN_ALLOWANCE_S, _MAX_ALLOWANCE_S = 0.002, 0.25


class Transport:
    """The offset between the clocks is that of the quickest packet; what the others add is their delay.

    So a latency is never negative, and leaves out only the fixed part that no host can see.
    """

    def __init__(self, t_us: int, arrived_s: float) -> None:
        self._origin_us = self.latest_us = t_us
        self._origin_s = self._heard_s = self._on_time_s = arrived_s
        self._peak_delay_s = _FIRST_PEAK_S

    def host_time_s(self, t_us: int) -> float:
        return self._origin_s + (t_us - self._origin_us) / 1e6

    def overdue_s(self, t_us: int) -> float:
        """When everything from before `t_us` would have come, had there been anything."""
        allowance_s = min(_MIN_ALLOWANCE_S + 1.5 * self._peak_delay_s, _MAX_ALLOWANCE_S)
        return max(self.host_time_s(t_us), self._heard_s) + allowance_s

    def observe(self, first_us: int, last_us: int, arrived_s: float) -> None:
        """Learn from a packet that spans these times, and ends after `latest_us`."""
        elapsed_s = arrived_s - self._heard_s
        self._origin_s += min(arrived_s - self.host_time_s(last_us), _MAX_DRIFT * elapsed_s)
        if arrived_s - self.host_time_s(last_us) < _SLIPPED_S:
            self._on_time_s = arrived_s
        else:
            self._on_time_s += max(0.0, elapsed_s - _SLIPPED_S)  # a silence is no evidence of a slip
        first_delay_s = arrived_s - self.host_time_s(min(max(first_us, self.latest_us), last_us))
        faded_s = self._peak_delay_s * 0.5 ** (elapsed_s / _PEAK_HALF_LIFE_S)
        self._peak_delay_s = min(max(faded_s, first_delay_s), _MAX_ALLOWANCE_S)
        self.latest_us, self._heard_s = last_us, arrived_s

    @property
    def has_slipped(self) -> bool:
        """Packets have been far behind for a long while: the camera's clock must have stood still."""
        return self._heard_s - self._on_time_s > _SLIP_PATIENCE_S
