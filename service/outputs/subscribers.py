"""The WebSocket's subscribers, each with its own queue."""

import asyncio
import time
from collections import deque
from collections.abc import Collection
from typing import NamedTuple

from ..messages import CameraMessage, CameraStatus, GapMessage
from .output import Delivery, Output, Throttle

MAX_QUEUED_S = 0.5
MAX_QUEUED = 2048


class _Queued(NamedTuple):
    at_s: float
    text: str
    status_of: str | None = None


class Subscriber:
    """What one client has asked for and has not yet been sent.

    Messages older than `MAX_QUEUED_S`, or beyond `MAX_QUEUED`, are dropped and counted in a `gap`, which
    the last dropped status of each camera follows. One surface a camera waits at most.
    """

    def __init__(self, cameras: Collection[str], max_hz: float | None = None, imu: bool = False) -> None:
        self.cameras = cameras
        self._throttle = Throttle(max_hz) if max_hz else None
        self._wants_imu = imu
        self._queue: deque[_Queued] = deque()
        self._lost = 0
        self._overtaken_statuses: dict[str, str] = {}
        self._surfaces: dict[str, bytes] = {}
        self._news = asyncio.Event()

    def offer_result(self, delivery: Delivery, now_s: float) -> None:
        if self._wants_imu and len(delivery.report.imu):
            self._push(_Queued(now_s, delivery.imu_json))
        if self._throttle is None or self._throttle.admits(delivery):
            self._push(_Queued(now_s, delivery.json))

    def offer_status(self, camera: str, text: str, now_s: float) -> None:
        self._push(_Queued(now_s, text, camera))

    def offer_surface(self, camera: str, frame: bytes) -> None:
        self._surfaces[camera] = frame
        self._news.set()

    def awaits_surface(self, camera: str) -> bool:
        return camera in self._surfaces

    async def next_message(self) -> str | bytes:
        while not (self._queue or self._surfaces):
            self._news.clear()
            await self._news.wait()
        if self._lost:
            lost, self._lost = self._lost, 0
            return GapMessage(lost=lost).model_dump_json()
        if self._overtaken_statuses:
            return self._overtaken_statuses.popitem()[1]
        return self._queue.popleft().text if self._queue else self._surfaces.pop(next(iter(self._surfaces)))

    def _push(self, message: _Queued) -> None:
        self._queue.append(message)
        while len(self._queue) > MAX_QUEUED or self._queue[0].at_s < message.at_s - MAX_QUEUED_S:
            _, text, camera = self._queue.popleft()
            self._lost += camera is None or camera in self._overtaken_statuses
            if camera is not None:
                self._overtaken_statuses[camera] = text
        self._news.set()


class Subscribers(Output):
    def __init__(self) -> None:
        self.connected: set[Subscriber] = set()

    def send_result(self, delivery: Delivery) -> None:
        now_s = time.monotonic()
        for subscriber in self.connected:
            if delivery.camera in subscriber.cameras:
                subscriber.offer_result(delivery, now_s)

    def send_status(self, status: CameraStatus) -> None:
        text, now_s = CameraMessage(**dict(status)).model_dump_json(), time.monotonic()
        for subscriber in self.connected:
            if status.id in subscriber.cameras:
                subscriber.offer_status(status.id, text, now_s)
