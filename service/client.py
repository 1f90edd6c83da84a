"""Subscribes to a daemon from Python."""

import asyncio
import json
import logging
import os
import ssl
import time
from collections import deque
from collections.abc import AsyncIterator, Iterator
from typing import Any, Generic, Literal, TypeVar, cast, overload
from urllib.parse import urlencode, urlsplit

from websockets.asyncio.client import connect as connect_async
from websockets.exceptions import InvalidStatus, InvalidURI, WebSocketException
from websockets.sync.client import connect

from evlive.drivers.errors import EvliveError

from .messages import DEFAULT_PORT, CameraStatus, ChangeMessage, ResultMessage

logger = logging.getLogger(__name__)

_FIRST_RETRY_S, _MAX_RETRY_S = 0.1, 2.0
_MAX_BEHIND_US, _MAX_BACKLOG = 1_000_000, 4096
_SCHEMES = {"ws": "ws", "http": "ws", "wss": "wss", "https": "wss"}
_Message = TypeVar("_Message", bound=ResultMessage | ChangeMessage)


class SubscriptionError(EvliveError):
    """The daemon cannot be reached, or refuses the subscription."""


@overload
def subscribe(
    url: str = ...,
    *,
    changes: Literal[False] = ...,
    camera: str | None = ...,
    max_hz: float | None = ...,
    token: str | None = ...,
    wait: bool = ...,
    tls: ssl.SSLContext | None = ...,
) -> "Subscription[ResultMessage]": ...
@overload
def subscribe(
    url: str = ...,
    *,
    changes: bool,
    camera: str | None = ...,
    max_hz: float | None = ...,
    token: str | None = ...,
    wait: bool = ...,
    tls: ssl.SSLContext | None = ...,
) -> "Subscription[ResultMessage | ChangeMessage]": ...
def subscribe(
    url: str = f"127.0.0.1:{DEFAULT_PORT}",
    *,
    camera: str | None = None,
    max_hz: float | None = None,
    changes: bool = False,
    token: str | None = None,
    wait: bool = True,
    tls: ssl.SSLContext | None = None,
) -> "Subscription[Any]":
    """Follow a daemon's results, with `for` or `async for`. A lost connection is always made again.

    Args:
        url: `HOST`, `HOST:PORT`, or the address of the dashboard or the stream.
        camera: Only this camera's results. By default all.
        max_hz: At most this many results a second from each camera.
        changes: Also give every change and alert, whatever `max_hz` is. `type` tells them from results.
        token: By default the variable EVLIVE_TOKEN.
        wait: Keep trying if the daemon is not there at first.
        tls: For a certificate that the system does not trust.

    Raises:
        SubscriptionError: The address is malformed. Iterating raises it too if the daemon refuses, as it
            does a wrong token or camera, or if it is absent at first and `wait` is false.
    """
    asked = {"camera": camera, "max_hz": max_hz, "changes": 1 if changes else None}
    query = {name: value for name, value in asked.items() if value is not None}
    return Subscription(_stream_url(url, query), token or os.environ.get("EVLIVE_TOKEN"), wait, tls, changes)


