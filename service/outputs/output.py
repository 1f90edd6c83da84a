"""What every output is given, and must do."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property

from ..camera import Report
from ..messages import CameraStatus, Summary, result_json

_EARLY_S = 0.001


@dataclass(frozen=True)
class Delivery:
    """One result on its way out. Its JSON is written once, and only if an output asks for it."""

    report: Report
    unix_us: int
    latency_us: int

    @property
    def camera(self) -> str:
        """The name of the camera that it came from."""
        return self.report.camera

    @cached_property
    def json(self) -> bytes:
        """The `result` message, in UTF-8."""
        timing_us = {"unix_us": self.unix_us, "latency_us": self.latency_us}
        return result_json(self.report.result, self.camera, self.report.epoch, **timing_us)


class Output(ABC):
    """Runs on the event loop, so it must never wait: what it cannot send at once, it drops or queues."""

    @abstractmethod
    def send_result(self, delivery: Delivery) -> None:
        """A camera has finished a window."""

    def send_status(self, status: CameraStatus) -> None:  # noqa: B027 - optional
        """A camera's state or settings changed, or its clock started over."""

    def send_change(self, camera: str, json: bytes) -> None:  # noqa: B027 - optional
        """News, such as a face that has appeared or an alert. It follows the result that caused it."""

    def send_summary(self, camera: str, summary: Summary) -> None:  # noqa: B027 - optional
        """How things stand has changed."""

    def close(self) -> None:  # noqa: B027 - optional
        """The daemon is stopping."""


class Throttle:
    """Thins each camera's results evenly, to at most `max_hz` on the host's clock."""

    def __init__(self, max_hz: float) -> None:
        self._period_s = 1 / max_hz
        self._next_s: dict[str, float] = {}

    def admits(self, delivery: Delivery) -> bool:
        """Whether to send this result. If so, it counts as sent."""
        due_s = delivery.report.due_s
        next_s = self._next_s.get(delivery.camera, due_s)
        if due_s < next_s - _EARLY_S:
            return False
        self._next_s[delivery.camera] = (
            next_s if due_s - next_s < self._period_s else due_s
        ) + self._period_s
        return True
