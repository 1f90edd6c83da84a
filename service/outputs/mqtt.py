"""Publishes results, changes and states to an MQTT broker."""

import contextlib
import logging
import os
import secrets
import socket
import ssl
import sys
import threading
from collections import deque
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson
from paho.mqtt.client import Client, MQTTMessage, MQTTMessageInfo
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.reasoncodes import ReasonCode
from typing_extensions import override

from evlive.drivers.errors import SettingsError

from ..alerts.rules import Rule
from ..messages import CameraStatus, Summary
from ..settings import MqttSettings
from .home_assistant import discovery
from .output import Delivery, Output, Throttle

logger = logging.getLogger(__name__)

MAX_QUEUED_CHANGES = 1000
_KEEPALIVE_S = 10
_MAX_UNSENT_RESULTS = 64
_MAX_RIVALS = 256
_TOPIC_ESCAPES = str.maketrans({character: f"%{ord(character):02X}" for character in "%/+#"})


class MqttOutput(Output):
    """The client's own thread does all the networking, so a broker's outage holds up nothing.

    In an outage, results are dropped, the first `MAX_QUEUED_CHANGES` changes are kept for the broker's
    return, and the retained states are then sent afresh. So they are if anyone else declares us offline: a
    daemon with the same topic, or the last will of our own earlier connection.
    """

    def __init__(
        self,
        settings: MqttSettings,
        statuses: list[CameraStatus],
        rules: Mapping[str, Mapping[str, Rule]] | None = None,
    ) -> None:
        self._topic = settings.topic.rstrip("/")
        self._throttle = Throttle(settings.results_hz) if settings.results_hz else None
        self._has_summaries = settings.home_assistant
        self._retained: dict[str, bytes] = {}
        """For Home Assistant, by topic."""
        for camera, own_rules in (rules or {}).items() if settings.home_assistant else ():
            topic, message = discovery(self._topic, self._topic_of(camera), camera, own_rules)
            self._retained[f"{settings.discovery_prefix.rstrip('/')}/{topic}"] = orjson.dumps(message)
            self._retained[self._topic_of(camera, "summary")] = orjson.dumps(
                Summary(None, None, None, dict.fromkeys(own_rules))
            )
        self._statuses = {status.id: status for status in statuses}
        self._unsent: list[MQTTMessageInfo] = []
        self._complaint: str | None = None
        self._answer: ReasonCode | None = None
        self._closing = False
        self._closing_lock = threading.Lock()
        self._name = f"process {os.getpid()} on {socket.gethostname()} ({secrets.token_hex(4)})"
        self._rivals: deque[bytes] = deque(maxlen=_MAX_RIVALS)

        url = urlsplit(settings.url.get_secret_value())
        self._broker, self._uses_tls = url.netloc.rpartition("@")[2], url.scheme == "mqtts"
        self._client = client = Client(CallbackAPIVersion.VERSION2)
        if url.username:
            client.username_pw_set(unquote(url.username), url.password and unquote(url.password))
        if self._uses_tls:
            try:
                client.tls_set(str(settings.ca_file.expanduser()) if settings.ca_file else None)
            except OSError as error:
                raise SettingsError(
                    f"mqtt.ca_file: cannot use {settings.ca_file}: {error.strerror}"
                ) from None
        client.will_set(f"{self._topic}/online", "false", qos=1, retain=True)
        client.max_queued_messages_set(MAX_QUEUED_CHANGES)
        client.reconnect_delay_set(1, 10)
        client.on_socket_open = _send_without_delay
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._greet(reason)
        # The client passes no error, but calls this while it is handling one.
        client.on_connect_fail = lambda *_: self._complain(_explain(sys.exc_info()[1]))
        client.message_callback_add(f"{self._topic}/online", lambda _c, _d, heard: self._stay_online(heard))
        client.message_callback_add(f"{self._topic}/daemon", lambda _c, _d, heard: self._name_clash(heard))
        client.on_disconnect = lambda *_: self._notice_hang_up()
        client.connect_async(url.hostname or "", url.port or (8883 if self._uses_tls else 1883), _KEEPALIVE_S)
        client.loop_start()

    @override
    def send_result(self, delivery: Delivery) -> None:
        if self._throttle and self._throttle.admits(delivery) and self._client.is_connected():
            # The client would queue these without limit for a broker that has stopped reading.
            self._unsent = [sent for sent in self._unsent if not (sent.rc or sent.is_published())]
            if len(self._unsent) < _MAX_UNSENT_RESULTS:
                self._unsent.append(
                    self._client.publish(self._topic_of(delivery.camera, "result"), delivery.json)
                )

    @override
    def send_status(self, status: CameraStatus) -> None:
        self._statuses[status.id] = status
        if self._client.is_connected():
            self._retain_status(status)

    @override
    def send_change(self, camera: str, json: bytes) -> None:
        self._client.publish(self._topic_of(camera, "change"), json, qos=1)

    @override
    def send_summary(self, camera: str, summary: Summary) -> None:
        if self._has_summaries:
            topic = self._topic_of(camera, "summary")
            with self._closing_lock:  # or an older one, sent afresh, could follow it
                self._retained[topic] = orjson.dumps(summary)
                if self._client.is_connected():
                    self._client.publish(topic, self._retained[topic], retain=True)

    def close(self) -> None:
        """A polite goodbye cancels the will, so it is said only once the broker knows that we are offline."""
        with self._closing_lock:
            self._closing = True
        offline = self._client.publish(f"{self._topic}/online", "false", qos=1, retain=True)
        with contextlib.suppress(RuntimeError, ValueError):  # not connected, or the queue is full
            offline.wait_for_publish(0.3)
        if not self._client.is_connected() or (not offline.rc and offline.is_published()):
            self._client.disconnect()

    def _greet(self, reason: ReasonCode) -> None:
        self._answer = reason
        if reason.is_failure:
            self._complain(f"refused the connection: {reason}")
            return
        logger.info("publishing to the MQTT broker at %s under %s/", self._broker, self._topic)
        self._complaint, self._unsent = None, []
        self._client.subscribe([(f"{self._topic}/online", 0), (f"{self._topic}/daemon", 0)])
        self._introduce()
        self._retain_states()

    def _introduce(self) -> None:
        self._client.publish(f"{self._topic}/daemon", orjson.dumps(self._name))

    def _name_clash(self, heard: MQTTMessage) -> None:
        if heard.payload != orjson.dumps(self._name) and heard.payload not in self._rivals:
            self._rivals.append(bytes(heard.payload))
            logger.warning(
                "another daemon, %a, also publishes under %s/; give each its own mqtt.topic",
                heard.payload[:200].decode(errors="replace").strip('"'),
                self._topic,
            )
            self._introduce()  # so that it says so too

    def _stay_online(self, heard: MQTTMessage) -> None:
        if heard.payload == b"false" and not heard.retain:  # a retained one is from before we came
            self._retain_states()

    def _retain_states(self) -> None:
        with self._closing_lock:  # or `true` could follow our own last word
            if not self._closing:
                for topic, payload in self._retained.items():  # first, lest an earlier run's pass for fresh
                    self._client.publish(topic, payload, retain=True)
                self._client.publish(f"{self._topic}/online", "true", retain=True)
                for status in list(self._statuses.values()):
                    self._retain_status(status)

    def _notice_hang_up(self) -> None:
        answer, self._answer = self._answer, None
        if answer is None:
            hint = "" if self._uses_tls else "; if it expects TLS, write mqtts://"
            self._complain(f"hung up without an answer{hint}")
        elif not answer.is_failure:
            self._complain("was lost")

    def _retain_status(self, status: CameraStatus) -> None:
        # At QoS 0, so that a full queue of changes cannot refuse it, nor an old copy be sent again after it.
        self._client.publish(self._topic_of(status.id, "status"), status.model_dump_json(), retain=True)

    def _complain(self, complaint: str) -> None:
        if complaint != self._complaint and not self._closing:
            logger.warning("the MQTT broker at %s %s; trying again", self._broker, complaint)
        self._complaint = complaint

    def _topic_of(self, camera: str, *leaf: str) -> str:
        return "/".join([self._topic, "cameras", camera.translate(_TOPIC_ESCAPES), *leaf])


def _send_without_delay(_client: Client, _data: Any, connection: Any) -> None:
    """Or TCP may hold a small message back until the one before is acknowledged."""
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


def _explain(error: BaseException | None) -> str:
    if isinstance(error, ssl.SSLCertVerificationError):
        return f"is not trusted ({error.verify_message}); check its name and mqtt.ca_file"
    return f"cannot be reached ({getattr(error, 'strerror', None) or error})"
