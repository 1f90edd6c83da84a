"""A real Mosquitto on loopback, and a client that hears all that it passes on."""

import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from typing import Any, NamedTuple

import psutil
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.waiting import wait_until

MOSQUITTO = shutil.which("mosquitto", path=os.environ["PATH"] + ":/usr/sbin")


class Heard(NamedTuple):
    topic: str
    payload: Any
    unix_s: float


@contextmanager
def broker(port, config=None):
    """Yields its process, and a list that fills with `Heard`. A `config` file must admit anyone on `port`."""
    options = ["-c", config] if config else ["-p", str(port)]
    process = psutil.Popen([MOSQUITTO, *options], stderr=subprocess.DEVNULL)
    try:
        wait_until(lambda: _is_listening(port))
        with listening(port) as heard:
            yield process, heard
    finally:
        process.kill()
        process.wait()


@contextmanager
def listening(port):
    heard, subscribed = [], []
    client = Client(CallbackAPIVersion.VERSION2)
    client.on_message = lambda _, __, sent: heard.append(
        Heard(sent.topic, json.loads(sent.payload), time.time())
    )
    client.on_subscribe = lambda *_: subscribed.append(True)
    client.connect("127.0.0.1", port)
    client.subscribe("#", qos=1)
    client.loop_start()
    try:
        wait_until(lambda: subscribed)
        yield heard
    finally:
        client.disconnect()
        client.loop_stop()


def on(topic, heard):
    return [each.payload for each in list(heard) if each.topic == topic]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
