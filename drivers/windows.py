"""Cuts a stream of packets into windows of sensor time."""

from dataclasses import dataclass

from .packets import Events, ImuSamples


@dataclass(frozen=True, slots=True)
class Window:
    """The events of one half-open span of sensor time, and any that came too late for the one before."""

    index: int
    """Rises by one for each period of the rate. Merged windows have the index of their last part."""
    start_us: int
    end_us: int
    events: Events
    imu: ImuSamples
    """The samples that no earlier window held, up to the first at or after `end_us` if it came in time."""
    restarted: bool = False
    """This window does not continue the one before: the clock started over, or a long gap was jumped."""

    @property
    def duration_s(self) -> float:
        return (self.end_us - self.start_us) / 1e6
