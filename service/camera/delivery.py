"""Measures how late a live camera's packets come."""

from evlive.drivers.clock_offset import CRYSTAL_DRIFT, ClockOffset

_SLIPPED_S = 0.25
_SLIP_PATIENCE_S = 1.5
"""Longer than a driver's own buffer takes to drain, so that a backlog is not taken for a slip."""
_PEAK_HALF_LIFE_S = 1.0
_FIRST_PEAK_S = 0.02
_MIN_ALLOWANCE_S, _MAX_ALLOWANCE_S = 0.002, 0.25


class DeliveryDelay:
    """A packet's delay is what it took beyond the quickest one, so it is never negative."""

    def __init__(self, t_us: int, arrived_s: float) -> None:
        self.offset = ClockOffset(CRYSTAL_DRIFT)
        self.offset.observe(t_us, arrived_s)
        self._on_time_s = arrived_s
        self._peak_delay_s = _FIRST_PEAK_S

    def overdue_s(self, t_us: int) -> float:
        """When everything from before `t_us` would have come, had there been anything."""
        allowance_s = min(_MIN_ALLOWANCE_S + 1.5 * self._peak_delay_s, _MAX_ALLOWANCE_S)
        return max(self.offset.host_time_s(t_us), self.offset.heard_s) + allowance_s

    def observe(self, first_us: int, last_us: int, arrived_s: float) -> None:
        """Learn from a packet that spans these times, and ends after the last one."""
        offset = self.offset
        first_us, elapsed_s = min(max(first_us, offset.latest_us), last_us), arrived_s - offset.heard_s
        offset.observe(last_us, arrived_s)
        if arrived_s - offset.host_time_s(last_us) < _SLIPPED_S:
            self._on_time_s = arrived_s
        else:
            self._on_time_s += max(0.0, elapsed_s - _SLIPPED_S)  # a silence is no evidence of a slip
        faded_s = self._peak_delay_s * 0.5 ** (elapsed_s / _PEAK_HALF_LIFE_S)
        self._peak_delay_s = min(max(faded_s, arrived_s - offset.host_time_s(first_us)), _MAX_ALLOWANCE_S)

    @property
    def has_slipped(self) -> bool:
        """Packets have been far behind for a long while: the camera's clock must have stood still."""
        return self.offset.heard_s - self._on_time_s > _SLIP_PATIENCE_S