class Subscription(Generic[_Message]):
    """Reads ahead of a slow loop and drops results over a second old, so that its delay stays bounded.

    Changes are never too old, and come before the results that are waiting. It keeps the last `_MAX_BACKLOG`.
    """

    def __init__(
        self, url: str, token: str | None, wait: bool, tls: ssl.SSLContext | None, changes: bool
    ) -> None:
        self.messages_lost = 0
        """How many messages were dropped, here or by the daemon, because the loop was too slow."""
        self._url, self._patient, self._wants_changes = url, wait, changes
        self._address = urlsplit(url).netloc.rpartition("@")[2]  # the rest may hold a secret
        self._retry_s = _FIRST_RETRY_S
        self._backlog: deque[dict[str, Any]] = deque()
        self._changes: deque[dict[str, Any]] = deque(maxlen=_MAX_BACKLOG)
        # A login in the address is for a proxy, and takes up the Authorization header.
        credentials = (
            {"Evlive-Token": token} if urlsplit(url).username else {"Authorization": f"Bearer {token}"}
        )
        self._options: dict[str, Any] = {
            "additional_headers": credentials if token else {},
            "ssl": tls or (ssl.create_default_context() if url.startswith("wss:") else None),
            "proxy": None,  # one set for the internet would not reach a camera, and would see the token
            "close_timeout": 0.2,
            "max_queue": _MAX_BACKLOG,
        }

    def __iter__(self) -> Iterator[_Message]:
        while True:
            try:
                with connect(self._url, **self._options) as socket:
                    while True:
                        try:
                            self._read(socket.recv(0 if self._has_news() else None))
                        except TimeoutError:  # nothing newer is waiting
                            yield self._next_message()
            except (OSError, WebSocketException) as error:
                while self._has_news():
                    yield self._next_message()
                time.sleep(self._pause_after(error))

    async def __aiter__(self) -> AsyncIterator[_Message]:
        news = asyncio.Event()
        receiving = asyncio.create_task(self._receive(news))
        receiving.add_done_callback(lambda _: news.set())
        try:
            while not receiving.done():
                await (asyncio.sleep(0) if self._has_news() else news.wait())
                news.clear()
                if self._has_news():
                    yield self._next_message()
            receiving.result()
        finally:
            receiving.cancel()

    async def _receive(self, news: asyncio.Event) -> None:
        while True:
            try:
                async with connect_async(self._url, **self._options) as socket:
                    while True:
                        self._read(await socket.recv())
                        news.set()
            except (OSError, asyncio.TimeoutError, WebSocketException) as error:
                await asyncio.sleep(self._pause_after(error))

    def _has_news(self) -> bool:
        return bool(self._backlog or self._changes)

    def _next_message(self) -> _Message:
        kind, waiting = (ChangeMessage, self._changes) if self._changes else (ResultMessage, self._backlog)
        return cast(_Message, kind.model_validate(waiting.popleft()))

    def _read(self, text: str | bytes) -> None:
        message: dict[str, Any] = json.loads(text) if isinstance(text, str) else {"type": "surface"}
        match message["type"]:
            case "result":
                self._backlog.append(message)
                while len(self._backlog) > _MAX_BACKLOG or _is_stale(self._backlog[0], message):
                    self._backlog.popleft()
                    self.messages_lost += 1
            case "gap":
                self.messages_lost += message["lost"]
            case "hello":
                self._patient, self._retry_s = True, _FIRST_RETRY_S
                for camera in message["cameras"]:
                    _log_state(camera)
            case "camera":
                _log_state(message)
            case _ if self._wants_changes and message.keys() >= {"camera", "unix_us"}:
                self.messages_lost += len(self._changes) == _MAX_BACKLOG
                self._changes.append(message)

    def _pause_after(self, error: Exception) -> float:
        """How long to wait before the next try. Raises if another try would be no use."""
        reason = getattr(error, "strerror", None) or str(error) or "timed out"
        if isinstance(error, InvalidStatus):
            reason = _explanation(error)
            if error.response.status_code < 500 or not self._patient:
                raise SubscriptionError(f"{self._address} refused the subscription: {reason}") from None
        if isinstance(error, InvalidURI | ssl.SSLCertVerificationError) or not self._patient:
            hint = "Is `evlive serve` running there?"
            raise SubscriptionError(f"cannot subscribe to {self._address}: {reason}. {hint}") from None
        if self._retry_s == _FIRST_RETRY_S:
            logger.warning("no connection to %s (%s); trying again", self._address, reason)
        pause_s, self._retry_s = self._retry_s, min(2 * self._retry_s, _MAX_RETRY_S)
        return pause_s


def _is_stale(oldest: dict[str, Any], newest: dict[str, Any]) -> bool:
    """By when the daemon sent them. Its clock may have stepped in between, either way."""
    first_us, last_us = (result["unix_us"] + result["latency_us"] for result in (oldest, newest))
    return bool(abs(last_us - first_us) > _MAX_BEHIND_US)


def _stream_url(address: str, query: dict[str, Any]) -> str:
    try:
        url = urlsplit(address if "://" in address else f"ws://{address}")
        scheme, has_port = _SCHEMES[url.scheme], url.port is not None
    except (KeyError, ValueError):
        raise SubscriptionError("a daemon's address looks like HOST:PORT or ws://HOST:PORT/stream") from None
    host = url.netloc if has_port or "://" in address else f"{url.netloc}:{DEFAULT_PORT}"
    path = url.path.rstrip("/").removesuffix("/stream") + "/stream"
    return f"{scheme}://{host}{path}?" + "&".join(filter(None, [url.query, urlencode(query)]))


def _explanation(error: InvalidStatus) -> str:
    try:
        return str(json.loads(error.response.body)["detail"])
    except (KeyError, TypeError, ValueError):
        response = error.response
        wants_login = any(
            each.lower().startswith("basic") for each in response.headers.get_all("WWW-Authenticate")
        )
        advice = "; give its login as USER:PASSWORD@HOST" if wants_login else ""
        return f"HTTP {response.status_code} {response.reason_phrase}, from a proxy or another server{advice}"


def _log_state(camera: dict[str, Any]) -> None:
    logger.info("%s", CameraStatus.model_validate(camera).summary())
