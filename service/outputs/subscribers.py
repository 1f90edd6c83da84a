"""The WebSocket's subscribers, each with its own queue. A message is framed once, however many get it."""

import time
from collections import deque
from collections.abc import Collection
from typing import NamedTuple, Protocol

from pydantic import BaseModel
from typing_extensions import override
from websockets.frames import Frame, Opcode

from ..messages import CameraMessage, CameraStatus, GapMessage, imu_json
from .output import Delivery, Output, Throttle

MAX_QUEUED_S = 0.5
MAX_QUEUED = 2048
MAX_QUEUED_CHANGES = 1000


def frame_of(message: BaseModel | bytes, opcode: Opcode = Opcode.TEXT) -> bytes:
    """A message as it crosses the WebSocket."""
    data = message if isinstance(message, bytes) else message.model_dump_json().encode()
    return Frame(opcode, data).serialize(mask=False)


class FrameSink(Protocol):
    """What a subscriber needs of its WebSocket."""

    def has_room(self) -> bool:
        """Whether it is open, and its client is keeping up."""

    def write(self, frame: bytes) -> None:
        """Send a whole WebSocket frame, without waiting."""


class Outgoing(NamedTuple):
    """A framed message, and when it was made on the monotonic clock. `status_of` names a status's camera."""

    at_s: float
    frame: bytes
    status_of: str | None = None
    is_change: bool = False


class Subscriber:
    """What one client has asked for, and what its connection has had no room for.

    Messages older than `MAX_QUEUED_S`, or beyond `MAX_QUEUED`, are dropped and counted in a `gap`, which
    the last dropped status of each camera follows. So do the last `MAX_QUEUED_CHANGES` changes, which are
    never too old. One surface a camera waits at most.
    """

    def __init__(
        self,
        connection: FrameSink,
        cameras: Collection[str],
        max_hz: float | None,
        imu: bool,
        changes: bool = False,
    ) -> None:
        self.cameras, self.wants_imu, self.wants_changes = cameras, imu, changes
        self.throttle = Throttle(max_hz) if max_hz else None
        self._connection = connection
        self._queue: deque[Outgoing] = deque()
        self._lost = 0
        self._overtaken_statuses: dict[str, bytes] = {}
        self._overtaken_changes: deque[bytes] = deque(maxlen=MAX_QUEUED_CHANGES)
        self._surfaces: dict[str, bytes] = {}

    def send(self, message: Outgoing) -> None:
        """Queue a message, drop what has become too old, and write what there is room for."""
        self._queue.append(message)
        while len(self._queue) > MAX_QUEUED or self._queue[0].at_s < message.at_s - MAX_QUEUED_S:
            _, frame, camera, is_change = self._queue.popleft()
            if is_change:
                self._lost += len(self._overtaken_changes) == MAX_QUEUED_CHANGES
                self._overtaken_changes.append(frame)
            elif camera is not None:
                self._lost += camera in self._overtaken_statuses
                self._overtaken_statuses[camera] = frame
            else:
                self._lost += 1
        self.flush()

    def send_surface(self, camera: str, frame: bytes) -> None:
        """Send a camera's surface after the queued messages. It replaces one that is still waiting."""
        self._surfaces[camera] = frame
        self.flush()

    def awaits_surface(self, camera: str) -> bool:
        """Whether this camera's last surface has yet to be written."""
        return camera in self._surfaces

    def flush(self) -> None:
        """Write as much as there is room for."""
        while (self._queue or self._surfaces) and self._connection.has_room():
            self._connection.write(self._next_frame())

    def _next_frame(self) -> bytes:
        if self._lost:
            lost, self._lost = self._lost, 0
            return frame_of(GapMessage(lost=lost))
        if self._overtaken_statuses:
            return self._overtaken_statuses.popitem()[1]
        if self._overtaken_changes:
            return self._overtaken_changes.popleft()
        return self._queue.popleft().frame if self._queue else self._surfaces.pop(next(iter(self._surfaces)))


class Subscribers(Output):
    """Sends each message to the connected subscribers that have asked for it."""

    def __init__(self) -> None:
        self.connected: set[Subscriber] = set()

    @override
    def send_result(self, delivery: Delivery) -> None:
        now_s, samples = time.monotonic(), delivery.report.window.imu
        result: Outgoing | None = None
        imu: Outgoing | None = None
        for subscriber in self._following(delivery.camera):
            if subscriber.wants_imu and len(samples):
                imu = imu or Outgoing(now_s, frame_of(imu_json(samples, delivery.camera)))
                subscriber.send(imu)
            if subscriber.throttle is None or subscriber.throttle.admits(delivery):
                result = result or Outgoing(now_s, frame_of(delivery.json))
                subscriber.send(result)

    @override
    def send_status(self, status: CameraStatus) -> None:
        message = Outgoing(time.monotonic(), frame_of(CameraMessage(**dict(status))), status.id)
        for subscriber in self._following(status.id):
            subscriber.send(message)

    @override
    def send_change(self, camera: str, json: bytes) -> None:
        message = Outgoing(time.monotonic(), frame_of(json), is_change=True)
        for subscriber in self._following(camera):
            if subscriber.wants_changes:
                subscriber.send(message)

    def _following(self, camera: str) -> list[Subscriber]:
        return [subscriber for subscriber in self.connected if camera in subscriber.cameras]
